"""Estimators side by side, by cross-validation."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

import fdakacz as fk
from fdakacz.arrays.namespace import to_host
from fdakacz.arrays.progress import track
from fdakacz.curves.containers import is_instance, labelled, row_dimension
from fdakacz.curves.gaps import GapWarning
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import as_groups, as_responses, per_sample, refuse_leak
from fdakacz.estimators.linear import CurveEstimator
from fdakacz.estimators.regressor import seed_of
from fdakacz.fitting.dependence import specimens
from fdakacz.rkhs.slope import Slope

if TYPE_CHECKING:
    import xarray as xr

Splits = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Cross-validated errors. It prints as a table.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per estimator, best first: the RMSE or error rate with its standard error; the paired
        difference from the best with its own; bias, R² and RPD; and the median time of one fit.
    predictions : pandas.DataFrame
        Each sample's held-out prediction by each estimator, beside ``observed`` and its ``fold``.
    models : dict
        Each estimator, fitted to all the samples.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    models: dict[str, Any] = field(repr=False)
    description: str = ""
    units: str = ""

    def __repr__(self) -> str:
        formats = dict.fromkeys(self.table, "{:.3g}".format) | {self.table.columns[0]: "{:.4g}".format}
        return f"{self.description}\n{self.table.rename_axis(None).to_string(formatters=formats)}"

    def to_xarray(self) -> "xr.Dataset":
        """Return the table along ``estimator``, and the held-out predictions along ``sample`` too."""
        held_out = self.predictions
        return self.table.to_xarray().assign(
            prediction=(("estimator", "sample"), held_out[list(self.table.index)].to_numpy().T),
            observed=("sample", held_out["observed"].to_numpy()),
            fold=("sample", held_out["fold"].to_numpy()),
            sample=held_out.index.to_numpy(),
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw each estimator's slope beside its error, or on a given ``ax`` the errors alone."""
        from fdakacz.plots.comparison import plot_comparison

        slopes = {name: _slopes(model) for name, model in self.models.items()}
        return plot_comparison(self.table, slopes, self.units, ax)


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
    classify = to_host(y).dtype.kind in "OUSb" or is_instance(
        getattr(y, "dtype", None), "pandas", "CategoricalDtype"
    )
    if estimators is None:
        estimators = default_estimators(classify)
    named = dict(estimators) if isinstance(estimators, Mapping) else {repr(each): each for each in estimators}
    if not named or {"observed", "fold"} & set(named):
        raise ValueError('estimators is empty or has one named "observed" or "fold"; pass others, or None')
    name = str(getattr(y, "name", None) or "y")
    if classify := all(map(is_classifier, named.values())):
        refuse_leak((name,), predictors)
        observed, units = per_sample(y, predictors, "y"), ""
    else:
        table, outputs = as_responses(y, predictors)
        observed, units = table[:, 0], outputs.units[0]

    codes, matrix = as_groups(groups, predictors), predictors.take()
    predictors.report_gaps()
    units_of = specimens(matrix, observed) if codes is None else codes
    splits = _splits(cv, observed, units_of, codes, classify, seed_of(random_state))
    data = _Data(_container(X, predictors, grid), matrix, observed, codes, name, units)
    tested = np.concatenate([test for _, test in splits])
    held_out: dict[str, list[np.ndarray]] = {label: [] for label in named}
    seconds: dict[str, list[float]] = {label: [] for label in named}
    models, everything = {}, np.arange(len(observed))
    with warnings.catch_warnings(action="ignore", category=GapWarning):
        jobs = [(label, split) for split in [*splits, (everything, None)] for label in named]
        for label, (train, test) in track(jobs, "Cross-validating"):
            model, elapsed = data.fit(named[label], train)
            if test is None:
                models[label] = model
            else:
                held_out[label].append(to_host(model.predict(data.rows(model, test))).ravel())
                seconds[label].append(elapsed)

    folds = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    columns = {"observed": observed[tested], "fold": folds} | {
        k: np.concatenate(v) for k, v in held_out.items()
    }
    predictions = pd.DataFrame(columns, pd.Index(predictors.ids[tested], name="sample"))
    scores = _score(predictions, units_of[tested], classify)
    scores["fit time (ms)"] = [1000 * np.median(seconds[label]) for label in scores.index]
    together = f" in {units_of.max() + 1} {'specimens' if codes is None else 'groups'}"
    together = together if units_of.max() + 1 < len(observed) else ""
    description = f"{name}: {len(observed)} samples{together}, {len(splits)} folds"
    return Comparison(scores, predictions.iloc[np.argsort(tested, kind="stable")], models, description, units)


