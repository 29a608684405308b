"""The first cell of a handout for Colab, or for any other Jupyter that lacks the course."""

import re
from urllib.parse import urlsplit

from nbformat import NotebookNode, v4

# Nothing that IPython or a shell would act on, between the double quotes of the cell's %pip line.
PLAIN = re.compile(r"[\w./:@~%+=?&#-]+")
USES_SYSTEMS = re.compile(r"micrograd_lesson(\.| import .*)(lazy|llm)\b")

# It does nothing where the course is installed, so running it again, or grading it, takes no time.
CELL = """\
# Run this cell first. On Colab, "Run ▸ Run All Cells" is called "Runtime ▸ Run all".
import importlib.util
import os
import sys

if not all(map(importlib.util.find_spec, [{modules}])):
    %pip install --quiet "{requirement}"
    import micrograd_lesson  # if this fails, pip has said why above, or the kernel needs a restart

    print("Installed. If a widget does not appear below, save, reload this page and run it again.")

if "google.colab" in sys.modules:  # whose own disk is wiped, and differs for each notebook
    from google.colab import drive

    try:
        drive.mount("/content/drive")
        os.makedirs("/content/drive/MyDrive/micrograd-course", exist_ok=True)
        os.chdir("/content/drive/MyDrive/micrograd-course")
        print("Your progress is kept in Google Drive, in micrograd-course/my_work.")
    except Exception as error:
        print(f"Without Google Drive ({{error}}), my_work is lost when this session ends.")
        print("To keep your progress and your engine, run this cell again and allow it.")"""


def install_cell(lesson: NotebookNode, address: str) -> NotebookNode:
    systems = any(USES_SYSTEMS.search(c.source) for c in lesson.cells if c.cell_type == "code")
    source = CELL.format(
        modules='"micrograd_lesson"' + ', "wgpu"' * systems,
        requirement=_requirement(address, "[systems]" * systems),
    )
    return v4.new_code_cell(source, id="install", metadata={"tags": ["install"]})


def _requirement(address: str, extra: str) -> str:
    parts = urlsplit(address if PLAIN.fullmatch(address) else "")
    if parts.username:
        raise ValueError(
            "--install has a user name, password or token in it, which every student would see. "
            "Give an address that needs no login."
        )
    is_archive = parts.path.endswith((".whl", ".zip", ".tar.gz"))
    if is_archive and not parts.scheme:
        return address + extra
    if parts.scheme.removeprefix("git+") in ("https", "http") and parts.path.strip("/"):
        git = "" if is_archive or parts.scheme.startswith("git+") else "git+"
        return f"micrograd-lesson{extra} @ {git}{address}"
    raise ValueError(
        f"--install cannot use {address!r}. Give the https:// address of the course's repository "
        "or of its wheel, or the wheel's path on the students' server, with no spaces or quotes."
    )
