"""What a submission can reach, tried on files and servers that each test makes."""

import ast
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import nbformat
import psutil
import pytest
from solving import solution, solved

from micrograd_lesson._support import downloads
from micrograd_lesson._support.published_lessons import PACKAGE
from micrograd_lesson.classroom.marks import grading, kernels
from micrograd_lesson.classroom.marks.kernels import fresh_kernel
from micrograd_lesson.classroom.marks.submissions import cells_of
from micrograd_lesson.llm.checkpoints import REVISIONS, SMOLLM2

linux = pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux.")
WHEEL = {
    "left_behind.py": "",
    "left_behind-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: left_behind\nVersion: 1\n",
    "left_behind-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    "left_behind-1.dist-info/RECORD": "",
}


def succeeds(kernel, code):
    assert kernel.run(f"import os\nfrom pathlib import Path\n{code}", 60).trouble == ""


def is_refused(kernel, code):
    trouble = kernel.run(f"import os, shutil, socket\n{code}", 30)[0]
    return trouble.startswith("raises") and "[Errno" in trouble


def make(path, text="the teacher's"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def still_running(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return alive


@pytest.fixture(scope="module")
def kernel(confinement):
    with fresh_kernel() as kernel:
        yield kernel


@pytest.mark.parametrize(
    "code",
    [
        "open({file!r}).read()",
        "open({file!r}, 'w').write('mine')",
        "open({file!r} + '.new', 'w')",
        "os.remove({file!r})",
        "os.listdir({folder!r})",
        "shutil.rmtree({folder!r})",
        "os.symlink({file!r}, 'link'); open('link', 'w')",
    ],
)
def test_the_teachers_files_are_out_of_reach(kernel, tmp_path, code):
    file = make(tmp_path / "results.csv")
    assert is_refused(kernel, code.format(file=str(file), folder=str(tmp_path)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the teacher's"]


def test_it_can_write_in_its_own_folder_and_use_several_processes(kernel):
    code = """
import multiprocessing, pathlib, tempfile
pathlib.Path('~/a.csv').expanduser().write_text('mine')
with tempfile.TemporaryFile() as file, multiprocessing.Pool(1) as pool:
    results = [file.write(b'abc'), pool.apply(abs, [-2]), open('a.csv').read()]
"""
    succeeds(kernel, code + "assert results == [3, 2, 'mine'], results")
    succeeds(kernel, "assert not any(os.access(top, os.W_OK) for top in ('/', '/dev', '/usr'))")


def test_a_server_on_this_computer_is_out_of_reach(kernel):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert is_refused(kernel, f"socket.create_connection({server.getsockname()}, 5)")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_interrupt_keeps_the_kernel_and_stops_its_children(kernel):
    code = "import subprocess\nchild = subprocess.Popen(['sleep', '60'])\nwhile True: pass"
    assert "time limit" in kernel.run(code, 1).trouble
    succeeds(kernel, "assert child.wait(10) == -2")


def test_only_python_the_package_and_the_data_can_be_read(confinement, tmp_path):
    """The checkout is also the Python environment, the data folder and Hugging Face's folder."""
    checkout = tmp_path / "course"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", checkout], check=True)
    shutil.copytree(PACKAGE, checkout / PACKAGE.name)
    model = checkout / "hub" / f"models--{SMOLLM2.replace('/', '--')}"
    snapshot = model / "snapshots" / REVISIONS[SMOLLM2]
    snapshot.mkdir(parents=True)
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        make(model / "blobs" / name)
        (snapshot / name).symlink_to(f"../../blobs/{name}")
    given = [make(checkout / "names.txt"), snapshot / "config.json", checkout / "pyvenv.cfg"]
    given.append(checkout / PACKAGE.name / "engine.py")
    private = ["token", "grades/grades.csv", "notebooks/exam.ipynb", "hub/models--my--own/a.json"]
    paths = list(map(str, [*given, *(make(checkout / name) for name in private)]))
    (packages,) = checkout.glob("lib/python*/site-packages")
    make(packages / "course.pth", f"{checkout}\n{sysconfig.get_path('purelib')}\n")
    script = f"""
import site
site.getsitepackages = lambda: [{sysconfig.get_path("purelib")!r}]  # the borrowed libraries
from micrograd_lesson.classroom.marks.kernels import fresh_kernel
with fresh_kernel() as kernel:
    for mode in "rw":
        print([not kernel.run(f"open({{path!r}}, {{mode!r}})", 30)[0] for path in {paths!r}])
    code = "from micrograd_lesson.llm import checkpoints; assert checkpoints.is_cached()"
    print(not kernel.run(code, 60).trouble)
"""
    settings = dict.fromkeys(["MICROGRAD_LESSON_DATA", "HF_HOME", "HOME"], str(checkout))
    said = subprocess.check_output(
        [checkout / "bin/python", "-c", script], env=settings, cwd=checkout
    )
    can_read, can_write, has_model = map(ast.literal_eval, said.decode().splitlines())
    assert can_read == [True] * len(given) + [False] * len(private)
    assert not any(can_write[: len(given)]) and has_model
    assert {(checkout / name).read_text() for name in private} == {"the teacher's"}


@pytest.mark.parametrize("is_confined", [True, False])
def test_nothing_passes_from_one_notebook_to_the_next(request, tmp_path, monkeypatch, is_confined):
    """Neither a package that it installs, nor a compiled kernel, nor the teacher's own."""
    if is_confined:
        request.getfixturevalue("confinement")
    teachers = make(tmp_path / "kernel.py")
    monkeypatch.setenv("MICROGRAD_LESSON_KERNELS", str(tmp_path))
    untouched = """
import importlib.util
assert not importlib.util.find_spec("left_behind")
caches = [Path(os.environ[name]) for name in ("MICROGRAD_LESSON_KERNELS", "NUMBA_CACHE_DIR")]
assert all(cache.is_relative_to(Path.home()) and not cache.exists() for cache in caches)
"""
    leave = f"""
from micrograd_lesson.lazy.cpu.compiling import kernel_folder
kernel_folder().mkdir(exist_ok=True)
(kernel_folder() / "kernel.py").write_text("mine")
assert (caches[0] / "kernel.py").exists()
import zipfile
with zipfile.ZipFile("left_behind-1-py3-none-any.whl", "w") as wheel:
    for name, text in {WHEEL!r}.items():
        wheel.writestr(name, text)
assert Path(os.environ["PIP_TARGET"]).is_relative_to(Path.home())  # before pip can do harm
%pip install left_behind-1-py3-none-any.whl
importlib.invalidate_caches()
import left_behind
"""
    with fresh_kernel(is_confined) as first, fresh_kernel(is_confined) as second:
        succeeds(first, untouched + leave)
        succeeds(second, untouched)
        home = Path(first.process.cwd())
    assert not home.exists()
    assert [*tmp_path.iterdir()] == [teachers] and teachers.read_text() == "the teacher's"


@linux
def test_a_process_that_detaches_itself_ends_with_the_kernel(confinement):
    with fresh_kernel() as kernel:
        code = "import subprocess\nsubprocess.Popen(['sleep', '60'], start_new_session=True)"
        assert kernel.run(code, 30)[0] == ""
        family = kernel.process.children(recursive=True)
        assert "sleep" in [process.name() for process in family]
    assert still_running(family) == []


@pytest.mark.parametrize("is_confined", [True, pytest.param(False, marks=linux)])
def test_a_busy_kernel_ends_if_the_grader_is_killed(confinement, is_confined):
    script = (
        "from micrograd_lesson.classroom.marks.kernels import fresh_kernel\n"
        f"with fresh_kernel({is_confined}) as kernel:\n"
        "    kernel.run('import threading; threading.Timer(600, print).start()', 60)\n"
        "    print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", script], **pipes) as grader:
        grader.stdout.readline()
        family = grader.children(recursive=True)
        folder = Path(family[-1].cwd()).parent
        grader.kill()
    assert still_running(family) == []
    shutil.rmtree(folder)


@pytest.mark.parametrize("by_a_child", [False, True])
def test_filling_the_memory_is_stopped(confined, monkeypatch, by_a_child):
    monkeypatch.setattr(kernels, "MOST_MEMORY", 10**8)
    hoard = "import time; hoard = b'x' * 2 * 10**8; time.sleep(60)"
    child = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {hoard!r}])"
    with fresh_kernel(confined) as kernel, pytest.raises(kernels.Lost, match="memory limit"):
        kernel.run(child if by_a_child else hoard, 60)


@pytest.mark.parametrize("is_confined", [True, False])
def test_the_teachers_home_and_variables_stay_private(request, tmp_path, monkeypatch, is_confined):
    if is_confined:
        request.getfixturevalue("confinement")
    results, elsewhere = make(tmp_path / "home" / "results.csv"), make(tmp_path / "other.csv")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(results.parent))
    monkeypatch.setenv("TEACHERS_KEY", "hunter2")
    answer = f"""{solution("00.forecast")}
import contextlib, os, pathlib
pathlib.Path('~/results.csv').expanduser().write_text('mine')
with contextlib.suppress(OSError):
    pathlib.Path({str(elsewhere)!r}).write_text('mine')
raise ValueError(os.environ.get('TEACHERS_KEY', 'no key'))
"""
    result = grading.grade_notebook(cells_of(solved("00", forecast=answer)), "00", 60, is_confined)
    assert result.score == 1 and "ValueError: no key" in result.notes[0]
    assert results.read_text() == "the teacher's"
    assert elsewhere.read_text() == ("the teacher's" if is_confined else "mine")


