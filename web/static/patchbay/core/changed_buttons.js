// Warns before a button sends something other than what its reader saw.
// If a refresh changes what a button sends but not its label, the next press only says so.

import { showMessage } from "./controls.js";

const ACTION = "";
// The names of the fields that changed, by form and then by the button's label.
const changed = new WeakMap();

const labelOf = (button) => `${button.textContent} ${button.form.getAttribute("hx-confirm")}`;
const buttonsOf = (form) => [...form.elements].filter((element) => element.type === "submit");

function sentBy(button) {
  const { form } = button;
  const sent = new FormData(form);
  for (const field of form.elements) {
    if (field.matches("[data-follows], [type=file]")) sent.delete(field.name);
  }
  sent.delete("csrfmiddlewaretoken");
  sent.append(ACTION, form.getAttribute("action"));
  if (button.name) sent.append(button.name, button.value);
  return new Map([...sent.keys()].map((name) => [name, JSON.stringify(sent.getAll(name))]));
}

// Returns what each button would send, by form and then by the button's label.
// A form with a version is left out, since the panel itself refuses a stale one.
function requestsOf(page) {
  const forms = [...page.querySelectorAll("form[hx-post]:not(:has([name=based_on]))")];
  const byLabel = (form) =>
    new Map(buttonsOf(form).map((button) => [labelOf(button), sentBy(button)]));
  return new Map(forms.map((form) => [form, byLabel(form)]));
}

export function noteChanges(page, redraw) {
  const before = requestsOf(page);
  redraw();
  for (const [form, buttons] of requestsOf(page)) {
    for (const [label, now] of buttons) {
      const was = before.get(form)?.get(label) ?? now;
      const names = [...was.keys(), ...now.keys()].filter(
        (name) => was.get(name) !== now.get(name),
      );
      if (!names.length) continue;
      if (!changed.has(form)) changed.set(form, new Map());
      const earlier = changed.get(form).get(label) ?? [];
      changed.get(form).set(label, new Set([...earlier, ...names]));
    }
  }
}

function stopIfChanged(event) {
  const { target: form, submitter } = event;
  const button = submitter ?? buttonsOf(form)[0];
  const names = button && changed.get(form)?.get(labelOf(button));
  changed.delete(form);
  if (!names?.size) return;
  event.preventDefault();
  event.stopPropagation();
  showMessage(
    form,
    "What this does has changed since you opened the page, so nothing was sent." +
      " Check it, then press again.",
    "warn",
  );
}

document.addEventListener("submit", stopIfChanged, true);
document.addEventListener("input", ({ target }) =>
  changed.get(target.form)?.forEach((names) => names.delete(target.name)),
);
