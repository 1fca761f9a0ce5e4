"""The user's y, and the other arguments that have one entry per sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fdakacz.arrays.namespace import to_host
from fdakacz.curves.containers import is_instance
from fdakacz.curves.predictors import Predictors


@dataclass(frozen=True)
class Outputs:
    """The names and units of the responses. ``single`` says that y was a vector rather than a table."""

    names: tuple[str, ...] = ("y",)
    units: tuple[str, ...] = ("",)
    single: bool = True


def as_responses(y: Any, predictors: Predictors) -> tuple[np.ndarray, Outputs]:
    """Return y as finite floats of shape (n, responses), and its labels."""
    if y is None:
        raise ValueError("a regression requires y to be passed, but the target y is None")
    if is_instance(y, "xarray", "Dataset", "DataArray"):
        if is_instance(y, "xarray", "DataArray") and y.ndim == 2:
            y = y.transpose("sample", ...) if "sample" in y.dims else y
            y = y.assign_coords({y.dims[1]: y[y.dims[1]].astype(str)}).to_dataset(y.dims[1])
        single = not is_instance(y, "xarray", "Dataset")
        variables = [y] if single else list(y.values())
        names = tuple(str(variable.name or "y") for variable in variables)
        units = tuple(variable.attrs.get("units", "") for variable in variables)
        table = np.column_stack([per_sample(variable, predictors, "y") for variable in variables])
    else:
        table = per_sample(y, predictors, "y", table=True)
        single, table = table.ndim == 1, table.reshape(len(table), -1)
        default = [getattr(y, "name", None) or "y"] if single else [f"y{k}" for k in range(table.shape[1])]
        names = tuple(map(str, getattr(y, "columns", default)))
        units = ("",) * len(names)
    refuse_leak(names, predictors)
    return _as_numbers(table, names, predictors.ids), Outputs(names, units, single)


def refuse_leak(names: tuple[str, ...], predictors: Predictors) -> None:
    """Raise if a response is also a covariate, as when a whole data set is passed as X."""
    if leaked := [covariate.name for covariate in predictors.layout.covariates if covariate.name in names]:
        raise ValueError(
            f"{leaked[0]} is both a response and a variable of X; pass only the predictors, "
            f"such as data[[{predictors.layout.terms[0].name!r}]]"
        )


def per_sample(values: Any, predictors: Predictors, name: str, table: bool = False) -> np.ndarray:
    """Return one value, or with ``table`` one row, per sample. Labelled values are matched to X."""
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(float if values.dtype.kind in "fiub" else object), np.nan)
    array, ids = to_host(values), predictors.ids
    if array.ndim not in (1, 1 + table) or len(array) != len(ids) or not array.size:
        raise ValueError(
            f"{name} has shape {array.shape} but X has {len(ids)} curves; pass one value per curve"
        )
    if not predictors.identified:
        return array
    labelled = is_instance(values, "xarray", "DataArray")
    index: Any = values.indexes.get(values.dims[0]) if labelled else getattr(values, "index", None)
    if not is_instance(index, "pandas", "Index") or not index.is_unique or np.array_equal(index, ids):
        return array
    # A file's identifiers are text, where pandas would have read numbers.
    rows = (
        index.map(str).get_indexer(ids.astype(str))
        if (ids.dtype.kind in "OU") != (index.dtype.kind in "OU")
        else index.get_indexer(ids)
    )
    if np.array_equal(np.sort(rows), np.arange(len(rows))):
        return array[rows]
    counted = np.array_equal(index, np.arange(len(index)))
    if labelled or (not counted and np.mean(rows >= 0) > 0.5):
        raise ValueError(
            f"{name} has no entry for sample {ids[rows.argmin()]}; give it the identifiers of X, "
            "or pass its .values to match by position"
        )
    return array


def as_weights(sample_weight: Any, predictors: Predictors) -> np.ndarray:
    """Return a finite, non-negative weight for each sample."""
    if sample_weight is None:
        return np.ones(len(predictors))
    weights = per_sample(sample_weight, predictors, "sample_weight").astype(float)
    if not 0 <= weights.min() <= weights.max() < np.inf:
        raise ValueError(
            f"sample_weight runs from {weights.min()} to {weights.max()} but must be finite and not negative"
        )
    if not weights.any():
        raise ValueError("every sample_weight is zero; give at least two samples a positive weight")
    return weights


def as_groups(groups: Any, predictors: Predictors) -> np.ndarray | None:
    """Return each sample's group as a number from 0."""
    if groups is None:
        return None
    import pandas as pd

    codes = pd.factorize(per_sample(groups, predictors, "groups"))[0]
    if codes.min() < 0:
        raise ValueError(f"sample {predictors.ids[codes.argmin()]} has no group; give it a group of its own")
    return codes


def _as_numbers(table: np.ndarray, names: tuple[str, ...], ids: np.ndarray) -> np.ndarray:
    if table.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass the real and imaginary parts as two responses")
    try:
        numbers = table.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the response must be numeric, but {error}; for class labels use FunctionalClassifier"
        ) from None
    wrong = ~np.isfinite(numbers)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise ValueError(
            f"{names[column]} is NaN or infinite for {wrong[:, column].sum()} samples, first for {ids[row]}, "
            "but must be finite; drop those samples"
        )
    return numbers
