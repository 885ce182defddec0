// <job-view> follows one job's events for as long as it is on the page.
// <job-step> names the step of the job that its reader last started, beside the button.

import { Grid } from "./grid.js";
import { Log } from "./log.js";
import { listen } from "./socket.js";

const TAIL = 1000; // of a longer log only the steps, the results and this many last events are sent
const UNCLAIMED_MS = 5000;

class Events {
  waiting = [];
  onMessage = (message) => this.waiting.push(message);

  constructor(job, cursor = 0) {
    Object.assign(this, { job, cursor });
    this.stop = listen(() => `/ws/jobs/${job}?after=${this.cursor}&tail=${TAIL}`, (message) => {
      this.cursor = message.skipped ?? message.events.at(-1).number;
      this.onMessage(message);
    });
  }

  giveTo(onMessage) {
    this.onMessage = onMessage;
    for (const message of this.waiting.splice(0)) onMessage(message);
    return this;
  }
}

// A job that this reader has just started is followed at once, while the page that will show it is still being drawn.
const early = new Map();

function eventsOf(job, cursor = 0) {
  const events = early.get(job) ?? new Events(job, cursor);
  early.delete(job);
  return events;
}

document.addEventListener("started", ({ target, detail }) => {
  const job = String(detail.job);
  if (early.has(job) || document.querySelector(`job-view[data-job="${job}"]`)) return;
  early.set(job, new Events(job));
  setTimeout(() => early.has(job) && eventsOf(job).stop(), UNCLAIMED_MS);
  stepOf(target)?.follow(job);
});

export function stepOf(form) {
  return document.querySelector(`job-step[data-of="${form.getAttribute("id")}"]`);
}

class JobView extends HTMLElement {
  connectedCallback() {
    this.grid ??= new Grid(this.querySelector(".grid"));
    this.log ??= new Log(this);
    this.events = eventsOf(this.dataset.job, this.events?.cursor).giveTo((message) => this.take(message));
    this.clock = setInterval(() => this.grid.tick(), 1000);
  }

  disconnectedCallback() {
    this.events.stop();
    clearInterval(this.clock);
  }

  take(message) {
    for (const event of message.events) {
      if (event.kind === "step") this.grid.mark(event);
      if (event.kind === "end") this.grid.end();
    }
    this.log.take(message);
  }
}

class JobStep extends HTMLElement {
  follow(job) {
    this.events?.stop();
    this.events = eventsOf(job).giveTo(({ events }) => {
      for (const { kind, text, data } of events) {
        if (kind === "step" && data.state === "running") this.textContent = `Step: ${text}`;
        if (kind === "end") this.textContent = "";
      }
      this.dispatchEvent(new Event("stepped"));
    });
  }

  disconnectedCallback() {
    this.events?.stop();
  }
}

customElements.define("job-view", JobView);
customElements.define("job-step", JobStep);
