"""Serve the browser edition from a folder, and drive it as a learner would. See jupyter_lab.py."""

import gzip
import threading
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from jupyter_lab import KERNEL, PANEL, Lab

PACKED = {".css", ".html", ".ipynb", ".js", ".json", ".mjs", ".wasm"}


@cache
def packed(path, _modified):
    return gzip.compress(path.read_bytes(), 6)


class Files(SimpleHTTPRequestHandler):
    """`python -m http.server`, which also counts what it sends, and can compress or refuse."""

    def do_GET(self):
        path = Path(self.translate_path(self.path))
        if any(part in self.path for part in self.server.refused):
            self.send_error(503)
        elif self.server.gzip and path.suffix in PACKED and "If-Modified-Since" not in self.headers:
            self.send_packed(path)
        else:
            super().do_GET()

    def send_packed(self, path):
        if not path.is_file():
            return self.send_error(404)
        body = packed(path, path.stat().st_mtime)
        self.send_response(200)
        self.send_header("Content-Type", self.guess_type(path))
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", self.date_time_string(path.stat().st_mtime))
        self.end_headers()
        return self.wfile.write(body)

    def send_header(self, keyword, value):
        if keyword == "Content-Length":
            self.server.sent.append((self.path, int(value)))
        super().send_header(keyword, value)

    def log_message(self, *_):
        pass


@contextmanager
def serve(folder, gzip=False):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        server.sent, server.refused, server.gzip = [], [], gzip
        server.url = f"http://127.0.0.1:{server.server_port}/"
        server.handle_error = lambda *_: None  # a tab was closed during a download
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


class Tab(Lab):
    """One tab of the edition. `Lab` runs its cells, and finds their outputs."""

    def __init__(self, context, edition, path="notebooks/00_start_here.ipynb"):
        self.page, self.errors = context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        self.page.on("console", self._note_widget_error)
        self.page.set_default_timeout(120_000)
        self.notice = self.page.locator("#course-bar .notice p")
        self.page.goto(f"{edition}lab/index.html?path={path}")

    def opened(self):
        self.page.wait_for_function(
            f"({PANEL} = window.jupyterapp?.shell.currentWidget)?.context?.isReady", polling=50
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
        return self

    def started(self):
        self.opened().page.wait_for_function(f"{KERNEL}?.status === 'idle'", polling=50)
        return self

    def add(self, source, **options):
        """Run a new cell at the end, and return its output."""
        cell = {"cell_type": "code", "source": source, "metadata": {"trusted": True}}
        self.page.evaluate(f"cell => void {PANEL}.model.sharedModel.addCell(cell)", cell)
        self.run_cell(-1, **options)
        return self.output(-1)

    def sources(self):
        return self.page.evaluate(f"{PANEL}.model.sharedModel.cells.map(c => c.getSource())")

    def stored(self, path):
        return self.page.evaluate(
            "path => jupyterapp.serviceManager.contents.get(path, {content: true})"
            ".then(file => file.format === 'base64' ? atob(file.content) : file.content, () => null)",
            path,
        )
