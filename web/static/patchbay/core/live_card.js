// Keeps the card of live figures up to date, without drawing the whole page again.

import { morph } from "./morph.js";
import { localise } from "./times.js";

const findCard = () => document.querySelector("[data-follow]");

async function update(card) {
  const response = await fetch(card.dataset.follow, { headers: { "HX-Request": "true" } });
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localise(page);
  const fresh = page.getElementById(card.id);
  if (fresh) morph(card, fresh);
}

async function updateAndRepeat() {
  const card = findCard();
  // live.js tells the reader when the panel does not answer.
  if (card && !document.hidden) await update(card).catch(() => {});
  schedule();
}

function schedule() {
  const seconds = findCard()?.dataset.seconds ?? 5;
  setTimeout(updateAndRepeat, 1000 * Math.max(1, seconds));
}

schedule();
