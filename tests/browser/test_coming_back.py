"""What a learner sees after a restart, or on opening a saved lesson the next day."""

import nbformat
from lesson_files import read
from playwright.sync_api import expect
from test_widgets_in_lab import SET_UP

from micrograd_lesson.exercises.editions import tagged

NEED_A_KERNEL = [
    "Stepper(lambda a: a * a, a=2.0, start=-1)",
    "practice(1, seed=1)",
    "Playground('xor', [2])",
    "DigitPad()",
    "show_merges(model.tokenizer, 'a')",
    "show_next_token(model, 'a')",
]


def test_a_reopened_lesson_shows_pictures_and_one_action_brings_it_back(lab):
    notebook = read("00")
    training = "from micrograd_lesson.train import stoppable\nfor _ in stoppable(range(3)): pass"
    notebook.cells.append(nbformat.v4.new_code_cell(training))
    lab.open_lesson(notebook)
    lab.run_all()
    output = lab.output("Stepper(")
    expect(output.locator(".mgl-stepper")).to_be_visible()
    expect(output.get_by_text("To carry on")).to_be_hidden()
    expect(output.locator("img")).to_be_hidden()

    for trusted in (True, False):
        lab.reopen(trusted)
        output = lab.output("Stepper(")
        expect(output.locator("img:visible")).to_have_count(1)
        expect(output.get_by_text("To carry on, choose Run ▸ Run All Cells")).to_be_visible()
        if trusted:  # JupyterLab takes two seconds to give up on the widget
            expect(output).to_contain_text("model not found")
        assert "widget" not in lab.page.locator(".jp-Cell-outputArea").all_inner_texts()[-1]
        assert "widget" not in output.inner_text()
        lab.run_all()
        expect(output.locator(".mgl-stepper")).to_be_visible()
        expect(output.locator("img:visible")).to_have_count(0)


def test_after_a_restart_each_widget_says_so_and_shows_no_stale_number(lab):
    lab.run(SET_UP, *NEED_A_KERNEL, "Stepper(neuron())")
    expect(lab.page.locator(".mgl")).to_have_count(7)
    expect(lab.page.locator(".lost-kernel:visible")).to_have_count(0)
    lab.page.evaluate("panel.sessionContext.restartKernel()")
    for source in NEED_A_KERNEL:
        output = lab.output(source)
        expect(output.locator(".lost-kernel")).to_contain_text("has lost its kernel")
        for control in (".sliders", ".deal", ".views", ".panels", ".words", "table"):
            expect(output.locator(control)).to_be_hidden()
    stepper = lab.output("Stepper(neuron())")  # which never needed one
    stepper.get_by_role("button", name="Next").click()
    expect(stepper.locator(".count")).to_have_text("1 / 21")


def test_practice_in_a_small_window_with_a_notebooks_habits(lab):
    lesson = read("00")
    first, second = (tagged(lesson, role)["00.forecast"] for role in ("hint1", "hint2"))
    practice = "from micrograd_lesson.show import practice\npractice(3, seed=4)"
    lab.page.set_viewport_size({"width": 1280, "height": 720})
    try:
        lab.open_lesson(
            nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(practice), first, second])
        )
        lab.run_all()
        stepper = lab.output(0).locator(".mgl-stepper")
        stepper.scroll_into_view_if_needed()
        expect(stepper).to_be_in_viewport(ratio=0.99)

        stepper.get_by_label("Your prediction").fill("12345")
        lab.page.keyboard.press("Shift+Enter")
        expect(stepper.locator(".feedback")).to_contain_text("Not that")
        expect(lab.cell(0).locator(".jp-InputPrompt")).to_have_text("[1]:")

        lab.cell(1).locator("summary").dblclick()
        expect(lab.cell(1).locator(".cm-content")).to_be_visible()
        assert "The new result is" not in lab.page.locator(".jp-Notebook").inner_text()
    finally:
        lab.page.set_viewport_size({"width": 1280, "height": 1000})
