"""Serve the browser edition from a folder, and drive it as a learner would. See jupyter_lab.py."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from jupyter_lab import KERNEL, PANEL, Lab


class Files(SimpleHTTPRequestHandler):
    """`python -m http.server`, which also counts what it sends, and can refuse."""

    def do_GET(self):
        if any(part in self.path for part in self.server.refused):
            self.send_error(503)
        else:
            super().do_GET()

    def send_header(self, keyword, value):
        if keyword == "Content-Length" and self.command == "GET":
            self.server.sent.append((self.path, int(value)))
        super().send_header(keyword, value)

    def log_message(self, *_):
        pass


@contextmanager
def serve(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        server.sent, server.refused = [], []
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
        self.page.goto(f"{edition}lab/index.html" + (f"?path={path}" if path else ""))

    def reload(self):
        self.page.wait_for_function(f"!{PANEL}.model.dirty")  # until then, the browser would ask
        self.page.reload()
        return self

    def open(self, path):
        self.page.evaluate(
            "async path => void await jupyterapp.commands.execute('docmanager:open', {path})", path
        )
        return self.opened()

    def opened(self):
        self.page.wait_for_function(
            f"({PANEL} = window.jupyterapp?.shell.currentWidget)?.context?.isReady", polling=50
        )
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

    def write(self, which, source):
        self.page.evaluate(
            f"""([index, source]) => {{
                {PANEL}.content.activeCellIndex = index;
                {PANEL}.model.sharedModel.cells[index].setSource(source);
            }}""",
            [self._index(which), source],
        )

    def wait_for_sources(self, *sources):
        self.page.wait_for_function(
            f"all => all.every(s => {PANEL}.model.sharedModel.cells.some(c => c.source === s))",
            arg=sources,
            polling=50,
        )

    def store(self, path, text):
        self.page.evaluate(
            """async ([path, content]) => {
                const { contents } = jupyterapp.serviceManager;
                const folder = path.slice(0, path.lastIndexOf("/"));
                await contents.save(folder, {type: "directory", format: "json"});
                await contents.save(path, {type: "file", format: "text", content});
            }""",
            [path, text],
        )

    def sources(self):
        return self.page.evaluate(f"{PANEL}.model.sharedModel.cells.map(c => c.getSource())")

    def stored(self, path):
        return self.page.evaluate(
            "path => jupyterapp.serviceManager.contents.get(path, {content: true})"
            ".then(file => file.content, () => null)",
            path,
        )
