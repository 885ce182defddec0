// Shows the explanation of a technical term beside it. web/core/terms.py has the explanations.

const GAP = 8;
const box = document.getElementById("meaning");

function explain(term) {
  box.togglePopover(true);
  box.textContent = term.title;
  box.style.left = "0"; // so that it is measured at its full width

  const word = term.getBoundingClientRect();
  const rightmost = document.documentElement.clientWidth - box.offsetWidth - GAP;
  const fitsBelow = word.bottom + GAP + box.offsetHeight < innerHeight;
  const top = fitsBelow ? word.bottom + GAP : Math.max(0, word.top - GAP - box.offsetHeight);
  box.style.left = `${scrollX + Math.max(GAP, Math.min(word.left, rightmost))}px`;
  box.style.top = `${scrollY + top}px`;
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".term")) explain(target);
});

document.addEventListener("focusout", ({ target }) => {
  if (target.matches(".term")) box.togglePopover(false);
});
