"""What a project's checkers are written with.

Where stages share a module to grow one class, no cell between them may import that class from
`mylib`: until the last of them passes it is ours, and would hide the learner's. A demonstration
there takes `Shown = yours_or("P2.tensor", Tensor, piece("tensor").Tensor)`.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from micrograd_lesson.exercises.checking import Checker, exercise
from micrograd_lesson.exercises.library import ingredients, keeping, pieces
from micrograd_lesson.exercises.library.importing import piece
from micrograd_lesson.exercises.library.numpy_habits import tensor_given_to_numpy
from micrograd_lesson.exercises.verdict import Mistake, NotAttempted

__all__ = ["attribute", "building_on", "piece", "stage", "their_tensor"]


def stage(
    name: str,
    title: str,
    *,
    module: str,
    names: Sequence[str],
    seconds: float = 20,
    writes: bool = False,
) -> Callable[[Checker], Checker]:
    """Register a checker, as `exercise` does. An answer that passes is kept in `mylib.<module>`."""
    earlier = [each.names for each in pieces.registered.values() if each.module == module]
    new = len(set(names).difference(*earlier))
    this = pieces.registered[name] = pieces.Stage(name, module, tuple(names))

    def on_pass(answers: tuple[Any, ...]) -> str:
        in_cells = (each for each in answers if getattr(each, "__module__", "") == "__main__")
        ingredients.answered.update({id(each): (each, this) for each in in_cells})
        return keeping.keep(this, answers)

    def register(checker: Checker) -> Checker:
        @functools.wraps(checker)
        def careful(*answers: Any) -> str | None:
            ingredients.require_allowed(this, answers)
            try:
                return checker(*answers)
            except Mistake as mistake:
                if name[:2] != "P1" and module != "tensor":
                    again = functools.partial(checker, *answers)
                    mistake.cause = tensor_given_to_numpy(again) or mistake.cause
                raise

        exercise(name, title, seconds=seconds, writes=writes, on_pass=on_pass, new_answers=new)(
            careful
        )
        return checker

    return register


def attribute(thing: Any, name: str, owner: str) -> Any:
    if not hasattr(thing, name):
        cause = f"The contract asks for `self.{name}`."
        raise Mistake(f"{owner}.{name}", "no such attribute", "an attribute", cause)
    return getattr(thing, name)


def their_tensor(array: Any, requires_grad: bool = False) -> Any:
    """A tensor of the library's own, on a copy, so that an answer cannot change the array."""
    return piece("tensor").Tensor(array.copy(), requires_grad=requires_grad)


@contextmanager
def building_on(cls: Any, *earlier: Checker) -> Iterator[None]:
    """A mistake is this stage's only if the class, as it is now, passes the stages before it."""
    try:
        yield
    except Mistake:
        for number, checker in enumerate(earlier, 1):
            try:
                checker(cls)
            except (Mistake, NotAttempted):
                raise NotAttempted(
                    f"This builds on stage {number}, which does not pass. Run its cell and its "
                    "check, and then this stage's cells again."
                ) from None
        raise
