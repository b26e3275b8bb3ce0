// Keeps each note in this browser from its first letter until the server says that it is in the log.

const MAX_NOTE = 4000;
const noteKey = (path) => JSON.stringify(["note", document.body.dataset.reviewer, path]);

const saved = document.querySelector("[data-saved]");
if (saved) localStorage.removeItem(noteKey(saved.dataset.saved));

for (const box of document.querySelectorAll("textarea[data-note]")) {
  const key = noteKey(box.dataset.note);
  const keep = () => {
    // Unlike maxlength, this does not cut what is pasted.
    box.setCustomValidity(box.value.length > MAX_NOTE ? `A note has at most ${MAX_NOTE} characters.` : "");
    if (box.value) localStorage.setItem(key, box.value);
    else localStorage.removeItem(key);
  };
  box.value = localStorage.getItem(key) ?? box.value;
  box.addEventListener("input", keep);
  keep();
}
