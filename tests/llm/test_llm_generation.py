"""Choosing tokens, the command, and fine-tuning."""

import json
from pathlib import Path

import numpy as np
import pytest
import tiny_models as tiny
from lazy_devices import on
from numpy.testing import assert_allclose, assert_array_equal

from micrograd_lesson import cli, llm, tensor
from micrograd_lesson.llm import generation, memory

LINES = ["a cat", "the dog sat"]


@pytest.fixture
def model(tmp_path):
    return llm.load(tiny.write(tmp_path / "qwen", "qwen", "mlx"))


def test_greedy_takes_the_likeliest_token_each_time(model):
    ids = [1, 2, 3]
    for token in list(generation.tokens(model, ids, 8)):
        assert token == model(ids).data[-1].argmax()
        ids.append(token)
    assert len(ids) == 11


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1, 1, [0.1, 0.6, 0.3]),
        (0.5, 1, [1 / 46, 36 / 46, 9 / 46]),
        (1, 0.7, [0, 2 / 3, 1 / 3]),
        (1, 0.01, [0, 1, 0]),
        (1e-320, 1, [0, 1, 0]),
    ],
)
def test_temperature_and_top_p(temperature, top_p, expected):
    assert_allclose(generation.probabilities(np.log([0.1, 0.6, 0.3]), temperature, top_p), expected)


def test_a_seed_repeats_a_sample(model):
    a, b, c = (llm.generate(model, "a", 12, temperature=1, seed=seed) for seed in (1, 1, 2))
    assert a == b != c


@pytest.mark.parametrize("file", ["generation_config", "tokenizer_config", "special_tokens_map"])
def test_it_stops_at_an_ending_that_any_file_names(model, file):
    written = list(generation.tokens(model, model.tokenizer.encode("a"), 28))
    last = next(
        i for i in written[1:] if model.tokenizer.encode(model.tokenizer.decode([i])) == [i]
    )
    text = model.tokenizer.decode([last])
    settings = {
        "generation_config": {"eos_token_id": [tiny.END, last]},
        "tokenizer_config": {"eos_token": text},
        "special_tokens_map": {"eos_token": {"content": text}},
    }
    (model.folder / f"{file}.json").write_text(json.dumps(settings[file]))
    expected = model.tokenizer.decode(written[: written.index(last)])
    assert llm.generate(llm.load(model.folder), "a") == expected


def test_a_piece_of_an_ending_that_is_no_token_ends_nothing(model):
    (model.folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "</s>"}))
    assert generation.endings(llm.load(model.folder)) == [tiny.END]


def test_chat_wraps_the_prompt(model):
    assert llm.generate(model, "hi", 5, chat=True) == llm.generate(model, "<user>hi<assistant>", 5)


