// What the pages cannot do by themselves: learn the viewer's time zone, copy, and help with forms.

/** Tells the server the browser's zone, and asks for the page again if it was drawn in another. */
function reportZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `${document.body.dataset.zoneCookie}=${zone}`;
  const isSet = () => document.cookie.split("; ").includes(cookie);
  if (isSet()) return;
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs https
  document.cookie = `${cookie}; Max-Age=31536000; ${document.body.dataset.cookieAttributes}`;
  const drawnIn = document.body.dataset.zone;
  if (isSet() && drawnIn && drawnIn !== zone) location.reload();
}

/** The way back from a webhook leads to the filters that found it, and never to those of the tab's previous user. */
function rememberList() {
  const key = `list ${document.body.dataset.identity}`;
  try {
    if (document.getElementById("webhooks")) sessionStorage.setItem(key, location.pathname + location.search);
    const list = sessionStorage.getItem(key);
    if (list) document.getElementById("to-list")?.setAttribute("href", list);
  } catch {
    // A browser may deny a frame its storage. The way back then leads to the whole list.
  }
}

/** @param {HTMLElement} button */
async function copy(button) {
  const text = document.getElementById(button.dataset.copy ?? "")?.textContent ?? "";
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Over plain http, and in a frame that was not given the clipboard, only the older way is open.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    isCopied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
  }
  button.toggleAttribute("data-copied", isCopied);
  setTimeout(() => button.removeAttribute("data-copied"), 1500);
}

/** In a narrow frame the tabs scroll. `scrollIntoView` would move the platform's own page too. */
function showCurrentTab() {
  const tab = document.querySelector(".embedded #menu [aria-current]");
  if (!tab) return;
  const { left, width } = tab.getBoundingClientRect();
  tab.closest("#menu")?.scrollBy(left + (width - innerWidth) / 2, 0);
}

/** Leads to the field that a refusal is about. */
function markFault() {
  const field = document.getElementsByName(document.getElementById("notice")?.dataset.field ?? "")[0];
  field?.setAttribute("aria-invalid", "true");
  field?.closest("details")?.setAttribute("open", "");
  field?.focus({ preventScroll: true });
}

/**
 * Keeps the catalogue's boxes and the typed list of event types alike.
 * @param {HTMLElement} picker
 * @param {HTMLTextAreaElement} list
 */
function offerCatalogue(picker, list) {
  const boxes = [...picker.querySelectorAll("input")];
  const known = new Set(boxes.map((box) => box.value));
  const inLine = (/** @type {string} */ line) => (known.has(line) ? line : (line.match(/"[^"]*"|[^\s,;]+/g) ?? []));
  const typed = () => list.value.split("\n").flatMap((line) => inLine(line.trim()));
  const tick = () => {
    const names = new Set(typed());
    for (const box of boxes) box.checked = names.has(box.value);
  };
  picker.addEventListener("change", ({ target: box }) => {
    if (!(box instanceof HTMLInputElement)) return;
    const others = typed().filter((name) => name !== box.value);
    list.value = (box.checked ? [...others, box.value] : others).join("\n");
  });
  list.addEventListener("input", tick);
  tick();
}

/**
 * An attempt can take as long as its timeout, and a second click would send a second one.
 * @param {SubmitEvent} event
 */
function submitOnce(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
}

/**
 * A quick answer is drawn before the second click of a double click, which would then press the new page's button.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  const button = event.target instanceof Element ? event.target.closest("button") : null;
  if (event.detail > 1 && button?.form?.method === "post") event.preventDefault();
}

/**
 * On Back, a browser may show a form as it was when it was sent. Sending that again would undo later changes.
 * @param {PageTransitionEvent} event
 */
function reloadSentForm({ persisted }) {
  if (persisted && document.querySelector("form[aria-busy]")) location.reload();
}

/**
 * Keeps a filtered page's address short enough to paste.
 * @param {FormDataEvent} event
 */
function dropEmptyFilters({ target, formData }) {
  if (!(target instanceof HTMLFormElement) || target.method !== "get") return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  if (!formData.has("created_before")) formData.delete("to_the_second");
  if (!formData.has("created_after") && !formData.has("created_before")) formData.delete("zone");
}

function tickAllRows() {
  for (const box of document.querySelectorAll(".row-tick input")) {
    if (box instanceof HTMLInputElement) box.checked = true;
  }
}

/** A replay acts on the dates that were counted, so it is not offered beside others. */
function forgetCount() {
  document.getElementById("counted")?.toggleAttribute("hidden", true);
  document.getElementById("recount")?.toggleAttribute("hidden", false);
}

/**
 * A link to the latest while searches with what has been typed in the other fields.
 * @param {MouseEvent} event
 */
function searchRecent(event) {
  const link = event.target;
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const range = new URL(link.href).searchParams;
  const form = link.closest("form");
  for (const field of form?.querySelectorAll("input") ?? []) {
    if (field.type === "datetime-local") field.value = range.get(field.name) ?? "";
  }
  form?.requestSubmit();
}

/**
 * A browser refuses a date with no time, so typing in an empty field starts from the whole of today.
 * @param {KeyboardEvent} event
 */
function startWithWholeDay({ target: field, key }) {
  if (!(field instanceof HTMLInputElement) || field.type !== "datetime-local" || !/^\d$/.test(key)) return;
  if (field.value || field.validity.badInput) return;
  const today = new Date().toLocaleDateString("sv"); // Swedish writes YYYY-MM-DD
  field.value = `${today}T${field.name === "created_before" ? "23:59:59" : "00:00:00"}`;
}

reportZone();

// Reloading the answer to a form must not send the form again, nor repeat its notice.
if (document.body.dataset.address) history.replaceState(null, "", document.body.dataset.address + location.hash);

// On a phone the filters would push the results out of sight.
if (matchMedia("(width < 52rem)").matches) document.getElementById("more-filters")?.removeAttribute("open");

// Otherwise the browser offers one user's typing to the next, and on Back puts it in a form that was drawn afresh.
if (document.body.dataset.identity) for (const form of document.forms) form.autocomplete = "off";

showCurrentTab();
markFault();

const [picker, eventTypes] = ["picker", "event_types"].map((id) => document.getElementById(id));
if (picker && eventTypes instanceof HTMLTextAreaElement) offerCatalogue(picker, eventTypes);

document.getElementById("range")?.addEventListener("input", forgetCount);
document.getElementById("recent-links")?.addEventListener("click", searchRecent);
document.addEventListener("keydown", startWithWholeDay);
document.addEventListener("submit", submitOnce);
document.addEventListener("click", ignoreSecondClick);
document.addEventListener("formdata", (event) => event instanceof FormDataEvent && dropEmptyFilters(event));
document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.dataset.copy) copy(button);
  if (button?.id === "print") print();
  if (button?.id === "tick-all") tickAllRows();
});
addEventListener("pageshow", reloadSentForm);
addEventListener("pageshow", rememberList);
