"""The browser edition, in a Chromium that can reach nothing else.

JupyterLab and Python are slow to start, so each test is a whole visit.
"""

import csv
import json
import os
import re
import shutil
import zipfile
from base64 import b64encode
from pathlib import Path

import nbformat
import pytest
from filelock import FileLock
from jupyter_lab import PANEL
from lite import Tab, serve
from playwright.sync_api import expect

from micrograd_lesson import cli
from tools.website.browser import edition
from tools.website.repository import Repository

pytestmark = pytest.mark.data("mnist", "names", "penguins", "shakespeare")

FIRST, PROGRESS = "notebooks/00_start_here.ipynb", "notebooks/my_work/progress.json"
ANSWER = "def forecast(change):\n    return 4 + 2 * change"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not (pyodide := os.environ.get("MICROGRAD_LESSON_PYODIDE")):
        pytest.skip("MICROGRAD_LESSON_PYODIDE must name the folder of a Pyodide.")
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent  # which the workers share, so that only one of them builds
    with FileLock(folder / "edition.lock"):
        if not (folder / "edition/page").exists():
            repository = Repository.at("https://github.com/owner/course")
            edition.build(folder / "edition", Path(pyodide), repository)
    return folder / "edition"


@pytest.fixture
def server(built, tmp_path):
    """Two courses at one origin, as one owner's GitHub Pages are."""
    for name in ("a course", "another"):
        shutil.copytree(built, tmp_path / "www" / name / "lite", copy_function=os.link)
    with serve(tmp_path / "www") as server:
        server.course, server.another = (
            f"{server.url}a%20course/lite/",
            f"{server.url}another/lite/",
        )
        yield server


@pytest.fixture
def context(chromium, server):
    outside = []
    with chromium.new_context(viewport={"width": 1280, "height": 900}) as context:
        elsewhere = re.compile(f"^(?!{re.escape(server.url)})http")
        context.route(elsewhere, lambda route: (outside.append(route.request.url), route.abort()))
        yield context
    assert not outside


def download(tab, folder):
    with tab.page.expect_download() as arriving:
        tab.page.get_by_role("button", name="Download my work").click()
    arriving.value.save_as(path := folder / arriving.value.suggested_filename)
    return path


def restore(tab, path):
    tab.page.evaluate("document.querySelector('#course-bar .notice button').click()")
    with tab.page.expect_file_chooser() as asking:
        tab.page.locator("#course-bar .restore").click()
    asking.value.set_files(path)
    expect(tab.notice).not_to_be_empty()
    return tab.notice.inner_text()


def use_each_widget(tab):
    tab.add("from micrograd_lesson.show import *\nfrom micrograd_lesson import MLP, datasets")
    stepper = tab.add("Stepper(lambda a, b: a * b, a=2.0, b=-3.0, predict=True, start='backward')")
    stepper.locator(".frame").click()
    tab.page.keyboard.press("End")
    stepper.get_by_label("Your prediction").fill("-3")
    stepper.get_by_label("Your prediction").press("Enter")
    expect(stepper.locator("[data-name=a] text.grad")).to_have_text("-3")

    drawing = tab.add("draw_dot(result)").locator("img")
    assert drawing.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300

    tangent = tab.add("plot_tangent(abs, 0)")
    tangent.locator("input[name=x]").press("ArrowDown")
    expect(tangent.locator(".exact")).to_have_text("Tangent: slope −1")

    playground = tab.add("Playground('xor', [2])")
    playground.locator("[name=step]").click()
    expect(playground.locator(".score")).to_contain_text("step 1 ")

    filtered = tab.add("plot_convolution([[1, 2, 3], [4, 5, 6]], [[1, 0], [2, -1]])")
    filtered.locator(".next").click()
    expect(filtered.locator(".sum")).to_contain_text("= 6")

    space = tab.add("plot_hidden_space([MLP(2, [2, 1], lecture=True)], *datasets.xor())")
    expect(space.locator("output")).to_contain_text("of 4 right")

    # Untrained, since a local Pyodide may lack safetensors.
    pad = tab.add("from micrograd_lesson.mnist import DigitPad, model\nDigitPad(model.network())")
    for key in ["Space", *["ArrowDown"] * 8, "Space"]:
        pad.locator(".paper").press(key)
    expect(pad.get_by_role("status")).to_contain_text("Prediction: ")


