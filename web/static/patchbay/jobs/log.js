// Draws a job's log. The page holds only its end and what the reader has asked for.
// The panel searches the rest.

import { make } from "../core/dom.js";

const WINDOW = 500;
const DRAW_MS = 50;
const TYPING_MS = 120;
const TONES = { pass: "pass", warn: "warn", unknown: "warn", fail: "fail", failed: "fail" };
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

function wording({ kind, text, data }) {
  if (kind === "end") return "The job has ended.";
  if (kind === "line" || data.check === "job.cancelled") return text;
  const state = data.state ?? data.status;
  return `[${state === "unknown" ? "not checked" : state}] ${text}`;
}

function isOnlyForTheGrid({ kind, data }) {
  return kind === "step" && data.state === "running";
}

export class Log {
  matching = []; // every match from the number `before` on
  before = 1;
  drawn = 0; // how many of those are in the page
  last = 0; // the newest event's number
  unlisted = 0;
  nodes = new Set([""]);
  node = "";
  query = "";
  following = true;
  loading = null; // aborts the request for earlier lines
  failed = false;

  constructor(root) {
    const part = (name) => root.querySelector(`[data-${name}]`);
    this.box = root.querySelector(".log");
    for (const name of ["lines", "count", "earlier", "latest", "search"]) this[name] = part(name);
    this.nodeSelect = part("node");

    this.nodeSelect.addEventListener("change", () => this.filter());
    this.search.addEventListener("input", () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.filter(), TYPING_MS);
    });
    this.earlier.addEventListener("click", () => this.showEarlier());
    this.latest.addEventListener("click", () => this.follow());
    this.box.addEventListener("scroll", () => this.scrolled());
    this.box.closest("details").addEventListener("toggle", () => this.draw());
  }

  receive({ events, skipped, nodes = [] }) {
    for (const node of nodes) this.addNodeChoice(node);
    for (const event of events) {
      this.last = event.number;
      if (isOnlyForTheGrid(event)) this.unlisted++;
      else this.addNodeChoice(event.node);
      if (this.matches(event)) this.matching.push(event);
    }
    if (skipped) {
      this.last = skipped;
      this.clear();
      if (this.node || this.query) this.loadEarlier();
    }
    this.drawSoon();
  }

  addNodeChoice(node) {
    if (this.nodes.has(node)) return;
    this.nodes.add(node);
    this.nodeSelect.add(new Option(node, node));
  }

  matches(event) {
    if (isOnlyForTheGrid(event) || (this.node && event.node !== this.node)) return false;
    return !this.query || wording(event).toLowerCase().includes(this.query);
  }

  filter() {
    this.node = this.nodeSelect.value;
    this.query = this.search.value.toLowerCase();
    // Otherwise the page would jump as the log empties and fills.
    this.box.style.minHeight = `${this.box.offsetHeight}px`;
    this.clear();
    this.loadEarlier();
  }

  clear() {
    this.stopLoading();
    this.lines.replaceChildren();
    Object.assign(this, { matching: [], drawn: 0, before: this.last + 1, following: true });
  }

  stopLoading() {
    this.loading?.abort();
    this.loading = null;
  }

  // The panel searches a stretch at a time, and what it finds is shown as it comes.
  async loadEarlier() {
    this.stopLoading();
    const { signal } = (this.loading = new AbortController());
    this.failed = false;
    this.draw();
    try {
      for (let count = 0; count < WINDOW && this.before > 1;) {
        const parameters = new URLSearchParams({
          before: this.before,
          node: this.node,
          q: this.query,
        });
        const response = await fetch(`${this.earlier.dataset.earlier}?${parameters}`, { signal });
        const { events, before } = await response.json();
        signal.throwIfAborted();
        const found = events.filter((event) => this.matches(event));
        count += found.length;
        this.before = before;
        this.prepend(found);
      }
    } catch {
      if (signal.aborted) return;
      this.failed = true;
    }
    this.loading = null;
    this.draw();
  }

  prepend(events) {
    const below = this.box.scrollHeight - this.box.scrollTop;
    this.matching = events.concat(this.matching);
    this.drawn += events.length;
    this.lines.prepend(...events.map((event) => this.row(event)));
    this.earlier.hidden = this.before === 1;
    this.box.scrollTop = this.box.scrollHeight - below;
    this.draw();
  }

  follow() {
    this.following = true;
    this.draw();
  }

  // Scrolling up stops following. Scrolling to the bottom reads on, and follows again at the end.
  scrolled() {
    const atBottom = this.box.scrollHeight - this.box.scrollTop - this.box.clientHeight < 8;
    const moved = this.box.scrollTop !== this.top; // by the reader, that is
    if (atBottom && moved) this.following ||= this.matching.length - this.drawn <= WINDOW;
    else if (this.box.scrollTop < this.top) this.following = false;
    if (atBottom && !this.following) this.append(WINDOW);
    this.drawSoon();
  }

  showEarlier() {
    this.following = false;
    this.loadEarlier();
  }

  // Draws at once after a pause, so that the first line does not wait.
  drawSoon() {
    const wait = (this.drawnAt ?? -Infinity) + DRAW_MS - performance.now();
    if (wait <= 0) this.draw();
    else this.timer ??= setTimeout(() => this.draw(), wait);
  }

  draw() {
    clearTimeout(this.timer);
    this.timer = null;
    if (this.following) {
      this.dropOldLines();
      this.append(WINDOW);
    }
    this.earlier.hidden = this.before === 1;
    this.latest.hidden = this.following;
    this.box.ariaBusy = Boolean(this.loading);
    this.count.textContent = this.summary();
    if (this.box.closest("details").open) {
      if (this.following) this.box.scrollTop = this.box.scrollHeight;
      this.top = this.box.scrollTop;
    }
    this.drawnAt = performance.now();
  }

  dropOldLines() {
    const extra = this.matching.length - WINDOW;
    if (extra <= 0) return;
    this.stopLoading();
    if (extra >= this.drawn) this.lines.replaceChildren();
    else for (let i = 0; i < extra; i++) this.lines.firstChild.remove();
    this.matching.splice(0, extra);
    this.drawn = Math.max(0, this.drawn - extra);
    this.before = this.matching[0].number;
  }

  append(most) {
    const events = this.matching.slice(this.drawn, this.drawn + most);
    this.drawn += events.length;
    this.lines.append(...events.map((event) => this.row(event)));
  }

  summary() {
    const total = this.last - this.unlisted;
    const all = `${total.toLocaleString("en")} line${total === 1 ? "" : "s"}`;
    if (this.failed) return `${all}. The earlier ones could not be read; try again.`;
    if (!this.node && !this.query) return all;
    if (this.loading) return `Searching ${all}…`;
    const matches = this.matching.length.toLocaleString("en");
    return this.before > 1 ? `${matches} or more of ${all}` : `${matches} of ${all}`;
  }

  row(event) {
    const { at, node, data } = event;
    const text = wording(event);
    const row = make("p", { className: TONES[data?.status ?? data?.state] ?? "" });
    row.append(
      make("time", {}, `${clock.format(new Date(at))} `),
      make("b", {}, node && `${node} `),
    );
    const start = this.query ? text.toLowerCase().indexOf(this.query) : -1;
    const end = start + this.query.length;
    if (start < 0) row.append(text);
    else
      row.append(text.slice(0, start), make("mark", {}, text.slice(start, end)), text.slice(end));
    return row;
  }
}
