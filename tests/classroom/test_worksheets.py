import re
from collections import Counter

import pytest

from micrograd_lesson.classroom import worksheets
from micrograd_lesson.graph import topological_order
from micrograd_lesson.show.practice_graphs import make_graph


def sections(path):
    return path.read_text(encoding="utf-8").split("<section")[1:]


def formulas(section):
    return tuple(re.findall(r"<span>(\w = .*?)</span>", section))


def result(lines, nudged=None, by=0):
    values = {"ReLU": lambda x: max(x, 0)}
    for line in lines:
        exec(line + f" + {by}" * (line[0] == nudged), values)
    return values["L"]


@pytest.mark.parametrize("level", [1, 2, 3])
def test_sheets_differ_and_the_key_agrees_with_nudging_the_formulas(command, tmp_path, level):
    command("worksheets", tmp_path, "--count", 4, "--level", level)
    sheets, keys = sections(tmp_path / "worksheets.html"), sections(tmp_path / "answers.html")
    assert len(set(map(formulas, sheets))) == 4
    for sheet, key in zip(sheets, keys, strict=True):
        lines = formulas(sheet)
        assert formulas(key) == lines
        assert not re.search(r"<td>-?\d|grad (&#45;)?\d", sheet)
        grads = Counter(L=1)
        rows = re.findall(r"(\w) → (\w)<td>(-?\d+)<td>(-?\d+)<td>(-?\d+)", key)
        for source, target, upstream, local, contribution in rows:
            assert int(upstream) == grads[source]
            assert int(upstream) * int(local) == int(contribution)
            grads[target] += int(contribution)
        for name in (line[0] for line in lines):
            slope = (result(lines, name, 1e-5) - result(lines, name, -1e-5)) / 2e-5
            assert grads[name] == pytest.approx(slope, abs=1e-4)
        drawn = re.findall(r">grad (-?\d+)<", key.replace("&#45;", "-"))
        assert sorted(map(int, drawn)) == sorted(grads.values())


@pytest.mark.parametrize(
    ("level", "operations", "rows"),
    [(1, "* * +", 6), (2, "* **2 - ReLU", 6), (3, "* **2 + -", 7)],
)
def test_the_sheets_of_a_level_are_equally_hard(level, operations, rows):
    for graph in worksheets._graphs(60, level, seed=0):
        assert sorted(filter(None, graph.ops)) == operations.split()
        labels = [row[0] for row in worksheets._working(graph)]
        assert len(labels) == len(set(labels)) == rows
        assert [node.grad for node in graph.nodes].count(0) <= (level == 2)


def test_practice_has_no_a_minus_a_and_level_2_always_has_something_new():
    for seed in range(100):
        second, third = (topological_order(make_graph(level, seed)[0]) for level in (2, 3))
        assert {node._op for node in second} & {"-", "**2", "ReLU"}
        assert all(len(set(node._prev)) == 2 for node in third if node._op == "-")


def test_a_seed_repeats_and_a_late_student_changes_no_other_sheet(command, tmp_path):
    for folder, count, seed in [("a", 2, 5), ("b", 3, 5), ("c", 2, 6)]:
        command("worksheets", tmp_path / folder, "--count", count, "--seed", seed)
    a, b, c = ([*map(formulas, sections(tmp_path / f / "worksheets.html"))] for f in "abc")
    assert a == b[:2] != c


def test_names_stay_text(command, tmp_path):
    (tmp_path / "class.txt").write_text("<b>Zoë & co\n007\n007\n李雷\n", encoding="utf-8")
    command("worksheets", tmp_path / "out", "--names", tmp_path / "class.txt")
    for file in ("worksheets.html", "answers.html"):
        names = re.findall('"auto">(.*?)</b>', "".join(sections(tmp_path / "out" / file)))
        assert names == ["&lt;b&gt;Zoë &amp; co", "007", "007", "李雷"]