def _splits(
    cv: Any, y: np.ndarray, units: np.ndarray, groups: np.ndarray | None, classify: bool, seed: int
) -> Splits:
    if not isinstance(cv, Integral):
        return [
            (np.asarray(a), np.asarray(b))
            for a, b in (cv.split(y, y, groups) if hasattr(cv, "split") else cv)
        ]
    if not 2 <= int(cv) <= units.max() + 1:
        raise ValueError(
            f"cv is {cv} but must run from 2 to the number of distinct samples, {units.max() + 1}"
        )
    splitter = (StratifiedGroupKFold if classify else GroupKFold)(cv, shuffle=True, random_state=seed)
    return list(splitter.split(y, y, units))


def _container(X: Any, predictors: Predictors, grid: Any) -> Any:
    """Return X in a form whose rows can be taken, and whose layout is the same in every fold."""
    import xarray as xr

    layout = predictors.layout
    if grid is not None:
        arrays, matrix = {}, predictors.take()
        for term, span in zip(layout.terms, layout.spans, strict=True):
            arrays[term.name] = labelled(matrix[:, span], term.grid, predictors.ids, term.name, term.units)
            if len(layout.terms) > 1:
                arrays[term.name] = arrays[term.name].rename(
                    {d: f"{term.name}_{d}" for d in arrays[term.name].dims[1:]}
                )
        X = xr.Dataset(arrays) if is_instance(X, "xarray", "Dataset") else arrays[layout.terms[0].name]
    if not is_instance(X, "xarray", "Dataset"):
        return np.asarray(X) if isinstance(X, list | tuple) else X
    # Categories are coded once, since a rare one may be absent from a fold's training rows.
    coded = zip(layout.covariate_columns, predictors.covariates.T, strict=True)
    return X[[term.name for term in layout.terms]].assign(
        {name: (row_dimension(X), column) for name, column in coded}
    )


@dataclass(frozen=True, eq=False)
class _Data:
    container: Any
    matrix: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    name: str
    units: str

    def rows(self, estimator: Any, rows: np.ndarray) -> Any:
        """Return rows of X: as the user has them for an estimator of curves, and else as a matrix."""
        first, X = estimator[0] if isinstance(estimator, Pipeline) else estimator, self.container
        if not (isinstance(first, CurveEstimator) or type(first).__module__.startswith("skfda")):
            return self.matrix[rows]
        if is_instance(X, "xarray", "DataArray", "Dataset"):
            return X.isel({row_dimension(X): rows})
        return getattr(X, "iloc", X)[rows]

    def fit(self, estimator: Any, rows: np.ndarray) -> tuple[Any, float]:
        """Return a copy of the estimator fitted to some rows, and the seconds that took."""
        import xarray as xr

        model, X, y, options = clone(estimator), self.rows(estimator, rows), self.y[rows], {}
        prefix, last = (f"{model.steps[-1][0]}__", model[-1]) if isinstance(model, Pipeline) else ("", model)
        if self.groups is not None and has_fit_parameter(last, "groups"):
            options[f"{prefix}groups"] = self.groups[rows]
        named = xr.DataArray(y, name=self.name, attrs={"units": self.units})
        start = time.perf_counter()
        model.fit(X, named if isinstance(last, CurveEstimator) else y, **options)
        return model, time.perf_counter() - start


def _score(predictions: pd.DataFrame, units: np.ndarray, classify: bool) -> pd.DataFrame:
    """Return the table of errors. A unit's losses are summed first, since they are not independent."""
    observed, predicted = predictions["observed"], predictions.drop(columns=["observed", "fold"])
    errors = predicted.ne(observed, axis=0).astype(float) if classify else predicted.sub(observed, axis=0)
    losses = errors**2
    score = losses.mean() if classify else np.sqrt(losses.mean())
    # Each unit's share of the score's sampling error, by the delta method.
    influence = (losses - losses.mean()).groupby(units).sum() / len(losses)
    influence = influence if classify else influence / (2 * score.where(score > 0, 1))
    correction = np.sqrt(len(influence) / max(len(influence) - 1, 1))
    best = score.idxmin()
    table = {
        "error rate" if classify else "RMSE": score,
        "s.e.": correction * np.sqrt((influence**2).sum()),
        "vs best": score - score[best],
        "paired s.e.": correction * np.sqrt((influence.sub(influence[best], axis=0) ** 2).sum()),
    }
    if not classify:
        table |= {
            "bias": errors.mean(),
            "R²": 1 - score**2 / observed.var(ddof=0),
            "RPD": observed.std() / score,
        }
    return pd.DataFrame(table).loc[score.sort_values(kind="stable").index].rename_axis("estimator")


def _slopes(model: Any) -> list[Slope]:
    last = model[-1] if isinstance(model, Pipeline) else model
    return [
        slope if isinstance(slope, Slope) else slope[0] for slope in getattr(last, "slopes_", {}).values()
    ]
