"""Lay out the pages that Sphinx reads."""

import os
import re
import shutil
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from micrograd_lesson._support.published_lessons import published
from tools.website import widgets
from tools.website.repository import Repository

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RELATIVE_LINK = re.compile(r"(?<=\]\()[\w./-]+(?=[)#])")
SECTION_LINK = re.compile(r"(\]\([\w./-]*#)([^)\s]+)")
LISTED_SUFFIXES = {".py", ".js", ".css", ".wgsl", ".toml", ".yml", ".txt", ""}
README_WAY_IN = re.compile(r"<!-- way in.*?<!-- end of way in -->", re.S)
COMING_BACK = re.compile(r"^\*Coming back to .*\n*", re.M)  # which is about JupyterLab's menus
EDITION = "lite/lab/index.html?path=notebooks/{}"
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
docs/browser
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
:caption: The package's source
:hidden:
:glob:
micrograd_lesson/engine.py
micrograd_lesson/graph.py
micrograd_lesson/nn.py
micrograd_lesson/**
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
        title = name.removeprefix("micrograd_lesson/")
        write(pages / f"{name}.md", f"---\norphan: true\n---\n# `{title}`\n\n{listing}")
        return f"{link[0]}.md"

    def section(link: re.Match[str]) -> str:  # JupyterLab's anchors keep capitals and commas
        return link[1] + re.sub(r"[^\w-]", "", link[2].lower())

    return SECTION_LINK.sub(section, RELATIVE_LINK.sub(address, markdown))


def ways_in(path: Path, top: str, repository: Repository | None, edition: str, text: str) -> str:
    """The box that says where a lesson runs, on a page from which `top` leads to the root."""
    label = "Run this lesson in your browser" if top else "Start the course in your browser"
    button = f'<a class="button" href="{edition}">{label}</a>' if edition else ""
    binder = repository.binder(path.name) if repository else f"{top}docs/setup.md#on-binder"
    return (
        f'<div class="ways-in" id="ways-in">\n\n{button}\n\n{text} '
        f"You can {'also ' if edition else ''}run the cells [on Binder]({binder}), or "
        f"[on your own computer]({top}docs/setup.md#on-your-own-computer).\n\n</div>\n"
    )


def fill_in(markdown: str, repository: Repository | None) -> str:
    """Put the real addresses where the manual has blanks for them."""
    if repository:
        markdown = markdown.replace(
            Repository("", "gh/OWNER/REPOSITORY").binder(), repository.binder()
        )
        markdown = markdown.replace("REPOSITORY_URL", repository.url)
    return markdown


def gather(
    pages: Path, to_run: list[str], repository: Repository | None, runnable: bool = True
) -> None:
    """Lay out the README, the manual and the lessons. A `runnable` site has the browser edition."""
    shutil.copytree(HERE / "static", pages / "static")
    shutil.copy(HERE / "conf.py", pages)
    shutil.copytree(ROOT / "docs", pages / "docs", ignore=shutil.ignore_patterns(".*"))
    for page in list(pages.glob("docs/**/*.md")):
        folder = ROOT / page.parent.relative_to(pages)
        write(page, fill_in(relink(page.read_text(encoding="utf-8"), folder, pages), repository))
    changes = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    write(pages / "CHANGELOG.md", f"---\norphan: true\n---\n{changes}")
    write_home(pages, repository, runnable)
    for number, path in published().items():
        lesson = nbformat.read(path, as_version=4)
        if number in to_run:
            print(f"Preparing {path.name}", flush=True)
            print(f"  Live widgets: {widgets.enliven(lesson)}", flush=True)
        write_lesson(pages, path, lesson, repository, runnable)


def write_home(pages: Path, repository: Repository | None, runnable: bool) -> None:
    first = published()["00"]
    edition = EDITION.format(first.name) * runnable
    text = "There is nothing to install, and [your work stays in the browser](docs/browser.md)."
    text = text if runnable else "This copy of the course is for reading."
    source = f"\nThe course's repository is <{repository.url}>.\n" if repository else ""
    readme = relink((ROOT / "README.md").read_text(encoding="utf-8"), ROOT, pages)
    before, after = README_WAY_IN.split(fill_in(readme, repository))
    box = ways_in(first, "", repository, edition, text)
    write(pages / "index.md", before + box + source + after + NAVIGATION)


def write_lesson(
    pages: Path, path: Path, lesson: NotebookNode, repository: Repository | None, runnable: bool
) -> None:
    obstacle = lesson.metadata.get("micrograd_lesson", {}).get("not_in_browser", "")
    edition = f"../{EDITION.format(path.name)}" if runnable and not obstacle else ""
    widgets.write_pictures(lesson, pages / "static", edition or "#ways-in")
    for cell in lesson.cells:
        if cell.cell_type == "markdown":
            cell.source = relink(cell.source, path.parent, pages)
    title, _, opening = COMING_BACK.sub("", lesson.cells[0].source).partition("\n")
    text = (
        f"This lesson has no browser edition. {obstacle}"
        if obstacle
        else "This page is for reading."
    )
    box = ways_in(path, "../", repository, edition, text)
    lesson.cells[0].source = f"{title}\n\n{box}{opening}"
    write(pages / "notebooks" / path.name, nbformat.writes(lesson))
