// Tells the server that a case is still open here, and shows who else has it open or has decided it.

const company = document.getElementById("company");

async function reportPresence() {
  const body = new URLSearchParams({ csrf: document.forms.verdict.elements.csrf.value, state: company.dataset.state });
  const reply = await fetch(company.dataset.address, { method: "POST", body }).catch(() => null);
  const lost = "The server is away or your session has ended. Reload the page; your note is kept.";
  company.textContent = reply?.ok ? await reply.text() : lost;
}

if (company) setInterval(reportPresence, 10_000);
