// The bar above JupyterLab, which says what is loading and what went wrong.

const PATIENCE_SECONDS = 60;
const CURE = "Check your connection, and reload the page. Your saved work is safe. Help has more cures.";

export const bar = /** @type {Part} */ (document.querySelector("#course-bar"));
/** @type {Find} */
export const find = (selector) => bar.querySelector(selector);

export function say(text) {
  find(".notice p").textContent = text;
  find(".notice").hidden = !text;
}

const waits = new Map();
const tooLong = (what) => `${what} is taking a long time. On a slow connection, keep waiting. Otherwise: ${CURE}`;

/** Each notebook's Python is a `loader` of its own. With no `what`, it has finished. */
export function loading(loader, what) {
  const last = waits.get(loader);
  clearTimeout(last?.timer);
  if (last && find(".notice p").textContent === tooLong(last.what)) say("");
  waits.delete(loader);
  if (what) waits.set(loader, { what, timer: setTimeout(() => say(tooLong(what)), PATIENCE_SECONDS * 1000) });
  const names = new Set([...waits.values()].map((wait) => wait.what));
  find(".loading").textContent = names.size ? `Loading ${[...names].join(" and ")}…` : "";
}

export function failed(loader, what) {
  loading(loader);
  say(`${what} could not be loaded. ${CURE}`);
}

find(".notice button").onclick = () => say("");
new ResizeObserver(() => {
  document.body.style.setProperty("--course-bar", `${bar.offsetHeight}px`);
  dispatchEvent(new Event("resize")); // so that JupyterLab lays itself out again
}).observe(bar);
