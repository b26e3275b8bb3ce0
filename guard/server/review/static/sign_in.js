// Signs in with the token in a link's fragment.

function signInFromLink() {
  const form = document.getElementById("sign-in");
  if (!form || location.hash.length < 2) return;
  form.elements.token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.submit();
}
signInFromLink();
addEventListener("hashchange", signInFromLink);
