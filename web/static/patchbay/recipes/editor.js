// Numbers the recipe editor's lines, and has the panel check the text as it is typed.

import { make } from "../core/dom.js";

const editor = document.querySelector(".editor");
const [gutter, text] = editor.children;
const checked = document.getElementById("checked");
let faultyLines = [];
let timer, checking;

function drawLineNumbers() {
  const rows = text.value.split("\n").map((_, index) => {
    const className = faultyLines.includes(index + 1) ? "wrong" : "";
    return make("span", { className }, index + 1);
  });
  gutter.replaceChildren(...rows);
  gutter.scrollTop = text.scrollTop;
}

function selectLine(line) {
  const lines = text.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  text.scrollTop = (line - 4) * parseFloat(getComputedStyle(text).lineHeight);
}

function markFaults() {
  faultyLines = [];
  for (const fault of checked.querySelectorAll(".fault")) {
    const line = Number(fault.textContent.match(/^\s*Line (\d+)/)?.[1]);
    if (!line) continue;
    faultyLines.push(line);
    fault.append(make("button", { onclick: () => selectLine(line) }, "Show"));
  }
  drawLineNumbers();
}

async function check() {
  checking?.abort();
  checking = new AbortController();
  try {
    const request = {
      method: "POST",
      body: new FormData(text.form),
      signal: checking.signal,
      redirect: "error",
    };
    const answer = await fetch(editor.dataset.check, request);
    if (!answer.ok) throw new Error();
    checked.innerHTML = await answer.text();
  } catch (error) {
    if (error.name === "AbortError") return;
    checked.replaceChildren(make("p", { className: "pad" }, "The panel did not check it."));
  }
  markFaults();
}

text.addEventListener("input", () => {
  drawLineNumbers();
  clearTimeout(timer);
  timer = setTimeout(check, 400);
});
text.addEventListener("scroll", () => (gutter.scrollTop = text.scrollTop));

// Changing the files reloads the page, which would lose what was typed.
document.addEventListener("htmx:confirm", (event) => {
  const unsaved = event.target !== text.form && text.value !== text.defaultValue;
  if (unsaved && !confirm("Your changes to the text are not saved yet. Go on and lose them?"))
    event.preventDefault();
});
markFaults();
if (text.value !== text.defaultValue) check(); // typed before this script arrived
