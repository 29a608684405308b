// Start JupyterLab, once it is certain that this browser can keep the learner's work.

import { bar, failed, find, loading, say } from "./bar.js";
import { download, restore } from "./backup.js";
import { keepSaved } from "./saving.js";
import { stopButton } from "./stopping.js";

const LAST_OPEN = `${new URL("..", import.meta.url)} last open`;
const FIRST_LESSON = "notebooks/00_start_here.ipynb";
const NOT_SECURE = `A browser can keep your work only at an address that starts with https:// or http://localhost, so the course has not started. Try https://, or show your teacher “Publishing it” in Help.`;
const NO_STORAGE = "This window may not store anything, so the course has not started. Use an ordinary window, not a private one, and allow this site to store data.";

/** Python reaches the learner's files through JupyterLite's service worker, and silently does without. */
async function startServiceWorker() {
  const address = new URL("../service-worker.js?enableCache=false", import.meta.url);
  // Without this, JupyterLite would remove the service workers of every site at this origin.
  localStorage.setItem(`${address}-version`, bar.dataset.version);
  const workers = navigator.serviceWorker;
  const { active } = await workers.register(address);
  const inControl = () => workers.controller?.scriptURL === address.href;
  if (active && !inControl() && !history.state?.reloaded) {
    history.replaceState({ reloaded: true }, ""); // a reload with Shift held leaves it out
    location.reload();
  }
  if (!inControl()) await new Promise((resolve) => workers.addEventListener("controllerchange", resolve));
}

/** Each Python is a worker, and runtime/start.mjs sends its news. */
function startPython() {
  class Python extends Worker {
    constructor(address, options) {
      super(address, options);
      this.addEventListener("error", (event) => event instanceof ErrorEvent || failed(this, "Python"));
      this.addEventListener("message", ({ data }) => {
        if (data?.course?.failed) failed(this, data.course.failed);
        else if (data?.course?.unsaved) say("Python cannot reach your files, so your progress is not being saved. Reload the page.");
        else if (data?.course) loading(this, data.course.loading);
      });
    }
    terminate() {
      loading(this);
      super.terminate();
    }
  }
  // The first starts now, beside JupyterLab, and is handed over when a notebook asks for one.
  const early = [new Python(new URL("python.js", import.meta.url), { type: "module" })];
  window.Worker = new Proxy(Python, {
    construct: (_, [address, options]) => (String(address).includes("comlink.worker") && early.pop()) || new Python(address, options),
  });
}

/** The address always names what is open, so a reload or a bookmark comes back to it. */
function showInAddress(path) {
  const address = new URL(location.href);
  address.searchParams.set("path", path);
  history.replaceState(null, "", address);
}

function attempt(what, action) {
  return () => action().catch((error) => say(`${what} ${error.message}`));
}

/** JupyterLite shows the file list beside the lesson that it opens, and a phone has no room for both. */
function makeRoom(app) {
  app.restored.then(() => app.shell.toggleSideTabBarVisibility("right"));
  app.commands.commandExecuted.connect(function once(_, { id, result }) {
    if (id !== "docmanager:show-in-file-browser") return;
    app.commands.commandExecuted.disconnect(once);
    result.then(() => app.shell.collapseLeft());
  });
}

async function furnish(app) {
  const documents = keepSaved(app);
  stopButton(app);
  if (innerWidth < 900) makeRoom(app);
  await app.restored;
  loading(window);
  const remember = () => {
    const path = app.shell.currentWidget?.context?.path;
    if (!path) return;
    localStorage.setItem(LAST_OPEN, path);
    showInAddress(path);
  };
  app.shell.currentChanged.connect(remember);
  documents.renamed = remember;
  remember();

  const chooser = find("input");
  find(".download").onclick = attempt("Nothing was downloaded.", () => download(app, documents));
  find(".restore").onclick = () => chooser.click();
  chooser.onchange = attempt("That could not be restored.", () => restore(app, documents, chooser.files[0]).finally(() => (chooser.value = "")));
  find(".download").disabled = find(".restore").disabled = false;
}

async function start() {
  if (!isSecureContext) return loading(window), say(NOT_SECURE);
  loading(window, "JupyterLab");
  try {
    await startServiceWorker();
  } catch (error) {
    return loading(window), say(`${NO_STORAGE} If you are offline, connect and reload. (${error.message})`);
  }
  if (!new URLSearchParams(location.search).has("path")) showInAddress(localStorage.getItem(LAST_OPEN) ?? FIRST_LESSON);
  startPython();
  addEventListener("error", (event) => event.target instanceof HTMLScriptElement && failed(window, "Part of JupyterLab"), true);
  Object.defineProperty(window, "jupyterapp", {
    configurable: true,
    set(app) {
      Object.defineProperty(window, "jupyterapp", { value: app });
      furnish(app);
    },
  });
  await import(new URL("../config-utils.js", import.meta.url).href);
}

start().catch(() => failed(window, "JupyterLab"));
