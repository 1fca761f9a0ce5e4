"""Model files: NumPy arrays and a JSON header in one ``.npz`` archive, with no pickle."""

import dataclasses
import importlib
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fdakacz.arrays.namespace import to_host
from fdakacz.curves.containers import is_instance
from fdakacz.fitting.deferred import now
from fdakacz.io.writing import replacing

FORMAT = 1
_PIPELINE = "sklearn.pipeline:Pipeline"


@dataclasses.dataclass(frozen=True)
class UnsavedFunction:
    """Stands for a user's kernel function in a loaded model, which needs it only to be fitted again."""

    name: str

    def __call__(self, *arguments: Any) -> NoReturn:
        raise ValueError(f"the function {self.name} is not kept in model files; pass it to set_params again")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator of this package, or a Pipeline of them. A failure leaves the old file.

    Examples
    --------
    >>> import fdakacz as fk
    >>> meat, path = fk.load_dataset("tecator"), getfixture("tmp_path") / "fat.npz"
    >>> save(fk.PenalizedRegressor(fk.Sobolev(2)).fit(meat.absorbance, meat.fat), path)
    >>> load(path)
    PenalizedRegressor(kernel=Sobolev(order=2))
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"model is a {type(model).__name__} but must be an estimator; call save(model, path)")
    check_is_fitted(model)
    arrays: dict[int, tuple[str, np.ndarray]] = {}
    header = json.dumps({"format": "fdakacz", "version": FORMAT, "model": _encode(model, arrays)})
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(
            file, header=np.frombuffer(header.encode(), np.uint8), allow_pickle=False, **dict(arrays.values())
        )


def load(path: str | os.PathLike[str]) -> Any:
    """Return the estimator in a file written by :func:`save`. No code from the file is run."""
    damaged = f"{path} is damaged or is not an fdakacz model file; save the model again"
    with open(path, "rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(arrays["header"].tobytes())
            if header["format"] == "fdakacz" and header["version"] <= FORMAT:
                return _decode(header["model"], arrays)
        except _DAMAGE as error:
            raise ValueError(damaged) from error
    if header["format"] != "fdakacz":
        raise ValueError(damaged)
    raise ValueError(
        f"{path} has format {header['version']}, but this release reads up to {FORMAT}; upgrade fdakacz"
    )


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, ValueError, AttributeError, ImportError),
)


def _encode(value: Any, arrays: dict[int, tuple[str, np.ndarray]]) -> Any:
    """Return JSON data for a value, and put its arrays aside, each once."""
    value = now(value)
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [_encode(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if is_instance(value, "datetime", "date"):
        return value.isoformat()
    name = f"{type(value).__module__}:{type(value).__name__}"
    if name == _PIPELINE:
        return {"class": name, "fields": {"steps": _encode(value.steps, arrays)}}
    if name.startswith("fdakacz.") and (isinstance(value, BaseEstimator) or dataclasses.is_dataclass(value)):
        state = vars(value)
        if dataclasses.is_dataclass(value):
            state = {field.name: state[field.name] for field in dataclasses.fields(value) if field.init}
        return {"class": name, "fields": {key: _encode(item, arrays) for key, item in state.items()}}
    if hasattr(value, "__array__"):
        array = to_host(value)
        if array.dtype.kind in "OT":
            plain = all(isinstance(item, int | float | str) for item in array.flat)
            return {"objects": array.tolist() if plain else np.vectorize(str, [object])(array).tolist()}
        return {"array": arrays.setdefault(id(array), (str(len(arrays)), array))[0]}
    if callable(value) and not isinstance(value, BaseEstimator):
        return _encode(UnsavedFunction(getattr(value, "__name__", "kernel")), arrays)
    raise TypeError(
        f"a {type(value).__name__} cannot be saved, since it is not part of fdakacz; use joblib for it"
    )


def _decode(data: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match data:
        case list():
            return [_decode(item, arrays) for item in data]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"array": name}:
            return arrays[name]
        case {"objects": items}:
            return np.array(items, dtype=object)
        case {"class": name, "fields": fields}:
            return _build(name, {key: _decode(item, arrays) for key, item in fields.items()})
        case dict():
            raise ValueError(f"unknown entry {list(data)}")
    return data


def _build(name: str, fields: dict[str, Any]) -> Any:
    if name != _PIPELINE and not name.startswith("fdakacz."):
        raise ValueError(f"{name} is not part of fdakacz")
    module, _, attribute = name.partition(":")
    kind = getattr(importlib.import_module(module), attribute)
    if f"{kind.__module__}:{kind.__name__}" != name or not isinstance(kind, type):
        raise ValueError(f"{name} is not a class of fdakacz")
    if name == _PIPELINE or dataclasses.is_dataclass(kind):
        return kind(**fields)
    if not issubclass(kind, BaseEstimator):
        raise ValueError(f"{name} is not an estimator")
    # Parameters added since the file was written keep their defaults.
    estimator = kind()
    vars(estimator).update(fields)
    return estimator