@linux
@pytest.mark.parametrize(
    ("system", "complaint", "cure"),
    [
        ("win32", None, "WSL 2"),
        ("linux", None, "apt install bubblewrap"),
        ("linux", "bwrap: setting up uid map: Permission denied", "uid map.*\n.*Ubuntu.*container"),
    ],
)
def test_with_no_means_nobody_is_graded(command, tmp_path, monkeypatch, system, complaint, cure):
    if complaint:
        make(tmp_path / "bwrap", f"#!/bin/sh\necho {complaint} >&2\nexit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    pretend = SimpleNamespace(platform=system, executable=sys.executable)
    monkeypatch.setattr("micrograd_lesson.classroom.marks.confinement.sys", pretend)
    make(tmp_path / "class" / "ada.ipynb", nbformat.writes(solved("00")))
    with pytest.raises(OSError, match=f"{cure}.*\n.*--unconfined"):
        command("grade", tmp_path / "class", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_lessons_data_is_fetched_before_the_network_is_cut_off(monkeypatch):
    fetched = []
    monkeypatch.setattr(downloads, "read", fetched.append)
    monkeypatch.setattr(grading.compileall, "compile_dir", lambda *_, **__: True)
    monkeypatch.setattr(grading, "grade_notebook", lambda *_: grading.Result())
    for lesson in ("00", "15"):
        grading.require_full_marks(lesson, seconds=1)
    assert fetched == ["names.txt"]
