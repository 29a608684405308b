"""The Stepper on a plain page, by mouse and by keyboard."""

import re
from pathlib import Path

import numpy as np
import pytest
from drawn_graphs import AWKWARD_LABELS, Lecture, diamond, named, neuron
from playwright.sync_api import expect
from sample_engines import library

from micrograd_lesson import MLP, Value, show
from micrograd_lesson.show import Stepper, practice
from micrograd_lesson.show.shared.widget import load
from micrograd_lesson.tensor import Tensor


def network():
    return Stepper(MLP(3, [4, 4, 1], seed=1)([1, 2, 3]), start=70)


def button(stepper, name):
    return stepper.get_by_role("button", name=name)


def card(stepper, name, row):
    return stepper.locator(f".node[data-name='{name}'] text.{row}")


def expect_step(stepper, step):
    expect(stepper.locator(".count")).to_have_text(re.compile(f"^{step} /"))


def wait_for_python(plain, widget, step):
    """The browser reports a step without waiting, so Python hears of it a little later."""
    for _ in range(400):
        if widget.step == step:
            return
        plain.page.wait_for_timeout(50)
    pytest.fail(f"Python never heard of step {step}.")


def geometry(stepper):
    """The stepper's height, and where each card is within it."""
    return stepper.evaluate(
        """root => {
            const {x, y, height} = root.getBoundingClientRect();
            const cards = [...root.querySelectorAll(".card")].map(c => c.getBoundingClientRect());
            return [height, ...cards.map(c => [c.x - x, c.y - y, c.width].map(Math.round))];
        }"""
    )


def camera(stepper):
    transform = stepper.locator(".world").get_attribute("transform")
    return [float(number) for number in re.findall(r"-?\d[\d.e-]*", transform)]


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_clicking_through_the_neuron(plain, theme):
    plain.theme(theme)
    stepper = plain.show(Stepper(neuron()))
    expect(stepper.locator("text.data")).to_have_text([""] * 10)
    start = geometry(stepper)
    for step in range(1, 22):
        button(stepper, "Next").click()
        expect_step(stepper, step)
        assert geometry(stepper) == start
        if step == 3:
            expect(stepper.locator("text.data")).to_have_text(["2", "-3", "-6", *[""] * 7])
            expect(stepper.locator(".order [data-state=now]")).to_have_text("x1*w1")
        if step == 10:
            expect(stepper.locator("text.grad")).to_have_text([""] * 10)
        if step == 19:
            expect(stepper.locator(".tile b")).to_have_text(["0.5", "-3", "-1.5", "0 → -1.5"])
    for name, grad in {"x1": "-1.5", "w1": "1", "x2": "0.5", "w2": "0"}.items():
        expect(card(stepper, name, "grad")).to_have_text(grad)
    expect(button(stepper, "Next")).to_be_disabled()
    button(stepper, "‹ Back").click()
    expect_step(stepper, 20)

    contrasts = stepper.evaluate(
        """(root, onWhite) => {
            const brush = document.createElement("canvas").getContext("2d");
            const light = selector => {
                brush.fillStyle = getComputedStyle(root.querySelector(selector)).fill;
                brush.fillRect(0, 0, 1, 1);
                const pixel = [...brush.getImageData(0, 0, 1, 1).data];
                const [r, g, b] = pixel.map(v => (v / 255) ** 2.2);
                return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
            };
            const ratios = [".name", "text.data", "text.grad"].map(s => light(s) / light(".card"));
            return ratios.map(ratio => onWhite ? 1 / ratio : ratio);
        }""",
        theme == "light",
    )
    assert min(contrasts) >= 4.5  # what WCAG asks of text


def test_keys_move_one_stepper_and_go_no_further(plain):
    other = plain.show(Stepper(diamond(Lecture), start="backward"))
    stepper, keyboard = plain.show(Stepper(neuron())), plain.keyboard
    stepper.locator(".frame").click()
    keys = {"ArrowRight": 1, "ArrowDown": 2, "ArrowLeft": 1, "End": 21, "ArrowUp": 20, "Home": 0}
    for key, step in keys.items():
        keyboard.press(key)
        expect_step(stepper, step)
    keyboard.type("ddxmab")  # JupyterLab's shortcuts
    keyboard.press("ArrowRight")
    expect_step(stepper, 1)
    expect_step(other, 6)

    keyboard.press("End")
    keyboard.press("ArrowLeft")
    button(stepper, "Next").click()  # which disables it, and must not lose the keyboard
    keyboard.press("ArrowLeft")
    expect_step(stepper, 20)


