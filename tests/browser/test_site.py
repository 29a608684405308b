"""The static site, with three lessons run, in a Chromium that can reach nothing else."""

import functools
import html
import http.server
import os
import re
import shutil
import subprocess
import sys
import threading
from urllib.parse import unquote

import pytest
from filelock import FileLock
from lesson_files import LESSONS, ROOT, read
from nbclient.exceptions import CellExecutionError
from playwright.sync_api import expect

from tools.website import build, pages, updating, widgets
from tools.website.repository import Repository

RUN = ["00", "01", "04"]
PHONE = {"width": 375, "height": 720}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent  # which the workers share, so that only one of them builds
    out = folder / "site" / "course"  # GitHub Pages serves from a sub-folder too
    command = [sys.executable, "-m", "tools.website.build", "--out", out, "--run", *RUN]
    command += ["--no-browser-edition", "--address", "https://ada.github.io/course/"]
    with FileLock(folder / "site.lock"):
        if not (out.parent / "log").exists():
            done = subprocess.run(command, cwd=ROOT, capture_output=True)
            assert done.returncode == 0, done.stderr.decode(errors="replace")
            (out.parent / "log").write_text(done.stderr.decode(errors="replace"), encoding="utf-8")
    return out


@pytest.fixture(scope="module")
def address(site):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        server.shutdown()


@pytest.fixture
def page(chromium, address):
    page, faults = chromium.new_page(base_url=address), []

    def block(route):
        faults.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(address), block)
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("response", lambda reply: reply.status >= 400 and faults.append(reply.url))
    yield page
    page.close()
    assert faults == []


def text_of(site, number):
    return html.unescape((site / f"notebooks/{LESSONS[number].stem}.html").read_text("utf-8"))


def visit(page, number):
    page.goto(f"notebooks/{LESSONS[number].stem}.html")


def test_sphinx_finds_no_broken_link_or_markup(site):
    assert re.findall(r".*(?:WARNING|ERROR): .*", (site.parent / "log").read_text("utf-8")) == []


def test_every_page_is_whole_and_loads_only_from_the_site(site):
    index = (site / "index.html").read_text(encoding="utf-8")
    for path in [*LESSONS.values(), *ROOT.glob("docs/**/*.md")]:
        assert f'href="{path.relative_to(ROOT).with_suffix(".html").as_posix()}"' in index
    for path in site.rglob("*.html"):
        text = path.read_text(encoding="utf-8")
        for tag, link in re.findall(r'<(\w+) [^>]*?\b(?:href|src)="([^"#?]+)', text):
            if not (tag == "a" and link.startswith("http")):
                assert (path.parent / unquote(link)).exists(), f"{path.name} links to {link}"
        for formula in re.findall(r"<math .*?</math>", text, re.S):
            assert "\\" not in html.unescape(formula), f"{path.name} has unknown LaTeX"


def test_pictures_keep_their_alt_text(site):
    text = text_of(site, "03")
    alts = [each.data["text/plain"] for cell in read("03").cells for each in widgets.pictures(cell)]
    assert alts and all(f'alt="{alt}"' in text for alt in alts)


def test_a_stepper_steps_and_hints_unfold(page):
    visit(page, "00")
    stepper = page.locator(".mgl-stepper")
    stepper.get_by_role("button", name="Next ›").click()
    page.keyboard.press("ArrowRight")
    expect(stepper.locator(".count")).to_have_text("2 / 11")
    expect(stepper.locator(".sliders")).to_be_hidden()
    expect(page.locator(".cell:has(.mgl-stepper) img")).to_be_hidden()

    hint = page.locator("details", has_text="Hint 1")
    expect(hint.locator("p")).to_be_hidden()
    hint.locator("summary").click()
    expect(hint.locator("p")).to_be_visible()


def test_predict_mode_marks_an_answer(page):
    visit(page, "04")
    stepper = page.locator(".mgl-stepper:has(.quiz:visible)").first
    expect(stepper).to_be_visible()
    stepper.press("End")  # which stops at the first question
    stepper.locator(".answer").fill("12345")
    stepper.locator(".check").click()
    expect(stepper.locator(".feedback")).to_have_attribute("data-verdict", "wrong")
    expect(stepper.locator(".next")).to_be_disabled()
    stepper.locator(".reveal").click()
    expect(stepper.locator(".next")).to_be_enabled()


