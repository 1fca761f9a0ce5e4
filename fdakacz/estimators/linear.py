"""What every estimator with a slope shares: its inputs, its slopes, and α + ∫Xβ."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from fdakacz.arrays.namespace import Array, like, on_device, to_host
from fdakacz.curves.containers import is_instance, row_dimension
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import Outputs, per_sample
from fdakacz.curves.terms import Layout, Term
from fdakacz.rkhs.slope import Slope, Slopes


class CurveEstimator(BaseEstimator):
    """An estimator of curves. ``layout_`` describes those it was fitted on."""

    layout_: Layout

    def _remember(self, layout: Layout) -> None:
        self.layout_ = layout
        self.n_features_in_ = layout.width

    def _predictors(self, X: Any) -> Predictors:
        """Convert new data to the layout of the fit."""
        check_is_fitted(self, "layout_")
        return Predictors.for_model(X, self.layout_, type(self).__name__)


class MatchedScore:
    """Put before one of scikit-learn's mixins, this makes ``score`` match y to X as ``fit`` does."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² for a regressor, and the share of correct classes for a classifier."""
        from sklearn.metrics import accuracy_score, r2_score

        assert isinstance(self, CurveEstimator)
        predictors = self._predictors(X)
        if is_instance(y, "xarray", "Dataset"):
            y = np.column_stack([per_sample(variable, predictors, "y") for variable in y.values()])
        weights = None if sample_weight is None else per_sample(sample_weight, predictors, "sample_weight")
        observed, metric = (
            per_sample(y, predictors, "y", table=True),
            accuracy_score if is_classifier(self) else r2_score,
        )
        return metric(observed, to_host(self.predict(X)), sample_weight=weights)


class LinearModel(CurveEstimator):
    """An estimator whose outputs are ``intercept_`` + ∫X·``slope_`` + covariates·``coef_``.

    A subclass's ``fit`` ends by calling `_adopt`.
    """

    outputs_: Outputs
    # What the outputs are, when there are several.
    _dimension = "response"

    def _adopt(
        self, layout: Layout, outputs: Outputs, coefficients: np.ndarray, intercepts: np.ndarray
    ) -> None:
        """Become the model ``rows @ coefficients + intercepts``, with a column for each output."""
        self._remember(layout)
        self.outputs_ = outputs
        self.coefficients_ = coefficients
        self.intercept_ = float(intercepts[0]) if outputs.single else intercepts

    @property
    def slopes_(self) -> dict[str, Slope | Slopes]:
        """The slope of each curve, by the curve's name."""
        check_is_fitted(self, "layout_")
        slopes: dict[str, Slope | Slopes] = {}
        for term, span in zip(self.layout_.terms, self.layout_.spans, strict=True):
            each = {name: self._slope(term, span, column) for column, name in enumerate(self.outputs_.names)}
            slopes[term.name] = Slopes(each, self._dimension) if len(each) > 1 else next(iter(each.values()))
        return slopes

    @property
    def slope_(self) -> Any:
        """The slope function; with several outputs, a mapping from their names to their slopes."""
        slopes = self.slopes_
        if len(slopes) > 1:
            raise AttributeError(f"the model has a slope for each of {list(slopes)}; use slopes_[name]")
        return next(iter(slopes.values()))

    @property
    def coef_(self) -> Any:
        """The covariates' coefficients by name: a Series or, with several outputs, a DataFrame."""
        import pandas as pd

        check_is_fitted(self, "layout_")
        names = self.layout_.covariate_columns
        table = pd.DataFrame(self.coefficients_[: len(names)], names, list(self.outputs_.names))
        return table.iloc[:, 0] if self.outputs_.single else table

    def _slope(self, term: Term, span: slice, column: int) -> Slope:
        values = (self.coefficients_[span, column] / term.grid.weights).reshape(term.grid.shape)
        below = "·".join(filter(None, [term.units, *(axis.measure for axis in term.grid.axes)]))
        above = self.outputs_.units[column]
        units = f"{above or 1}/({below})" if "·" in below else f"{above or 1}/{below}" if below else above
        return Slope(term.grid, values, "slope", units, self._errors(term, span, column))

    def _errors(self, term: Term, span: slice, column: int) -> Callable[[], Iterator[np.ndarray]] | None:
        """Return the source of a slope's simulated errors, if the estimator has one."""
        return None

    def _linear(self, predictors: Predictors) -> Array:
        """Return α + ∫Xβ, of shape (n,) or (n, outputs), on the device of X."""
        coefficients = self.coefficients_[:, 0] if self.outputs_.single else self.coefficients_
        products = predictors.map(lambda chunk: chunk.dot(coefficients))
        predictors.report_gaps()
        return products + like(np.asarray(self.intercept_), products)

    def _labelled(
        self,
        values: Array,
        X: Any,
        predictors: Predictors,
        outputs: Outputs | None = None,
        **extra: list[str],
    ) -> Any:
        """Return outputs as they are or, if X came from xarray, with its identifiers and their units."""
        if on_device(values) or not is_instance(X, "xarray", "DataArray", "Dataset"):
            return values
        import xarray as xr

        rows = row_dimension(X)
        outputs = outputs or self.outputs_
        coords = {rows: predictors.ids, **({} if outputs.single else {self._dimension: list(outputs.names)})}
        units = set(outputs.units)
        attrs = {"units": units.pop()} if len(units) == 1 and "" not in units else {}
        name = outputs.names[0] if outputs.single else None
        return xr.DataArray(values, coords | extra, [*coords, *extra], name, attrs)
