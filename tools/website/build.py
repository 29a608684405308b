"""Build the course as a static web site, with Sphinx."""

import argparse
import sys
import tempfile
from pathlib import Path

from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from sphinx.cmd.build import build_main

from micrograd_lesson._support.published_lessons import published
from tools.website import updating
from tools.website.browser import edition, runtime
from tools.website.pages import ROOT, gather
from tools.website.repository import Repository


def main() -> None:
    parser = argparse.ArgumentParser(prog="python course.py site", description=__doc__)
    parser.add_argument(
        "--out", type=Path, default=ROOT / "_site", metavar="FOLDER", help="(default: _site)"
    )
    parser.add_argument(
        "--run",
        nargs="*",
        choices=list(published()),
        default=list(published()),
        metavar="NUMBER",
        help="run only these lessons, such as 04; the others' widgets are still pictures",
    )
    parser.add_argument(
        "--address",
        metavar="URL",
        help="the site's address on GitHub Pages, or its repository's; gives the links to Binder",
    )
    browser = parser.add_mutually_exclusive_group()
    browser.add_argument(
        "--pyodide",
        type=Path,
        metavar="FOLDER",
        help="a local copy of Pyodide for the browser edition (default: download the official one)",
    )
    browser.add_argument(
        "--no-browser-edition", action="store_true", help="build only the pages for reading"
    )
    chosen = parser.parse_args()
    out = chosen.out.resolve()
    try:
        updating.require_usable(out)
        repository = Repository.at(chosen.address) if chosen.address else None
        if chosen.pyodide:
            runtime.require_whole(chosen.pyodide)
    except ValueError as error:
        parser.error(str(error))

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        pages, built = Path(scratch, "pages"), Path(scratch, "html")
        try:
            if not chosen.no_browser_edition:  # first, as its downloads are what may fail
                print("Building the browser edition", flush=True)
                edition.build(built / "lite", chosen.pyodide, repository)
        except (OSError, ValueError) as error:
            sys.exit(f"{error}\nSee --pyodide and --no-browser-edition in --help.")
        try:
            gather(pages, chosen.run, repository, runnable=not chosen.no_browser_edition)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            sys.exit(f"{error}\nThat lesson failed, for the reason above. --run can leave it out.")
        if build_main([str(pages), str(built), "--quiet", "--doctree-dir", f"{scratch}/trees"]):
            sys.exit("Sphinx failed, for the reason above.")
        updating.update(out, built)
    print(f'To read the site, run\n    python -m http.server --bind 127.0.0.1 --directory "{out}"')


if __name__ == "__main__":
    main()
