"""Imports go one way, so that each part can be read without those that come after it."""

import ast
import functools
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import micrograd_lesson

PACKAGE = Path(micrograd_lesson.__file__).parent
# A browser has none of the first four, and has to download the others.
ON_FIRST_USE = {"filelock", "pooch", "pygraphviz", "torch"}
ON_FIRST_USE |= {"matplotlib", "pandas", "PIL", "safetensors"}
ENGINES = {"engine", "dual", "tensor", "lazy", "Value", "Dual", "Tensor", "LazyArray"}
BACK_ENDS = {"cpu", "gpu", "cpu_source", "gpu_source", "backend", "devices", "numba", "wgpu"}
GRADIENTS = {"Tensor", "grad", "requires_grad", "no_grad", "grad_mode", "backward", "_prev"}
# The parts of `lazy` whose job is to meet Tensor.
MEET_TENSOR = ("lazy.tensors", "lazy.replaying", "lazy.show")


def name_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


MODULES = {name_of(path): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


def inside(*parts):
    """The modules in these parts of the package, such as "show" or "llm.model"."""
    starts = tuple(f"micrograd_lesson.{part}." for part in parts)
    found = {name for name in MODULES if f"{name}.".startswith(starts)}
    assert found
    return found


def imports(module):
    """The full name of all that a module imports, inside its functions too."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@functools.cache
def imported_words(module):
    return {word for name in imports(module) for word in name.split(".")}


@functools.cache
def words(module):
    """Those of its imports, and the names and attributes in its code."""
    nodes = ast.walk(MODULES[module])
    return imported_words(module) | {getattr(n, "id", getattr(n, "attr", "")) for n in nodes}


def offenders(modules, forbidden, words_of=imported_words):
    return {module: found for module in modules if (found := words_of(module) & forbidden)}


def needed_by(module):
    """The modules that it imports, and the other folders' __init__.py that run on the way."""
    for name in imports(module):
        name = name if name in MODULES else name.rpartition(".")[0]
        if name in MODULES:
            yield name
            above = (folder for folder in MODULES if name.startswith(f"{folder}."))
            yield from (folder for folder in above if not f"{module}.".startswith(f"{folder}."))


def loaded_by(code):
    code = f"import sys; old = set(sys.modules); {code}; print(*set(sys.modules) - old)"
    names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    return {name.split(".")[0] for name in names}


def test_a_lesson_does_not_wait_two_seconds_for_nbformat():
    assert "nbformat" not in loaded_by("from micrograd_lesson import exercises, show, train")


def test_what_a_beginner_reads_needs_only_the_standard_library():
    assert loaded_by("import micrograd_lesson") - sys.stdlib_module_names == {"micrograd_lesson"}


def test_the_command_line_loads_no_jupyter():
    assert not loaded_by("import micrograd_lesson.cli") & {"anywidget", "matplotlib", "pygraphviz"}


def test_what_a_browser_lacks_or_must_fetch_is_not_loaded_until_it_is_used():
    code = "from micrograd_lesson import exercises, show, train; exercises.progress()"
    assert not loaded_by(code) & ON_FIRST_USE  # progress() loads every lesson's checkers


@pytest.mark.parametrize(
    ("word", "home"),
    [
        ("PyThreadState_SetAsyncExc", "_support.time_limit"),
        ("filelock", "_support.files"),
        ("pygraphviz", "show.layout"),
        ("fsync", "_support.files"),
        ("detect_encoding", "_support.text_lists"),
    ],
)
def test_each_piece_of_plumbing_has_one_home(word, home):
    modules = MODULES.keys() - inside("lazy.cpu")  # which locks its own cache of machine code
    assert offenders(modules, {word}, words).keys() == inside(home)


def test_no_imports_form_a_circle():
    graph = {module: set(needed_by(module)) for module in MODULES}
    order = graphlib.TopologicalSorter(graph).static_order()  # a CycleError names the circle
    assert set(order) == set(MODULES)


def test_tracing_and_show_know_no_engine_class():
    assert not offenders(inside("tracing", "show"), ENGINES | {"exercises"})


def test_tracing_knows_no_display():
    assert not offenders(inside("tracing"), {"show", "IPython"})


def test_tensor_knows_nothing_that_is_built_on_it():
    assert not offenders(inside("tensor"), {"show", "exercises", "lazy", "llm", "mnist", "names"})


def test_lazy_arrays_their_scheduler_and_back_ends_know_nothing_of_gradients():
    assert not offenders(inside("lazy") - inside(*MEET_TENSOR), GRADIENTS, words)


def test_a_language_model_names_no_back_end():
    assert not offenders(inside("llm"), BACK_ENDS)
    model = inside("llm.model", "llm.layers", "llm.deltanet", "llm.caches")
    assert not offenders(model, BACK_ENDS | {"lazy", "device"}, words)


def test_the_package_borrows_no_engine_and_unpickles_nothing():
    found = offenders(MODULES, {"micrograd", "autograd", "torch", "pickle"})
    assert found == {"micrograd_lesson.exercises.lessons.lesson27": {"torch"}}  # which teaches it


def test_no_module_has_an_empty_all():
    lists = {
        module: node.value
        for module, tree in MODULES.items()
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign) and ast.unparse(node).startswith("__all__")
    }
    assert lists and not [module for module, names in lists.items() if not ast.literal_eval(names)]
