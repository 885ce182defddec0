// Draws a job's grid of nodes by steps. Rows and columns appear as the job first names them.

import { make } from "../core/dom.js";

const LOOKS = {
  running: ["busy", "Running"],
  done: ["pass", "Done"],
  failed: ["fail", "Failed"],
  stopped: ["idle", "Stopped"],
};

function heading(text, scope) {
  return make("th", { scope }, text);
}

function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 2) return "";
  return seconds < 60 ? ` ${seconds} s` : ` ${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

function paint(cell, state, ms, note) {
  const [tone, word] = LOOKS[state] ?? LOOKS.stopped;
  cell.className = tone;
  const icon = `<svg class="icon ${tone}" aria-hidden="true"><use href="#icon-${tone}"/></svg>`;
  cell.innerHTML = `<span class="status">${icon}</span>`;
  cell.firstChild.append(word + duration(ms));
  if (note) cell.append(make("small", {}, note));
}

export class Grid {
  steps = [];
  rows = new Map();
  running = new Map(); // cell -> when it began

  constructor(table) {
    this.table = table;
  }

  mark({ node, text, data, at }) {
    const cell = this.cell(node, text);
    const now = Date.parse(at);
    const began = this.running.get(cell) ?? now;
    if (data.state === "running") this.running.set(cell, began);
    else this.running.delete(cell);
    paint(cell, data.state, now - began, data.note);
  }

  tick() {
    for (const [cell, began] of this.running)
      cell.firstChild.lastChild.data = `Running${duration(Date.now() - began)}`;
  }

  end() {
    for (const cell of this.running.keys()) paint(cell, "stopped", 0);
    this.running.clear();
  }

  cell(node, step) {
    if (!this.steps.includes(step)) {
      this.steps.push(step);
      this.table.tHead.rows[0].append(heading(step, "col"));
    }
    if (!this.rows.has(node)) {
      // Nodes work at once and report in any order.
      const place = [...this.rows.keys()].filter(
        (other) => other.localeCompare(node, "en", { numeric: true }) < 0,
      );
      this.rows.set(node, this.table.tBodies[0].insertRow(place.length));
      this.rows.get(node).append(heading(node || "All", "row"));
    }
    for (const row of this.rows.values())
      while (row.cells.length <= this.steps.length) row.insertCell();
    this.table.hidden = false;
    return this.rows.get(node).cells[this.steps.indexOf(step) + 1];
  }
}
