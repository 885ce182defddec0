// The recipe editor: line numbers, and the panel's reading of the text as it is typed.

const editor = document.querySelector(".editor");
const [gutter, text] = editor.children;
const checked = document.getElementById("checked");
let wrong = [];
let timer, asking;

function number() {
  const rows = text.value.split("\n").map((_, index) => {
    const className = wrong.includes(index + 1) ? "wrong" : "";
    return Object.assign(document.createElement("span"), { textContent: index + 1, className });
  });
  gutter.replaceChildren(...rows);
  gutter.scrollTop = text.scrollTop;
}

function select(line) {
  const lines = text.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  text.scrollTop = (line - 4) * parseFloat(getComputedStyle(text).lineHeight);
}

function mark() {
  wrong = [];
  for (const fault of checked.querySelectorAll(".fault")) {
    const line = Number(fault.textContent.match(/^\s*Line (\d+)/)?.[1]);
    if (!line) continue;
    wrong.push(line);
    fault.append(Object.assign(document.createElement("button"), { textContent: "Show", onclick: () => select(line) }));
  }
  number();
}

async function check() {
  asking?.abort();
  asking = new AbortController();
  try {
    const request = { method: "POST", body: new FormData(text.form), signal: asking.signal, redirect: "error" };
    const answer = await fetch(editor.dataset.check, request);
    if (!answer.ok) throw new Error();
    checked.innerHTML = await answer.text();
  } catch (error) {
    if (error.name === "AbortError") return;
    checked.replaceChildren(Object.assign(document.createElement("p"), { className: "pad", textContent: "The panel did not check it." }));
  }
  mark();
}

text.addEventListener("input", () => {
  number();
  clearTimeout(timer);
  timer = setTimeout(check, 400);
});
text.addEventListener("scroll", () => (gutter.scrollTop = text.scrollTop));

// Changing the files reloads the page, which would lose what was typed.
document.addEventListener("htmx:confirm", (event) => {
  const unsaved = event.target !== text.form && text.value !== text.defaultValue;
  if (unsaved && !confirm("Your changes to the text are not saved yet. Go on and lose them?")) event.preventDefault();
});
mark();
if (text.value !== text.defaultValue) check(); // typed before this script arrived