def test_a_tangent_slides_and_formulas_are_drawn(page):
    visit(page, "01")
    tangent = page.locator(".live-widget .mgl").first
    before = tangent.inner_text()
    tangent.locator("input[type=range]").first.press("Home")
    expect(tangent).not_to_have_text(before, use_inner_text=True)
    boxes = "parts => parts.map(part => part.getBoundingClientRect().toJSON())"  # at one moment
    above, below = page.locator("mfrac").first.locator("> *").evaluate_all(boxes)
    assert above["bottom"] <= below["top"]


@pytest.mark.parametrize(("word", "number"), [("quantization", "20"), ("Optimizers", "13")])
def test_search_finds_a_lesson_in_american_spelling_too(page, word, number):
    page.goto("index.html")
    page.locator(".sidebar-search").fill(word)
    page.keyboard.press("Enter")
    page.locator(f"#search-results a[href*='{LESSONS[number].stem}']").first.click()
    expect(page.locator("h1")).to_contain_text(number)


def test_it_fits_a_phone_in_either_theme(page):
    page.set_viewport_size(PHONE)
    for number in ("01", "04"):
        visit(page, number)
        for theme, paper in [("light", "255, 255, 255"), ("dark", "19, 20, 22")]:
            page.emulate_media(color_scheme=theme)
            expect(page.locator(".mgl").first).to_have_css("background-color", f"rgb({paper})")
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.locator(".mobile-header .nav-overlay-icon").click()
    page.locator(".sidebar-tree a", has_text="Start here").click()
    expect(page.locator("h1")).to_contain_text("Start here")


def test_a_widget_is_live_or_has_a_note_whatever_else_its_cell_shows(tmp_path):
    lesson, tangent = read("01"), "display(plot_tangent(abs, 1))"
    (cell,) = (each for each in lesson.cells if "The V of abs" in str(each.get("outputs")))
    playground = [each for each in read("09").cells if "playground's" in str(each.get("outputs"))]
    cell.source = (
        "from micrograd_lesson.show import plot_tangent\n"
        "display(plot_tangent(abs, 0)._picture(), metadata={'this_computer': True})\n" + tangent
    )
    lesson.cells = [cell, *playground]
    assert widgets.enliven(lesson) == 1
    widgets.write_pictures(lesson, tmp_path, "there")
    live, still = (each.outputs[-1].data["text/html"] for each in lesson.cells)
    assert "live-widget" in live and "live-widget" not in still
    assert 'To use this widget, <a href="there">' in still


def test_a_lesson_that_was_not_run_has_a_note_under_each_widget(site):
    for number in LESSONS.keys() - RUN:
        alts = [each.data["text/plain"] for c in read(number).cells for each in widgets.pictures(c)]
        notes = text_of(site, number).count("A still picture.")
        assert notes >= sum("Run this cell" in alt for alt in alts), number
    assert text_of(site, "17").count("A still picture.") == 3


def test_practice_deals_graphs_and_missing_sliders_are_explained(page):
    visit(page, "04")
    practice = page.locator(".mgl-stepper:has(.practice:visible)")
    for seed in (1, 2):
        practice.get_by_role("button", name="Next graph").click()
        expect(practice.locator(".practice-title")).to_have_text(f"Level 1, seed {seed}")
        expect(practice.locator(".sentence")).to_contain_text("?")
    expect(page.get_by_text("The sliders for the inputs need Python")).to_have_count(3)
    expect(page.get_by_text("A still picture")).to_have_count(0)


def test_a_wide_picture_scrolls_on_a_phone_and_says_so(page):
    page.set_viewport_size(PHONE)
    visit(page, "03")
    sizes = page.locator(".picture").evaluate_all(
        """all => all.map(({ children: [frame, hint] }) => [
            frame.firstChild.width / frame.firstChild.getAttribute("width"),
            frame.scrollWidth > frame.clientWidth,
            hint.clientHeight > 0,
        ])"""
    )
    assert min(scale for scale, _, _ in sizes) > 0.79
    assert {(scrolls, hint) for _, scrolls, hint in sizes} == {(True, True), (False, False)}


