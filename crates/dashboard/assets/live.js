// What changes without leaving the page: the refresh, the peek at a webhook, and a template's preview.

const REFRESH_MS = 60_000;
const TYPING_PAUSE_MS = 300;

/**
 * Gives nothing if the server, or the session, is gone.
 * @param {string} address
 * @param {RequestInit} request
 */
async function fetchPage(address, request = {}) {
  try {
    const answer = await fetch(address, { ...request, signal: AbortSignal.timeout(REFRESH_MS / 2) });
    // A page whose filter is refused comes with a 400, and says why itself.
    const isPage = (answer.ok || answer.status === 400) && !answer.redirected;
    if (isPage) return new DOMParser().parseFromString(await answer.text(), "text/html");
  } catch {
    return undefined;
  }
}

/** @param {Node | null} node */
const idOf = (node) => (node instanceof Element && node.getAttribute("id")) || "";

/**
 * Makes a node like its newer self, touching only what differs. What is selected, focused, open or scrolled stays so.
 * @param {Node} node
 * @param {Node} newer
 */
function update(node, newer) {
  if (node.isEqualNode(newer)) return;
  if (!(node instanceof Element && newer instanceof Element)) {
    node.nodeValue = newer.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...newer.getAttributeNames()])) {
    const value = newer.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const ids = new Set([...newer.children].map(idOf));
  for (const child of [...node.children]) if (idOf(child) && !ids.has(idOf(child))) child.remove();
  const left = [...node.childNodes];
  for (const child of [...newer.childNodes]) {
    const at = left.findIndex((old, index) => (idOf(child) || index === 0) && idOf(old) === idOf(child));
    if (at < 0 || left[at].nodeName !== child.nodeName) {
      node.insertBefore(child, left[0] ?? null);
      continue;
    }
    update(left[at], child);
    for (const passed of left.splice(0, at + 1).slice(0, at)) passed.remove();
  }
  for (const passed of left) passed.remove();
}

/** The rows in view, once the reader has scrolled into a list. */
function rowsBeingRead() {
  const rows = [...document.querySelectorAll("[data-live] tr[id]")];
  if (!rows[0] || rows[0].getBoundingClientRect().top >= 0) return [];
  return rows.filter((row) => row.getBoundingClientRect().bottom > 0 && row.getBoundingClientRect().top < innerHeight);
}

/**
 * Redraws the regions marked `data-live`. Unless it is asked for, it never takes away what is being read or ticked.
 * It never changes a page whose dialog is open or whose form is being sent, since those must act on what was shown.
 * @param {boolean} isAsked
 */
async function refresh(isAsked) {
  const page = await fetchPage(location.href);
  document.getElementById("stale")?.toggleAttribute("hidden", page !== undefined);
  if (!page) return;
  const read = rowsBeingRead();
  const anchor = read.find((row) => page.getElementById(row.id));
  const top = anchor?.getBoundingClientRect().top ?? 0;
  const isActing = document.querySelector(".dialog:popover-open, form[aria-busy]") !== null;
  const isTicking = document.querySelector(".row-tick :checked") !== null;
  const wouldDisturb = isTicking || (read.length > 0 && !anchor) || wouldChangeSelection(page);
  const isHeldBack = isActing || (!isAsked && wouldDisturb);
  document.getElementById("held-back")?.toggleAttribute("hidden", !isHeldBack);
  if (isHeldBack) return;
  // The notice of an attempt would contradict a state that has changed since.
  const [state, newState] = [document, page].map((root) =>
    root.querySelector("[data-state]")?.getAttribute("data-state"),
  );
  const notice = document.getElementById("notice");
  if (state !== newState || notice?.hasAttribute("data-transient")) notice?.remove();
  for (const region of document.querySelectorAll("[data-live]")) {
    const newer = page.getElementById(region.id);
    if (newer) update(region, newer);
  }
  if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

/** @param {Document} page */
function wouldChangeSelection(page) {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) return false;
  const parts = [...document.querySelectorAll("[data-live], [data-live] [id]")];
  const touched = parts.filter((part) => selection.containsNode(part, true));
  const innermost = touched.filter((part) => !touched.some((other) => other !== part && part.contains(other)));
  return innermost.some((part) => part.textContent !== page.getElementById(part.id)?.textContent);
}

/** Work that is under way is followed more closely. */
async function followProgress() {
  while (document.querySelector("[data-running]")) {
    await new Promise((resolve) => setTimeout(resolve, Math.min(1000 + performance.now() / 30, REFRESH_MS)));
    if (!document.hidden) await refresh(false);
  }
}

/**
 * Shows a row's body and latest headers without leaving the list.
 * @param {HTMLElement} button
 */
async function peek(button) {
  const link = button.closest("tr")?.querySelector("a");
  if (!link) return;
  const page = await fetchPage(link.href);
  if (!page) return link.click();
  document.getElementById("peek-title")?.replaceChildren(link.text);
  document.getElementById("peek-link")?.setAttribute("href", link.href);
  // What a template made is shown in place of the body that it was made from.
  const body = page.querySelector(".sent-box") ? [".sent-box"] : ["#payload-title", "#removed", "#cut", "#body"];
  const parts = [...body, ".request-box"].flatMap((part) => page.querySelector(part) ?? []);
  document.getElementById("peek-content")?.replaceChildren(...parts);
  document.querySelector("dialog")?.showModal();
}

/**
 * Draws the preview again when typing pauses. An answer that later typing has overtaken is dropped.
 * @param {HTMLFormElement} form
 */
function previewAsTyped(form) {
  let edits = 0;
  const preview = async () => {
    const edit = ++edits;
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    if (edit !== edits) return;
    const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
    const page = await fetchPage(location.href, { method: "POST", body });
    if (edit !== edits) return;
    document.getElementById("stale")?.toggleAttribute("hidden", page !== undefined);
    const [region, newer] = [document, page].map((root) => root?.getElementById("preview"));
    if (region && newer) update(region, newer);
  };
  form.addEventListener("input", preview);
  form.addEventListener("change", preview);
}

// A forgotten tab must not repeat a costly search all day.
if (document.getElementById("refresh")) {
  const refreshIfSeen = () => document.hidden || refresh(false);
  setInterval(refreshIfSeen, REFRESH_MS);
  document.addEventListener("visibilitychange", refreshIfSeen);
  followProgress();
}

const shape = document.getElementById("shape");
if (shape instanceof HTMLFormElement) previewAsTyped(shape);

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.hasAttribute("data-peek")) peek(button);
  if (button?.id === "refresh") refresh(true);
});
