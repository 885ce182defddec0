// Keeps the card of live figures current without drawing the page again, and offers the reader's own time zone.

import { morph } from "./morph.js";

async function follow() {
  const card = document.querySelector("[data-follow]");
  if (card && !document.hidden) {
    const response = await fetch(card.dataset.follow, { headers: { "HX-Request": "true" } }).catch(() => null);
    const text = response?.ok ? await response.text().catch(() => "") : "";
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(card.id);
    if (fresh) morph(card, fresh);
  }
  schedule();
}

function schedule() {
  const seconds = document.querySelector("[data-follow]")?.dataset.seconds ?? 5;
  setTimeout(follow, 1000 * Math.max(1, seconds));
}

schedule();

const zone = document.querySelector("[data-own-zone]");
if (zone) {
  zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  zone.list.append(...Intl.supportedValuesOf("timeZone").map((name) => new Option(name)));
}
