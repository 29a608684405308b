import pytest
from lesson_files import code_cells, shown
from solving import cause, run_solved, solved, verdict

from micrograd_lesson.exercises import check
from micrograd_lesson.exercises.lessons import lesson22

NEEDS = ["encode, learn_recipe = ready_made.encode, ready_made.learn_recipe"]
SHUFFLE = "table.iloc[rng.permutation(len(table))]"
DRAW = "size=len(values)"


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("split", lesson22.split),
        ("baseline", lesson22.baseline_error),
        ("recipe", lesson22.learn_recipe),
        ("encode", lesson22.encode),
        ("range", lesson22.likely_range),
        ("scores", lesson22.scores),
    ],
)
def test_the_ready_made_answers_pass(name, function):
    assert check(f"22.{name}", function)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("split", SHUFFLE, "table.sample(frac=1, random_state=rng).reset_index(drop=True)"),
        ("baseline", "abs(targets - guess).mean()", "np.mean([abs(t - guess) for t in targets])"),
        ("recipe", "float(values.std(ddof=0))", "np.nanstd(train[name])"),
        ("encode", "scaled.fillna(0)", "np.nan_to_num(scaled)"),
        ("encode", ".astype(float)", ".astype(np.float32)"),
        ("twins", "60", "57"),
        ("range", f"rng.choice(values, {DRAW})", f"values[rng.integers(len(values), {DRAW})]"),
        ("scores", "(said & truth).sum()", "truth[said].sum()"),
        ("company", ".data[:, 0]", ".data"),
    ],
)
def test_any_right_answer_passes(name, old, new):
    assert verdict(f"22.{name}", old, new, needs=NEEDS)


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("split", SHUFFLE, "table", "Shuffle the rows"),
        ("split", "rng.permutation", "np.random.permutation", "rng that is given"),
        ("split", "rng.permutation", "np.random.default_rng(0).permutation", "rng that is given"),
        ("split", "[fifth : 2 * fifth]", "[:fifth]", "come twice"),
        ("split", "// 5", "// 4", "all the rest"),
        ("split", "held_out, test", "held_out, ...", "unfinished"),
        ("baseline", "training_targets.mean()", "targets.mean()", "seen the answers"),
        ("baseline", "abs(targets - guess)", "(targets - guess)", "cancelled"),
        ("recipe", "ddof=0", "", "ddof=0"),
        ("recipe", " if std > 0 else 1.0", "", "constant column"),
        ("recipe", ".dropna()", ".fillna(0) if name == 'kg' else train[name].dropna()", "gap"),
        ("recipe", "sorted(set(values))", "list(values.unique())", "sorted"),
        ("recipe", "sorted(set(values))", "np.unique(values)", "plain list"),
        ("recipe", "in columns", "in train", "asked for"),
        ("encode", "scaled.fillna(0)", "scaled", "A gap becomes 0"),
        ("encode", "[name].astype(float)", "[name].fillna(0)", "after scaling"),
        ("encode", 'in how["categories"]', "in table[name].dropna()", "recipe's categories"),
        ("encode", "column_stack", "array", "transposed"),
        ("encode", "scaled = (", "table[name] = scaled = (", "table was changed"),
        ("encode", "(columns).astype(float)", "(columns)", "astype(float)"),
        ("twins", "60", "0", "one penguin"),
        ("range", DRAW, f"{DRAW}, replace=False", "repeats"),
        ("range", "draw.mean()", "draw[0]", "single values"),
        ("range", DRAW, "size=1000", "len(values)"),
        ("range", "2.5), np.percentile(means, 97.5", ".025), np.percentile(means, .975", "to 100"),
        ("scores", "> threshold", "> 0.5", "threshold that is given"),
        ("scores", " if said.any() else 0", "", "nothing to divide"),
        ("company", 'info["recipe"]', 'learn_recipe(rows, info["recipe"])', "as in training"),
        ("split", SHUFFLE, SHUFFLE.replace(".iloc", ""), "picks columns"),
        ("recipe", ".dropna()", "", "cannot be sorted"),
        ("encode", "scaled.fillna(0)", "[scaled[i] for i in range(len(table))]", "old labels"),
    ],
)
def test_a_mistake_is_named(name, old, new, why):
    assert why in cause(f"22.{name}", old, new, needs=NEEDS)


@pytest.mark.solved
def test_a_table_of_ones_own_may_have_a_yes_or_no_target(tmp_path):
    notebook = solved("22")
    *_, choice, last = code_cells(notebook)
    choice.source = choice.source.replace('"flipper_length_mm", None', '"sex", "female"')
    choice.source = choice.source.replace('"island", "sex"', '"body_mass_g"')
    choice.source += "\neasel.drawn.clear()"
    run_solved(notebook, tmp_path)
    figures = dict(line.rsplit(maxsplit=1) for line in shown(last).splitlines())
    assert float(figures["baseline accuracy"]) < 0.6 < 0.8 < float(figures["accuracy"])
