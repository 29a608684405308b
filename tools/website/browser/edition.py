"""Build the edition that runs in a browser: JupyterLite, holding a learner's copy of the course."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import nbformat

from micrograd_lesson._support import downloads
from micrograd_lesson._support.files import write_whole
from micrograd_lesson.classroom.originals import original
from micrograd_lesson.classroom.start import course_files
from micrograd_lesson.exercises.editions import for_browser
from tools.website.browser import pinned, runtime
from tools.website.repository import Repository

PAGE = Path(__file__).resolve().parent / "page"
KERNEL_SETTINGS = {
    "pyodideUrl": "./runtime/start.mjs",
    "disablePyPIFallback": True,
    "loadPyodideOptions": {  # so that the kernel does not try to install these
        "packages": [
            "comm",
            "ipykernel",
            "ipython",
            "jedi",
            "micropip",
            "piplite",
            "pyodide-kernel",
        ]
    },
}
SETTINGS = {
    "@jupyterlab/docmanager-extension:plugin": {
        "defaultViewers": {"markdown": "Markdown Preview"},
        # page/saving.js does the saving, and settles what two tabs have changed.
        "autosave": False,
        "lastModifiedCheckMargin": 1e15,
    },
    "@jupyterlab/notebook-extension:tracker": {"kernelShutdown": True},
}
CONFIG = {
    "appName": "micrograd lesson",
    "faviconUrl": "./icon-120x120.png",
    "exposeAppInBrowser": True,
    "disabledExtensions": ["@jupyterlab/apputils-extension:splash"],  # it would cover the bar
    # Tabs are not reopened, since each lesson's would start a Python of its own.
    "enableMemoryStorage": True,
    "workspacesStorageDrivers": ["memoryStorageDriver"],
    # With no fallback to memory, where work would only seem to be saved.
    "contentsStorageDrivers": ["asyncStorage"],
    "litePluginSettings": {"@jupyterlite/pyodide-kernel-extension:kernel": KERNEL_SETTINGS},
    "settingsOverrides": SETTINGS,
}
# The kernel's worker, which starts Python without waiting for JupyterLab to ask.
EARLY_WORKER = """\
import "../KERNEL";
import { loadPyodide } from "../runtime/start.mjs";
loadPyodide();
"""


def build(out: Path, pyodide: Path | None = None, repository: Repository | None = None) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        source = Path(scratch)
        runtime.assemble(source / "runtime", pyodide)
        for name, path in course_files().items():
            is_lesson = path.suffix == ".ipynb"
            content = lesson(path, repository).encode() if is_lesson else path.read_bytes()
            (source / "files" / name).parent.mkdir(parents=True, exist_ok=True)
            (source / "files" / name).write_bytes(content)
        _build_jupyterlite(source, out)
        shutil.move(source / "runtime", out)
    for name in downloads.FILES:
        downloads.read(name)  # which fetches it, and checks it
        write_whole(out / "data" / name, (downloads.folder() / name).read_bytes())
    _add_page(out)


def lesson(path: Path, repository: Repository | None) -> str:
    notebook = for_browser(original(path.name[:2]))
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.metadata.trusted = True  # or JupyterLab would hide part of its saved output
    if why := notebook.metadata.get("micrograd_lesson", {}).get("not_in_browser"):
        binder = repository.binder(path.name) if repository else "../docs/setup.md#on-binder"
        notice = (
            f"> **You can read this here, but not run it.** {why} To run it, "
            f"[open it on Binder]({binder}), or [set up the course](../docs/setup.md)."
        )
        notebook.cells.insert(0, nbformat.v4.new_markdown_cell(notice, id="not-in-browser"))
    return json.dumps(notebook)  # nbformat would drop `trusted`


def _build_jupyterlite(source: Path, out: Path) -> None:
    config = {"jupyter-lite-schema-version": 0, "jupyter-config-data": CONFIG}
    (source / "jupyter-lite.json").write_text(json.dumps(config), encoding="utf-8")
    command = [sys.executable, "-m", "jupyterlite_core", "build", f"--output-dir={out}"]
    command += ["--apps=lab", "--no-sourcemaps", "--no-unused-shared-packages"]
    done = subprocess.run(command, cwd=source, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"{done.stdout[-2000:]}{done.stderr}\nJupyterLite failed, as it says above.")


def _add_page(out: Path) -> None:
    """Our script starts JupyterLab, in place of JupyterLite's, and our bar goes above it."""
    shutil.copytree(PAGE, out / "page", ignore=shutil.ignore_patterns("bar.html"))
    shutil.copyfile(pinned.from_npm("fflate") / "esm/browser.js", out / "page/fflate.js")
    (worker,) = out.glob("extensions/@jupyterlite/*/static/comlink.worker.*.js")
    early = EARLY_WORKER.replace("KERNEL", worker.relative_to(out).as_posix())
    (out / "page/python.js").write_text(early, encoding="utf-8")
    index = out / "lab/index.html"
    html = re.sub(r"\.\./config-utils\.js[^']*", "../page/page.js", index.read_text("utf-8"))
    html = html.replace('id="jupyterlite-loading-indicator"', "hidden")  # it would cover the bar
    bar = (PAGE / "bar.html").read_text("utf-8")
    bar = bar.replace("{version}", metadata.version("jupyterlite-core"))
    index.write_text(re.sub("<body[^>]*>", lambda body: body[0] + bar, html), encoding="utf-8")