def test_play_scrubber_chips_and_python_all_set_the_step(plain):
    stepper = plain.show(widget := Stepper(neuron()))
    stepper.get_by_label("Step", exact=True).fill("19")
    button(stepper, "Play").click()
    expect_step(stepper, 21)
    expect(button(stepper, "Play")).to_be_visible()  # it stopped by itself
    stepper.locator(".order").get_by_text("n", exact=True).click()
    expect(stepper.locator(".sentence")).to_contain_text("From n to sum")
    button(stepper, "Backward").click()
    expect_step(stepper, 11)
    wait_for_python(plain, widget, 11)
    widget.step = 4
    plain.sync()
    expect_step(stepper, 4)


def test_sliders_keep_the_step(plain):
    stepper = plain.show(Stepper(lambda a, b: a * b + a, a=2.0, b=-3.0, start=8))
    expect(card(stepper, "a", "grad")).to_have_text("-2")
    start = geometry(stepper)
    stepper.get_by_label("b", exact=True).fill("4")
    expect(card(stepper, "a", "grad")).to_have_text("5")
    for _ in range(5):
        stepper.get_by_label("b", exact=True).press("ArrowRight")
    expect(card(stepper, "a", "grad")).to_have_text("5.5")
    expect_step(stepper, 8)
    assert geometry(stepper) == start


def test_a_network_can_be_zoomed_and_panned(plain):
    stepper, mouse = plain.show(network()), plain.mouse
    for part in (".node[data-state~=receiving] .card", ".order [data-state=now]"):
        expect(stepper.locator(part)).to_be_in_viewport(ratio=0.95)
    zoom = camera(stepper)[2]
    button(stepper, "Zoom in").click()
    _, y, closer = camera(stepper)
    assert closer > zoom
    stepper.locator(".frame").hover(position={"x": 300, "y": 150})
    mouse.down()
    stepper.locator(".frame").hover(position={"x": 300, "y": 230})
    mouse.up()
    assert camera(stepper)[1] == pytest.approx(y + 80, abs=1)
    plain.keyboard.press("Shift+ArrowDown")
    assert camera(stepper)[1] == pytest.approx(y + 20, abs=1)
    plain.keyboard.press("-")
    assert camera(stepper)[2] == pytest.approx(zoom)
    button(stepper, "Fit").click()
    assert camera(stepper)[2] < 0.3
    expect_step(stepper, 70)


def answer(stepper, typed):
    stepper.get_by_label("Your prediction").fill(typed)
    stepper.get_by_label("Your prediction").press("Enter")
    return stepper.locator(".feedback")


def test_predict_hides_the_answer_and_names_the_slip(plain):
    a, b, c = Value(4, label="a"), Value(0.25, label="b"), Value(-3, label="c")
    loss = named(named(a * b, "p") * c, "L")
    stepper, keyboard = plain.show(Stepper(loss, predict=True, start="backward")), plain.keyboard
    stepper.locator(".frame").click()
    keyboard.press("End")
    expect(stepper.locator(".sentence")).to_have_text(
        "From L to p: what is p.grad after this step?"
    )
    expect(stepper.locator("text.grad")).to_have_text(["", "", "?", "", "1"])
    expect(stepper.locator(".tile b")).to_have_text(["1", "?", "?", "0 → ?"])
    stepper.get_by_label("Step", exact=True).fill("11")
    expect_step(stepper, 7)

    expect(answer(stepper, "3")).to_contain_text("check the sign")
    keyboard.type("−3\n")  # the wrong answer is selected, so this replaces it
    expect(card(stepper, "p", "grad")).to_have_text("-3")
    keyboard.press("Enter")
    button(stepper, "Show me").click()
    expect(card(stepper, "c", "grad")).to_have_text("1")
    button(stepper, "Next").click()
    for typed, told in {
        "0.25": "That is the local derivative; now multiply by the upstream gradient.",
        "-3": "That is the upstream gradient",
        "-12": "the other operand",
        "17": "Not that.",
        "1,000": "ambiguous",
        "alert(1)": "Type one number",
        "-3/4": "Right.",
    }.items():
        expect(answer(stepper, typed)).to_contain_text(told)
    keyboard.press("Enter")
    keyboard.type("-12\n\n")
    expect(stepper.locator(".feedback")).to_have_text("You got 1 of 4 at the first try.")


