"""Run lessons again and save them ready to commit: the same results give the same bytes.

python tools/run_notebooks.py notebooks/05_*.ipynb
"""

import argparse
import glob
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from micrograd_lesson._support.files import write_whole

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
PROGRESS_BAR = re.compile(r"\d+%\||\[\d\d:\d\d[<,]")  # " 40%|####  | 4/10 [00:01<00:02, 3it/s]"
KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}


def kernel_settings() -> dict[str, str]:
    """Environment variables for a lesson that runs in a temporary folder."""
    settings = {"MICROGRAD_LESSON_WORK": "my_work"}  # inside it, and named as a learner sees it
    if data := os.environ.get("MICROGRAD_LESSON_DATA"):
        settings["MICROGRAD_LESSON_DATA"] = str(Path(data).expanduser().resolve())
    return settings


def needs_torch(notebook: NotebookNode) -> bool:
    """Whether it needs the extra that only a full run of the tests installs."""
    return notebook.metadata.get("micrograd_lesson", {}).get("extra") == "torch"


def execute(notebook: NotebookNode, folder: Path, **options: object) -> NotebookNode:
    """Run every cell in a new kernel of this Python. The lesson's files go in `folder`."""
    client = NotebookClient(
        notebook,
        kernel_name="python3",
        timeout=600,
        record_timing=False,
        store_widget_state=False,
        shutdown_kernel="immediate",  # or it spends a second freeing its objects one by one
        **options,
    )
    client.km = client.create_kernel_manager()
    # With nowhere to look for kernels, Jupyter uses the running Python.
    client.km.kernel_spec_manager.kernel_dirs = []
    return client.execute(cwd=str(folder), env=os.environ | kernel_settings(), cleanup_kc=True)


def lasting_outputs(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Outputs without progress bars or links to live widgets, and with streams joined up.

    A display with the metadata `{"this_computer": True}`, such as a timing, is left out too.
    """
    kept: list[NotebookNode] = []
    for output in outputs:
        if is_progress_bar(output) or output.get("metadata", {}).get("this_computer"):
            continue
        if output.output_type != "stream":
            output.get("data", {}).pop(WIDGET_VIEW, None)  # so that its static picture shows
        elif kept and kept[-1].get("name") == output.name:
            kept[-1].text += output.text
            continue
        kept.append(output)
    return kept


def is_progress_bar(output: NotebookNode) -> bool:
    if output.get("name") == "stderr":
        lines = output.text.replace("\x1b[A", "").splitlines()
        return all(PROGRESS_BAR.search(line) for line in lines if line.strip())
    data = output.get("data", {})
    return set(data) == {WIDGET_VIEW, "text/plain"} and bool(
        PROGRESS_BAR.search(data["text/plain"])
    )


def tidy(notebook: NotebookNode) -> None:
    notebook.metadata.pop("widgets", None)
    notebook.metadata.pop("jupytext", None)
    notebook.metadata.kernelspec = KERNELSPEC
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    for cell in notebook.cells:
        for passing_state in ("execution", "collapsed", "scrolled", "trusted"):
            cell.metadata.pop(passing_state, None)
        if cell.cell_type == "code":
            cell.outputs = lasting_outputs(cell.outputs)


def rerun(path: Path) -> None:
    before = path.read_bytes()
    notebook = nbformat.reads(before.decode(), as_version=4)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        execute(notebook, Path(folder))
    tidy(notebook)
    if path.read_bytes() != before:
        raise OSError("It was changed while it ran. Run it again.")
    write_whole(path.resolve(), nbformat.writes(notebook).encode() + b"\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="+")
    paths = []
    for pattern in parser.parse_args().notebooks:  # Windows shells leave * to the program
        matches = [pattern] if Path(pattern).is_file() else sorted(glob.glob(pattern))
        if not matches:
            parser.error(f"no notebook matches {pattern}")
        paths += map(Path, matches)

    failed = False
    for path in paths:
        start = time.monotonic()
        try:
            rerun(path)
        except (CellExecutionError, CellTimeoutError, DeadKernelError, OSError) as error:
            failed = True
            print(f"{path} failed, and is left as it was.\n{error}", file=sys.stderr)
        else:
            print(f"{path}: {time.monotonic() - start:.0f} s, {path.stat().st_size // 1000} kB")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
