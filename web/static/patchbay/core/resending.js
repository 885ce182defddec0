// Tracks which stored version each form is based on, and sends a refused form again.

const editedForms = new WeakSet();
const editedSinceSending = new WeakSet();
const lastPressed = new WeakMap();

function isEdited(form) {
  const fields = form.querySelectorAll("input:not([type=checkbox], [type=radio]), textarea");
  return editedForms.has(form) || [...fields].some((field) => field.value !== field.defaultValue);
}

// An untouched form follows what others save.
// Once edited, it keeps the version that its reader saw.
export function keepVersions(page, fresh) {
  for (const { form, value } of page.querySelectorAll("form[id] [name=based_on]")) {
    const id = CSS.escape(form.getAttribute("id"));
    if (isEdited(form)) fresh.querySelector(`#${id} [name=based_on]`)?.setAttribute("value", value);
  }
}

// The button that was refused may have carried a value, so it is the one to press again.
function sendAgain(form) {
  const button = lastPressed.get(form);
  if (button?.isConnected) button.click();
  else form.requestSubmit();
}

function rememberButton({ target, submitter }) {
  if (!submitter?.closest(".reply")) lastPressed.set(target, submitter);
}

document.addEventListener("input", ({ target: { form } }) => {
  if (!form) return;
  editedForms.add(form);
  editedSinceSending.add(form);
});
document.addEventListener("htmx:configRequest", ({ target }) => editedSinceSending.delete(target));
document.addEventListener("submit", rememberButton, true);
document.addEventListener("click", ({ target }) => {
  if (target.matches("button[data-again]")) sendAgain(target.form);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input[data-again]")) return;
  event.preventDefault();
  sendAgain(event.target.form);
});

// After a save, the form is based on what was saved.
// Its fields follow the stored values again, unless the reader has typed on.
document.addEventListener("stored", ({ target: form, detail }) => {
  const version = form.querySelector("[name=based_on]");
  if (!version) return;
  if (detail.version) version.value = detail.version;
  if (editedSinceSending.has(form)) return;
  for (const field of form.querySelectorAll("textarea, input:not([type])")) {
    field.defaultValue = field.value;
  }
  form.reset();
  editedForms.delete(form);
});
