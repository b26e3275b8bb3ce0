// The keyboard shortcuts, and the rule that no typing can decide a case.
//
// A button with `data-confirm` changes the log and can release a call. Space and Enter, which occur in any text, never
// press one. It takes a click, or Ctrl+Enter (Cmd+Enter) while the button is selected.

const PAUSE_MILLISECONDS = 1500;
const TEXT_FIELDS = "textarea, select, input:not([type=radio], [type=checkbox])";
let typingUntil = 0;

function moveInList(step) {
  const rows = [...document.querySelectorAll("a.row")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

function use(control) {
  if (control.matches(".marks")) {
    const choices = [...control.querySelectorAll("input")];
    choices[(choices.findIndex((choice) => choice.checked) + 1) % choices.length].checked = true;
  } else if (control.matches(`${TEXT_FIELDS}, [data-confirm]`)) {
    control.focus();
  } else {
    control.click();
  }
}

function shortcutFor(key) {
  if (key === "j" || key === "k") return () => moveInList(key === "j" ? 1 : -1);
  const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === key);
  return control && (() => use(control));
}

function guardButton(event) {
  if (!event.target.matches("[data-confirm]") || (event.key !== "Enter" && event.key !== " ")) return;
  event.preventDefault();
  const isConfirmation = event.type === "keydown" && event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (isConfirmation && !event.repeat) event.target.click();
}

function followShortcut(event) {
  if (event.key === "Escape") {
    typingUntil = 0;
    return document.activeElement.blur();
  }
  const isCharacter = [...event.key].length === 1 && !event.ctrlKey && !event.metaKey && !event.altKey;
  if (!isCharacter || event.target.matches(TEXT_FIELDS)) return;
  const shortcut = shortcutFor(event.key);
  if (!shortcut || event.timeStamp < typingUntil) {
    // This is text that was meant for somewhere else, so the rest of it is no command either.
    typingUntil = event.timeStamp + PAUSE_MILLISECONDS;
    if (event.target.matches("[data-confirm]")) event.target.blur();
  } else if (!event.repeat || event.key === "j" || event.key === "k") {
    event.preventDefault();
    shortcut();
  }
}

// Some browsers press a button when Space is let go.
addEventListener("keyup", guardButton);
addEventListener("keydown", guardButton);
addEventListener("keydown", followShortcut);

// The next case has its buttons in the same place, so the second half of a double click must not decide it.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("[data-confirm]")) event.preventDefault();
});
