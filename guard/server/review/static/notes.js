// Keeps each note, reason and edit in this browser from its first letter until the server says that it is in the log.

const MAX_NOTE = 4000;
const draftKey = (name, path) => JSON.stringify([name, document.body.dataset.reviewer, path]);

function forget(key) {
  localStorage.removeItem(key);
  sessionStorage.removeItem(key);
}

function keepDraft(box) {
  const key = draftKey(box.name, box.dataset.draft);
  // Revealed credentials must not outlive the tab.
  const isSecret = "unmasked" in box.dataset || sessionStorage.getItem(key) !== null;
  const storage = isSecret ? sessionStorage : localStorage;
  const keep = () => {
    // Unlike maxlength, this does not cut what is pasted.
    const isTooLong = box.name !== "edit" && box.value.length > MAX_NOTE;
    box.setCustomValidity(isTooLong ? `A ${box.name} has at most ${MAX_NOTE} characters.` : "");
    forget(key);
    if (box.value !== (box.dataset.unedited ?? "")) storage.setItem(key, box.value);
  };
  box.value = sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? box.value;
  box.addEventListener("input", keep);
  keep();
}

// The button says which version it would release.
function followEdit(editor) {
  const box = editor.querySelector("textarea");
  const show = () => {
    const isEdited = box.value !== box.dataset.unedited;
    document.querySelector("button.approve span").textContent = isEdited ? "Approve edit" : "Approve";
    document.body.classList.toggle("edited", isEdited);
    editor.open ||= isEdited;
  };
  box.addEventListener("input", show);
  editor.addEventListener("toggle", show);
  editor.querySelector("summary").addEventListener("click", () => setTimeout(() => box.focus()));
  document.querySelector("#discard").addEventListener("click", () => {
    box.value = box.dataset.unedited;
    box.dispatchEvent(new Event("input"));
  });
  show();
  editor.querySelector(".problem, .accept")?.scrollIntoView({ block: "center" });
}

const saved = document.querySelector("[data-saved]");
if (saved) {
  // A case that is still open has saved only its note.
  const isOpen = location.pathname === saved.dataset.saved && document.querySelector("button.approve");
  for (const name of isOpen ? ["note"] : ["note", "reason", "edit"]) forget(draftKey(name, saved.dataset.saved));
}
document.querySelectorAll("textarea[data-draft]").forEach(keepDraft);
document.querySelectorAll("#editor").forEach(followEdit);
