"""The browser edition in Chromium: the wait for lesson 00's first stepper, and the playground.

python benchmarks/browser_edition.py [FOLDER OF A LOCAL PYODIDE]
"""

import gzip
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit

from measuring import against, machine
from playground import MEASURE, SECONDS
from playwright.sync_api import BrowserContext, sync_playwright

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests" / "browser")]
from chromium import BROWSER_FLAGS, find_browser  # noqa: E402
from lite import Tab, serve  # noqa: E402

from tools.website.browser import edition  # noqa: E402


def visit(browser: BrowserContext, address: str) -> tuple[Tab, float]:
    """From opening the link until the stepper has answered a press, with the cells above it run."""
    start = time.perf_counter()
    tab = Tab(browser, address).started()
    for cell in ("a = Value(2.0)", "result.backward()", "round(2.1", "Stepper("):
        tab.run_cell(cell)
    tab.output("Stepper(").get_by_role("button", name="Next").click()
    tab.output("Stepper(").locator(".count", has_text="1 /").wait_for()
    return tab, time.perf_counter() - start


def packed(site: Path, sent: list[tuple[str, int]]) -> float:
    """The megabytes that a host which compresses would have sent."""
    total = 0
    for address, size in sent:
        path = site / unquote(urlsplit(address).path[1:])
        is_packed = path.suffix in {".css", ".html", ".js", ".json", ".mjs", ".wasm"}
        total += len(gzip.compress(path.read_bytes(), 6)) if is_packed and path.is_file() else size
    return total / 1e6


def main() -> None:
    pyodide = sys.argv[1] if sys.argv[1:] else os.environ.get("MICROGRAD_LESSON_PYODIDE")
    print(f"{machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        edition.build(site := Path(scratch, "site"), Path(pyodide) if pyodide else None)
        with serve(site) as server:
            for name, most_seconds in (("first", 30), ("second", 10)):
                server.sent.clear()
                # The browser is closed between visits, so only what is on disk is left.
                with playwright.chromium.launch_persistent_context(
                    Path(scratch, "profile"),
                    executable_path=find_browser(playwright),
                    args=BROWSER_FLAGS,
                ) as browser:
                    tab, seconds = visit(browser, server.url)
                    sent = list(server.sent)
                    print(f"{name} visit, seconds: {against(seconds, at_most=most_seconds)}")
                    print(f"  MB, text and wasm gzipped: {against(packed(site, sent), at_most=30)}")
                    print(f"  MB, as this server sent them: {sum(n for _, n in sent) / 1e6:.2f}")
                    widget = tab.add("from micrograd_lesson.show import Playground\nPlayground()")
                    widget.locator(".sample").first.wait_for()
                    if name == "second":
                        frames, _, _ = widget.evaluate(MEASURE, SECONDS)
                        rate = against(statistics.mean(frames), at_least=5)
                        print(f"playground, frames a second: {rate}")


if __name__ == "__main__":
    main()
