// Shows a form's errors in the form, and handles the small buttons that need no request.

import { make } from "./dom.js";

// With these statuses the panel says why, in a piece of a page or in plain text.
const EXPLAINED_IN_HTML = [403, 503, 507];
const EXPLAINED_IN_TEXT = [409, 413, 429, 503, 507];
const ERRORS = {
  400: "This is more than the panel accepts. Send less text, or a smaller file.",
  404: "What this form is about no longer exists. Reload the page.",
};
const BUG =
  "Patchbay met an error of its own. Try again; if it repeats, report what the panel printed.";

export function showMessage(form, text, tone = "fail") {
  form.querySelector(".reply").replaceChildren(make("p", { className: `banner ${tone}` }, text));
}

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // A page on plain HTTP has no clipboard API.
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("htmx:beforeRequest", ({ target }) => {
  target.querySelector(".reply").replaceChildren();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const isHtml = detail.xhr.getResponseHeader("Content-Type")?.startsWith("text/html");
  if (isHtml && EXPLAINED_IN_HTML.includes(detail.xhr.status)) {
    detail.shouldSwap = true;
    detail.isError = false;
  }
});

document.addEventListener("htmx:afterSwap", ({ target }) =>
  target.scrollIntoView({ block: "nearest" }),
);

document.addEventListener("htmx:responseError", ({ target, detail: { xhr } }) => {
  if (EXPLAINED_IN_TEXT.includes(xhr.status)) showMessage(target, xhr.responseText);
  else showMessage(target, ERRORS[xhr.status] ?? BUG);
});

document.addEventListener("htmx:sendError", ({ target }) => {
  showMessage(target, "The panel does not answer. Check that it is running, and try again.");
});

// A message is cleared once the panel has taken it, unless the next one is already being typed.
document.addEventListener("htmx:afterRequest", ({ target, detail }) => {
  const field = target.querySelector("[data-clear-when-sent]");
  if (!field || detail.xhr.status !== 204) return;
  if (field.value === detail.requestConfig.formData.get(field.name)) field.value = "";
});

document.addEventListener("change", ({ target }) => {
  target.closest("[data-submit-on-change]")?.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  const menu = document.querySelector(".menu[open]");
  if (menu && !menu.contains(target)) menu.open = false;
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-clear-file]")) target.parentElement.querySelector("input").value = "";
});
