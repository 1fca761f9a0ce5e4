"""Estimators side by side, by cross-validation."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

import fdakacz as fk
from fdakacz.arrays.namespace import to_host
from fdakacz.arrays.progress import track
from fdakacz.comparison.result import Comparison, error_table
from fdakacz.comparison.trials import Trials
from fdakacz.curves.gaps import GapWarning
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import as_groups, as_responses, per_sample, refuse_leak
from fdakacz.estimators.regressor import seed_of
from fdakacz.fitting.dependence import independent_units
from fdakacz.fitting.sample import Sample, distinct_rows
from fdakacz.fitting.smoothing import Smoothing


def default_estimators(classify: bool) -> dict[str, Any]:
    """Return the estimators that :func:`compare` takes when it is given none."""
    if classify:
        return {
            "logistic": fk.FunctionalClassifier(),
            "squared hinge": fk.FunctionalClassifier(loss="squared_hinge"),
            "logistic, Sobolev(2)": fk.FunctionalClassifier(kernel=fk.Sobolev(2)),
        }
    return {
        "Kaczmarz": fk.KaczmarzRegressor(),
        "textbook Kaczmarz": fk.KaczmarzRegressor(precondition=False),
        "penalized": fk.PenalizedRegressor(),
        "Yuan–Cai": fk.PenalizedRegressor(fk.Sobolev(2)),
        "principal components": fk.PCRegressor(),
        "PLS": fk.PLSRegressor(),
    }


def compare(
    X: Any,
    y: Any,
    estimators: Mapping[str, Any] | Sequence[Any] | None = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    grid: Any = None,
    random_state: Any = 0,
) -> Comparison:
    """Cross-validate several estimators on the same folds.

    Parameters
    ----------
    X : array, DataFrame, DataArray, Dataset or scikit-fda object
    y : array of shape (n,)
        Numbers, or class labels as text or booleans.
    estimators : dict or list of scikit-learn estimators, optional
        By default Kaczmarz, textbook Kaczmarz, the penalized default, Yuan–Cai, principal component
        regression and PLS; for labels, three classifiers.
    cv : int, scikit-learn splitter, or list of (train, test) row numbers
        A number of shuffled folds keeps groups together or, without ``groups``, copies of a curve and
        evident replicate scans.
    groups : array of shape (n,), optional
        The specimen or subject of each row. Estimators that take ``groups`` get them too.
    grid : array of shape (p,), optional
        The points of an unlabelled X.
    random_state : int, Generator or None
        Shuffles the folds.

    Examples
    --------
    >>> weather = fk.load_dataset("weather")
    >>> rivals = {f"order {m}": fk.PenalizedRegressor(fk.Sobolev(m)) for m in (0, 2)}
    >>> compare(weather.temperature, weather.log_precipitation, rivals).predictions.shape
    (35, 4)
    """
    predictors = Predictors.for_fit(X, grid)
    if y is None or np.ndim(y) != 1:
        raise ValueError("y must hold one response or label per curve; compare several responses one by one")
    named = _by_name(estimators, y)
    name, classify = str(getattr(y, "name", None) or "y"), all(map(is_classifier, named.values()))
    if classify:
        refuse_leak((name,), predictors)
        observed, units = per_sample(y, predictors, "y"), ""
    else:
        table, outputs = as_responses(y, predictors)
        observed, units = table[:, 0], outputs.units[0]
    response, codes = xr.DataArray(observed, name=name, attrs={"units": units}), as_groups(groups, predictors)
    trials = Trials.of(X, predictors, grid is not None, response, codes)
    predictors.report_gaps()
    together = _specimens(trials, classify) if codes is None else codes
    splits = _splits(cv, observed, together, codes, classify, seed_of(random_state))

    held_out: dict[str, list[np.ndarray]] = {label: [] for label in named}
    seconds: dict[str, list[float]] = {label: [] for label in named}
    with warnings.catch_warnings(action="ignore", category=GapWarning):
        for label, (train, test) in track(
            [(k, split) for split in splits for k in named], "Cross-validating"
        ):
            model, elapsed = trials.fit(named[label], train)
            held_out[label].append(to_host(model.predict(trials.rows(model, test))).ravel())
            seconds[label].append(elapsed)
        models = {label: trials.fit(named[label], None)[0] for label in track(list(named), "Fitting")}

    tested = np.concatenate([test for _, test in splits])
    folds = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    columns = {label: np.concatenate(parts) for label, parts in held_out.items()}
    samples = pd.Index(predictors.ids[tested], name="sample")
    predictions = pd.DataFrame({"observed": observed[tested], "fold": folds} | columns, samples)
    errors = error_table(predictions, together[tested], classify)
    errors["fit time (ms)"] = [1000 * np.median(seconds[label]) for label in errors.index]
    count, kind = together.max() + 1, "specimens" if codes is None else "groups"
    merged = f" in {count} {kind}" if count < len(observed) else ""
    description = f"{name}: {len(observed)} samples{merged}, {len(splits)} folds"
    return Comparison(errors, predictions.iloc[np.argsort(tested, kind="stable")], models, description, units)


def _by_name(estimators: Any, y: Any) -> dict[str, Any]:
    if estimators is None:
        labels = pd.api.types.infer_dtype(to_host(y)) in ("string", "bytes", "boolean")
        return default_estimators(labels or str(getattr(y, "dtype", "")) == "category")
    if not isinstance(estimators, Mapping):
        estimators = {
            repr(each): each for each in ([estimators] if hasattr(estimators, "fit") else estimators)
        }
    if not estimators or {"observed", "fold"} & set(estimators):
        raise ValueError('estimators is empty or has one named "observed" or "fold"; pass others, or None')
    return dict(estimators)


def _specimens(trials: Trials, classify: bool) -> np.ndarray:
    """Number the rows so that copies, and replicate scans that the regressors would merge, share a number."""
    y = pd.factorize(trials.y.values)[0] if classify else trials.y.values
    sample = Sample(trials.matrix, y[:, None].astype(float), np.ones(len(y)))
    return (
        distinct_rows(sample)
        if classify
        else independent_units(sample, trials.predictors.layout, Smoothing())[0]
    )


def _splits(
    cv: Any, y: np.ndarray, units: np.ndarray, groups: np.ndarray | None, classify: bool, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    if not isinstance(cv, Integral):
        rows = np.arange(len(y))
        return [(rows[a], rows[b]) for a, b in (cv.split(y, y, groups) if hasattr(cv, "split") else cv)]
    if not 2 <= int(cv) <= units.max() + 1:
        counted = "distinct samples" if groups is None else "groups"
        raise ValueError(f"cv is {cv} but must run from 2 to the number of {counted}, {units.max() + 1}")
    splitter = (StratifiedGroupKFold if classify else GroupKFold)(cv, shuffle=True, random_state=seed)
    return list(splitter.split(y, y, units))
