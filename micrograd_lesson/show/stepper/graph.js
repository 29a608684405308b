// The stepper's picture of the graph, and the camera that looks at it.
// Python has placed everything already. Labels only ever go in as text, never as markup.

import { add } from "../shared/dom.js";

const MARGIN = 16;
const TALLEST = 440;
const TALLEST_WITH_ARRAYS = 520;
const SHORTEST = 150;
const SHORTEST_ON_A_PHONE = 240; // where the whole stepper cannot fit the window anyway
const JUPYTER_BARS = 170; // its menu, tabs, toolbar and status bar, and a margin
const BROWSER_BARS = 100;
const SMALLEST_READABLE = 0.6;

// Most nodes are the same from one step to the next, and leaving them alone keeps a step quick.
export function setState(element, state) {
  if (element.dataset.state !== state) element.dataset.state = state;
}

// `heat` comes from heat_maps.py. Whatever its shape, it is scaled down to fit the box.
/** @param {Part} parent @param {Heat} heat */
export function drawHeat(parent, heat, box = {}) {
  const [across, down] = heat.cell;
  const top = (row) => row * down + (heat.slice ? 3 * Math.floor(row / heat.slice) : 0);
  const [width, height] = [across * heat.cells[0].length, top(heat.cells.length - 1) + down];
  const kind = across > down ? "heat numbers" : "heat";
  const map = add(parent, "svg", { class: kind, viewBox: `0 0 ${width} ${height}`, width, height, ...box });
  heat.cells.forEach((cells, row) =>
    cells.forEach(([text, shade], column) => {
      const [x, y] = [column * across, top(row)];
      add(map, "rect", { x, y, width: across - 1, height: down - 1, "fill-opacity": 0.07 + 0.55 * shade });
      if (text) add(map, "text", { x: x + (across - 1) / 2, y: y + (down - 1) / 2 }, text);
    }),
  );
}

// The "data" or "grad" part of a card. Returns the function that shows a number or a heat map in it.
function drawRow(group, kind, top, width, line, heatHeight) {
  const band = { class: `band ${kind}-band`, x: 3, y: top, width: width - 6, height: line + heatHeight, rx: 4 };
  add(group, "rect", band);
  add(group, "text", { class: "caption", x: 8, y: top + line / 2 }, kind);
  const number = add(group, "text", { class: kind, x: width - 8, y: top + line / 2 });
  const holder = heatHeight ? add(group, "g", { class: `${kind}-heat` }) : null;
  let current = "";
  return (shown) => {
    if (shown === current) return;
    current = shown;
    number.textContent = shown.summary ?? shown;
    number.classList.toggle("long", number.textContent.length > 7);
    holder?.replaceChildren();
    const box = { x: 8, y: top + line, width: width - 16, height: heatHeight - 4 };
    if (holder && shown.cells?.length) drawHeat(holder, shown, box);
  };
}

const SIGNS = new Map([["*", "×"], ["-", "−"]]);

/** @param {Part} parent @param {Scene} scene */
function drawNode(parent, scene, i) {
  const { x, y, width, height, lead, op_width, shape, rows, constant } = scene.layout.cards[i];
  const { line } = scene.layout;
  const middle = height / 2;
  const group = add(parent, "g", { class: "node", "data-name": scene.names[i], transform: `translate(${x} ${y})` });
  if (lead) {
    const op = SIGNS.get(scene.ops[i]) ?? scene.ops[i];
    add(group, "path", { class: "arrow", d: `M-13 ${middle}h6m0 -3.5l6 3.5l-6 3.5z` });
    add(group, "rect", { class: "op", x: -lead, y: middle - 14, width: op_width, height: 28, rx: 14 });
    const kind = op.length === 1 ? "op-name sign" : "op-name";
    add(group, "text", { class: kind, x: op_width / 2 - lead, y: middle }, op);
  }
  add(group, "rect", { class: "card", width, height, rx: 7 });
  const lines = scene.names[i].split("\n");
  const name = add(group, "text", { class: scene.labelled[i] ? "name" : "name made-up" });
  lines.forEach((text, k) => add(name, "tspan", { x: 8, y: 12 + k * line }, text));
  if (shape) add(group, "text", { class: "shape", x: width - 8, y: 12 }, shape);

  const top = 4 + lines.length * line;
  const data = drawRow(group, "data", top, width, line, rows[0]);
  const grad = rows.length > 1 && drawRow(group, "grad", top + line + rows[0], width, line, rows[1]);
  group.classList.toggle("constant", constant);
  add(group, "path", { class: "arrival", d: `M${width + 1} ${middle}l11 -6.5v13z` });
  return { group, data, grad, constant };
}

