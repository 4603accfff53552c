// Every page works without this. It saves a doomed upload, and shows feedback the moment it is ready.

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
