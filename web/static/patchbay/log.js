// A job's log. The page holds only its end and what the reader has asked for; the panel searches the rest.

const WINDOW = 500;
const DRAW_MS = 50;
const TYPING_MS = 120;
const TONES = { pass: "pass", warn: "warn", unknown: "warn", fail: "fail", failed: "fail" };
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

function element(name, textContent) {
  return Object.assign(document.createElement(name), { textContent });
}

function wording({ kind, text, data }) {
  if (kind === "end") return `The job ended: ${data.state}.`;
  return kind === "line" ? text : `[${data.state ?? data.status}] ${text}`;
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
  needle = "";
  following = true;
  looking = null; // ends the look further back that is under way
  failed = false;

  constructor(root) {
    const part = (name) => root.querySelector(`[data-${name}]`);
    this.box = root.querySelector(".log");
    for (const name of ["lines", "count", "earlier", "latest", "search"]) this[name] = part(name);
    this.choice = part("node");

    this.choice.addEventListener("change", () => this.filter());
    this.search.addEventListener("input", () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.filter(), TYPING_MS);
    });
    this.earlier.addEventListener("click", () => this.showEarlier());
    this.latest.addEventListener("click", () => this.follow());
    this.box.addEventListener("scroll", () => this.scrolled());
    this.box.closest("details").addEventListener("toggle", () => this.draw());
  }

  take({ events, skipped, nodes = [] }) {
    for (const node of nodes) this.offer(node);
    for (const event of events) {
      this.last = event.number;
      if (isOnlyForTheGrid(event)) this.unlisted++;
      else this.offer(event.node);
      if (this.matches(event)) this.matching.push(event);
    }
    if (skipped) {
      this.last = skipped;
      this.forget();
      if (this.node || this.needle) this.lookBack();
    }
    this.drawSoon();
  }

  offer(node) {
    if (this.nodes.has(node)) return;
    this.nodes.add(node);
    this.choice.add(new Option(node, node));
  }

  matches(event) {
    if (isOnlyForTheGrid(event) || (this.node && event.node !== this.node)) return false;
    return !this.needle || wording(event).toLowerCase().includes(this.needle);
  }

  filter() {
    this.node = this.choice.value;
    this.needle = this.search.value.toLowerCase();
    this.box.style.minHeight = `${this.box.offsetHeight}px`; // or the page would jump as the log empties and fills
    this.forget();
    this.lookBack();
  }

  forget() {
    this.stopLooking();
    this.lines.replaceChildren();
    Object.assign(this, { matching: [], drawn: 0, before: this.last + 1, following: true });
  }

  stopLooking() {
    this.looking?.abort();
    this.looking = null;
  }

  // The panel searches a stretch at a time, and what it finds is shown as it comes.
  async lookBack() {
    this.stopLooking();
    const { signal } = (this.looking = new AbortController());
    this.failed = false;
    this.draw();
    try {
      for (let count = 0; count < WINDOW && this.before > 1; ) {
        const query = new URLSearchParams({ before: this.before, node: this.node, q: this.needle });
        const response = await fetch(`${this.earlier.dataset.earlier}?${query}`, { signal });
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
    this.looking = null;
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
    this.lookBack();
  }

  // At once after a pause, so that the first line does not wait.
  drawSoon() {
    const wait = (this.drawnAt ?? -Infinity) + DRAW_MS - performance.now();
    if (wait <= 0) this.draw();
    else this.timer ??= setTimeout(() => this.draw(), wait);
  }

  draw() {
    clearTimeout(this.timer);
    this.timer = null;
    if (this.following) {
      this.keepTheEnd();
      this.append(WINDOW);
    }
    this.earlier.hidden = this.before === 1;
    this.latest.hidden = this.following;
    this.box.ariaBusy = Boolean(this.looking);
    this.count.textContent = this.summary();
    if (this.box.closest("details").open) {
      if (this.following) this.box.scrollTop = this.box.scrollHeight;
      this.top = this.box.scrollTop;
    }
    this.drawnAt = performance.now();
  }

  keepTheEnd() {
    const extra = this.matching.length - WINDOW;
    if (extra <= 0) return;
    this.stopLooking();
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
    if (!this.node && !this.needle) return all;
    if (this.looking) return `Searching ${all}…`;
    return `${this.matching.length.toLocaleString("en")}${this.before > 1 ? " or more" : ""} of ${all}`;
  }

  row(event) {
    const { at, node, data } = event;
    const text = wording(event);
    const row = Object.assign(document.createElement("p"), { className: TONES[data?.status ?? data?.state] ?? "" });
    row.append(element("time", `${clock.format(new Date(at))} `), element("b", node && `${node} `));
    const start = this.needle ? text.toLowerCase().indexOf(this.needle) : -1;
    const end = start + this.needle.length;
    if (start < 0) row.append(text);
    else row.append(text.slice(0, start), element("mark", text.slice(start, end)), text.slice(end));
    return row;
  }
}