export class GraphView {
  /** @param {Part} frame */
  constructor(frame, onResize) {
    this.frame = frame;
    this.canvas = add(frame, "svg", { class: "canvas", role: "img" });
    this.world = add(this.canvas, "g", { class: "world" });
    /** @type {{x: number, y: number, zoom: number}} */
    this.camera = { x: 0, y: 0, zoom: 1 };
    this.chosenZoom = false; // once the learner has zoomed, we stop choosing for them
    this.focus = [];
    this.resizing = new ResizeObserver(() => requestAnimationFrame(() => (this.resize(), onResize())));
    this.resizing.observe(frame);
    this.listen();
  }

  /** @param {Scene} scene */
  draw(scene) {
    const shape = JSON.stringify([scene.layout, scene.names, scene.ops]);
    if (shape === this.shape) return; // a slider moved: only the numbers differ
    this.shape = shape;
    this.layout = scene.layout;
    this.chosenZoom = false;
    this.tallest = scene.arrays ? TALLEST_WITH_ARRAYS : TALLEST;
    this.world.replaceChildren();
    this.edges = scene.layout.curves.map(([first, ...rest]) =>
      add(this.world, "path", { class: "edge", d: first ? `M${first}C${rest.join(" ")}` : "" }),
    );
    this.nodes = scene.names.map((_, i) => drawNode(this.world, scene, i));
    const label = `A graph of ${scene.names.length} nodes, ending in ${scene.names.at(-1)}`;
    this.canvas.setAttribute("aria-label", label);
    this.focus = [];
    this.width = 0;
    this.resize();
  }

  // `known` is what the steps so far have brought to light; see `replay` in stepper.js.
  /** @param {Scene} scene @param {Step} step @param {Known} known */
  show(scene, step, known) {
    const feeding = new Set();
    scene.edges.forEach(([child, node], e) => {
      let state = node < known.values ? "computed" : "waiting";
      if (known.crossed.has(e)) state = "crossed";
      if (step.edge === e) state = "backward";
      if (step.kind === "compute" && node === step.node) {
        state = "forward";
        feeding.add(child);
      }
      setState(this.edges[e], state);
    });
    const changed = new Set(step.kind === "end" ? [] : step.grads.map(([i]) => i));
    this.nodes.forEach(({ group, data, grad, constant }, i) => {
      const states = [i < known.values ? "known" : "waiting"];
      if (i === step.node) states.push(step.phase === "forward" ? "computing" : "sending");
      if (feeding.has(i)) states.push("feeding");
      if (changed.has(i)) states.push("changed");
      if (i === step.child) states.push("receiving");
      setState(group, states.join(" "));
      data(i < known.values ? scene.values[i] : "");
      if (grad) grad(constant ? "not needed" : (known.grads.get(i) ?? ""));
    });
    this.focus = [step.node, step.child].filter((i) => i != null);
    this.follow();
  }

