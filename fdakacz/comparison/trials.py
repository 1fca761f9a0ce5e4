"""The data of a comparison, handed to each estimator in the form that it takes."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fdakacz.curves.containers import labelled, row_dimension
from fdakacz.curves.predictors import Predictors
from fdakacz.estimators.linear import CurveEstimator


@dataclass(frozen=True, eq=False)
class Trials:
    """The user's ``X``, its ``predictors`` and their ``matrix``, with the response and any groups."""

    X: Any
    predictors: Predictors
    matrix: np.ndarray
    y: xr.DataArray
    groups: np.ndarray | None

    @classmethod
    def of(
        cls, X: Any, predictors: Predictors, regrid: bool, y: xr.DataArray, groups: np.ndarray | None
    ) -> "Trials":
        """Collect the data. With ``regrid``, X is replaced by labelled curves on the predictors' grids."""
        layout, matrix = predictors.layout, predictors.take()
        if regrid:
            arrays = {}
            for term, span in zip(layout.terms, layout.spans, strict=True):
                array = labelled(matrix[:, span], term.grid, predictors.ids, term.name, term.units)
                apart = {dim: f"{term.name}_{dim}" for dim in array.dims[1:] if len(layout.terms) > 1}
                arrays[term.name] = array.rename(apart)
            scalars = {each.name: ("sample", X[each.name].data) for each in layout.covariates}
            X = xr.Dataset(arrays | scalars)
        if isinstance(X, xr.Dataset) and len(X) == 1:  # scikit-learn's searches can split only an array
            (X,) = X.values()
        return cls(np.asarray(X) if isinstance(X, list | tuple) else X, predictors, matrix, y, groups)

    @cached_property
    def _coded(self) -> Any:
        """X with its categories coded once, since a rare one may be absent from a fold's training rows."""
        layout = self.predictors.layout
        if not layout.covariates:
            return self.X
        columns = zip(layout.covariate_columns, self.predictors.covariates.T, strict=True)
        curves = self.X[[term.name for term in layout.terms]]
        return curves.assign({name: (row_dimension(self.X), column) for name, column in columns})

    def rows(self, estimator: Any, rows: np.ndarray | None) -> Any:
        """Return some rows of X, or all: as curves for an estimator of curves, and else as a matrix."""
        reader, layout = _reader(estimator), self.predictors.layout
        if isinstance(reader, CurveEstimator):
            if rows is None:
                return self.X
            X = self._coded
            return X.isel({row_dimension(X): rows}) if hasattr(X, "isel") else getattr(X, "iloc", X)[rows]
        chosen = slice(None) if rows is None else rows
        if not type(reader).__module__.startswith("skfda"):
            return self.matrix[chosen]
        from skfda.representation import FData, FDataGrid

        if isinstance(self.X, FData):
            return self.X[chosen]
        if len(layout.spans) > 1 or layout.covariates:
            raise ValueError(
                f"{type(reader).__name__} takes one curve and no covariates; pass only that curve"
            )
        grid = layout.terms[0].grid
        return FDataGrid(self.matrix[chosen].reshape(-1, *grid.shape, 1), [axis.points for axis in grid.axes])

    def fit(self, estimator: Any, rows: np.ndarray | None) -> tuple[Any, float]:
        """Return a copy of the estimator fitted to some rows, or to all, and the seconds that took."""
        model, X, chosen = clone(estimator), self.rows(estimator, rows), slice(None) if rows is None else rows
        prefix, last = (f"{model.steps[-1][0]}__", model[-1]) if isinstance(model, Pipeline) else ("", model)
        y, options = self.y[chosen] if isinstance(last, CurveEstimator) else self.y.values[chosen], {}
        if self.groups is not None and has_fit_parameter(last, "groups"):
            options[f"{prefix}groups"] = self.groups[chosen]
        start = time.perf_counter()
        model.fit(X, y, **options)
        return model, time.perf_counter() - start


def _reader(estimator: Any) -> Any:
    """Return the step that first sees X, inside any pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return _reader(estimator[0])
    inner = getattr(estimator, "estimator", None) or getattr(estimator, "regressor", None)
    return estimator if inner is None else _reader(inner)