def test_new_inputs_ask_the_questions_again(plain):
    stepper = plain.show(Stepper(lambda a, b: a * b, a=2.0, b=-3.0, predict=True, start="backward"))
    button(stepper, "Next").click()
    plain.keyboard.type("-3\n\n2\n\n")
    expect(stepper.locator(".feedback")).to_have_text("You got 2 of 2 at the first try.")
    stepper.get_by_label("b", exact=True).fill("4")
    expect(stepper.locator(".sentence")).to_contain_text("what is a.grad after this step?")
    expect(answer(stepper, "4")).to_have_text("Right.")


def test_tensors_are_asked_for_an_entry_or_else_a_shape(plain):
    X, bias = Tensor([[1, 2, 3], [4, 5, -6]], label="X"), Tensor([1, -2, 3], True, "b")
    stepper = plain.show(Stepper(named(X * bias, "z").sum(), predict=True, start="backward"))
    button(stepper, "Next").click()
    expect(stepper.locator(".sentence")).to_contain_text("what is z.grad[0, 0] after")
    plain.keyboard.type("1\n\n")
    expect(stepper.locator(".sentence")).to_contain_text("what is b.grad[1] after")
    expect(stepper.locator(".tile.contribution b")).to_have_text("?")
    expect(stepper.locator("[data-name=b] .grad-heat text")).to_have_count(0)
    expect(answer(stepper, "3.5")).to_contain_text("add up all its copies")
    expect(answer(stepper, "7")).to_have_text("Right.")

    W = Tensor([[0.5] * 9] * 3, True, "W")
    stepper = plain.show(Stepper(named(X @ W, "p").sum(), predict=True, start="backward"))
    button(stepper, "Next").click()
    plain.keyboard.type("2x9\n\n")
    for typed, told in {
        "(2, 9)": "upstream",
        "9,3": "transpose",
        "a": "Type a",
        "3 9": "Right",
    }.items():
        expect(answer(stepper, typed)).to_contain_text(told)
    expect(stepper.locator(".tile.contribution .range")).to_have_text("-3 to 7")


def test_a_stepper_waits_for_a_scene_that_comes_late(plain):
    widget = Stepper(neuron())
    scene, widget._scene = widget._scene, {}
    stepper = plain.show(widget)
    widget._scene = scene
    plain.sync()
    expect(stepper.locator(".count")).to_have_text("0 / 21")


def test_numbers_of_earlier_inputs_fade_while_the_kernel_is_busy(plain):
    stepper = plain.show(Stepper(lambda a: a * a, a=2.0, start=-1))
    with plain.busy():
        stepper.get_by_label("a", exact=True).fill("3")
        expect(stepper.locator(".canvas")).to_have_css("opacity", "0.15")
    expect(card(stepper, "a", "grad")).to_have_text("6")
    expect(stepper.locator(".canvas")).to_have_css("opacity", "1")


def test_numbers_are_read_as_people_type_them(plain):
    numbers = {
        "-3": -3,
        "0.5": 0.5,
        "0,5": 0.5,
        "1/2": 0.5,
        "1e-3": 0.001,
        "−3": -3,
        "–1 / 4": -0.25,
    }
    numbers |= {" .5 ": 0.5, "+2": 2, "½": 0.5, "３": 3, "0,125": 0.125, "(-3)": -3, "1E2": 100}
    unread = ["", "1,000", "1,000.5", "1/0", "1½", "2*3", "1 2", "0x10", "Infinity", "1e999", "--3"]
    judged = [
        ("0.71", 0.7071, "right"),
        ("0.7", 0.7071, "wrong"),
        ("0.333", 1 / 3, "right"),
        ("0.3", 0.1 + 0.2, "right"),
        ("0", 1e-9, "wrong"),
        ("1001", 1000, "wrong"),
    ]
    source = load(Path(show.__file__).parent / "stepper" / "answers.js")
    values, verdicts = plain.page.evaluate(
        """async ([source, typed, judged]) => {
            const address = URL.createObjectURL(new Blob([source], {type: "text/javascript"}));
            const {readNumber, judge} = await import(address);
            return [
                typed.map(text => readNumber(text).value ?? null),
                judged.map(([text, answer]) => judge(text, {answer, slips: []}).verdict),
            ];
        }""",
        [source, [*numbers, *unread], judged],
    )
    assert dict(zip([*numbers, *unread], values)) == numbers | dict.fromkeys(unread)
    assert verdicts == [verdict for _, _, verdict in judged]