  resize() {
    const width = this.frame.clientWidth;
    if (!this.layout || !width || width === this.width) return;
    this.width = width;
    const across = Math.min(1.1, (width - 2 * MARGIN) / this.layout.width);
    const zoom = across < SMALLEST_READABLE ? 0.85 : across;
    // The whole stepper should fit the window, so that a question is in sight with its graph.
    // Colab gives each output a frame as tall as its contents, which says nothing about the window.
    const tall = window === window.top ? innerHeight : screen.availHeight - BROWSER_BARS;
    const room = tall - JUPYTER_BARS - (this.frame.parentElement.offsetHeight - this.frame.offsetHeight);
    const shortest = width < 460 ? SHORTEST_ON_A_PHONE : SHORTEST;
    this.height = Math.round(Math.min(this.tallest, Math.max(shortest, room), this.layout.height * zoom + 2 * MARGIN));
    this.frame.style.height = `${this.height}px`;
    this.follow();
  }

  get fittingZoom() {
    const { width, height } = this.layout;
    return Math.min(1.1, (this.width - 2 * MARGIN) / width, (this.height - 2 * MARGIN) / height);
  }

  // A graph that fits stays still. In a larger one, the camera keeps the current step in sight.
  follow() {
    if (!this.width) return;
    const { camera } = this;
    if (!this.chosenZoom) {
      const closeUp = this.fittingZoom < SMALLEST_READABLE && this.focus.length;
      camera.zoom = closeUp ? 0.85 : this.fittingZoom;
    }
    for (const i of this.focus) {
      const { x, y, width, height, lead } = this.layout.cards[i];
      const inSight = (at, from, to, size) =>
        Math.min(Math.max(at, MARGIN - from * camera.zoom), size - MARGIN - to * camera.zoom);
      camera.x = inSight(camera.x, x - lead, x + width, this.width);
      camera.y = inSight(camera.y, y, y + height, this.height);
    }
    this.aim();
  }

  // Centre the graph where it fits, and elsewhere never let it be dragged out of the frame.
  aim() {
    const { camera } = this;
    const keep = (at, size, frame) =>
      size + 2 * MARGIN <= frame + 1
        ? (frame - size) / 2
        : Math.min(MARGIN, Math.max(at, frame - MARGIN - size));
    camera.x = keep(camera.x, this.layout.width * camera.zoom, this.width);
    camera.y = keep(camera.y, this.layout.height * camera.zoom, this.height);
    const transform = `translate(${camera.x} ${camera.y}) scale(${camera.zoom})`;
    if (this.world.getAttribute("transform") !== transform) this.world.setAttribute("transform", transform);
    this.frame.classList.toggle("pannable", camera.zoom > this.fittingZoom * 1.01);
    this.frame.classList.toggle("tall", this.layout.height * camera.zoom + 2 * MARGIN > this.height + 1);
    this.frame.classList.toggle("distant", camera.zoom < 0.4);
  }

  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const { camera } = this;
    const zoom = Math.min(3, Math.max(this.fittingZoom, camera.zoom * factor));
    camera.x = x - ((x - camera.x) * zoom) / camera.zoom;
    camera.y = y - ((y - camera.y) * zoom) / camera.zoom;
    camera.zoom = zoom;
    this.chosenZoom = true;
    this.aim();
  }

  fit() {
    this.zoomBy(0);
  }

  panBy(x, y) {
    this.camera.x += x;
    this.camera.y += y;
    this.aim();
  }

  listen() {
    const { frame } = this;
    const zoomByWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
      event.preventDefault();
      const { left, top } = frame.getBoundingClientRect();
      const factor = Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 150);
      this.zoomBy(factor, event.clientX - left, event.clientY - top);
    };
    frame.addEventListener("wheel", zoomByWheel, { passive: false });
    const pointers = new Map(); // the last event of each one that is down
    frame.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      frame.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
    });
    frame.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
    frame.addEventListener("pointermove", (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      pointers.set(event.pointerId, event);
      const other = [...pointers.values()].find((each) => each !== event);
      if (!other) return this.panBy(event.clientX - last.clientX, event.clientY - last.clientY);
      // A pinch: the graph stays under the other finger.
      const apart = (at) => Math.max(1, Math.hypot(at.clientX - other.clientX, at.clientY - other.clientY));
      const { left, top } = frame.getBoundingClientRect();
      this.zoomBy(apart(event) / apart(last), other.clientX - left, other.clientY - top);
    });
  }
}
