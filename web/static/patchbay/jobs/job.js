// <job-view> follows one job's events for as long as it is on the page.
// <job-step> names the step of the job that its reader last started, beside the button.

import { Grid } from "./grid.js";
import { Log } from "./log.js";
import { listen } from "../core/socket.js";

// Of a longer log, only the steps, the results and this many last events are sent.
const TAIL = 1000;
const UNCLAIMED_MS = 5000;

class Events {
  buffered = [];
  onMessage = (message) => this.buffered.push(message);

  constructor(job, cursor = 0) {
    Object.assign(this, { job, cursor });
    this.stop = listen(
      () => `/ws/jobs/${job}?after=${this.cursor}&tail=${TAIL}`,
      (message) => {
        this.cursor = message.skipped ?? message.events.at(-1).number;
        this.onMessage(message);
      },
    );
  }

  deliverTo(onMessage) {
    this.onMessage = onMessage;
    for (const message of this.buffered.splice(0)) onMessage(message);
    return this;
  }
}

// A job that this reader has just started is followed at once,
// while the page that will show it is still being drawn.
const unclaimed = new Map();

function eventsOf(job, cursor = 0) {
  const events = unclaimed.get(job) ?? new Events(job, cursor);
  unclaimed.delete(job);
  return events;
}

document.addEventListener("started", ({ target, detail }) => {
  const job = String(detail.job);
  if (unclaimed.has(job) || document.querySelector(`job-view[data-job="${job}"]`)) return;
  unclaimed.set(job, new Events(job));
  setTimeout(() => unclaimed.has(job) && eventsOf(job).stop(), UNCLAIMED_MS);
  stepOf(target)?.follow(job);
});

export function stepOf(form) {
  return document.querySelector(`job-step[data-of="${form.getAttribute("id")}"]`);
}

class JobView extends HTMLElement {
  connectedCallback() {
    this.grid ??= new Grid(this.querySelector(".grid"));
    this.log ??= new Log(this);
    this.events = eventsOf(this.dataset.job, this.events?.cursor).deliverTo((message) =>
      this.receive(message),
    );
    this.clock = setInterval(() => this.grid.tick(), 1000);
  }

  disconnectedCallback() {
    this.events.stop();
    clearInterval(this.clock);
  }

  receive(message) {
    for (const event of message.events) {
      if (event.kind === "step") this.grid.mark(event);
      if (event.kind === "end") this.grid.end();
    }
    this.log.receive(message);
  }
}

class JobStep extends HTMLElement {
  follow(job) {
    this.events?.stop();
    this.events = eventsOf(job).deliverTo(({ events }) => {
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