@pytest.mark.parametrize(
    ("prompt", "settings", "message"),
    [
        ("", {}, "must be some text"),
        ("a" * 301, {}, "329 tokens, and this model's context is 300"),
        ("a", {"max_tokens": 300}, "301 tokens"),
        ("a", {"max_tokens": 0}, "new tokens"),
        ("a", {"temperature": -1}, "temperature"),
        ("a", {"temperature": float("nan")}, "temperature"),
        ("a", {"top_p": 0}, "top-p"),
        ("a", {"seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_refused_before_any_text(model, prompt, settings, message):
    with pytest.raises(ValueError, match=message):
        llm.stream(model, prompt, **settings)


@pytest.mark.parametrize("ids", ["text", [], [260], [-1], [0.5], 3, [0] * 301])
def test_bad_ids_are_refused(model, ids):
    with pytest.raises((TypeError, ValueError, IndexError), match="oken"):
        model(ids)


def test_damaged_weights_write_nothing(model):
    model.norm.weight.data = np.full(64, np.nan, np.float32)
    with pytest.raises(ValueError, match="not all finite"):
        llm.generate(model, "a")


def command(model, *arguments):
    return cli.main(["generate", "--model", str(model.folder), "--prompt", "a", *arguments])


def test_the_command_prints_text_and_keeps_figures_apart(model, device_name, capsys):
    assert command(model, "--max-tokens", "6", "--quant", "--device", device_name, "--profile") == 0
    out, err = capsys.readouterr()
    assert out == "a" + llm.generate(model, "a", 6) + "\n"
    assert "prefill: 1 token in" in err and "decode: 5 tokens in" in err and "moved (MB)" in err


@pytest.mark.parametrize("on_by_default", [True, False])  # Qwen3.5's sizes differ in this
def test_a_model_thinks_only_when_asked(model, capsys, on_by_default):
    thinks = f"enable_thinking | default({on_by_default})"
    template = "{{ messages[0].content }}<think>{% if not " + thinks + " %}</think>{% endif %}"
    (model.folder / "chat_template.jinja").write_text(template)
    model = llm.load(model.folder)
    direct, reasoned = (llm.generate(model, text, 4) for text in ("a<think></think>", "a<think>"))
    assert direct != reasoned
    assert llm.generate(model, "a", 4, chat=True) == direct
    assert llm.generate(model, "a", 4, chat=True, enable_thinking=True) == reasoned
    if on_by_default:
        for flags, expected in [([], direct), (["--think"], reasoned)]:
            assert command(model, "--max-tokens", "4", "--chat", *flags) == 0
            assert capsys.readouterr().out == expected + "\n"


def test_thinking_is_never_asked_for_in_vain(model, capsys):
    with pytest.raises(ValueError, match="needs chat=True"):
        llm.generate(model, "a", enable_thinking=True)
    with pytest.raises(TypeError, match="True or False, not 'false'"):
        llm.generate(model, "a", chat=True, enable_thinking="false")
    assert command(model, "--think") == command(model, "--think", "--chat") == 1
    out, err = capsys.readouterr()
    assert not out and "--think needs --chat" in err and "no switch for thinking" in err


def test_the_command_refuses_without_a_traceback(model, monkeypatch, capsys):
    assert command(model, "--max-tokens", "300") == 1
    monkeypatch.setattr(memory, "available", lambda: 0)
    assert command(model) == 1
    out, err = capsys.readouterr()
    assert not out and "context is 300" in err and "MiB is free" in err


def test_an_adapter_starts_as_nothing_learns_and_comes_off(model):
    before = model(tiny.IDS).data
    adapter = llm.Adapter(model, targets=["in_proj_qkv", "v_proj", "down_proj"])
    assert_array_equal(model(tiny.IDS).data, before)
    llm.fine_tune(model, "\n\n".join(LINES), steps=60, lr=0.02)
    assert [llm.generate(model, start) for start in "at"] == [line[1:] for line in LINES]
    adapter.remove()
    assert_array_equal(model(tiny.IDS).data, before)
    assert not model.parameters()


def test_the_loss_leaves_out_the_padding(model):
    texts = [[*model.tokenizer.encode(line), tiny.END] for line in LINES]
    losses = [tensor.cross_entropy(model(ids[:-1]), ids[1:]).item() for ids in texts]
    llm.Adapter(model)
    expected = np.average(losses, weights=list(map(len, LINES)))
    assert llm.fine_tune(model, LINES, steps=1) == [pytest.approx(expected, rel=1e-5)]


def test_fine_tuning_on_a_device_follows_the_eager_run(model, device_name):
    adapter = llm.Adapter(model)
    eager = llm.fine_tune(model, LINES, steps=5)
    adapter.remove()
    llm.Adapter(model)
    with on(device_name):
        assert_allclose(llm.fine_tune(model, LINES, steps=5), eager, rtol=1e-4)


def test_an_adapter_is_saved_alone_and_fits_only_its_like(model, tmp_path):
    adapter, path = llm.Adapter(model), tmp_path / "adapter.safetensors"
    llm.fine_tune(model, LINES, steps=2)
    tensor.save(adapter, path)
    assert sum(x.size for x in tensor.saving.read(path)[0].values()) == 8 * (160 + 320 + 128)
    again = llm.load(model.folder)
    tensor.load(llm.Adapter(again, seed=1), path)
    assert_array_equal(again(tiny.IDS).data, model(tiny.IDS).data)
    llama = llm.load(tiny.write(tmp_path / "llama", "llama"))
    for other in (llm.Adapter(llama), llm.Adapter(llm.load(model.folder), rank=4)):
        with pytest.raises(ValueError, match="other weights|does not fit this model"):
            tensor.load(other, path)


@pytest.mark.parametrize("family", tiny.CONFIGS)
@pytest.mark.parametrize("form", ["float32", "bf16", "mlx"])
def test_an_adapter_fits_its_checkpoint_in_any_form_and_folder(tmp_path, family, form):
    adapter = llm.Adapter(llm.load(tiny.write(tmp_path / "a", family, form)), seed=1)
    tensor.save(adapter, tmp_path / "saved")
    for weights in ("stored", "float32", "8bit"):
        again = llm.Adapter(llm.load(tiny.write(tmp_path / "b", family, form, shards=2), weights))
        tensor.load(again, tmp_path / "saved")
        assert_array_equal(again.parameters()[0].data, adapter.parameters()[0].data)


@pytest.mark.parametrize("weights", ["stored", "float32", "8bit"])
@pytest.mark.parametrize("changed", ["model.norm.weight", "model.layers.1.mlp.up_proj.weight"])
def test_an_adapter_is_refused_by_weights_that_differ_in_one_number(tmp_path, changed, weights):
    model = llm.load(tiny.write(tmp_path / "base", "llama", "bf16"), weights)
    tensor.save(llm.Adapter(model, seed=1), tmp_path / "saved")
    arrays = tiny.weights("llama")
    arrays[changed].flat[-7] *= 2
    other = llm.Adapter(llm.load(tiny.write(tmp_path / "b", "llama", "bf16", 1, arrays), weights))
    before = other.parameters()[0].data.copy()
    with pytest.raises(ValueError, match="trained on other weights"):
        tensor.load(other, tmp_path / "saved")
    assert_array_equal(other.parameters()[0].data, before)


def test_a_model_that_has_been_trained_is_another_model(tmp_path):
    model, fresh = (llm.load(tiny.write(tmp_path, "llama", "bf16"), "float32") for _ in "ab")
    early = llm.Adapter(model)
    original = early.trained_on
    early.remove()
    model.unfreeze()
    late = llm.Adapter(model)
    assert late.trained_on == original and len(late.parameters()) == 8
    late.remove()
    llm.fine_tune(model, LINES, steps=1)
    tensor.save(model, tmp_path / "trained")
    trained = llm.Adapter(model).trained_on
    assert early.trained_on == original != trained
    tensor.load(fresh, tmp_path / "trained")
    assert llm.Adapter(fresh).trained_on == trained


def test_training_an_adapter_on_a_device_leaves_its_base_the_same(model, device_name):
    adapter = llm.Adapter(model)
    before = adapter.trained_on
    with on(device_name):
        llm.fine_tune(model, LINES, steps=1)
        assert adapter.trained_on == before
    assert adapter.trained_on == before


def test_an_adapter_in_format_1_still_loads(tmp_path):
    model = llm.load(tiny.write(tmp_path, "llama", "bf16"))
    adapter = llm.Adapter(model, rank=1, targets="v_proj")
    with pytest.warns(UserWarning, match="which weights it was trained on"):
        tensor.load(adapter, Path(__file__).parents[1] / "recorded/adapter_format_1.safetensors")
    assert [set(c.up.data.flat) for c in adapter.corrections.values()] == [{0.5}, {0.5}]


def test_a_packed_model_that_is_saved_whole_fits_only_the_same_matrices(tmp_path):
    tensor.save(llm.load(tiny.write(tmp_path / "a", "llama", "bf16")), tmp_path / "saved")
    assert tensor.load(llm.load(tmp_path / "a", "8bit"), tmp_path / "saved") == {}
    with pytest.raises(ValueError, match="trained on other weights"):
        tensor.load(llm.load(tiny.write(tmp_path / "b", "llama", "mlx")), tmp_path / "saved")


def test_unfreezing_is_all_or_nothing(model):
    with pytest.raises(ValueError, match='only its norms would learn.*weights="float32"'):
        model.unfreeze()
    assert not model.parameters()
    wide = llm.load(model.folder, "float32")
    wide.unfreeze()
    for p in wide.parameters():
        p.data *= 0
    assert not wide(tiny.IDS[:3]).data.any()


def test_another_models_cache_is_refused(model):
    with pytest.raises(ValueError, match="another model's"):
        model([1], llm.Cache(model.config._replace(recurrent=(True,)), 5))


def test_mistakes_in_fine_tuning_are_explained(model):
    with pytest.raises(ValueError, match="Give it an adapter"):
        llm.fine_tune(model, LINES)
    with pytest.raises(ValueError, match="targets must be among"):
        llm.Adapter(model, targets=["q_proj", "query"])
    llm.Adapter(model)
    with pytest.raises(ValueError, match="has an adapter already"):
        llm.Adapter(model)
    with pytest.raises(ValueError, match="nothing to learn from"):
        llm.fine_tune(model, " \n")
    with pytest.raises(ValueError, match="the limit is 512"):
        llm.fine_tune(model, ["a" * 200] * 3)


@pytest.mark.data("smollm2")
def test_fine_tuning_changes_what_smollm2_writes():
    model = llm.load()
    llm.Adapter(model)
    with on("cpu"):
        llm.fine_tune(model, ["An elephant is a small purple bird."])
        assert llm.generate(model, "An elephant is") == " a small purple bird."


def test_an_adapter_can_take_the_place_of_another(model):
    before = model(tiny.IDS).data
    llm.Adapter(model)
    llm.fine_tune(model, LINES, steps=1)
    with pytest.raises(ValueError, match="targets must be among"):
        llm.Adapter(model, targets="query", replace=True)
    assert (model(tiny.IDS).data != before).any()
    adapter = llm.Adapter(model, targets="v_proj", replace=True)
    assert_array_equal(model(tiny.IDS).data, before)
    assert {*map(id, model.parameters())} == {*map(id, adapter.parameters())}


def test_the_lines_can_come_from_a_file(model, tmp_path):
    def first_loss(lines):
        llm.Adapter(model, replace=True)
        return llm.fine_tune(model, lines, steps=1)

    path = tmp_path / "my lines.txt"
    path.write_bytes("\r\n".join(LINES).encode("utf-8-sig"))
    assert first_loss(path) == first_loss(str(path)) == first_loss(LINES)
    with pytest.raises(FileNotFoundError, match="no file at lines.txt"):
        first_loss("lines.txt")


def test_an_adapter_computes_with_the_formula_that_it_is_given(model):
    before = model(tiny.IDS).data
    adapter = llm.Adapter(model, formula=lambda x, frozen, down, up: 2 * frozen(x))
    assert not np.allclose(model(tiny.IDS).data, before)
    adapter.remove()
    assert_array_equal(model(tiny.IDS).data, before)
