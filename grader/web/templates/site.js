// Every page works without this. It saves a doomed upload, and keeps a page that is waiting for something up to date.

for (const input of document.querySelectorAll("input[data-max-bytes]")) {
  input.addEventListener("change", () => {
    const limit = Number(input.dataset.maxBytes);
    const tooLarge = input.files[0]?.size > limit;
    input.setCustomValidity(tooLarge ? `This file is over the limit of ${limit / 1e6} MB. Leave out data files.` : "");
    input.reportValidity();
  });
}

async function reloadWhenGraded(address) {
  try {
    // The server holds this request until the attempt is graded, or for some seconds.
    if ((await fetch(address, { method: "HEAD" })).status < 500) return location.reload();
  } catch {
    // The server may be restarting.
  }
  setTimeout(reloadWhenGraded, 3000, address);
}

const watched = document.querySelector("[data-watch]");
if (watched) reloadWhenGraded(watched.dataset.watch);

let isBeingEdited = false;
document.addEventListener("input", () => (isBeingEdited = true));

// A reload would lose what is being typed, or send a refused form again.
const waiting = document.querySelector("[data-reload]");
if (waiting) {
  setInterval(async () => {
    const isUp = await fetch("/", { method: "HEAD" }).then((reply) => reply.status < 500, () => false);
    if (isUp && !isBeingEdited && !document.querySelector("[role=alert].text")) location.reload();
  }, 1000 * waiting.dataset.reload);
}

for (const warning of document.querySelectorAll("[data-show-in]")) {
  // A timer stands still while a laptop sleeps, so the clock is read.
  const from = Date.now() + 1000 * warning.dataset.showIn;
  setInterval(() => (warning.hidden = Date.now() < from), 1000);
}

// The second click of a double click would send the form twice.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button:not([type=button])")) event.preventDefault();
});
