"""Time `micrograd-lesson grade` on a made-up class, and measure its memory.

    python benchmarks/grading.py
    python benchmarks/grading.py --students 20 --lessons 01 02

The class is a Canvas zip with its gradebook. No two notebooks are the same: most answers are
right, some have a slip, and some are left out. A class a tenth of the size is graded first, to
show whether memory grows.
"""

import argparse
import copy
import csv
import json
import random
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
from measuring import against, machine

from micrograd_lesson._support.published_lessons import published
from micrograd_lesson.classroom.marks.class_grading import usual_jobs
from micrograd_lesson.classroom.originals import original
from micrograd_lesson.exercises.editions import tagged, with_solutions, without_solutions

SLIPS = {" += ": " = ", " * ": " + ", " - ": " + ", " + ": " - ", "1": "2"}


def attempt(lesson, solved, student, rng):
    """A student's copy, and whether all its answers are right."""
    notebook, is_right = copy.deepcopy(lesson), True
    skill, checks = rng.uniform(0.6, 1.1), tagged(notebook, "check")
    for name, stub in tagged(notebook, "exercise").items():
        source = tagged(solved, "exercise")[name].source
        places = list(re.finditer("|".join(map(re.escape, SLIPS)), source))
        checks[name].outputs = []
        if rng.random() > skill:
            is_right = False
            if not places or rng.random() < 0.4:
                continue
            slip = rng.choice(places)
            source = source[: slip.start()] + SLIPS[slip[0]] + source[slip.end() :]
        stub.source = f"# Student {student}\n{source}"
    scratch = {"cell_type": "code", "metadata": {}, "source": f"print({student} ** 2)"}
    notebook.cells.insert(rng.randrange(2, len(notebook.cells)), scratch)
    return notebook, is_right


def make_class(folder, students, lessons):
    """Returns the ids of those who should get full marks."""
    rng, perfect = random.Random(0), set()
    editions = {n: (without_solutions(original(n)), with_solutions(original(n))) for n in lessons}
    rows = ["Student,ID,SIS User ID,SIS Login ID,Section,Week 3 (9)", "Points Possible,,,,,100"]
    with zipfile.ZipFile(folder / "submissions.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for id in range(1001, 1001 + students):
            rows.append(f'"Lee{id}, Ada",{id},s{id},u{id},A,')
            attempts = [attempt(*editions[lesson], id, rng) for lesson in lessons]
            for n, (lesson, (notebook, _)) in enumerate(zip(lessons, attempts)):
                name = f"lee{id}ada_{id}_{id}{n}_{published()[lesson].name}"
                archive.writestr(name, json.dumps(notebook))
            if all(is_right for _, is_right in attempts):
                perfect.add(str(id))
    (folder / "class.csv").write_text("\n".join(rows))
    return perfect


def measure(students, lessons):
    """Seconds, and the peak megabytes of the grader alone."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        perfect = make_class(folder, students, lessons)
        command = [sys.executable, "-m", "micrograd_lesson.cli", "grade", "submissions.zip"]
        command += ["--names", "class.csv", "--assignment", "Week 3"]
        start, alone, together = time.monotonic(), 0, 0
        grader = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while grader.poll() is None:
            with suppress(psutil.Error):
                sizes = [each.memory_info().rss for each in [grader, *grader.children(True)]]
                alone, together = max(alone, sizes[0] / 1e6), max(together, sum(sizes) / 1e6)
            time.sleep(0.5)
        seconds = time.monotonic() - start
        with (folder / "grades" / "gradebook.csv").open(encoding="utf-8-sig") as file:
            marks = {
                row["ID"]: float(row["Week 3 (9)"]) for row in csv.DictReader(file) if row["ID"]
            }
    assert len(marks) == students and all(marks[id] == 100 for id in perfect)
    print(
        f"{students} students: {seconds:.0f} s; peak {alone:.0f} MB for the grader, and "
        f"{together:.0f} MB with its kernels; mean mark {sum(marks.values()) / students:.0f}%",
        flush=True,
    )
    return seconds, alone


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, default=200)
    parser.add_argument("--lessons", nargs="+", default=["04", "05"], choices=published())
    chosen = parser.parse_args()
    print(f"{machine()}; lessons {' and '.join(chosen.lessons)}; {usual_jobs()} at a time")
    _, small = measure(max(1, chosen.students // 10), chosen.lessons)
    seconds, large = measure(chosen.students, chosen.lessons)
    minutes = seconds / 60
    print("Minutes:", against(minutes, at_most=15) if chosen.students == 200 else f"{minutes:.2f}")
    print("The grader's memory, over the smaller class's:", against(large / small, at_most=1.25))
