// Shows each widget in place of its still picture, with a model that no kernel stands behind.

function makeModel(state) {
  const listeners = new EventTarget();
  let dealt = 0;
  return {
    get: (name) => state[name],
    set(name, value) {
      if (state[name] === value) return;
      state[name] = value;
      listeners.dispatchEvent(new Event(`change:${name}`));
    },
    on: (event, listener) => listeners.addEventListener(event, listener),
    off: (event, listener) => listeners.removeEventListener(event, listener),
    save_changes() {},
    // The one message that can be answered is "Next graph", from the graphs that came with the page.
    send() {
      Object.assign(state, state._deals[++dealt % state._deals.length]);
      listeners.dispatchEvent(new Event("change:_scene"));
    },
  };
}

const styles = new Map();

// A widget measures itself as it is drawn, so its style must be there first.
function loadStyle(href) {
  if (!styles.has(href)) {
    const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href });
    styles.set(href, new Promise((onload, onerror) => Object.assign(link, { onload, onerror })));
    document.head.append(link);
  }
  return styles.get(href);
}

document.querySelectorAll(".live-widget").forEach(async (/** @type {HTMLElement} */ el) => {
  const [script, style] = [el.dataset.script, el.dataset.style].map((name) => new URL(name, import.meta.url).href);
  const [widget] = await Promise.all([import(script), loadStyle(style)]);
  el.hidden = false;
  await widget.default.render({ model: makeModel(JSON.parse(el.dataset.state)), el });
  el.previousElementSibling.remove(); // its still picture
  for (const box of el.querySelectorAll(".mgl-merges input[type=text]")) box.toggleAttribute("readonly", true);
});
