// Redraws the open page in place whenever the panel reports a change.

import { noteChanges } from "./changed_buttons.js";
import { stepOf } from "../jobs/job.js";
import { morph } from "./morph.js";
import { keepVersions } from "./resending.js";
import { listen } from "./socket.js";
import { localise } from "./times.js";

const PAUSE_MS = 150;
const HEAD_START_MS = 200;
const RETRY_MS = 2000;
const IDLE_REFRESH_MS = 30_000; // "3 minutes ago" changes by itself

const main = document.querySelector("main");
const isLive = main.hasAttribute("data-live");
let headStart;
let refreshWanted = false;
let refreshing = false;
let leaving = false;
let saves = 0;
let fetching = new AbortController();
// The reader pressed a button and has done nothing since, so its outcome is scrolled into view.
let awaitingOutcome = false;

async function parsePage(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localise(page);
  return page;
}

// A page that is being edited, or read for approval, must not change.
// It only updates the list of running work, and says when it is out of date.
async function updateStillPage(response) {
  const fresh = await parsePage(response);
  const strip = document.getElementById("at-work");
  const freshStrip = fresh.getElementById("at-work");
  if (strip && freshStrip) morph(strip, freshStrip);
  const notice = document.getElementById("outdated");
  const freshNotice = fresh.getElementById("outdated");
  if (notice && response.ok && !leaving)
    notice.hidden = notice.dataset.version === freshNotice?.dataset.version;
}

// A pinned field names what the page is about, such as a preview,
// so that a newer one does not take its place.
function address() {
  const url = new URL(location.href);
  for (const { name, value } of main.querySelectorAll("[data-pinned]"))
    url.searchParams.set(name, value);
  return url;
}

async function fetchAndMorph() {
  const savesBefore = saves;
  const response = await fetch(address(), {
    headers: { "HX-Request": "true" },
    signal: fetching.signal,
  });
  if (!isLive) return updateStillPage(response);
  if ([204, 401, 403].includes(response.status)) {
    // Logged out, or what the page showed is gone.
    // If a form here deleted it, that form's answer opens the next page.
    if (!leaving && !main.querySelector(".htmx-request")) location.reload();
    return;
  }
  if (!response.ok) throw new Error(response.statusText);
  const fresh = await parsePage(response);
  if (saves !== savesBefore) return; // it may predate the save, and another refresh follows
  keepVersions(main, fresh);
  const known = new Set(main.querySelectorAll("[data-reveal]"));
  noteChanges(main, () => morph(main, fresh.querySelector("main")));
  htmx.process(main);
  const appeared = [...main.querySelectorAll("[data-reveal]")].find(
    (element) => !known.has(element),
  );
  if (awaitingOutcome) appeared?.scrollIntoView({ block: "nearest" });
}

async function refresh() {
  refreshWanted = true;
  if (refreshing) return;
  refreshing = true;
  while (refreshWanted && !document.hidden && !fetching.signal.aborted) {
    await headStart;
    refreshWanted = false;
    const failed = await fetchAndMorph().then(
      () => false,
      () => !fetching.signal.aborted,
    );
    document.getElementById("offline").hidden = !failed;
    refreshWanted ||= failed;
    await new Promise((resolve) => setTimeout(resolve, failed ? RETRY_MS : PAUSE_MS));
  }
  refreshing = false;
}

// A job's first step comes sooner if the panel is not drawing this page meanwhile.
function awaitFirstStep({ target }) {
  const step = stepOf(target);
  if (!step) return;
  headStart = new Promise((resolve) => {
    step.addEventListener("stepped", resolve, { once: true });
    setTimeout(resolve, HEAD_START_MS);
  });
}

// Logging out and changing a password end the session. A refresh that still used it would be
// refused, and its answer would delete the new session's cookie.
function pauseForNewSession({ target }) {
  if (target.hasAttribute("data-ends-session")) fetching.abort();
}

listen(() => "/ws/panel", refresh, refresh);
setInterval(refresh, IDLE_REFRESH_MS);
document.addEventListener("stored", () => {
  saves += 1;
  refresh();
});
document.addEventListener("submit", awaitFirstStep, true);
document.addEventListener("submit", pauseForNewSession, true);
window.addEventListener("pageshow", ({ persisted }) => {
  if (persisted) fetching = new AbortController();
});
document.addEventListener("submit", () => (awaitingOutcome = true), true);
for (const type of ["keydown", "pointerdown", "wheel"])
  document.addEventListener(type, () => (awaitingOutcome = false));
document.addEventListener("visibilitychange", refresh);
document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (detail.xhr.getResponseHeader("HX-Redirect")) leaving = true;
});
