"""Grade a whole class, several notebooks at a time."""

import os
import sys
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor, as_completed

import psutil
from tqdm import tqdm

from micrograd_lesson.classroom.marks import grading, kernels
from micrograd_lesson.classroom.marks.grading import Mark, Result
from micrograd_lesson.classroom.marks.reports import Row
from micrograd_lesson.classroom.marks.unfinished_run import UnfinishedRun
from micrograd_lesson.classroom.roster.handed_in import Notebook
from micrograd_lesson.classroom.roster.students import Student

BYTES_FOR_A_LESSON = 2 * 10**9


def usual_jobs() -> int:
    """As many as can each have a core, and enough memory."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else psutil.cpu_count(False)
    return max(1, min(cores or 1, psutil.virtual_memory().total // BYTES_FOR_A_LESSON))


def grade_class(
    students: list[Student], lessons: Collection[str], run: UnfinishedRun, jobs: int
) -> list[Row]:
    handed_in = (each.notebook for student in students for each in student.submissions())
    notebooks = {(each.lesson, each.digest): each for each in handed_in if each.lesson in lessons}
    waiting = [notebook for notebook in notebooks.values() if not run.has(notebook)]
    if done := len(notebooks) - len(waiting):
        print(f"Resuming: {done} of {len(notebooks)} notebooks are already graded.")
    for lesson in sorted({notebook.lesson for notebook in waiting}):
        print(f"Trying lesson {lesson}'s own solutions on this machine.", flush=True)
        grading.require_full_marks(lesson, run.seconds, run.confined)

    def grade(notebook: Notebook) -> None:
        result = grading.grade_notebook(
            notebook.cells(), notebook.lesson, run.seconds, run.confined
        )
        run.keep(notebook, result)

    print(f"Grading, {jobs} at a time. If it is stopped, the same command resumes.", flush=True)
    pool, pace = ThreadPoolExecutor(jobs), 0.1 if sys.stderr.isatty() else 10
    try:
        finished = as_completed([pool.submit(grade, notebook) for notebook in waiting])
        for each in tqdm(
            finished, total=len(notebooks), initial=done, unit="notebook", mininterval=pace
        ):
            each.result()
    finally:
        kernels.stopping.set()
        pool.shutdown(cancel_futures=True)
        kernels.stopping.clear()
    return [_row(student, lessons, run) for student in students]


def _row(student: Student, lessons: Collection[str], run: UnfinishedRun) -> Row:
    """Of several notebooks for one lesson the best counts, and of equals one that was on time."""
    total, late, submissions = Result(notes=list(student.notes)), [], student.submissions()
    for lesson in lessons:
        results = {
            each: run.result(each.notebook)
            for each in submissions
            if each.notebook.lesson == lesson
        }
        if not results:
            missing = Mark(feedback="Not handed in.")
            total.marks |= dict.fromkeys(grading.exercises_of(lesson), missing)
            continue
        best = max(
            results,
            key=lambda each: (results[each].score, each.notebook.is_worked, not each.is_late),
        )
        total.marks |= results[best].marks
        notes = list(results[best].notes)
        if (count := len({each.notebook.digest for each in results})) > 1:
            notes.append(f"{best.file} is the best of {count} notebooks.")
        if best.is_late:
            late.append(lesson)
            on_time = [result.score for each, result in results.items() if not each.is_late]
            notes.append(f"Late. What was on time scores {max(on_time)}." if on_time else "Late.")
        total.notes += [f"Lesson {lesson}: {note}" for note in notes]
    unset = student.lessons().difference(lessons)
    total.notes += [
        f"{each.file} is lesson {each.notebook.lesson}, which was not set."
        for each in submissions
        if each.notebook.lesson in unset
    ]
    return Row(student.name, student.id, total, late)