def test_practice_deals_the_next_graph(plain):
    stepper = plain.show(practice(3, seed=1))
    button(stepper, "Show me").click()
    button(stepper, "Next graph").dblclick()
    expect(stepper.locator(".practice-title")).to_have_text("Level 3, seed 2")
    plain.page.wait_for_timeout(200)
    expect(stepper.locator(".practice-title")).to_have_text("Level 3, seed 2")
    expect(stepper.locator(".sentence")).to_contain_text("after this step?")
    expect(stepper.locator("text.grad", has_text=re.compile("."))).to_have_text(["?", "1"])


def test_labels_stay_text(plain):
    stepper = plain.show(Stepper(sum(Value(1, label=text) for text in AWKWARD_LABELS), start=-1))
    expect(stepper.locator(".name:not(.made-up)")).to_have_text(AWKWARD_LABELS)
    expect(stepper.locator(".sentence")).to_contain_text("(<script>alert(1)</script>).grad = 1")
    expect(stepper.locator("script")).to_have_count(0)


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_tensors_show_shapes_heat_maps_and_the_sum_over_a_broadcast(plain, theme):
    plain.theme(theme)
    X = Tensor([[1, 2, 3], [4, 5, -6]], label="X")
    W, bias = Tensor([[1, 0], [-1, 2], [0.5, 1]], True, "W"), Tensor([1, -2], True, "b")
    wide = Tensor([[-1.0] * 300] * 200, True, "wide")
    stepper = plain.show(Stepper(named(named(X @ W, "p") + bias, "z").sum() + wide.sum()))
    expect(card(stepper, "W", "shape")).to_have_text("(3, 2)")
    expect(stepper.locator(".heat")).to_have_count(0)
    height = geometry(stepper)[0]
    stepper.get_by_label("Step", exact=True).fill("16")
    expect(stepper.locator(".sentence")).to_contain_text("summed over axis 0, down to (2,)")
    expect(stepper.locator(".tile.share .heat text")).to_have_text(["1"] * 4)
    expect(stepper.locator(".tile.contribution .heat text")).to_have_text(["2", "2"])
    expect(stepper.locator("[data-name=W] .grad-heat text")).to_have_count(0)
    stepper.locator(".frame").click()
    plain.keyboard.press("ArrowRight")
    expect(stepper.locator(".tile.rule b")).to_have_text("X.T @ p.grad")
    expect(stepper.locator("[data-name=W] .grad-heat text")).to_have_text(
        ["5", "5", "7", "7", "-3", "-3"]
    )
    expect(stepper.locator("[data-name=wide] .data-heat text")).to_have_text(["–"] * 96)
    expect(card(stepper, "X", "grad")).to_have_text("not needed")
    assert geometry(stepper)[0] == height


@pytest.fixture
def phone(plain):
    """Makes the page a phone's. Gives a function that moves fingers along lists of points."""
    browser = plain.page.context.new_cdp_session(plain.page)
    browser.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
    plain.page.set_viewport_size({"width": 360, "height": 900})

    def swipe(*fingers):
        for n, places in enumerate([*zip(*fingers), ()]):
            points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
            kind = "touchEnd" if not points else "touchMove" if n else "touchStart"
            browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    yield swipe
    browser.send("Emulation.setTouchEmulationEnabled", {"enabled": False})
    browser.detach()


def test_on_a_phone_no_word_number_or_control_is_cut_off(plain, phone):
    stepper = plain.show(network())
    for part in stepper.locator(".bar button, .tile > *, [data-state~=receiving] .card").all():
        expect(part).to_be_in_viewport(ratio=0.95)
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth + 1")
    assert min(each.bounding_box()["height"] for each in stepper.locator(".bar button").all()) >= 44


def test_fingers_drag_a_graph_up_and_down_and_pinch_it(plain, phone):
    stepper = plain.show(network())
    top, (_, y, zoom) = stepper.locator(".frame").bounding_box()["y"], camera(stepper)
    phone([(150, top + 40 + step) for step in range(0, 101, 20)])
    assert camera(stepper)[1] == pytest.approx(y + 100, abs=1)
    phone([(100, top + 100)] * 6, [(x, top + 100) for x in range(200, 301, 20)])
    assert camera(stepper)[2] == pytest.approx(2 * zoom, rel=0.02)


def test_a_learners_tensors_that_keep_their_graph_on_a_tape(plain):
    cls, _ = library("tape")
    x, w = (cls(np.arange(4.0).reshape(2, 2) - k, requires_grad=True) for k in (1, 2))
    stepper = plain.show(Stepper((x @ w).sigmoid().sum(), start=-3))
    expect(stepper).to_contain_text("the contribution is v3.grad @ v2.T")
    expect(stepper.locator(".node")).to_have_count(5)
