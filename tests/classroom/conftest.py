import argparse
import sys

import pytest

from micrograd_lesson.classroom.commands import add_commands
from micrograd_lesson.classroom.marks.confinement import require_confinement


@pytest.fixture(scope="session")
def why_unconfined():
    try:
        require_confinement()
    except OSError as error:
        if sys.platform == "darwin":  # which always has the means, so the fault is ours
            raise
        return str(error)
    return ""


@pytest.fixture(scope="session")
def confinement(why_unconfined):
    if why_unconfined:
        pytest.skip(why_unconfined)


@pytest.fixture(scope="session")
def confined(why_unconfined):
    """For the tests of marking, whose notebooks are harmless, and which must run on Windows too."""
    return not why_unconfined


@pytest.fixture(scope="session")
def command():
    def run(*arguments):
        parser = argparse.ArgumentParser()
        add_commands(parser.add_subparsers())
        chosen = parser.parse_args(list(map(str, arguments)))
        chosen.run(chosen)

    return run