def test_a_learners_first_visit_and_their_teachers_marks(context, server, tmp_path):
    tab = Tab(context, server.course)
    expect(tab.page.locator("#course-bar")).to_contain_text("Loading")
    tab.started().write("def forecast", ANSWER)
    tab.run_all()
    expect(tab.output('check("00')).to_contain_text("Correct")
    assert not [path for path, _ in server.sent if re.search("matplotlib-3|pillow|/data/", path)]
    stepper = tab.output("Stepper(")
    stepper.locator(".frame").click()
    tab.page.keyboard.press("End")
    stepper.get_by_label("b", exact=True).press("ArrowDown")
    expect(stepper.locator("[data-name=a] text.grad")).to_have_text("-3.1")

    server.refused = ["matplotlib-3"]
    expect(tab.add("import matplotlib", allow_errors=True)).to_contain_text("run the cell again")
    server.refused = []
    tab.run_cell(-1, "import matplotlib")
    use_each_widget(tab)
    expect(tab.add("datasets.names()[0]")).to_contain_text("emma")

    tab.run_cell(-1, "open('gone.txt', 'w').close()")
    tab.page.evaluate("jupyterapp.serviceManager.contents.delete('notebooks/gone.txt')")
    expect(tab.add("import os\nos.path.exists('gone.txt')")).to_contain_text("False")

    tab.write(-1, "print('looping')\nwhile True: pass")
    tab.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    expect(tab.output(-1)).to_contain_text("looping")
    tab.page.locator("[data-command='notebook:interrupt-kernel']").click()
    expect(tab.output(-1)).to_contain_text("Stopped")
    tab.run_cell(-1, "open('my_work/bytes.bin', 'wb').write(bytes(range(256)))")
    assert not tab.errors

    tab.reload().started()
    assert ANSWER in tab.sources()
    tab.add(
        "from micrograd_lesson.exercises import check\n"
        "check('01.slope', lambda f, x, h=1e-4: (f(x + h) - f(x)) / h)"
    )
    expect(tab.output(-1)).to_contain_text("Correct")

    (tmp_path / "class").mkdir()
    work = download(tab, tmp_path).rename(tmp_path / "class/Ada Lee.zip")
    assert cli.main(["restore-work", str(work), str(home := tmp_path / "home")]) == 0
    assert json.loads((home / PROGRESS).read_bytes())["done"] == ["00.forecast", "01.slope"]
    assert (home / "notebooks/my_work/bytes.bin").read_bytes() == bytes(range(256))
    nbformat.validate(lesson := nbformat.read(home / FIRST, as_version=4))
    assert lesson.metadata.kernelspec.name == "python3"

    marks = tmp_path / "marks"
    assert cli.main(["grade", str(work.parent), "--out", str(marks), "--unconfined"]) == 0
    with (marks / "grades.csv").open(encoding="utf-8-sig") as table:
        (row,) = csv.DictReader(table)
    assert (row["student"], row["00.forecast"]) == ("Ada Lee", "1")


