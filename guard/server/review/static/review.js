// The sign-in link and the keyboard shortcuts. Everything else works without scripts.

function signInFromLink() {
  const form = document.getElementById("sign-in");
  if (!form || location.hash.length < 2) return;
  form.elements.token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.submit();
}
signInFromLink();
addEventListener("hashchange", signInFromLink);

function moveInQueue(step) {
  const rows = [...document.querySelectorAll("a.row")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

function use(control) {
  if (control.matches(".marks")) {
    const choices = [...control.querySelectorAll("input")];
    choices[(choices.findIndex((choice) => choice.checked) + 1) % choices.length].checked = true;
  } else if (control.matches("textarea, [data-confirm]")) {
    // A verdict can release a call, so one stray key only selects its button.
    control.focus();
  } else {
    control.click();
  }
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("textarea, [type=password]")) return;
  if (event.key === "j" || event.key === "k") return moveInQueue(event.key === "j" ? 1 : -1);
  const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === event.key);
  if (control && !event.repeat) {
    event.preventDefault();
    use(control);
  }
});

// The next case has its buttons in the same place, so the second half of a double click must not decide it.
for (const button of document.querySelectorAll("[name=verdict]")) {
  button.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
}
