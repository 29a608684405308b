"""Run the browser edition's lessons under Pyodide, in Node, untouched and then solved.

python tools/run_in_pyodide.py          # every lesson that is offered there
python tools/run_in_pyodide.py 04 P1

MICROGRAD_LESSON_PYODIDE names a local copy of Pyodide. Without it, the official one is downloaded.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from website.browser import runtime

from micrograd_lesson._support import downloads
from micrograd_lesson._support.published_lessons import published
from micrograd_lesson.exercises.editions import for_browser, tagged, with_solutions

LONGEST_CELL = 180
START_AFRESH = """%reset -f
def forget():
    import gc, os, sys, tempfile
    sys.dont_write_bytecode = False
    os.chdir(tempfile.mkdtemp())
    sys.meta_path[:] = [each for each in sys.meta_path if "micrograd" not in repr(each)]
    for name in list(sys.modules):  # _support.browser has set the kernel up, and does so once
        if name.startswith(("micrograd_lesson", "mylib", "my_engine")) and "browser" not in name:
            del sys.modules[name]
    gc.collect()
forget()
"""


@dataclass(eq=False)
class Ran:
    """A cell that has been run."""

    source: str
    outputs: list[dict[str, Any]]  # each by MIME type, or under "stdout" or "stderr"
    messages: list[dict[str, Any]]  # to widgets, as the page would get them
    seconds: float
    error: str
    packages: list[str]  # all that have been fetched so far

    @property
    def beginning(self) -> str:
        return self.source.strip().partition("\n")[0][:60]

    def shown(self, *kinds: str) -> str:
        kinds = kinds or ("stdout", "text/plain")
        return "".join(output.get(kind, "") for output in self.outputs for kind in kinds)


def run_cells(cells: list[str], folder: Path) -> Iterator[Ran]:
    """Run them in one new kernel, from the runtime that was assembled in `folder`."""
    job = {"runtime": folder.as_uri(), "data": downloads.folder().resolve().as_uri()}
    # Node's own stack has room for fewer nested calls than Chromium's.
    command = ["node", "--stack-size=1500", Path(__file__).with_suffix(".mjs")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
        try:
            with node.stdin:
                node.stdin.write(json.dumps(job | {"cells": cells}).encode())
            for source in cells:
                if not (line := node.stdout.readline()).startswith(b"{"):
                    raise RuntimeError(f"Pyodide ended, for the reason above, in:\n{source}")
                yield Ran(**json.loads(line))
        finally:
            node.kill()


def run_lessons(lessons: list[list[str]], folder: Path) -> Iterator[list[Ran]]:
    """Each as a new learner, but in one kernel, since starting takes longer than most lessons."""
    ran = run_cells([cell for cells in lessons for cell in [START_AFRESH, *cells]], folder)
    for cells in lessons:
        yield list(islice(ran, 1 + len(cells)))


def offered() -> dict[str, NotebookNode]:
    notebooks = {number: nbformat.read(path, as_version=4) for number, path in published().items()}
    return {
        number: for_browser(notebook)
        for number, notebook in notebooks.items()
        if "not_in_browser" not in notebook.metadata.get("micrograd_lesson", {})
    }


def code(notebook: NotebookNode) -> list[str]:
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def not_run(cells: list[Ran]) -> list[Ran]:
    """Cells that need a package which this copy of Pyodide lacks, or a name that they define."""
    found: list[Ran] = []
    for cell in cells:
        said = cell.error + cell.shown()
        lacking = any(f"No module named '{name}'" in said for name in runtime.WANTED)
        names = re.findall(r"NameError: name '(\w+)'", said)
        if lacking or any(name in earlier.source for name in names for earlier in found):
            found.append(cell)
    return found


def faults(notebook: NotebookNode, cells: list[Ran], solved: bool) -> list[str]:
    """Errors, warnings, slow cells, and checks that do not say what they should."""
    checks = {cell.source: cell for cell in tagged(notebook, "check").values()}
    found, excused = [], not_run(cells)
    for cell in cells:
        trouble = cell.error or cell.shown("stderr")
        if cell.seconds > LONGEST_CELL:
            trouble += f"It took {cell.seconds:.0f} s."
        if check := checks.get(cell.source):
            natively = "Correct" if solved else _verdict(check)
            trouble += "" if cell.shown().startswith(natively) else cell.shown() or "No verdict."
        if trouble and cell not in excused:
            found.append(f"{cell.source}\n--> {trouble}")
    return found


def differences(notebook: NotebookNode, cells: list[Ran]) -> list[str]:
    """Lines that are not as in the published lesson, whose prose may quote them."""
    ran = {cell.source: cell for cell in cells if cell not in not_run(cells)}
    found = []
    for cell in notebook.cells:
        if (
            cell.cell_type == "code"
            and cell.source in ran
            and code(notebook).count(cell.source) == 1
        ):
            lasting = [
                o
                for o in ran[cell.source].outputs
                if not o.get("metadata", {}).get("this_computer")
            ]
            here = replace(ran[cell.source], outputs=lasting).shown()
            saved = "".join(map(_text, cell.outputs))
            lines = zip_longest(saved.splitlines(), here.splitlines())
            found += [f"{new!r}, for {old!r}" for old, new in lines if old != new]
    return found


def _text(output: NotebookNode) -> str:
    return output.get("text") or output.get("data", {}).get("text/plain", "")


def _verdict(check: NotebookNode) -> str:
    """The status that is saved in the published lesson."""
    return _text(check.outputs[0]).partition(".")[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*")
    parser.add_argument("--only", choices=["untouched", "solved"])
    options, lessons, failed = parser.parse_args(), offered(), False
    if unknown := set(options.lessons) - set(lessons):
        parser.error(f"the browser offers {' '.join(lessons)}, and not {' '.join(unknown)}")
    runs = [
        (
            number,
            edition,
            with_solutions(lessons[number]) if edition == "solved" else lessons[number],
        )
        for number in options.lessons or lessons
        for edition in ([options.only] if options.only else ["untouched", "solved"])
    ]
    local = os.environ.get("MICROGRAD_LESSON_PYODIDE")
    with tempfile.TemporaryDirectory() as scratch:
        runtime.assemble(Path(scratch), Path(local) if local else None)
        results = run_lessons([code(notebook) for *_, notebook in runs], Path(scratch))
        for (number, edition, notebook), cells in zip(runs, results):
            slowest = max(cells, key=lambda cell: cell.seconds)
            print(
                f"{number} {edition}: {sum(cell.seconds for cell in cells):.0f} s; "
                f"slowest cell {slowest.seconds:.0f} s: {slowest.beginning}"
            )
            for cell in not_run(cells):
                print(f"  not run: {cell.beginning}")
            for line in differences(notebook, cells) if edition == "untouched" else []:
                print(f"  differs: {line}")
            for fault in faults(notebook, cells, edition == "solved"):
                failed = True
                print(fault)
            sys.stdout.flush()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
