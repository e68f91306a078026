// What the pages cannot do by themselves: learn the viewer's time zone, refresh in place, and copy.

const REFRESH_MS = 60_000;

/** Tells the server the browser's zone, and asks for the page again if it was drawn in another. */
function reportZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `carteiro_zone=${zone}`;
  const isSet = () => document.cookie.split("; ").includes(cookie);
  if (isSet()) return;
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs https
  document.cookie = `${cookie}; Path=/dashboard; Max-Age=31536000; SameSite=Lax`;
  const drawnIn = document.body.dataset.zone;
  if (isSet() && drawnIn && drawnIn !== zone) location.reload();
}

/**
 * Swaps a region for its newer self, keeping what is open, scrolled and focused in it.
 * @param {Element} region
 * @param {HTMLElement} newer
 */
function replace(region, newer) {
  const focused = region.contains(document.activeElement) ? document.activeElement?.id : undefined;
  const opened = new Map([...region.querySelectorAll("details")].map((details) => [details.id, details.open]));
  const scrolled = new Map([...region.querySelectorAll("pre")].map((pre) => [pre.id, pre.scrollTop]));
  region.replaceChildren(...newer.childNodes);
  for (const details of region.querySelectorAll("details")) details.open = opened.get(details.id) ?? details.open;
  for (const pre of region.querySelectorAll("pre")) pre.scrollTop = scrolled.get(pre.id) ?? 0;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** Redraws the regions marked `data-live`. Fields are outside them, so no typing is lost. */
async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_MS / 2) }).catch(() => undefined);
  const html = answer?.ok && !answer.redirected ? await answer.text().catch(() => undefined) : undefined;
  document.getElementById("stale")?.toggleAttribute("hidden", html !== undefined);
  if (html === undefined) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  const top = scrollY;
  for (const region of document.querySelectorAll("[data-live]")) {
    const newer = page.getElementById(region.id);
    if (newer) replace(region, newer);
  }
  scrollTo({ top });
}

/** @param {HTMLElement} button */
async function copy(button) {
  const source = document.getElementById(button.dataset.copy ?? "");
  if (!source) return;
  // Browsers keep the clipboard from pages that came over plain http.
  if (!isSecureContext) return getSelection()?.selectAllChildren(source);
  await navigator.clipboard.writeText(source.textContent);
  button.toggleAttribute("data-copied", true);
  setTimeout(() => button.removeAttribute("data-copied"), 1500);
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
 * Keeps a filtered page's address short enough to paste.
 * @param {FormDataEvent} event
 */
function dropEmptyFilters({ target, formData }) {
  if (!(target instanceof HTMLFormElement) || target.method !== "get") return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  if (!formData.has("created_after") && !formData.has("created_before")) formData.delete("zone");
}

reportZone();

// Reloading the answer to a form must not send the form again, nor repeat its notice.
if (document.body.dataset.address) history.replaceState(null, "", document.body.dataset.address + location.hash);

if (document.querySelector("[data-live]")) setInterval(refresh, REFRESH_MS);

if (matchMedia("(width < 52rem)").matches) document.querySelector("details[data-unused]")?.removeAttribute("open");

document.addEventListener("submit", submitOnce);
document.addEventListener("formdata", (event) => event instanceof FormDataEvent && dropEmptyFilters(event));
document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.dataset.copy) copy(button);
  if (button?.id === "refresh") refresh();
});
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});
