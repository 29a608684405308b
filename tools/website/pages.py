"""Lay out the pages that Sphinx reads."""

import os
import re
import shutil
from pathlib import Path

import nbformat

from micrograd_lesson._support.published_lessons import published
from tools.run_notebooks import needs_torch
from tools.website import widgets
from tools.website.repository import Repository

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RELATIVE_LINK = re.compile(r"(?<=\]\()[\w./-]+(?=[)#])")
SECTION_LINK = re.compile(r"(\]\([\w./-]*#)([^)\s]+)")
LISTED_SUFFIXES = {".py", ".js", ".css", ".wgsl", ".toml", ".yml", ".txt", ""}
READING_NOTE = """
```{note}
This is a copy for reading. To run its cells and do its exercises, [set up the course](../docs/setup.md).
```
"""  # noqa: E501
NAVIGATION = """
```{toctree}
:caption: Lessons
:hidden:
:glob:
notebooks/*
```

```{toctree}
:caption: For learners
:hidden:
:glob:
docs/setup
docs/help
docs/glossary
docs/engine
docs/training
docs/tensors
docs/pullbacks
docs/mnist
docs/names
docs/lazy
docs/language-models
docs/*
```

```{toctree}
:caption: For teachers
:hidden:
:glob:
docs/teachers/*
```

```{toctree}
:caption: For contributors
:hidden:
:glob:
docs/contributors/*
```
"""


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def relink(markdown: str, folder: Path, pages: Path) -> str:
    """Make the links in `folder`'s Markdown work on the site, by giving source files a page."""

    def address(link: re.Match[str]) -> str:
        target = Path(os.path.normpath(folder / link[0]))
        if not (target.is_file() and target.is_relative_to(ROOT)):
            return link[0]
        name = target.relative_to(ROOT).as_posix()
        if name == "README.md":
            return link[0].replace("README.md", "index.md")
        if target.suffix not in LISTED_SUFFIXES:
            return link[0]
        language = target.suffix[1:].replace("txt", "") or "text"
        listing = f"`````{language}\n{target.read_text(encoding='utf-8')}`````\n"
        write(pages / f"{name}.md", f"---\norphan: true\n---\n# `{name}`\n\n{listing}")
        return f"{link[0]}.md"

    def section(link: re.Match[str]) -> str:  # JupyterLab's anchors keep capitals and commas
        return link[1] + re.sub(r"[^\w-]", "", link[2].lower())

    return SECTION_LINK.sub(section, RELATIVE_LINK.sub(address, markdown))


def gather(pages: Path, to_run: list[str], repository: Repository | None) -> None:
    """Lay out what Sphinx reads: the README, the manual and the lessons."""
    shutil.copytree(HERE / "static", pages / "static")
    shutil.copy(HERE / "conf.py", pages)
    shutil.copytree(ROOT / "docs", pages / "docs", ignore=shutil.ignore_patterns(".*"))
    for page in list(pages.glob("docs/**/*.md")):
        folder = ROOT / page.parent.relative_to(pages)
        write(page, relink(page.read_text(encoding="utf-8"), folder, pages))
    changes = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    write(pages / "CHANGELOG.md", f"---\norphan: true\n---\n{changes}")
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    links = (
        f"\n[Binder]({repository.binder()}) · [Source]({repository.url})\n" if repository else ""
    )
    write(pages / "index.md", relink(readme, ROOT, pages) + links + NAVIGATION)

    for number, path in published().items():
        lesson = nbformat.read(path, as_version=4)
        if number in to_run and not needs_torch(lesson):  # that one has no widgets
            print(f"Running {path.name}", flush=True)
            print(f"  Live widgets: {widgets.enliven(lesson, pages / 'static')}", flush=True)
        widgets.describe_pictures(lesson, pages / "static")
        for cell in lesson.cells:
            if cell.cell_type == "markdown":
                cell.source = relink(cell.source, path.parent, pages)
        title, _, opening = lesson.cells[0].source.partition("\n")
        lesson.cells[0].source = f"{title}\n{READING_NOTE}{opening}"
        write(pages / "notebooks" / path.name, nbformat.writes(lesson))
