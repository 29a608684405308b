"""Start the course, test it or publish it. What that needs is first installed in .venv.

python course.py                  open your copy of the lessons, where you left off
python course.py --no-browser     the same; options are passed to JupyterLab
python course.py test             run the tests, and check every notebook's outputs
python course.py test --all       also the solved lessons, the browser, the GPU shaders and PyTorch
python course.py test -k 05       every test of that name; options are passed to pytest
python course.py site             build the course as a web site that runs the lessons, in _site
"""

# An old Python must be able to read this file as far as the message about its version.
from __future__ import annotations

import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "Scripts" / "python.exe" if os.name == "nt" else VENV / "bin" / "python"
OLDEST_PYTHON = (3, 11)
VENV_PARTS = {
    *("bin", "scripts", "lib", "lib64", "include", "share", "etc", "man", "pyvenv.cfg"),
    *(".gitignore", ".lock", ".ds_store", "cachedir.tag"),
    *("course-installed.txt", "course-installing"),
}

COPY = ROOT / "micrograd-course"  # which git ignores, so that answers never meet `git pull`
START = ["-m", "micrograd_lesson.cli", "start", str(COPY), "--carry-over", "--lab"]
TESTS = [
    *("-m", "pytest", "--nbval", "--override-ini=testpaths=notebooks tests"),
    *("--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"),
]


def succeeds(*command: object) -> bool:
    try:
        return subprocess.run(list(map(str, command)), capture_output=True).returncode == 0
    except OSError:
        return False


def venv_works() -> bool:
    return succeeds(PYTHON, "-c", f"import sys; assert sys.version_info >= {OLDEST_PYTHON}")


def make_venv() -> None:
    """Make .venv, unless there is one with a working Python and pip."""
    has_pip = (PYTHON, "-m", "pip", "--version")
    if venv_works():
        if not succeeds(*has_pip):
            succeeds(PYTHON, "-m", "ensurepip")
        if succeeds(*has_pip):
            return
    if not succeeds(sys.executable, "-c", "import venv, ensurepip"):
        sys.exit(
            "This Python has no working venv module. On Debian or Ubuntu, run\n"
            f"    sudo apt install python3.{sys.version_info[1]}-venv\nand then try again."
        )
    afresh = ["--clear"] if (VENV / "pyvenv.cfg").exists() else []  # never clear any other folder
    others = sorted(path.name for path in VENV.glob("*") if path.name.lower() not in VENV_PARTS)
    if afresh and others:
        sys.exit(
            f"{VENV} no longer works, and making it again would delete {', '.join(others)}. "
            "Move that out of it, and then try again."
        )
    print(f"Making an environment in {VENV}", flush=True)
    if subprocess.call([sys.executable, "-m", "venv", *afresh, str(VENV)]) != 0:
        sys.exit("That failed, for the reason above. The course must be in a writable folder.")


def install(extras: str, can_do_without: bool = False) -> None:
    """Run pip, unless it has already installed what pyproject.toml asks for today."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = [
        f"folder {str(ROOT)!a}",  # the install points here, so moving it calls for another
        f"commands {project.get('scripts')}",
        *project["dependencies"],
        *(each for name in extras.split(",") for each in project["optional-dependencies"][name]),
    ]
    receipt, unfinished = VENV / "course-installed.txt", VENV / "course-installing"
    installed = receipt.read_text(encoding="utf-8").splitlines() if receipt.exists() else []
    interrupted = unfinished.exists()
    if set(wanted) <= set(installed) and not interrupted and venv_works():
        return

    if sysconfig.get_platform() == "win-arm64":
        sys.exit(
            "pygraphviz, which draws the graphs, is not built for this ARM Python. Install the "
            '"Windows installer (64-bit)" Python from python.org, which runs on ARM too, and run '
            "course.py with that. WSL works as well."
        )
    make_venv()
    print("Installing what the course needs. The first time takes a few minutes.", flush=True)
    command = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check"]
    command += ["--only-binary=:all:"]  # a newer release without a wheel would need a compiler
    command += ["--force-reinstall"] if interrupted else []  # a package may be half there
    unfinished.touch()
    status = subprocess.call([*command, "--editable", f".[{extras}]"], cwd=ROOT)
    if status > 0 and can_do_without:
        print("Trying again, without what only Part III needs.", flush=True)
        if (status := subprocess.call([*command, "--editable", "."], cwd=ROOT)) == 0:
            print("Part III's extra could not be installed. Lessons 00 to 16 do not need it.")
    if status == 0 or (status > 0 and not interrupted):
        unfinished.unlink()
    if status != 0:
        sys.exit(
            "The install failed, for the reason above. If pip could not connect, run the same "
            "command again when you are online. If it found no matching distribution, that is not "
            f"built for Python {sys.version.split()[0]} on {sysconfig.get_platform()}: try a "
            f"64-bit Python 3.12. To start afresh, delete {VENV}: it holds none of your work."
        )
    receipt.write_text("\n".join(wanted), encoding="utf-8")


def run(arguments: list[str]) -> int:
    """Run .venv's Python."""
    environment = dict(os.environ, VIRTUAL_ENV=str(VENV))
    process = subprocess.Popen([str(PYTHON), *arguments], cwd=ROOT, env=environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the program, which decides
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    return process.wait()


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(
            f"The course needs Python 3.11 or later, and this is {sys.version.split()[0]}. "
            "Get one from https://www.python.org/downloads/ and run course.py with it."
        )
    first = arguments[0] if arguments else "--"
    if first == "test":
        install("site,systems,test" + ",torch" * ("--all" in arguments))
        if run(["-m", "micrograd_lesson.cli", "fetch"]) != 0:
            print("The tests that need this data will be skipped.", flush=True)
        return run(TESTS + arguments[1:])
    if first == "site":
        install("site,systems")
        return run(["-m", "tools.website.build", *arguments[1:]])
    if first in ("-h", "--help") or not first.startswith("-"):
        print(__doc__)
        return 0 if first in ("-h", "--help", "help") else 2
    install("systems", can_do_without=True)
    return run(START + arguments)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("\nStopped. Run the same command again to finish setting up.")
    except OSError as error:
        sys.exit(f"{error}\nThe course must be complete, and in a folder that you can write to.")
