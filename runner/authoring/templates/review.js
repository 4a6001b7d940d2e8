const form = document.querySelector("form");
let isSent = false;

function showPanel(field, isOpen) {
  field.parentElement.hidden = !isOpen;
  if (field.id === "expected") form.elements.mended.value = isOpen ? "yes" : "";
  if (isOpen) field.focus();
  else field.blur();
}

for (const opener of document.querySelectorAll("[data-opens]")) {
  opener.addEventListener("click", () => showPanel(form.elements[opener.dataset.opens], true));
}

// A second press before the next item has loaded would answer this one twice.
form.addEventListener("submit", (event) => {
  if (isSent) event.preventDefault();
  isSent = true;
});
addEventListener("pageshow", () => (isSent = false));

addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea");
  const isChord = event.ctrlKey || event.metaKey;
  let control;
  if (field && event.key === "Escape") {
    showPanel(field, false);
  } else if (field && event.key === "Enter" && (field.id === "reason" || isChord)) {
    control = field.parentElement.querySelector("button");
  } else if (!field && !isChord && !event.altKey && !event.repeat) {
    // A held key must not confirm cases that nobody has seen.
    control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  }
  if (control) {
    event.preventDefault();
    control.click();
  }
});
