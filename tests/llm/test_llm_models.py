"""The formulas, against what transformers, torch and mlx-lm gave for the same weights."""

import contextlib
import copy
import gc
import json
import weakref
from pathlib import Path

import numpy as np
import pytest
import tiny_models as tiny
from lazy_devices import on
from numpy.testing import assert_allclose

from micrograd_lesson import lazy, llm
from micrograd_lesson.lazy import devices
from micrograd_lesson.llm import deltanet, generation, reading
from micrograd_lesson.llm.caches import KVCache
from micrograd_lesson.llm.model import LanguageModel
from micrograd_lesson.tensor import Tensor, concat, cross_entropy

RECORDS = Path(__file__).parents[1] / "recorded"
TRANSFORMERS = dict(np.load(RECORDS / "tiny_transformers.npz"))
MLX = dict(np.load(RECORDS / "tiny_mlx.npz"))
OUR_NAMES = {
    "self_attn": "mixer",
    "linear_attn": "mixer",
    "input_layernorm": "mixer_norm",
    "post_attention_layernorm": "mlp_norm",
    "conv1d.weight": "conv1d",
}
families = pytest.mark.parametrize("family", tiny.CONFIGS)


@pytest.fixture(params=["eager", "cpu", "gpu"])
def everywhere(request):
    with contextlib.nullcontext() if request.param == "eager" else on(request.param):
        yield


def close(ours, theirs):
    assert ours.dtype == np.float32
    assert_allclose(np.asarray(ours), theirs, atol=1e-4, rtol=0)


@families
@pytest.mark.parametrize(
    ("form", "weights"),
    [("float32", "stored"), ("bf16", "stored"), ("bf16", "float32"), ("mlx", "8bit")]
    + [("mlx", "float32")],
)
def test_logits_match_the_oracles(tmp_path, everywhere, family, form, weights):
    model = llm.load(tiny.write(tmp_path, family, form, shards=3), weights)
    close(model(tiny.IDS).data[:: tiny.EVERY], (MLX if form == "mlx" else TRANSFORMERS)[family])


@pytest.mark.parametrize(("form", "size"), [("float32", 4), ("bf16", 2), ("mlx", 1)])
@pytest.mark.parametrize("device", ["gpu"])
def test_an_embedding_larger_than_a_gpus_binding(tmp_path, monkeypatch, device, form, size):
    model = llm.load(tiny.write(tmp_path, "llama", form))
    ids = np.arange(259, 0, -26)  # from every piece
    expected = model(ids).data
    with on(device):
        monkeypatch.setattr(devices.named(device).backend, "piece", 100 * tiny.WIDTH * size)
        reader = reading.Reader(model, 20)
        close(reader.read(ids[:8]), expected[7])
        for i in (8, 9):  # recorded, then replayed
            close(reader.read(ids[i : i + 1]), expected[i])


@families
def test_every_gradient_matches_torch(tmp_path, everywhere, family):
    model = llm.load(tiny.write(tmp_path, family))
    model.unfreeze()
    cross_entropy(model(tiny.IDS)[:-1], tiny.IDS[1:]).backward()
    ours = {name: p.grad for name, p in model.named_parameters()}
    for name, theirs in zip(TRANSFORMERS[f"{family} names"], TRANSFORMERS[f"{family} gradients"]):
        our_name = str(name)
        for old, new in OUR_NAMES.items():
            our_name = our_name.replace(old, new)
        found = tiny.fingerprint(name, np.asarray(ours.pop(our_name)))
        assert_allclose(found, theirs, atol=2e-4 * abs(theirs).max(), err_msg=name)
    assert not ours


@families
def test_each_text_in_a_batch_is_read_by_itself(tmp_path, family):
    model, texts = llm.load(tiny.write(tmp_path, family)), tiny.IDS.reshape(2, 75)
    close(model(texts).data, np.stack([model(text).data for text in texts]))


class Growing:
    """The plainest cache: it concatenates, and has no spare room to be masked."""

    def __init__(self):
        self.keys, self.values = [], []

    def update(self, k, v, positions, span):
        self.keys.append(k)
        self.values.append(v)
        return concat(self.keys, -2), concat(self.values, -2)


@families
def test_both_caches_agree_with_none(tmp_path, family):
    model = llm.load(tiny.write(tmp_path, family))
    expected = model(tiny.IDS).data
    fixed, others = llm.Cache(model.config, 150), llm.Cache(model.config, 150).layers
    growing = [Growing() if isinstance(layer, KVCache) else layer for layer in others]
    keys = fixed.layers[1].keys.data
    for piece in np.split(np.arange(150), [1, 3, 62, 63, 64, 65, 66, 140]):
        ids = tiny.IDS[piece]
        close(model(ids, fixed).data, expected[piece])
        close(model.lm_head(model.hidden(ids, piece, piece[-1] + 1, growing)).data, expected[piece])
    assert fixed.layers[1].keys.data is keys  # written in place
    with pytest.raises(ValueError, match="room for 150 tokens, and that makes 151"):
        model([0], fixed)


@families
def test_replayed_steps_agree_with_no_cache(tmp_path, device_name, family):
    model = llm.load(tiny.write(tmp_path, family, "mlx"))
    expected = model(tiny.IDS).data
    with on(device_name):
        reader = reading.Reader(model, 150)
        close(reader.read(tiny.IDS[:60]), expected[59])
        for i in range(60, 70):  # the span doubles on the way
            close(reader.read(tiny.IDS[i : i + 1]), expected[i])
    close(reader.read(tiny.IDS[70:72]), expected[71])  # the cache outlives the device