def test_every_source_file_that_a_lesson_names_is_a_link_to_its_page(site):
    assert 'href="micrograd_lesson/engine.py.html"' in (site / "index.html").read_text("utf-8")
    for number in LESSONS:
        prose = "\n".join(c.source for c in read(number).cells if c.cell_type == "markdown")
        unlinked = re.findall(r"(?<!\[)`(?!my_work/)([\w/]+\.py)`", prose)
        assert unlinked == ["layers.py"] * (number == "23")  # which is the learner's own


def test_the_links_follow_from_the_address(site):
    binder = "https://mybinder.org/v2/gh/ada/course/HEAD?urlpath=lab/tree/notebooks/"
    for number, path in LESSONS.items():
        assert f'href="{binder}{path.name}"' in text_of(site, number)
    assert 'href="https://github.com/ada/course"' in (site / "index.html").read_text("utf-8")
    setup = (site / "docs/setup.html").read_text("utf-8")
    assert binder in setup and "REPOSITORY" not in setup


@pytest.mark.parametrize(
    ("address", "on_binder"),
    [
        ("https://github.com/ada/a.b.git", "gh/ada/a.b"),
        ("https://ada.github.io/", "gh/ada/ada.github.io"),
        ("https://example.org/a/b.git", "git/https%3A%2F%2Fexample.org%2Fa%2Fb.git"),
        ("https://example.org/course", None),
        ("https://ada:secret@example.org/a.git", None),
    ],
)
def test_an_address_names_a_repository_or_is_refused(address, on_binder):
    if on_binder:
        assert f"/v2/{on_binder}/HEAD" in Repository.at(address).binder()
    else:
        with pytest.raises(ValueError, match="--address"):
            Repository.at(address)


@pytest.mark.parametrize("obstacle", ["", "It needs a compiler."])
def test_a_lessons_page_opens_it_in_the_browser_or_says_why_not(tmp_path, obstacle):
    lesson, path = read("00"), LESSONS["00"]
    lesson.metadata["micrograd_lesson"] = {"not_in_browser": obstacle}
    (tmp_path / "static").mkdir()
    pages.write_lesson(tmp_path, path, lesson, None, runnable=True)
    top = lesson.cells[0].source
    button = f'href="../lite/lab/index.html?path=notebooks/{path.name}">Run this lesson'
    assert (button in top) == (not obstacle)
    assert obstacle in top and "setup.md#on-binder" in top and "Run All Cells" not in top


def test_a_rebuild_keeps_what_the_user_added(site, tmp_path, monkeypatch):
    def sphinx_again(arguments):  # the real one would take a long time to give the same pages
        shutil.copytree(site, arguments[1], ignore=shutil.ignore_patterns(updating.RECORD))

    again = shutil.copytree(site, tmp_path / "site")
    (again / "CNAME").write_text("course.example.org")
    monkeypatch.setattr(build, "build_main", sphinx_again)
    monkeypatch.setattr(sys, "argv", ["site", "--out", str(again), "--no-browser-edition", "--run"])
    build.main()
    assert (again / "CNAME").read_text() == "course.example.org"
    assert not list(again.glob(".replaced*"))


def test_a_lesson_that_has_data_and_fails_stops_the_build():
    lesson = read("25")
    lesson.cells = [next(cell for cell in lesson.cells if "plot_convolution(" in cell.source)]
    lesson.cells[0].source = "1 / 0"
    with pytest.raises(CellExecutionError, match="ZeroDivisionError"):
        widgets.enliven(lesson)


def test_it_will_not_replace_a_folder_of_other_things(tmp_path, monkeypatch, capsys):
    (tmp_path / "essay.txt").write_text("mine")
    monkeypatch.setattr(sys, "argv", ["site", "--out", str(tmp_path), "--run"])
    with pytest.raises(SystemExit):
        build.main()
    assert "Change --out" in capsys.readouterr().err
    assert (tmp_path / "essay.txt").read_text() == "mine"
