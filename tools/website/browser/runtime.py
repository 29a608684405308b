"""Assemble the folder that the browser's Python starts from: Pyodide, wheels and Graphviz."""

import json
import shutil
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

import pooch
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from tools.website.browser import pinned
from tools.website.browser.pinned import PYODIDE

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]

LOCK = "pyodide-lock.json"
CORE_FILES = ["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip"]

NEEDED = ["ipython", "matplotlib", "micropip", "numpy", "tqdm", "typing-extensions"]
WANTED = ["pandas", "safetensors"]  # which only a few cells use, so a local copy may lack them
FROM_PYPI = ["anywidget", "comm", "graphviz", "ipywidgets", "psygnal"]
KERNEL = ["ipykernel", "piplite", "pyodide_kernel"]
EXTENSIONS = Path(sys.prefix, "share/jupyter/labextensions")
KERNEL_EXTENSION = EXTENSIONS / "@jupyterlite/pyodide-kernel-extension"

Packages = dict[str, dict[str, Any]]


def assemble(out: Path, pyodide: Path | None = None) -> None:
    """Fill `out`, from the official Pyodide or from a local copy of it."""
    out.mkdir(parents=True, exist_ok=True)
    core = pyodide or pinned.from_npm("pyodide")
    lock = read_lock(core)
    for name in CORE_FILES:
        shutil.copyfile(core / name, out / name)
    for package in lock["packages"].values():
        name = package["file_name"]
        source = pyodide / name if pyodide else pinned.pyodide_wheel(name, package["sha256"])
        shutil.copyfile(source, out / name)

    kernel = [next(KERNEL_EXTENSION.glob(f"static/pypi/{name}-*.whl")) for name in KERNEL]
    wheels = [
        Path(shutil.copy(each, out)) for each in [*kernel, *map(pinned.pure_wheel, FROM_PYPI)]
    ]
    packages = lock["packages"] | {entry["name"]: entry for entry in map(_entry, wheels)}
    for entry in packages.values():  # what is left out is for a Jupyter server
        entry["depends"] = [name for name in entry["depends"] if name in packages]
    # What the course imports is fetched when it does so.
    packages["micrograd-lesson"] = _entry(_course_wheel(out)) | {"depends": []}
    (out / LOCK).write_text(json.dumps(lock | {"packages": packages}), encoding="utf-8")

    shutil.copyfile(pinned.from_npm("@viz-js/viz") / "dist/viz.js", out / "viz.mjs")
    for name in ("start.mjs", "sitecustomize.py"):
        shutil.copyfile(HERE / name, out / name)


def read_lock(folder: Path) -> dict[str, Any]:
    """A Pyodide's lock file, cut down to the packages that the course can use."""
    for name in [*CORE_FILES, LOCK]:
        if not (folder / name).is_file():
            raise ValueError(f"{folder} has no {name}. Name the folder of Pyodide {PYODIDE}.")
    if f'"{PYODIDE}"' not in (folder / "pyodide.mjs").read_text(encoding="utf-8"):
        raise ValueError(f"{folder} holds another version of Pyodide. The course needs {PYODIDE}.")
    try:
        lock = json.loads((folder / LOCK).read_bytes())
        offered, chosen = lock["packages"], {}
    except (ValueError, KeyError):
        raise ValueError(f"{folder / LOCK} is damaged. Copy Pyodide again.") from None
    waiting = NEEDED + [name for name in WANTED if name in offered]
    while waiting:
        name = waiting.pop()
        if name not in offered:
            raise ValueError(f"{folder / LOCK} does not list {name}. Use Pyodide's full release.")
        if name not in chosen:
            depends = [canonicalize_name(each) for each in offered[name]["depends"]]
            depends = [
                each for each in depends if each != "jedi"
            ]  # slow to load; Tab works without
            # Pyodide lists matplotlib_inline's import with a hyphen.
            imports = [each.replace("-", "_") for each in offered[name]["imports"]]
            chosen[name] = offered[name] | {"depends": depends, "imports": imports}
            waiting += depends
    return lock | {"packages": chosen}


def require_whole(pyodide: Path) -> None:
    """Find out before the long build, not in a learner's browser."""
    for package in read_lock(pyodide)["packages"].values():
        wheel = pyodide / package["file_name"]
        if not wheel.is_file() or pooch.file_hash(wheel) != package["sha256"]:
            raise ValueError(f"{wheel} is missing or damaged. Use Pyodide's full release.")


def _course_wheel(out: Path) -> Path:
    """The usual wheel, less the manual and lessons. A project's checks read its notebook."""
    draft = out / "draft.whl"
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(next(WheelBuilder(str(ROOT)).build(directory=scratch, versions=["standard"])))
        with zipfile.ZipFile(whole) as source, zipfile.ZipFile(draft, "w") as target:
            for item in source.infolist():
                inner = item.filename.removeprefix("micrograd_lesson/")
                if not inner.startswith("course/") or inner.startswith("course/notebooks/P"):
                    target.writestr(item, source.read(item))
    # Named for its content, so that no browser keeps an older release's in its cache.
    build = f"-0{pooch.file_hash(draft)[:10]}-py3-"
    return draft.replace(out / whole.name.replace("-py3-", build))


def _entry(wheel: Path) -> dict[str, Any]:
    name, version, *_ = parse_wheel_filename(wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        tops = {each.partition("/")[0].removesuffix(".py") for each in archive.namelist()}
        about = next(each for each in zipfile.Path(archive).iterdir() if ".dist-info" in each.name)
        needs = map(Requirement, metadata.PathDistribution(about).requires or [])
    return {
        "name": name,
        "version": str(version),
        "file_name": wheel.name,
        "sha256": pooch.file_hash(wheel),
        "imports": sorted(filter(str.isidentifier, tops)),
        "depends": [canonicalize_name(need.name) for need in needs if not need.marker],
        "install_dir": "site",
        "package_type": "package",
    }