@families
def test_a_long_prompt_is_read_in_chunks(tmp_path, monkeypatch, device_name, family):
    monkeypatch.setattr(reading, "CHUNK", 20)  # so that a chunk's step is replayed too
    model = llm.load(tiny.write(tmp_path, family))
    with on(device_name):
        close(reading.Reader(model, 150).read(tiny.IDS[:144]), TRANSFORMERS[family][-1])


@pytest.fixture
def spans(monkeypatch):
    """The span of each call that ran the model's Python."""
    seen, hidden = [], LanguageModel.hidden
    monkeypatch.setattr(LanguageModel, "hidden", lambda *a: seen.append(a[3]) or hidden(*a))
    return seen


def first_logits(model, count):
    with on("cpu"), reading.Reader(model, count) as reader:
        return reader.read(tiny.IDS[:count])


def test_decoding_without_an_attention_kernel_records_once_for_each_span(tmp_path, spans):
    model = llm.load(tiny.write(tmp_path, "qwen", "mlx"))
    with on("gpu"):
        assert len(list(generation.tokens(model, [5], 70))) == 70
    assert spans == [64, 128]


@families
def test_later_prompts_record_nothing_and_remember_nothing(tmp_path, spans, family):
    model = llm.load(tiny.write(tmp_path, family, "mlx"))
    expected = model(tiny.IDS).data
    first_logits(model, 1)
    spans.clear()
    for count in (150, 1, 4, 5, 31, 32, 33, 37, 64, 97):
        close(first_logits(model, count), expected[count - 1])
    with on("cpu"):
        assert len(list(generation.tokens(model, [5], 299))) == 299
    assert not spans


def test_two_texts_at_once_keep_apart(tmp_path):
    model, prompts = llm.load(tiny.write(tmp_path, "qwen", "mlx")), (tiny.IDS[:9], tiny.IDS[9:50])
    alone = [list(generation.tokens(model, ids, 6)) for ids in prompts]
    first_logits(model, 1)
    with on("cpu"):
        assert list(zip(*(generation.tokens(model, ids, 6) for ids in prompts))) == list(
            zip(*alone)
        )


def test_kept_recordings_follow_changes_to_the_model(tmp_path):
    model = llm.load(tiny.write(tmp_path, "llama", "mlx"))
    before = first_logits(model, 9)
    shortened = copy.copy(model)
    shortened.layers = model.layers[:1] * 2
    close(first_logits(shortened, 9), shortened(tiny.IDS[:9]).data[-1])
    adapter = llm.Adapter(model)
    for _ in range(2):
        for p in adapter.parameters():
            p.data = p.data + 0.1
        close(first_logits(model, 9), model(tiny.IDS[:9]).data[-1])
    assert not np.allclose(first_logits(model, 9), before, atol=0.01)
    adapter.remove()
    close(first_logits(model, 9), before)


def test_kept_recordings_do_not_keep_a_deleted_models_weights(tmp_path):
    model = llm.load(tiny.write(tmp_path, "llama", "mlx"))
    first_logits(model, 9)
    gone = weakref.ref(model), weakref.ref(model.embed_tokens)
    gc.disable()
    try:
        del model
        assert [each() for each in gone] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("groups, heads, size", [(1, 1, 2), (3, 3, 64), (2, 7, 80)])
def test_the_attention_kernel_is_the_formula(groups, heads, size):
    rng, count = np.random.default_rng(0), 70
    q, k, v = (rng.standard_normal((groups, n, count, size), np.float32) for n in (heads, 1, 1))
    scores = q @ k.mT * size**-0.5 + np.triu(np.full((count, count), -np.inf), 1)
    expected = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True) @ v
    with on("cpu"):
        memory = lazy.key_value_memory()(groups, size)
        memory.start(count)
        for part in np.split(np.arange(count), [1, 34, 35]):
            out = memory.attend(*(lazy.array(x[:, :, part]) for x in (q, k, v)), part)
            close(np.asarray(out), expected[:, :, part].astype(np.float32))


@pytest.mark.parametrize("log_decay", [0, -0.1, -200])
@pytest.mark.parametrize("repeated", [False, True])
def test_the_chunked_delta_rule_is_the_stepwise_one(log_decay, repeated):
    rng, count = np.random.default_rng(0), deltanet.CHUNK
    state, q, k, v = (
        Tensor(rng.standard_normal(shape, np.float32)) for shape in [(8, 8)] + [(count, 8)] * 3
    )
    k = deltanet.unit_length(k[[0] * count] if repeated else k)  # the hard case for an inverse
    beta, decays = (Tensor(np.full((count, 1), x, np.float32)) for x in (0.99, log_decay))
    outs, last = deltanet.delta_chunk(state, q, k, v, beta, decays)
    for i in range(count):
        out, state = deltanet.delta_step(state, *(x[i : i + 1] for x in (q, k, v, beta, decays)))
        close(outs.data[i], out.data[0])
    close(last.data, state.data)


@pytest.mark.data("smollm2")
@pytest.mark.parametrize("weights", ["float32", "stored"])
def test_smollm2_writes_what_transformers_writes(weights):
    model = llm.load(weights=weights)
    recorded = json.loads((RECORDS / "smollm2_greedy.json").read_text())
    with on("cpu"):
        for prompt, ids in list(recorded.items())[: 1 if weights == "stored" else None]:
            assert list(generation.tokens(model, model.tokenizer.encode(prompt), 28)) == ids
