"""Assemble the folder that the browser's Python starts from: Pyodide, wheels and Graphviz."""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

import pooch
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
CACHE = pooch.os_cache("micrograd_lesson") / "site"

PYODIDE = "314.0.8"  # the one that the pinned jupyterlite-pyodide-kernel is made for
PYODIDE_WHEELS = f"https://cdn.jsdelivr.net/pyodide/v{PYODIDE}/full"
PYODIDE_CORE = (
    f"https://registry.npmjs.org/pyodide/-/pyodide-{PYODIDE}.tgz",
    "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb",
)
VIZ = (
    "https://registry.npmjs.org/@viz-js/viz/-/viz-3.31.0.tgz",
    "7dc0189874849cca2fed7cbe88bf334cd0e6e012db16657794a812ad6f2b8c70",
)
LOCK = "pyodide-lock.json"
CORE_FILES = ["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip"]

NEEDED = ["ipython", "jedi", "matplotlib", "micropip", "numpy", "tqdm", "typing-extensions"]
WANTED = ["pandas", "safetensors"]  # which only a few cells use, so a local copy may lack them
FROM_PYPI = ["anywidget", "comm", "graphviz", "ipywidgets", "psygnal"]
KERNEL = ["ipykernel", "piplite", "pyodide_kernel"]
EXTENSIONS = Path(sys.prefix, "share/jupyter/labextensions")
KERNEL_EXTENSION = EXTENSIONS / "@jupyterlite/pyodide-kernel-extension"

Packages = dict[str, dict[str, Any]]


def assemble(out: Path, pyodide: Path | None = None) -> None:
    """Fill `out`, from the official Pyodide or from a local copy of it."""
    out.mkdir(parents=True, exist_ok=True)
    core = pyodide or _unpacked(*PYODIDE_CORE)
    lock = read_lock(core)
    for name in CORE_FILES:
        shutil.copyfile(core / name, out / name)
    for package in lock["packages"].values():
        name = package["file_name"]
        source = (
            pyodide / name if pyodide else _download(f"{PYODIDE_WHEELS}/{name}", package["sha256"])
        )
        shutil.copyfile(source, out / name)

    kernel = [next(KERNEL_EXTENSION.glob(f"static/pypi/{name}-*.whl")) for name in KERNEL]
    wheels = [Path(shutil.copy(each, out)) for each in [*kernel, *map(_pure_wheel, FROM_PYPI)]]
    packages = lock["packages"] | {entry["name"]: entry for entry in map(_entry, wheels)}
    for entry in packages.values():  # what is left out is for a Jupyter server
        entry["depends"] = [name for name in entry["depends"] if name in packages]
    # What the course imports is fetched when it does so.
    packages["micrograd-lesson"] = _entry(_course_wheel(out)) | {"depends": []}
    (out / LOCK).write_text(json.dumps(lock | {"packages": packages}), encoding="utf-8")

    shutil.copyfile(_unpacked(*VIZ) / "dist/viz.js", out / "viz.mjs")
    shutil.copyfile(HERE / "start.mjs", out / "start.mjs")


def read_lock(folder: Path) -> dict[str, Any]:
    """A Pyodide's lock file, cut down to the packages that the course can use."""
    for name in [*CORE_FILES, LOCK]:
        if not (folder / name).is_file():
            raise ValueError(f"{folder} has no {name}. Name the folder of Pyodide {PYODIDE}.")
    if f'"{PYODIDE}"' not in (folder / "pyodide.mjs").read_text(encoding="utf-8"):
        raise ValueError(f"{folder} holds another version of Pyodide. The course needs {PYODIDE}.")
    lock = json.loads((folder / LOCK).read_bytes())
    offered, chosen = lock["packages"], {}
    waiting = NEEDED + [name for name in WANTED if name in offered]
    while waiting:
        name = waiting.pop()
        if name not in offered:
            raise ValueError(f"{folder / LOCK} does not list {name}. Use Pyodide's full release.")
        if name not in chosen:
            depends = [canonicalize_name(each) for each in offered[name]["depends"]]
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


def _download(address: str, sha256: str) -> Path:
    try:
        return Path(pooch.retrieve(address, sha256, address.rpartition("/")[2], CACHE))
    except (OSError, ValueError) as error:
        raise OSError(
            f"{address} could not be downloaded ({type(error).__name__}). Check your connection "
            f"and try again. Or get it another way, and save it in {CACHE}."
        ) from None


def _unpacked(address: str, sha256: str) -> Path:
    """The files of a package from npm."""
    archive = _download(address, sha256)
    folder = archive.with_suffix("")
    if not folder.exists():
        with tarfile.open(archive) as tar, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            tar.extractall(scratch, filter="data")
            Path(scratch, "package").rename(folder)
    return folder


def _pure_wheel(name: str) -> Path:
    """In the version that is installed here, since a widget's script is copied from here too."""
    version = metadata.version(name)
    pattern = f"{name}-{version}-*-none-any.whl"
    if not any(CACHE.glob(pattern)):
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", CACHE]
        command += ["--only-binary=:all:", "--platform=any", f"{name}=={version}"]
        if subprocess.call(list(map(str, command))):
            raise OSError(f"pip could not download {name}, for the reason above.")
    return next(CACHE.glob(pattern))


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
        "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        "imports": sorted(filter(str.isidentifier, tops)),
        "depends": [canonicalize_name(need.name) for need in needs if not need.marker],
        "install_dir": "site",
        "package_type": "package",
    }
