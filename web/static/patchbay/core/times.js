// Shows times in the reader's zone, and fills in the fields that depend on that zone.
// The panel writes every time as "2026-03-01 09:00 UTC", in an element marked `data-local`.

const UTC_TIME = /(\d{4}-\d\d-\d\d) (\d\d:\d\d) UTC/g;
const DAY = { day: "numeric", month: "short", year: "numeric" };
const MINUTE = {
  weekday: "short",
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
};

function inLocalZone(text, format) {
  return text.replace(UTC_TIME, (written, day, clock) => {
    const moment = new Date(`${day}T${clock}Z`);
    if (isNaN(moment)) return written;
    const isThisYear = moment.getFullYear() === new Date().getFullYear();
    return moment.toLocaleString([], isThisYear ? format : { ...format, year: "numeric" });
  });
}

export function localise(root) {
  for (const element of root.querySelectorAll("[data-local]")) {
    const format = element.dataset.local === "day" ? DAY : MINUTE;
    element.textContent = inLocalZone(element.textContent, format);
    if (element.title) element.title = inLocalZone(element.title, format);
  }
}

// Returns the value that a date and time picker needs for this moment.
function pickerValue(moment) {
  const shifted = new Date(moment - moment.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16);
}

localise(document);
document.addEventListener("htmx:afterSwap", ({ target }) => localise(target));

for (const field of document.querySelectorAll("[data-zone]")) {
  field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  field.list?.append(...Intl.supportedValuesOf("timeZone").map((name) => new Option(name)));
}

for (const field of document.querySelectorAll("[data-hours-ahead]")) {
  field.value ||= pickerValue(new Date(Date.now() + field.dataset.hoursAhead * 3_600_000));
}
