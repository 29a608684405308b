"""All that a submission is given of this computer: some paths to read, and an environment."""

import os
import site
import sys
from importlib.util import find_spec
from pathlib import Path

from micrograd_lesson._support import downloads
from micrograd_lesson._support.published_lessons import PACKAGE, published
from micrograd_lesson.llm import checkpoints

# Only these parts of a Python's folder, since `python -m venv .` puts them among one's own files.
PYTHON_PARTS = ["bin", "lib", "lib64", "pyvenv.cfg", "Python", "Resources"]
INHERITED = ["PYTHONPATH", "LD_LIBRARY_PATH", "SYSTEMROOT", "OPENBLAS_NUM_THREADS"]


def readable() -> list[Path]:
    """Python, the package, and the data file by file: their folders may hold anything else."""
    paths = [Path(top, part) for top in (sys.prefix, sys.base_prefix) for part in PYTHON_PARTS]
    paths += map(Path, [sys.executable, *site.getsitepackages(), site.getusersitepackages()])
    paths += [PACKAGE, *(downloads.folder() / name for name in downloads.FILES)]
    paths += [path for number, path in published().items() if number[0] == "P"]  # our pieces
    if model := _model_folder():
        paths += [model, *model.iterdir()]  # its files are links to elsewhere in the cache
    return [path.absolute() for path in paths]


def environment(home: Path, temporary: Path) -> dict[str, str]:
    settings = {
        "OPENBLAS_NUM_THREADS": 1,  # notebooks are graded side by side
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **dict.fromkeys(["HOME", "USERPROFILE"], home),
        **dict.fromkeys(["TMPDIR", "TEMP"], temporary),
        "USER": "student",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "PYTHONUTF8": 1,
        "PYTHONUSERBASE": site.getuserbase(),  # which is otherwise found from HOME
        "MICROGRAD_LESSON_DATA": downloads.folder().absolute(),
        # Code, so never shared between notebooks.
        **dict.fromkeys(["MICROGRAD_LESSON_KERNELS", "NUMBA_CACHE_DIR"], home / ".kernels"),
        "PIP_TARGET": home / ".packages",
        "PIP_NO_INDEX": 1,
        "MPLBACKEND": "agg",
        "HF_HUB_OFFLINE": 1,
    }
    if model := _model_folder():
        settings["HF_HUB_CACHE"] = model.parents[2]
    return {name: str(value) for name, value in settings.items()}


def download(data_sets: list[str]) -> None:
    """Get what a lesson needs, since a submission has no network."""
    for name in downloads.FILES:
        if any(each in name for each in data_sets):
            downloads.read(name)
    if "smollm2" in data_sets and find_spec("huggingface_hub"):
        checkpoints.fetch()


def _model_folder() -> Path | None:
    folder = checkpoints.find(checkpoints.SMOLLM2) if find_spec("huggingface_hub") else None
    return folder and folder.absolute()
