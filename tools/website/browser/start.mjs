// Start Pyodide with Graphviz, and with packages that arrive when they are first imported.
// JupyterLite's kernel loads this in place of pyodide.mjs. It runs in Node too.

const here = (name) => new URL(name, import.meta.url);
const fs = here(".").protocol === "file:" && (await import("node:fs")); // a browser must not wait here, or messages are lost
const tellPage = (course) => fs || postMessage({ course });
let otherwise = { loading: "Python" }; // what the page says when no package is on its way

const KERNEL = ["ipykernel", "piplite", "micropip"]; // fetched at once, with all that they need

const IMPORT_HOOK = `
import sys

class FetchOnImport:
    def find_spec(self, name, path=None, target=None):
        if path is None:
            if trouble := fetch_package_of(name):
                raise ImportError(trouble, name=name)

sys.meta_path.insert(0, FetchOnImport())
`;

// What every lesson begins with, done while JupyterLab is still loading.
const HEAD_START = `
import sys
sys.path.remove("")
sys.path.append("")  # the learner's folder goes last, as each look into it is a message to the page

import piplite, pyodide_kernel
pyodide_kernel.kernel_instance._parent_header = {"header": {"session": ""}}  # no cell has run yet
import anywidget, micrograd_lesson.exercises
`;

/** Python's import cannot wait for a promise, and a worker is allowed to block. */
function readNow(name) {
  if (fs) return new Uint8Array(fs.readFileSync(here(name)));
  const request = new XMLHttpRequest();
  request.open("GET", here(name), false);
  request.responseType = "arraybuffer";
  request.send();
  if (request.status !== 200) throw new Error(`status ${request.status}`);
  return new Uint8Array(request.response);
}

function fetchOnImport(pyodide, packages) {
  const extractDir = pyodide.runPython("__import__('site').getsitepackages()[0]", { globals: pyodide.toPy({}) });
  const owners = new Map(Object.entries(packages).flatMap(([name, { imports }]) => imports.map((each) => [each, name])));
  const loaded = (name) => pyodide.loadedPackages[packages[name].name];

  function install(name) {
    if (loaded(name)) return;
    packages[name].depends.forEach(install);
    pyodide.unpackArchive(readNow(packages[name].file_name), "wheel", { extractDir });
    pyodide.loadedPackages[packages[name].name] = "default channel";
  }

  function fetch_package_of(module) {
    const name = owners.get(module);
    if (!name || loaded(name)) return "";
    tellPage({ loading: name });
    try {
      install(name);
      pyodide.pyimport("importlib").invalidate_caches();
      return "";
    } catch (error) {
      return `${name} could not be downloaded (${error.message}). Check your connection, and run the cell again.`;
    } finally {
      tellPage(otherwise);
    }
  }

  pyodide.runPython(IMPORT_HOOK, { globals: pyodide.toPy({ fetch_package_of }) });
}

async function readText(name) {
  if (fs) return fs.readFileSync(here(name), "utf8");
  const response = await fetch(here(name), { cache: "no-cache" }); // the lock names this release's wheel
  if (!response.ok) throw new Error(`${name}: status ${response.status}`);
  return response.text();
}

/** What sitecustomize.py compiled on earlier visits. Without it, starting is only slower. */
const compiled = {
  address: here("compiled"),
  async read() {
    if (fs) return fs.promises.readFile(this.address);
    return new Uint8Array(await (await caches.match(this.address)).arrayBuffer());
  },
  async keep({ FS, pyimport }) {
    if (!pyimport("sitecustomize").save()) return;
    const bytes = FS.readFile("/tmp/compiled");
    if (!fs) return (await caches.open(this.address.href)).put(this.address, new Response(bytes));
    const draft = here(`compiled-${Math.random()}`); // several kernels may be running
    fs.writeFileSync(draft, bytes);
    fs.renameSync(draft, this.address);
  },
};

/** Python remembers which files exist, and would wait for ever on one that the page has deleted. */
function forgetFiles({ FS }) {
  if (!fs && !FS.analyzePath("/drive").exists) tellPage({ unsaved: true });
  for (const first of FS.nameTable) {
    for (let node = first; node; node = node.name_next) {
      if (node.mount.mountpoint === "/drive" && !FS.isRoot(node)) FS.hashRemoveNode(node);
    }
  }
}

async function start() {
  const folder = fs ? (await import("node:url")).fileURLToPath(here(".")) : here(".").href;
  const [lock, official, custom, kept] = await Promise.all([
    readText("pyodide-lock.json").then(JSON.parse),
    import(here("pyodide.mjs").href),
    readText("sitecustomize.py"),
    compiled.read().catch(() => ""),
  ]);
  function fsInit(FS, { sitePackages }) {
    FS.writeFile(`${sitePackages}/sitecustomize.py`, custom);
    FS.writeFile("/tmp/compiled", kept);
  }
  const [pyodide, viz] = await Promise.all([
    official.loadPyodide({ indexURL: folder, packageBaseUrl: folder, lockFileContents: lock, packages: KERNEL, fsInit }),
    import(here("viz.mjs").href).then((graphviz) => graphviz.instance()),
  ]);
  Object.assign(globalThis, { viz, courseData: here("../data/").href });
  fetchOnImport(pyodide, lock.packages);

  let timer;
  // The kernel calls this before each cell. Pyodide's own would see only the cell's own imports.
  pyodide.loadPackagesFromImports = async () => {
    forgetFiles(pyodide);
    clearTimeout(timer);
    timer = setTimeout(() => compiled.keep(pyodide).catch(console.warn), 100); // which is after the cell
  };
  return pyodide;
}

/** Pyodide would wait for ever if this download failed. */
async function requireInterpreter() {
  const response = await fetch(here("pyodide.asm.wasm"), { method: "HEAD" });
  if (!response.ok) throw new Error(`pyodide.asm.wasm: status ${response.status}`);
}

async function startKernel() {
  try {
    tellPage(otherwise);
    const [pyodide] = await Promise.all([start(), requireInterpreter()]);
    pyodide.runPython(HEAD_START);
    compiled.keep(pyodide).catch(console.warn);
    tellPage((otherwise = {}));
    return pyodide;
  } catch (error) {
    tellPage({ failed: "Python" });
    throw error;
  }
}

let kernel;
export const loadPyodide = () => (fs ? start() : (kernel ??= startKernel()));
