"""A model's arrays on disk, as safetensors: numbers and names only, so opening one runs no code."""

import hashlib
import json
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from micrograd_lesson._support.files import require_file, write_whole
from micrograd_lesson.tensor.arrays import Array
from micrograd_lesson.tensor.layers import Linear
from micrograd_lesson.tensor.module import Module, modules_in
from micrograd_lesson.tensor.saved_state import State

LONGEST_HEADER = 100_000_000  # bytes, in the safetensors format
KEY = "micrograd_lesson"  # our entry in the file's metadata
VERSION = 3
EXTRA = "micrograd_lesson/"  # begins the name of each array that is no part of the model
# PyTorch would take a square weight the wrong way round without a word, but it stops at an
# array that it does not expect, and quotes the name.
NOT_FOR_PYTORCH = f"{EXTRA}Linear weights are transposed here: use model.state_dict() for PyTorch"


def save(
    model: Module,
    path: str | os.PathLike[str],
    info: dict[str, Any] | None = None,
    *,
    optimizer: Any = None,
) -> None:
    """Write the model's tensors and arrays, `info` as JSON, and what `optimizer` remembers.

    Only an earlier saved model is replaced, and never by one that has turned to nan or inf.
    """
    import safetensors.numpy

    state, path = State(model), Path(path)
    weights, layout = state.export()
    header: dict[str, Any] = {"info": info or {}, "layout": layout, "floats": state.floats()}
    extras: dict[str, Array] = {}
    if optimizer is not None:
        header["optimizer"] = _without_arrays(state_of(optimizer), extras)
    if any(isinstance(x, Linear) and len(set(x.weight.shape)) == 1 for x in modules_in(model)):
        extras[NOT_FOR_PYTORCH] = np.zeros(1, np.uint8)
    header["version"] = VERSION if extras or optimizer is not None else 2  # the oldest that will do
    header = json.loads(json.dumps(header | {"trained_on": getattr(model, "trained_on", None)}))
    header["sha256"] = _digest(weights | extras, header)
    if path.exists():
        _require_replaceable(path, weights)
    write_whole(path, safetensors.numpy.save(weights | extras, {KEY: json.dumps(header)}))


def state_of(optimizer: Any) -> Any:
    if not hasattr(optimizer, "state_dict"):
        raise TypeError(
            f"This {type(optimizer).__name__} has no state_dict(), so its state cannot be kept. "
            "Use an optimiser from micrograd_lesson.optim."
        )
    return optimizer.state_dict()


def _without_arrays(thing: Any, extras: dict[str, Array]) -> Any:
    """For JSON. Each array moves to `extras`, and leaves its name behind."""
    if isinstance(thing, (np.ndarray, np.generic)):
        extras[name := f"{EXTRA}{len(extras)}"] = np.array(thing, order="C")
        return name
    if isinstance(thing, dict):
        return {key: _without_arrays(item, extras) for key, item in thing.items()}
    is_list = isinstance(thing, (list, tuple))
    return [_without_arrays(item, extras) for item in thing] if is_list else thing


def _with_arrays(thing: Any, extras: dict[str, Array]) -> Any:
    if isinstance(thing, dict):
        return {key: _with_arrays(item, extras) for key, item in thing.items()}
    if isinstance(thing, list):
        return [_with_arrays(item, extras) for item in thing]
    return extras.get(thing, thing)


def _require_replaceable(path: Path, weights: dict[str, Array]) -> None:
    try:
        earlier, _ = read(path)
    except ValueError as error:
        raise FileExistsError(f"{error} It is left as it is: choose another name.") from None
    for name, array in weights.items():
        if not np.isfinite(array).all() and np.isfinite(earlier.get(name, 0)).all():
            raise ValueError(
                f"{name} has turned to nan or inf, so the good model in {path} is left as it is. "
                "Load that, and train with a lower learning rate; or save under another name."
            )


def load(model: Module, path: str | os.PathLike[str], *, optimizer: Any = None) -> dict[str, Any]:
    """Fill `model` and `optimizer`, with all that was saved or none, and return the `info`."""
    state, (weights, header) = State(model), _read(path)
    base, saved_base = getattr(model, "trained_on", None), header.get("trained_on")
    if base and saved_base and base != saved_base:
        raise ValueError(
            f"{path} was trained on other weights than this model's, which is unchanged. "
            "Load the model that it was made for, or train it again on this one."
        )
    if optimizer is not None:
        if "optimizer" not in header:
            raise ValueError(
                f"{path} holds a model, but no state of its training. Load the model alone, with "
                "load(model, path). Next time, use save(model, path, optimizer=optimizer)."
            )
        before = state_of(optimizer)
        optimizer.load_state_dict(header["optimizer"])
    try:
        lacking = state.restore(weights, header.get("layout"))
    except ValueError as error:
        if optimizer is not None:
            optimizer.load_state_dict(before)
        raise ValueError(
            f"{path} does not fit this model, which is unchanged: {error}. "
            "Build the model as it was when it was saved."
        ) from None
    remarks = [
        f"{difference} (to save numbers, keep them in an array)"
        for difference in state.differences(header.get("floats", {}))
    ]
    if lacking:
        remarks.append(f"it is in format 1, and lacks {', '.join(lacking)}, which you must set")
    if base and not saved_base:
        remarks.append("it does not say which weights it was trained on, so check that yourself")
    if remarks:
        warnings.warn(f"{path} is loaded, but {'; '.join(remarks)}.", stacklevel=2)
    return header["info"]


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Array], dict[str, Any]]:
    """The checked weights and info in a file."""
    weights, header = _read(path)
    return weights, header["info"]


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Array], dict[str, Any]]:
    import safetensors.numpy

    require_file(path)
    damaged = ValueError(f"{path} is damaged, or is not a model written by save().")
    try:
        with open(path, "rb") as file:  # safe_open maps it, which a browser's storage cannot do
            length = min(int.from_bytes(file.read(8), "little"), LONGEST_HEADER)
            header = json.loads(json.loads(file.read(length))["__metadata__"][KEY])
            if header["version"] > VERSION:
                raise ValueError(f"{path} is from a newer micrograd_lesson. Upgrade to open it.")
        weights = dict(sorted(safetensors.numpy.load(Path(path).read_bytes()).items()))
        if header.pop("sha256") != _digest(weights, header):
            raise damaged
    except (safetensors.SafetensorError, json.JSONDecodeError, UnicodeError, KeyError, TypeError):
        raise damaged from None
    extras = {name: weights.pop(name) for name in list(weights) if name.startswith(EXTRA)}
    if "optimizer" in header:
        header["optimizer"] = _with_arrays(header["optimizer"], extras)
    return weights, header


def _digest(weights: dict[str, Array], header: dict[str, Any]) -> str:
    """safetensors notices a file that is cut short, but not a changed number."""
    shapes = {name: [array.dtype.name, array.shape] for name, array in weights.items()}
    covered = header["info"] if header["version"] == 1 else header
    digest = hashlib.sha256(json.dumps([shapes, covered], sort_keys=True).encode())
    for name in sorted(weights):
        digest.update(weights[name].tobytes())
    return digest.hexdigest()
