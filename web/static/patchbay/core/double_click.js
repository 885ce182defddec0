// Stops the second click of a double click from sending a form.
// By then another button may be under the pointer.

document.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && event.target.closest("button")?.form) event.preventDefault();
  },
  true,
);
