// Save every document as it changes, and take in what another tab has saved. No work is overwritten.

import { say } from "./bar.js";
import { COURSE, joined, look, spareNames, writing } from "./files.js";

const PAUSE_MS = 300;
const otherTabs = new BroadcastChannel(COURSE);

function watch(contents, context) {
  const { model } = context;
  const shared = model.sharedModel;
  const content = () => (shared.cells ? model.toJSON() : model.toString());
  // Without a notebook's metadata, so that a lesson which is only read stays the site's newest.
  const shown = () => JSON.stringify(shared.cells ? content().cells : content());
  const inTurn = (job) => navigator.locks.request(COURSE + context.path, () => context.isDisposed || job());
  let saved, known, timer;
  const note = (stamp, file = content()) => (known = { stamp, texts: writing(file) });

  /** Take each cell that only the other side has changed. If both have, its version gets a new name. */
  async function takeIn() {
    const stored = await look(contents, context.path, shared.cells ? "json" : "text");
    if (!stored || stored.last_modified === known.stamp || context.isDisposed) return;
    const wasSaved = shown() === saved;
    const [before, theirs, ours] = [known.texts, writing(stored.content), writing(content())];
    const ids = [...ours.keys()];
    const clash = [...theirs].some(([id, text]) => new Set([before.get(id), ours.get(id), text]).size === 3);
    let place = 0;
    [...theirs].forEach(([id, text], index) => {
      if (ours.has(id)) {
        place = ids.indexOf(id) + 1;
        const onlyTheirs = ours.get(id) === before.get(id) && ours.get(id) !== text;
        if (onlyTheirs) (shared.cells?.[place - 1] ?? shared).setSource(text);
      } else if (!before.has(id)) {
        shared.insertCell(place, stored.content.cells[index]);
        ids.splice(place++, 0, id);
      }
    });
    for (const id of ids.toReversed()) {
      if (!theirs.has(id) && ours.get(id) === before.get(id)) shared.deleteCell(ids.indexOf(id));
    }
    if (wasSaved) saved = shown();
    if (clash) await keep(stored);
    note(stored.last_modified, stored.content);
  }

  async function keep({ type, format, content }) {
    for (const name of spareNames(context.path)) {
      if (await look(contents, name)) continue;
      await contents.save(name, { type, format, content });
      return say(`${context.path} was also changed elsewhere, perhaps in another tab. That version is now ${name}.`);
    }
  }

  const [save, revert] = [context.save.bind(context), context.revert.bind(context)];
  context.save = () =>
    inTurn(async () => {
      await takeIn();
      let file, cells;
      const started = (_, state) => state === "started" && ([file, cells] = [content(), shown()]);
      context.saveState.connect(started);
      await save().finally(() => context.saveState.disconnect(started));
      saved = cells;
      note(context.contentsModel.last_modified, file);
      otherTabs.postMessage(context.path);
    });
  const afresh = () => ((saved = shown()), note(context.contentsModel.last_modified));
  context.revert = () => inTurn(() => revert().then(afresh));

  async function flush() {
    timer = clearTimeout(timer);
    if (context.isDisposed) return;
    if (shown() === saved) model.dirty = false;
    else await context.save();
  }
  afresh();
  model.contentChanged.connect(() => (timer ??= setTimeout(flush, PAUSE_MS)));
  return { context, flush, takeIn: () => inTurn(takeIn) };
}

/** JupyterLite's renaming replaces whatever has the new name. */
function renameWithCare(contents) {
  const rename = contents.rename.bind(contents);
  contents.rename = async (from, to) => {
    const isByPython = from.startsWith("/");
    if (!isByPython && from !== to && (await look(contents, to))) {
      throw Object.assign(new Error(`${to} already exists.`), { response: { status: 409 } }); // so JupyterLab asks
    }
    if (!isByPython || !to.endsWith("/progress.json")) return rename(from, to);
    // Python cannot lock the file here, and another lesson may just have added a tick.
    return navigator.locks.request(COURSE + to.slice(1), async () => {
      const files = [await look(contents, to), await look(contents, from)];
      const both = files.every(Boolean) && joined(...files);
      if (both) await contents.save(from, both);
      return rename(from, to);
    });
  };
}

/** Returns the open documents, with the way to save them all now. */
export function keepSaved(app) {
  renameWithCare(app.serviceManager.contents);
  const open = new Map();
  const documents = {
    flush: () => Promise.all([...open.values()].map((each) => each?.flush())),
    async reload(path) {
      for (const context of open.keys()) if (context.path === path) await context.revert();
      otherTabs.postMessage(path);
    },
    renamed() {},
  };
  function createNew(_widget, context) {
    if (open.has(context)) return;
    open.set(context, null);
    context.ready.then(() => context.isDisposed || open.set(context, watch(app.serviceManager.contents, context)));
    context.disposed.connect(() => open.delete(context));
    context.pathChanged.connect(() => documents.renamed());
  }
  for (const kind of ["Notebook", "Editor"]) {
    app.docRegistry.addWidgetExtension(kind, { createNew: (...given) => (createNew(...given), { dispose() {} }) });
  }
  otherTabs.onmessage = ({ data: path }) => open.forEach((each, context) => context.path === path && each?.takeIn());
  document.addEventListener("visibilitychange", documents.flush);
  return documents;
}
