// Shows another model's settings in place, since opening the page again would lose a new key.

document.addEventListener("change", ({ target }) => {
  if (target.id === "chosen-model") document.dispatchEvent(new Event("stored"));
});
