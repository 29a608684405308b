// Start Pyodide with Graphviz, and with packages that arrive when they are first imported.
// JupyterLite's kernel loads this in place of pyodide.mjs. It runs in Node too.

const here = (name) => new URL(name, import.meta.url);
const fs = here(".").protocol === "file:" && (await import("node:fs"));
const tellPage = (course) => fs || postMessage({ course });

const IMPORT_HOOK = `
import sys

class FetchOnImport:
    def find_spec(self, name, path=None, target=None):
        if path is None:
            if trouble := fetch_package_of(name):
                raise ImportError(trouble, name=name)

sys.meta_path.insert(0, FetchOnImport())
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
      tellPage({});
    }
  }

  pyodide.runPython(IMPORT_HOOK, { globals: pyodide.toPy({ fetch_package_of }) });
}

async function readLock() {
  if (fs) return JSON.parse(fs.readFileSync(here("pyodide-lock.json"), "utf8"));
  return (await fetch(here("pyodide-lock.json"), { cache: "no-cache" })).json(); // it names this release's wheel
}

/** Python remembers which files exist, and would wait for ever on one that the page has deleted. */
function forgetFiles({ FS }) {
  if (!fs && !FS.analyzePath("/drive").exists) tellPage({ unsaved: true });
  for (const first of FS.nameTable) {
    for (let node = first; node; node = node.name_next) {
      if (node.mount.mountpoint === "/drive" && !FS.isRoot(node)) FS.hashRemoveNode(node);
    }
  }
}

async function start(options) {
  const folder = fs ? (await import("node:url")).fileURLToPath(here(".")) : here(".").href;
  const [lock, official, graphviz] = await Promise.all([readLock(), import(here("pyodide.mjs").href), import(here("viz.mjs").href)]);
  const [pyodide, viz] = await Promise.all([
    official.loadPyodide({ ...options, indexURL: folder, packageBaseUrl: folder, lockFileContents: lock }),
    graphviz.instance(),
  ]);
  Object.assign(globalThis, { viz, courseData: here("../data/").href });
  fetchOnImport(pyodide, lock.packages);
  // The kernel calls this before each cell. It would see only the cell's own imports.
  pyodide.loadPackagesFromImports = async () => forgetFiles(pyodide);
  return pyodide;
}

export async function loadPyodide(options = {}) {
  if (fs) return start(options);
  try {
    tellPage({ loading: "Python" });
    const pyodide = await start(options);
    // Before the learner's folder is mounted, as every import would then ask the page about it.
    pyodide.runPython("import piplite, pyodide_kernel");
    tellPage({});
    return pyodide;
  } catch (error) {
    tellPage({ failed: "Python" });
    throw error;
  }
}