def test_work_survives_tabs_releases_and_restoring(context, server, tmp_path):
    server.refused = ["/runtime/"]  # none of this needs Python
    tab = Tab(context, server.course).opened()
    expect(tab.notice).to_contain_text("Python could not be loaded. Check your connection")
    tab.page.get_by_role("button", name="Download my work").click()
    expect(tab.notice).to_contain_text("You have not changed or run anything yet")

    other = Tab(context, server.course).opened()
    tab.write("def forecast", ANSWER)
    other.write("round(2.1", "'from the other tab'")
    for each in (tab, other):
        each.wait_for_sources(ANSWER, "'from the other tab'")

    # Both change one cell while neither can save.
    hold = "name => new Promise(held => navigator.locks.request(name, () => new Promise(end => held(void (window.release = end)))))"  # noqa: E501
    tab.page.evaluate(hold, server.course + FIRST)
    tab.write("from the other tab", "'one'")
    other.write("from the other tab", "'two'")
    tab.page.evaluate("release()")
    kept = FIRST.replace(".ipynb", "-kept-1.ipynb")
    tab.page.wait_for_function(f"!{PANEL}.model.dirty")
    other.page.wait_for_function(f"!{PANEL}.model.dirty")
    both = json.dumps([tab.stored(FIRST), tab.stored(kept)])
    assert "'one'" in both and "'two'" in both
    assert kept in tab.notice.text_content() + other.notice.text_content()
    other.page.close()

    tab.cell("def forecast").locator(".cm-line").last.click()
    tab.page.keyboard.press("End")
    tab.page.keyboard.type("  # typed")
    tab.page.wait_for_function(f"!{PANEL}.model.dirty", timeout=10_000)  # no Ctrl+S, no autosave
    tab.page.close()

    for path in (tmp_path / "www/a course/lite/files/notebooks").glob("0[01]_*"):
        newer = path.read_text(encoding="utf-8").replace('"# 0', '"# Newer 0')
        path.unlink()  # which was a link to the other tests' copy
        path.write_text(newer, encoding="utf-8")
    tab = Tab(context, server.course, path=None).opened()
    assert f"{ANSWER}  # typed" in tab.sources()
    assert "# Newer 01" in json.dumps(tab.stored("notebooks/01_derivatives.ipynb"))
    tab.store(PROGRESS, '{"version": 1, "done": ["00.forecast"]}')
    work = download(tab, tmp_path)
    assert sorted(zipfile.ZipFile(work).namelist()) == [kept, FIRST, PROGRESS]

    tab.page.get_by_role("link", name="help page").click()
    expect(tab.page.locator(".jp-MarkdownViewer h1")).to_be_visible()
    tab.open("notebooks/07_layers_and_the_mlp.ipynb")
    tab.page.locator(".jp-NotebookPanel:visible a[href*='/nn.py']").first.click()
    expect(tab.page.locator(".jp-FileEditor")).to_contain_text("class Neuron")
    # As Python would rewrite a file that is open in the editor.
    rewritten = {
        "type": "file",
        "format": "base64",
        "content": b64encode("é = 1".encode()).decode(),
    }
    tab.opened().page.evaluate(
        f"""async file => {{
            await jupyterapp.serviceManager.contents.save({PANEL}.context.path, file);
            await {PANEL}.context.save();
        }}""",
        rewritten,
    )
    assert tab.stored("micrograd_lesson/nn.py") == "é = 1"
    tab.open("notebooks/27_the_same_in_pytorch.ipynb")
    notice = tab.page.locator(".jp-NotebookPanel:visible .jp-Cell").first
    expect(notice).to_contain_text("but not run it")
    binder = re.compile("mybinder.org/v2/gh/owner/course/.*27_the_same")
    expect(notice.get_by_role("link", name="open it on Binder")).to_have_attribute("href", binder)
    tab.page.close()

    tab = Tab(context, server.another).opened()
    assert tab.stored(PROGRESS) is None and f"{ANSWER}  # typed" not in tab.sources()
    (tmp_path / "cut.zip").write_bytes(work.read_bytes()[:200])
    assert "is not a zip, or is damaged" in restore(tab, tmp_path / "cut.zip")
    tab.store(PROGRESS, '{"version": 1, "done": ["01.slope"]}')
    assert restore(tab, work) == "Files restored: 3."
    assert f"{ANSWER}  # typed" in tab.sources()
    assert json.loads(tab.stored(PROGRESS))["done"] == ["00.forecast", "01.slope"]

    rename = "([a, b]) => jupyterapp.serviceManager.contents.rename(a, b).catch(e => e.message)"
    assert tab.page.evaluate(rename, [kept, FIRST]) == f"{FIRST} already exists."
    # As a second lesson's Python saves its tick, having read the file too soon.
    tab.store("notebooks/my_work/.draft", '{"version": 1, "done": ["02.late"]}')
    tab.page.evaluate(rename, ["/notebooks/my_work/.draft", f"/{PROGRESS}"])
    assert json.loads(tab.stored(PROGRESS))["done"] == ["00.forecast", "01.slope", "02.late"]

    tab.write("def forecast", "'newer work'")
    for _ in range(2):
        assert restore(tab, work).endswith("beside it:\nnotebooks/00_start_here-kept-2.ipynb")
    assert "'newer work'" in tab.sources()
