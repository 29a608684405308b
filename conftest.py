"""Have nbval run each lesson in a temporary folder, and keep all tests off the learner's work."""

import gc
import os
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import pytest
from nbval.kernel import CURRENT_ENV_KERNEL_NAME, RunningKernel
from nbval.plugin import IPyNbFile

ROOT = Path(__file__).parent
sys.path += [str(ROOT / "tests"), str(ROOT / "tools")]

from lesson_files import skip_without_data  # noqa: E402
from run_notebooks import kernel_settings, lasting_outputs, needs_torch  # noqa: E402

# Pictures depend on the machine's fonts. Their alt text is compared, like all other text.
PICTURES = {r"data:image/[\w+]+;base64,[\w+/=]+": "IMAGE", r"(?s)<svg\b.*?</svg>": "SVG"}
SLOW_MARKERS = ("solved", "browser", "torch")
COLLECT_AFTER = 20_000  # new objects. At Python's 700, collecting is up to a quarter of the work.
THRIFT = {
    # The workers already fill the cores.
    "OPENBLAS_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    # Reuse freed memory. In a virtual machine, fresh pages can cost more than the sums on them.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "NUMPY_MADVISE_HUGEPAGE": "0",
}


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add solved lessons, browser, GPU, PyTorch")


def pytest_collection_modifyitems(config, items):
    """The slow kinds run only with --all, or when tests are chosen by name, marker or path.

    Short of --all, those that need PyTorch are left out wherever it is not installed.
    """
    chosen = config.option.keyword or config.option.markexpr
    chosen = chosen or config.args_source == pytest.Config.ArgsSource.ARGS
    if not config.option.all:
        left_out = _lacks_torch if chosen else _is_slow
        config.hook.pytest_deselected(items=list(filter(left_out, items)))
        items[:] = [item for item in items if not left_out(item)]


def pytest_collection_finish():
    """Spare the collector a search of every library and test, each time that a check calls it."""
    gc.freeze()


def _lacks_torch(item):
    return item.get_closest_marker("torch") and not find_spec("torch")


def _is_slow(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = [*getattr(item, "fixturenames", ()), *(x for x in parameters if type(x) is str)]
    return "gpu" in names or any(m.name in SLOW_MARKERS for m in item.iter_markers())


def pytest_configure(config):
    gc.set_threshold(COLLECT_AFTER)
    is_bare = config.args_source == pytest.Config.ArgsSource.TESTPATHS and config.args == ["tests"]
    if is_bare and (config.option.nbval or config.option.nbval_lax):
        config.args[:] = ["notebooks"]  # the package's own tests need more tools than a lesson does
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    work, ipython = Path(folder.name, "work"), Path(folder.name, "ipython")
    (startup := ipython / "profile_default" / "startup").mkdir(parents=True)
    (startup / "collect.py").write_text(f"__import__('gc').set_threshold({COLLECT_AFTER})")
    places = {"MICROGRAD_LESSON_WORK": str(work), "IPYTHONDIR": str(ipython)}
    settings = mock.patch.dict(os.environ, kernel_settings() | places)
    settings.start()
    for name, value in THRIFT.items():
        os.environ.setdefault(name, value)
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(settings.stop)


def pytest_make_parametrize_id(val, argname):
    """Bytes may hold the time, and so differ between workers. Windows refuses a very long name."""
    if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 200):
        return argname
    return None


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path, parent):
    collectors = yield
    return [
        Lesson.from_parent(parent, path=file_path) if isinstance(found, IPyNbFile) else found
        for found in collectors
    ]


class Lesson(IPyNbFile):
    def collect(self):
        test = AllCells.from_parent(self, name="outputs", cells=list(super().collect()))
        if needs_torch(self.nb):
            test.add_marker("torch")
        yield test

    def setup(self):
        self.skip_compare += ("image/svg+xml",)
        self.sanitize_patterns.update(PICTURES)
        self.setup_sanitize_files()


class AllCells(pytest.Item):
    """One test for a whole lesson, so that neither -k nor a second worker can split its cells."""

    def __init__(self, *, cells, **options):
        super().__init__(**options)
        self.cells = cells
        self.current = None

    def runtest(self):
        lesson = self.parent
        skip_without_data(lesson.nb)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            with mock.patch.dict(os.environ, kernel_settings()):
                lesson.kernel = RunningKernel(CURRENT_ENV_KERNEL_NAME, cwd=folder)
            try:
                for cell in self.cells:
                    self.current = cell
                    cell.compare_outputs = partial(_compare_lasting, cell.compare_outputs)
                    if not cell.options["skip"]:
                        cell.runtest()
            finally:
                kernel, lesson.kernel = lesson.kernel, None
                if kernel.is_alive():
                    kernel.stop()

    def repr_failure(self, excinfo):
        if self.current is None:
            return str(excinfo.value)
        return (
            f"{self.current.repr_failure(excinfo)}\n\n"
            "If the new output is the right one, save the lesson again:\n"
            f"    python tools/run_notebooks.py {os.path.relpath(self.path)}"
        )

    def reportinfo(self):
        return self.path, 0, f"nbval {self.path.name}"


def _compare_lasting(compare, new, saved):
    return compare(lasting_outputs(new), lasting_outputs(saved))
