// The marking screen works without this. It adds the keys and the running total, and swaps answers in with no reload.

// While the next answer is on its way, a key would be meant for an answer that nobody has read.
let isLoading = false;

const desk = () => document.querySelector("form.desk");

const answerOnScreen = () => document.querySelector("[data-answer]")?.dataset.answer;

async function load(address, { body, keepsEntries, isFromHistory } = {}) {
  isLoading = true;
  const [before, entries] = [answerOnScreen(), keepsEntries && new FormData(desk())];
  try {
    const reply = await fetch(address, body && { method: "POST", body });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!page.querySelector("main")) throw new Error(reply.statusText);
    document.title = page.title;
    document.body.replaceWith(page.body);
    const isSameStep = isFromHistory || answerOnScreen() === before;
    history[isSameStep ? "replaceState" : "pushState"](null, "", desk()?.dataset.address ?? reply.url);
    if (entries && desk()) restore(entries);
    scrollTo(0, 0);
    start();
  } catch {
    const alert = Object.assign(document.createElement("p"), { className: "card fault", role: "alert" });
    alert.textContent = "The site could not be reached, so nothing was saved. Try again.";
    document.querySelector("[role=alert]")?.remove();
    document.querySelector("main").prepend(alert);
    scrollTo(0, 0);
  } finally {
    isLoading = false;
  }
}

// `was` is among them, so a mark that somebody gave in the meantime is still not replaced unseen.
function restore(entries) {
  for (const field of desk().querySelectorAll("input, textarea, select")) {
    if (field.type === "checkbox") field.checked = entries.getAll(field.name).includes(field.value);
    else field.value = entries.get(field.name) ?? "";
  }
}

function start() {
  document.querySelector("[data-answer]")?.focus({ preventScroll: true });
  showTotal();
}

// A preview of `Part.points`, which decides.
function showTotal() {
  const form = desk();
  if (!form) return;
  const most = Number(form.dataset.maxPoints);
  const amounts = (kind) => [...form.querySelectorAll(`[data-${kind}]:checked`)].map((box) => Number(box.getAttribute(`data-${kind}`)));
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  const [given, taken, typed] = [amounts("gives"), amounts("takes-off"), form.elements.adjustment.value.trim().replace(",", ".")];
  const items = Math.max((given.length ? Math.min(sum(given), most) : taken.length ? most : 0) - sum(taken), 0);
  const total = Math.round(100 * (items + Number(typed))) / 100;
  form.querySelector("output").value = (given.length || taken.length || typed) && !Number.isNaN(total) ? total : "–";
}

function press(control) {
  if (control.matches("textarea, input:not([type=checkbox])")) {
    control.closest("details")?.setAttribute("open", "");
    control.focus();
  } else {
    control.click();
  }
}

document.addEventListener("keydown", (event) => {
  const form = desk();
  if (!form || event.altKey || event.isComposing) return;
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox])");
  const withControl = event.ctrlKey || event.metaKey;
  if (event.key === "Escape") return start();
  if (event.key === "Enter") {
    if (event.target.matches("a, button, summary, textarea") && !withControl) return;
    event.preventDefault();
    if (!event.repeat) form.requestSubmit(form.querySelector(event.target.closest("[data-new-item]") ? "[name=add]" : "[data-save]"));
  } else if (!isTyping && !withControl) {
    // On some keyboards the row of digits types other characters.
    const key = /^Digit(\d)$/.exec(event.code)?.[1] ?? event.key.toLowerCase();
    const control = [...form.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
    if (!control) return;
    event.preventDefault();
    if (!event.repeat && !isLoading) press(control);
  }
});

document.addEventListener("submit", (event) => {
  if (event.target !== desk()) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target, event.submitter));
  if (!isLoading) load(event.target.action, { body });
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-key]:not([target])");
  if (link && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    if (!isLoading) load(link.href, { keepsEntries: "keepsEntries" in link.dataset });
  }
  const boxes = [...document.getElementsByName(event.target.closest("[data-tick]")?.dataset.tick ?? "")];
  const allTicked = boxes.every((box) => box.checked);
  for (const box of boxes) box.checked = !allTicked;
});

addEventListener("popstate", () => location.hash || load(location.href, { isFromHistory: true }));
document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-opposite]:checked")) {
    for (const box of document.querySelectorAll("[data-opposite]")) box.checked = box === target;
  }
  showTotal();
});
if (desk()) history.replaceState(null, "", desk().dataset.address);
document.documentElement.classList.add("has-script");
start();
