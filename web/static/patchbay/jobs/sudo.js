// Asks for the sudo password when the panel refuses a job without one, and sends the form again.

import { showMessage } from "../core/controls.js";
import { make } from "../core/dom.js";

const field = (label, name) =>
  make("label", {}, label, make("input", { type: "password", name, autocomplete: "off" }));

function sendAgain(form, request, passwords) {
  const values = new FormData();
  for (const [name, value] of [...request.formData, ...passwords]) values.append(name, value);
  const confirmed = (event) => {
    event.preventDefault(); // any question has been answered already
    event.detail.issueRequest(true);
  };
  form.addEventListener("htmx:confirm", confirmed, { once: true });
  htmx.ajax("POST", request.path, { source: form, target: form.querySelector(".reply"), values });
}

function ask(form, request, nodes) {
  const perNode = nodes.map((node) => field(node, `sudo_password:${node}`));
  const cancel = make("button", { type: "button" }, "Cancel");
  const without = make("button", { value: "without" }, "Go on without");
  const question = make(
    "form",
    { method: "dialog", className: "pad stack" },
    make("h2", { id: "sudo-title" }, "Password for sudo"),
    make(
      "p",
      { className: "muted" },
      `None is kept for ${nodes.join(", ")}. This one is forgotten when the job ends.`,
    ),
    field("Password", "sudo_password"),
    nodes.length > 1
      ? make("details", {}, make("summary", {}, "The nodes’ passwords differ"), ...perNode)
      : "",
    make(
      "div",
      { className: "row" },
      make("button", { className: "primary" }, "Start"),
      without,
      cancel,
    ),
  );
  const dialog = make("dialog", { className: "card" }, question);
  dialog.setAttribute("aria-labelledby", "sudo-title");
  const decline = () => {
    showMessage(form, "Nothing was started: it needs the password for sudo.", "warn");
    dialog.close();
  };
  cancel.addEventListener("click", decline);
  dialog.addEventListener("cancel", decline);
  dialog.addEventListener("close", () => dialog.remove());
  question.addEventListener("submit", ({ submitter }) => {
    const typed =
      submitter === without ? [] : [...new FormData(question)].filter(([, value]) => value);
    sendAgain(form, request, new Map([["sudo_password", ""], ...typed]));
  });
  document.body.append(dialog);
  dialog.showModal();
}

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  const refusal = target.querySelector('[data-check="job.password"]');
  if (!refusal) return;
  ask(target.closest("form"), detail.requestConfig, refusal.dataset.nodes.split(" "));
  refusal.remove();
});
