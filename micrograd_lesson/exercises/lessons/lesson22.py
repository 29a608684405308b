"""Checks for lesson 22, Your own data. Its ready-made answers are here too."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from micrograd_lesson.exercises.answers import Answer, returned
from micrograd_lesson.exercises.checking import attempt, exercise, expect
from micrograd_lesson.exercises.comparing import agree, describe
from micrograd_lesson.exercises.known_errors import explaining
from micrograd_lesson.exercises.unfinished import writing
from micrograd_lesson.exercises.verdict import Mistake
from micrograd_lesson.tensor import Linear

if TYPE_CHECKING:  # `progress` reads this file, and should not wait for pandas
    import pandas as pd

Recipe = dict[str, Any]

BY_POSITION = "table[...] picks columns. For rows by their position, write table.iloc[...]."
BY_LABEL = "After a split, rows keep their old labels. For a position, write column.iloc[i]."
GAP_IN_TEXT = "A gap is nan, a float, which cannot be sorted among words. Drop the gaps first."


def split(table: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, ...]:
    order, fifth = rng.permutation(len(table)), len(table) // 5
    test, held_out, train = (table.iloc[rows] for rows in np.split(order, [fifth, 2 * fifth]))
    return train, held_out, test


def baseline_error(training_targets: np.ndarray, targets: np.ndarray) -> float:
    return abs(targets - training_targets.mean()).mean()


def learn_recipe(train: pd.DataFrame, columns: list[str]) -> Recipe:
    import pandas as pd

    def entry(values: pd.Series) -> dict[str, Any]:
        if not pd.api.types.is_numeric_dtype(values):
            return {"categories": sorted(set(values))}
        return {"mean": float(values.mean()), "std": float(values.std(ddof=0)) or 1.0}

    return {name: entry(train[name].dropna()) for name in columns}


def encode(table: pd.DataFrame, recipe: Recipe) -> np.ndarray:
    def columns(values: pd.Series, how: dict[str, Any]) -> list[pd.Series]:
        if "categories" in how:
            return [values == category for category in how["categories"]]
        return [((values.astype(float) - how["mean"]) / how["std"]).fillna(0)]

    parts = [part for name, how in recipe.items() for part in columns(table[name], how)]
    return np.array(parts, float).T


def scores(probabilities: np.ndarray, truth: np.ndarray, threshold: float) -> dict[str, float]:
    said = probabilities > threshold
    hits = (said & truth).sum()
    shares = {"precision": hits / max(said.sum(), 1), "recall": hits / max(truth.sum(), 1)}
    return {"accuracy": (said == truth).mean(), **shares}


def likely_range(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.percentile(rng.choice(values, (1000, len(values))).mean(1), [2.5, 97.5])


def _cats() -> pd.DataFrame:
    """With gaps, a constant column, and row labels out of order, as they are after a split."""
    import pandas as pd

    columns = {
        "coat": ["tabby", "black", np.nan, "tabby", "ginger"],
        "kg": [2.0, np.nan, 6.0, 3.0, 9.0],
        "legs": [4, 4, 4, 4, 4],
        "age": [1, 3, 4, 10, 2],
    }
    return pd.DataFrame(columns, index=[7, 2, 9, 0, 4])


def _on_a_copy(tried: str, answer: Answer, table: pd.DataFrame, *rest: Any) -> Any:
    given = table.copy()
    got = attempt(tried, partial(answer, given, *rest))
    if not given.equals(table):
        cause = "The caller's table was changed. Put what you compute in variables of your own."
        raise Mistake(tried, "a changed table", "the table as it was", cause)
    return got


@exercise("22.split", "Three piles")
def check_split(answer: Answer) -> str:
    import pandas as pd

    rng, tests = np.random.default_rng(0), []
    with writing(answer), explaining("are in the [columns]", BY_POSITION):
        for n in (50, 50, 103):
            table = pd.DataFrame({"a": range(n), "b": range(0, -n, -1)}, range(5, 5 + 2 * n, 2))
            tried, cause = f"split on {n} rows", "Return three tables: train, held_out, test."
            piles = _on_a_copy(tried, answer, table, rng)
            returned(tried, lambda: piles, (tuple, list), "three tables", cause, 3)
            for pile in piles:
                returned(tried, lambda: pile, pd.DataFrame, "a table", cause)
            sizes = [n - 2 * (n // 5), n // 5, n // 5]
            expect(
                f"the sizes from {tried}",
                lambda: [len(pile) for pile in piles],
                sizes,
                "The last two have len(table) // 5 rows each, and the first has all the rest.",
                mistakes=[(sizes[::-1], "The training set comes first.")],
            )
            rows = pd.concat(piles)
            if (count := rows["a"].nunique()) < n:
                cause = "Some rows come twice. Shuffle once, and cut that one order in three."
                raise Mistake(tried, f"{count} different rows", str(n), cause)
            if (rows["a"] != -rows["b"]).any():
                cause = "The columns were shuffled separately. Move whole rows."
                raise Mistake(tried, "rows that were not in the table", "its own rows", cause)
            if any(np.ptp(pile["a"].to_numpy()) < len(pile) for pile in piles):
                cause = "Tables often come sorted. Shuffle the rows before you cut."
                raise Mistake(tried, "a pile of neighbouring rows", "random rows", cause)
            tests.append(set(piles[2]["a"]))
        twice = [set(answer(table, np.random.default_rng(1))[2]["a"]) for _ in range(2)]
    if tests[0] == tests[1] or twice[0] != twice[1]:
        cause = "Shuffle with the rng that is given, so that the seed decides the test set."
        raise Mistake("split with several generators", "piles that ignore rng", "its order", cause)
    return "Every row is in exactly one pile, and the same seed gives the same piles."


@exercise("22.baseline", "The figure to beat")
def check_baseline(answer: Answer) -> str:
    with writing(answer):
        for old, new in [([1, 2, 9], [3, 8, 10, 2]), ([10, 30, 35, 45, 80], [5, 20, 70])]:
            known, truth = np.array(old, float), np.array(new, float)
            errors = truth - known.mean()
            expect(
                f"baseline_error({old}, {new})",
                partial(answer, known, truth),
                baseline_error(known, truth),
                "Guess the mean of the first array for every entry of the second.",
                mistakes=[
                    (abs(truth - truth.mean()).mean(), "That guess has seen the answers."),
                    (abs(known - known.mean()).mean(), "Measure the error on the second array."),
                    (abs(errors.mean()), "Errors have cancelled. Take their sizes first."),
                    (errors.mean(), "Errors have cancelled. Take their sizes first."),
                    (-errors.mean(), "Errors have cancelled. Take their sizes first."),
                    ((errors**2).mean(), "Take each error's size, and not its square."),
                    (abs(errors).sum(), "That is the sum of the errors. Take their mean."),
                ],
            )
    return "A model that cannot beat this has learnt nothing."


@exercise("22.recipe", "Learn the recipe")
def check_recipe(answer: Answer) -> str:
    with writing(answer), explaining("'<' not supported", GAP_IN_TEXT):
        for table, columns in [(_cats(), ["kg", "coat", "legs"]), (_cats()[1:], ["coat", "age"])]:
            tried = f"learn_recipe on a table of cats, with the columns {columns}"
            got = _on_a_copy(tried, answer, table, columns)
            returned(tried, lambda: got, dict, "a dictionary", "Return one entry for each column.")
            cause = "Use just the columns that are asked for, in that order."
            expect(f"the keys from {tried}", partial(list, got), columns, cause)
            for name, right in learn_recipe(table, columns).items():
                tried = f"the entry for a column that holds {describe(table[name].tolist())}"
                _check_entry(tried, got[name], right, table[name])
    return "That dictionary is all that the training rows pass on about how to read a row."


def _check_entry(tried: str, got: Any, right: dict[str, Any], values: pd.Series) -> None:
    if "categories" in right:
        cause = 'Give {"categories": a sorted list}, with each category once and no gap among them.'
        kinds = got.get("categories", []) if isinstance(got, dict) else []
        returned(tried, lambda: kinds, list, "a list", "Only a plain list can be saved as JSON.")
        expect(tried, lambda: got, right, cause)
        return
    mistakes = [
        (right | {"std": 0}, "A constant column would be divided by 0. Give it a std of 1."),
        (right | {"std": values.std()}, "pandas divides by n - 1. Write std(ddof=0)."),
        (right | {"std": values.var(ddof=0)}, "That is the variance. Take its square root."),
        ({"mean": np.nan, "std": np.nan}, "One gap makes NumPy's mean nan. Drop the gaps first."),
        (learn_recipe(values.fillna(0).to_frame("x"), ["x"])["x"], "A gap is not a 0. Drop it."),
    ]
    cause = 'A column of numbers, whole or not, gets {"mean": ..., "std": ...}.'
    expect(tried, lambda: got, right, cause, mistakes=mistakes)


@exercise("22.encode", "Turn rows into numbers")
def check_encode(answer: Answer) -> str:
    kg: Recipe = {"kg": {"mean": 4.0, "std": 2.0}}
    coat: Recipe = {"coat": {"categories": ["black", "tabby", "white"]}}
    cats = _cats()
    whole = cats.dropna()
    own = encode(whole, learn_recipe(whole, ["kg"]))
    trials = [
        (whole, kg, "Subtract the recipe's mean, and then divide by its std."),
        (cats, kg, "A gap becomes 0 after scaling, which stands for the mean."),
        (cats, coat, "Make one column for each of the recipe's categories, and for no others."),
        (cats, kg | coat, "Lay the columns side by side, in the recipe's order."),
        (cats[:1], coat | kg, "Lay the columns side by side, in the recipe's order."),
    ]
    mistakes = [
        (own, "The mean and std came from these rows. Use the recipe's."),
        (encode(cats.fillna({"kg": 0}), kg), "The gap became 0 kg. Fill it after scaling."),
    ]
    with writing(answer), explaining("KeyError: 1", BY_LABEL):
        for table, recipe, cause in trials:
            tried = f"encode on {describe(table[list(recipe)].to_dict('list'))} with {recipe}"
            got, right = _on_a_copy(tried, answer, table, recipe), encode(table, recipe)
            returned(tried, lambda: got, np.ndarray, "an array", "Return a NumPy array.")
            if got.dtype.kind != "f":
                cause = "End with .astype(float): the trainer takes whole numbers for indices."
                raise Mistake(tried, f"an array of {got.dtype}", "floats", cause)
            if got.shape != right.shape:
                turned = "It is transposed: a sample is a row." * agree(got.T, right, 1e-6)
                cause = turned or f"Give one row for each of the table's. {cause}"
                raise Mistake(tried, f"shape {got.shape}", f"shape {right.shape}", cause)
            expect(tried, lambda: got, right, cause, mistakes=mistakes)
    return "Any rows now give the same columns, with the same meanings."


@exercise("22.twins", "Predict: rows that come twice")
def check_twins(answer: float) -> str:
    expect(
        "your prediction, as a percentage",
        lambda: answer,
        60,
        "Take one test row. Its twin was shuffled like any other row. Where may it have landed?",
        mistakes=[
            (0, "No row is in two piles. But split does not know that two rows are one penguin."),
            (0.6, "Give a percentage, between 0 and 100."),
        ],
        tolerance=0.09,
    )
    return "Most of that test could be passed from memory."


@exercise("22.range", "A range for the figure")
def check_range(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    with writing(answer):
        for n, centre in [(400, 5), (100, -30)]:
            values = rng.normal(centre, 2, n)
            mean, error = values.mean(), values.std() / n**0.5
            tried = f"likely_range on {n} values whose mean is {mean:.2f}"
            call, wanted = partial(answer, values, rng), "two numbers"
            kinds = (tuple, list, np.ndarray)
            low, high = returned(tried, call, kinds, wanted, "Return the two ends.", 2)
            reach, off = (high - low) / 2 / error, abs((high + low) / 2 - mean) / error
            if abs(reach - 1.96) < 0.25 and off < 0.35:  # each is four times the noise, or more
                continue
            cause = "Draw len(values) values each time, and take the percentiles 2.5 and 97.5."
            if abs(reach) < 1e-6:
                cause = "Every draw has the same mean. Draw afresh each time, with repeats allowed."
            elif reach < 0:
                cause = "The lower end comes first."
            elif reach > n**0.5:
                cause = "That is the range of single values. Take the mean of each draw."
            elif off > 1.5 and reach < 1:
                cause = "np.percentile counts from 0 to 100, and np.quantile from 0 to 1."
            right = f"about {mean - 1.96 * error:.2f} to {mean + 1.96 * error:.2f}"
            raise Mistake(tried, f"{low:.2f} to {high:.2f}", right, cause)
    return "To halve such a range takes four times as many rows."


@exercise("22.scores", "Score a yes or no")
def check_scores(answer: Answer) -> str:
    probabilities = np.array([0.9, 0.8, 0.7, 0.6, 0.55, 0.4, 0.2, 0.1])
    truth = np.array([1, 0, 1, 0, 0, 1, 0, 0], bool)
    nothing = "With nothing to divide by, give 0."
    with writing(answer):
        for yes, threshold in [(truth, 0.5), (truth, 0.3), (truth, 0.95), (truth & False, 0.5)]:
            right = scores(probabilities, yes, threshold)
            swapped = right | {"precision": right["recall"], "recall": right["precision"]}
            call = partial(answer, probabilities, yes, threshold)
            with np.errstate(invalid="ignore"):
                expect(
                    f"scores({describe(probabilities)}, {describe(yes)}, {threshold})",
                    call,
                    right,
                    "Count the rows where both the model and the truth say yes. Precision divides "
                    "that by the model's yeses, and recall by the true ones.",
                    mistakes=[
                        (swapped, "Precision and recall have changed places."),
                        (scores(probabilities, yes, 0.5), "Use the threshold that is given."),
                        ({k: 100 * x for k, x in right.items()}, "Give shares, from 0 to 1."),
                        (right | {"precision": np.nan}, nothing),
                        (right | {"recall": np.nan}, nothing),
                    ],
                )
    return "Three figures, because any one of them alone can be made to look good."


@exercise("22.company", "Find the bug: a weight that depends on the company")
def check_company(answer: Answer) -> str:
    recipe = learn_recipe(_cats(), ["age", "legs"])
    model, info = Linear(2, 1, seed=0, dtype=float), {"recipe": recipe, "mean": 4.0, "std": 3.0}
    for rows in (_cats()[:3], _cats()[3:4]):
        outputs = model(encode(rows, recipe)).data[:, 0]
        expect(
            f"predict_new on {len(rows)} rows, with a small model of cats",
            lambda: np.ravel(answer(model, info, rows)),
            outputs * 3 + 4,
            "A row must become the same numbers as in training, whichever rows come with it.",
            mistakes=[(outputs, "The outputs still have to be scaled back to the target's units.")],
        )
    return "The recipe is part of the model. It is learnt once, and saved with the weights."
