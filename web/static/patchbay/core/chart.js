// <time-chart> draws figures over time with uPlot, and draws them again when the page is refreshed.
// Its attribute data-chart holds {times, series: [{label, values}], daily}, with times in Unix
// seconds. With `daily` they are days of UTC, drawn as stacked bars. Otherwise each series is a line.

import { make } from "./dom.js";

const DAY = 86400;
const COLOURS = 6; // as in chart.css
const FONT = "12px system-ui, sans-serif";
const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };
const WHOLE_STEPS = Array.from({ length: 15 }, (_, power) =>
  [1, 2, 5].map((digit) => digit * 10 ** power),
).flat();

const darkTheme = matchMedia("(prefers-color-scheme: dark)");
const exact = new Intl.NumberFormat("en").format;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 2 }).format;
const dates = (options) => (seconds) => new Date(seconds * 1000).toLocaleString([], options);
const shortDay = dates({ month: "short", day: "numeric", timeZone: "UTC" });
const longDay = dates({ dateStyle: "medium", timeZone: "UTC" });
const moment = dates({ dateStyle: "medium", timeStyle: "short" });

function stacked(series) {
  let below = [];
  return series.map(({ values }) => (below = values.map((value, at) => value + (below[at] ?? 0))));
}

class TimeChart extends HTMLElement {
  static observedAttributes = ["data-chart"];
  #data;
  #plot;
  #resizing = new ResizeObserver(() => this.#plot?.setSize(this.#size()));
  #redraw = () => this.#draw();

  constructor() {
    super();
    this.addEventListener("keydown", (event) => this.#step(event));
  }

  connectedCallback() {
    this.#draw();
    this.#resizing.observe(this);
    darkTheme.addEventListener("change", this.#redraw);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
    darkTheme.removeEventListener("change", this.#redraw);
    this.#plot.destroy();
    this.#plot = undefined;
  }

  attributeChangedCallback() {
    if (this.#plot) this.#draw();
  }

  #size() {
    const { clientWidth: width, clientHeight: height } = this.querySelector(".plot");
    return { width, height };
  }

  #draw() {
    this.#data = JSON.parse(this.dataset.chart);
    const { times, series, daily } = this.#data;
    const colour = (name) => getComputedStyle(this).getPropertyValue(`--${name}`);
    const heights = daily ? stacked(series) : series.map(({ values }) => values);
    const looks = series.map((_, number) => {
      const own = colour(`series-${number % COLOURS}`);
      const bars = { fill: own, width: 0, paths: uPlot.paths.bars({ size: [0.75, 56] }) };
      return daily ? { ...bars, points: { show: false } } : { stroke: own, width: 2 };
    });
    const axis = { stroke: colour("muted"), font: FONT, ticks: { show: false } };
    const days = {
      incrs: [1, 2, 7, 14, 28, 56, 91, 182, 364].map((count) => count * DAY),
      space: 64,
      values: (_, splits) => splits.map(shortDay),
    };
    const options = {
      ...this.#size(),
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
      scales: {
        x: daily ? { time: false, range: () => [times[0] - DAY / 2, times.at(-1) + DAY / 2] } : {},
        y: { range: (_, least, most) => [Math.min(0, least), most * 1.05 || 1] },
      },
      axes: [
        { ...axis, grid: { show: false }, size: daily ? 28 : 44, ...(daily && days) },
        {
          ...axis,
          grid: { stroke: colour("line"), width: 1 },
          values: (_, splits) => splits.map(brief),
          ...(daily && { incrs: WHOLE_STEPS }),
        },
      ],
      // The tallest is drawn first, and the others over it.
      series: [{}, ...looks.toReversed()],
      hooks: { setCursor: [() => this.#showFigures()] },
    };
    this.#plot?.destroy();
    this.#plot = new uPlot(options, [times, ...heights.toReversed()], this.querySelector(".plot"));
    this.#showFigures();
  }

  // Returns the index of the time under the cursor, or else of the last.
  #place() {
    return this.#plot.cursor.idx ?? this.#data.times.length - 1;
  }

  #showFigures() {
    const { times, series, daily } = this.#data;
    const at = this.#place();
    const figures = series.map(({ label, values }, number) => {
      const figure = make("b", {}, values[at] == null ? "none" : exact(values[at]));
      return make("span", { className: `series-${number % COLOURS}` }, `${label} `, figure);
    });
    const when = make("b", {}, at < 0 ? "" : (daily ? longDay : moment)(times[at]));
    this.querySelector(".legend").replaceChildren(when, ...figures);
  }

  #step(event) {
    if (!(event.key in STEPS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const { times } = this.#data;
    const at = Math.max(0, Math.min(times.length - 1, this.#place() + STEPS[event.key]));
    this.querySelector(".legend").ariaLive = "polite";
    this.#plot.setCursor({ left: this.#plot.valToPos(times[at], "x"), top: 1 });
  }
}

customElements.define("time-chart", TimeChart);
