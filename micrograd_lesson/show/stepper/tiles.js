// The row of tiles under the sentence: the step's own numbers, large.

import { make } from "../shared/dom.js";
import { drawHeat } from "./graph.js";

const MOST_TILES = 5;
const HINT = matchMedia("(pointer: coarse)").matches
  ? "Tap Next to step. Drag the graph to move it, and pinch to zoom."
  : "Click here, then ← and → step, space plays, + and − zoom. Drag to pan.";

// `shown` is a number as text, or a heat map.
function tile(kind, shown, title, note = "") {
  const figure = make("b");
  if (shown.cells?.length) drawHeat(figure, shown);
  else figure.textContent = shown.summary ?? shown;
  const heading = make("small", {}, [title, shown.shape].filter(Boolean).join(" "));
  const range = shown.cells?.length && shown.summary ? [make("small", { class: "range" }, shown.summary)] : [];
  const footing = make("small", { class: "note" }, note);
  return make("div", { class: `tile ${kind}` }, figure, ...range, heading, footing);
}

const sign = (text) => make("span", {}, text);

function firstFew(nodes, draw, most = MOST_TILES) {
  return nodes.length > most ? [...nodes.slice(0, most - 1).map(draw), sign("…")] : nodes.map(draw);
}

/** @param {Scene} scene @param {Step} step */
function forwardTiles({ edges, names, ops, values }, { node }) {
  const inputs = edges.filter((edge) => edge[1] === node).map(([child]) => child);
  const result = tile("value result", values[node], names[node], ops[node] && `made by ${ops[node]}`);
  const sources = firstFew(inputs, (i) => tile("value", values[i], names[i]), MOST_TILES - 1);
  return inputs.length ? [...sources, sign("→"), result] : [result];
}

/** @param {Scene} scene @param {Step} step */
function chainRuleTiles({ terms, grad }, { node, child, texts, why }, asking) {
  const secret = (text) => (asking ? "?" : text);
  return [
    tile("upstream", texts.upstream, "upstream gradient", `${terms[node]}.${grad}`),
    sign("×"),
    tile("local", secret(texts.local), "local derivative", asking ? "" : why),
    sign("="),
    tile("contribution", secret(texts.contribution), "contribution", `to ${terms[child]}`),
    tile("total", `${texts.before} → ${secret(texts.after)}`, "before → after", `${terms[child]}.${grad}`),
  ];
}

/** @param {Scene} scene @param {Step} step */
function pullbackTiles({ terms }, { node, child, texts, why, summed, adds }, asking) {
  if (asking) {
    const held = adds ? [tile("total", texts.before, `${terms[child]}.grad`, "before this step")] : [];
    const upstream = tile("upstream", texts.upstream, "upstream", `${terms[node]}.grad`);
    return [upstream, sign("→"), tile("contribution", "?", "contribution", `to ${terms[child]}`), ...held];
  }
  return [
    tile("upstream", texts.upstream, "upstream", `${terms[node]}.grad`),
    sign("→"),
    summed ? tile("share", texts.share, "before the sum", why) : tile("rule", why, "rule"),
    sign("→"),
    tile("contribution", texts.contribution, "contribution", summed || `to ${terms[child]}`),
    tile("total", texts.after, `${terms[child]}.grad`, adds ? "with the earlier ones" : "so far"),
  ];
}

// The tiles of an edge claim that the chain rule was followed, so a faulty step shows only its outcome.
/** @param {Scene} scene @param {Step} step @param {Known} known */
export function tilesFor(scene, step, known, asking) {
  const gradient = (i) => tile("result", known.grads.get(i), `${scene.terms[i]}.${scene.grad}`);
  if (step.kind === "start") return [make("span", { class: "hint" }, HINT)];
  if (step.phase === "forward") return forwardTiles(scene, step);
  if (step.kind === "edge" && !step.fault) {
    return scene.arrays ? pullbackTiles(scene, step, asking) : chainRuleTiles(scene, step, asking);
  }
  if (step.kind !== "end") return firstFew(step.grads.map(([i]) => i), gradient);
  const leaves = scene.steps.filter((each) => each.kind === "input" && known.grads.has(each.node));
  const named = leaves.filter((each) => scene.labelled[each.node]);
  return firstFew((named.length ? named : leaves).map((each) => each.node), gradient);
}
