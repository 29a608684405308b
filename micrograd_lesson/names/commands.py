"""`micrograd-lesson names train` and `micrograd-lesson names sample`."""

import argparse
import warnings
from pathlib import Path
from typing import Any

from micrograd_lesson import datasets
from micrograd_lesson._support.files import require_free
from micrograd_lesson._support.subcommands import add_command, add_group
from micrograd_lesson.names.letters import show_letters
from micrograd_lesson.names.model import NameModel
from micrograd_lesson.names.reading import read_words
from micrograd_lesson.names.sampling import invent
from micrograd_lesson.names.training import train


def add_commands(commands: Any) -> None:
    actions = add_group(
        commands, "names", "invent names, or words like those in a list of your own"
    )

    purpose = "train a model on a list of words, and save it"
    add = add_command(actions, "train", purpose, run_train).add_argument
    add("words", nargs="?", type=Path, help="a file with one word a line (default: 32,033 names)")
    add("--out", type=Path, default="names.safetensors", help="a new file (default: %(default)s)")
    add("--encoding", help="the list's encoding, such as cp1252, if it is not Unicode")
    add("--column", metavar="HEADING", help="of the words in a table")
    add("--skip", type=int, metavar="N", help="the number of heading lines above a single column")
    add("--steps", type=int, metavar="N", help="default: about ten passes over the list")
    add("--seed", type=int, default=0, metavar="N", help="for the split and weights (default: 0)")

    add = add_command(
        actions, "sample", "print invented words, one a line", run_sample
    ).add_argument
    add("--model", type=Path, help="a file from `names train` (default: the package's model)")
    add("--count", type=int, default=10, metavar="N", help="how many words (default: 10)")
    add("--temperature", type=float, default=1.0, metavar="T", help="lower is tamer (default: 1)")
    add("--start", default="", metavar="LETTERS", help="how every word begins")
    add("--seed", type=int, metavar="N", help="gives the same words each time")


def run_train(chosen: argparse.Namespace) -> None:
    out = chosen.out.expanduser()
    require_free(out)
    if chosen.words:
        words = read_words(
            chosen.words, encoding=chosen.encoding, skip=chosen.skip, column=chosen.column
        )
    elif chosen.column is not None:
        raise ValueError("--column needs a table, as in: names train towns.csv --column Town")
    else:
        words = datasets.names()
    distinct = len(set(words))
    if words:
        print(f"Read {len(words):,} words ({distinct:,} different), {words[0]!r} to {words[-1]!r}.")
    with warnings.catch_warnings(record=True, action="always") as caught:
        model, training_loss, held_out_loss = train(words, steps=chosen.steps, seed=chosen.seed)
    require_free(out)  # again: a second run may have finished in the meantime
    model.save(out)
    print(f"Letters ({len(model.alphabet) - 1:,}): {show_letters(model.alphabet)}")
    print(f"Loss: {training_loss:.3f} on training words, {held_out_loss:.3f} on a held-out tenth.")
    print("Samples:", ", ".join(invent(model, model.alphabet, 8, seed=chosen.seed)))
    for warning in caught:
        print(warning.message)
    print(f'Saved. For more: micrograd-lesson names sample --model "{out}"')


def run_sample(chosen: argparse.Namespace) -> None:
    model = NameModel.load(chosen.model and chosen.model.expanduser())
    settings = {"temperature": chosen.temperature, "start": chosen.start, "seed": chosen.seed}
    print("\n".join(invent(model, model.alphabet, chosen.count, **settings)))
