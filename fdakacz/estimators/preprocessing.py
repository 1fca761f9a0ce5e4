"""The usual steps for spectra. Each keeps the axis, so that the next step and the slope still have it."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fdakacz.arrays.chunks import read
from fdakacz.arrays.namespace import on_device, to_host
from fdakacz.curves.containers import is_instance, labelled
from fdakacz.curves.curves import Curves
from fdakacz.curves.grid import Axis, Grid, as_numbers
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.terms import Layout, Term
from fdakacz.estimators.linear import CurveEstimator
from fdakacz.sketching.checks import require_count


class CurveTransformer(TransformerMixin, CurveEstimator):
    """A step that maps curves to curves, in memory. Covariates pass through it.

    A plain array with no ``grid`` gives a plain array; anything else gives xarray, with the axis.
    """

    grid: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the grid, to which later curves are moved before they are transformed."""
        predictors = Predictors.for_fit(X, self.grid)
        for term in predictors.layout.terms:
            if len(term.grid.axes) > 1:
                raise ValueError(
                    f"{type(self).__name__} serves curves, but {term.name} holds images; omit it"
                )
        self._check(predictors)
        self._remember(predictors.layout)
        self.labelled_ = self.grid is not None or not (
            isinstance(X, np.ndarray | list | tuple) or on_device(X)
        )
        return self

    def transform(self, X: Any) -> Any:
        """Return the transformed curves."""
        import xarray as xr

        predictors = self._predictors(X)
        arrays = {}
        for term, curves in zip(self.layout_.terms, predictors.curves, strict=True):
            in_memory = replace(curves, values=to_host(read(curves.values, slice(0, len(predictors)))))
            values, axis, units = self._apply(in_memory, term, predictors.ids)
            arrays[term.name] = labelled(values, Grid((axis,)), predictors.ids, term.name, units)
        predictors.report_gaps()
        if not is_instance(X, "xarray", "Dataset"):
            (array,) = arrays.values()
            return array if self.labelled_ else array.values
        names = [covariate.name for covariate in self.layout_.covariates]
        covariates = {name: ("sample", np.atleast_1d(X[name].values)) for name in names}
        return xr.Dataset(arrays | covariates)

    def _check(self, predictors: Predictors) -> None:
        """Refuse settings or curves that the step cannot serve."""
        predictors.fold(lambda chunk: chunk.matrix() is None, max)

    def _apply(self, curves: Curves, term: Term, ids: np.ndarray) -> tuple[np.ndarray, Axis, str]:
        """Return the new values, their axis and their units."""
        raise NotImplementedError


class SNV(CurveTransformer):
    """The standard normal variate: each curve less its mean, over its standard deviation.

    It removes the offset and the scale that light scatter gives a spectrum. A constant curve becomes zero.

    Parameters
    ----------
    grid : array of shape (p,), optional
        The points of an unlabelled X.

    Examples
    --------
    >>> SNV().fit_transform([[1.0, 2.0, 3.0], [10.0, 30.0, 50.0]])
    array([[-1.,  0.,  1.],
           [-1.,  0.,  1.]])
    """

    def __init__(self, *, grid: Any = None) -> None:
        self.grid = grid

    def _apply(self, curves: Curves, term: Term, ids: np.ndarray) -> tuple[np.ndarray, Axis, str]:
        values = curves.complete(ids)
        values = values - values[:, :1]  # so that a constant curve becomes exactly zero
        values -= values.mean(axis=1, keepdims=True)
        spread = values.std(axis=1, ddof=1, keepdims=True)
        return values / np.where(spread > 0, spread, 1), term.grid.axes[0], ""


class SavitzkyGolay(CurveTransformer):
    """A smoothed derivative, from a polynomial fitted to a moving window, by SciPy's ``savgol_filter``.

    Parameters
    ----------
    derivative : {0, 1, 2}
        With respect to the axis, in its units. 0 only smooths.
    window : int
        An odd number of points. A shorter grid is taken whole.
    degree : int
        Of the polynomial, at least ``derivative``.
    grid : array of shape (p,), optional
        The points of an unlabelled X.

    Examples
    --------
    >>> t = np.arange(5.0)
    >>> SavitzkyGolay(1, window=3, grid=t).fit_transform([t**2 + t]).values.round(9)
    array([[1., 3., 5., 7., 9.]])
    """

    def __init__(self, derivative: int = 1, window: int = 11, degree: int = 2, *, grid: Any = None) -> None:
        self.derivative = derivative
        self.window = window
        self.degree = degree
        self.grid = grid

    def _check(self, predictors: Predictors) -> None:
        require_count(self.derivative, "derivative", least=0, most=2)
        require_count(self.degree, "degree", least=max(self.derivative, 1))
        require_count(self.window, "window", least=self.degree + 1)
        if self.window % 2 == 0:
            raise ValueError(f"window is {self.window} but must be odd; try {self.window + 1}")
        super()._check(predictors)

    def _apply(self, curves: Curves, term: Term, ids: np.ndarray) -> tuple[np.ndarray, Axis, str]:
        from scipy.signal import savgol_filter

        (axis,) = term.grid.axes
        window = min(self.window, len(axis))
        # The filter differentiates by the point's number; the chain rule turns that into t.
        table = np.vstack([axis.points - axis.points[0], curves.complete(ids)])

        def filtered(order: int) -> tuple[np.ndarray, np.ndarray]:
            result = savgol_filter(table, window, min(self.degree, window - 1), order)
            return result[0], result[1:]

        speed, values = filtered(min(self.derivative, 1))
        if self.derivative == 0:
            return values, axis, term.units
        if speed.min() <= 0:
            raise ValueError("the grid's steps change too abruptly to differentiate; pass an even grid=")
        values = values / speed
        if self.derivative == 2:
            acceleration, bends = filtered(2)
            values = (bends - values * acceleration) / speed**2
        per = f"{axis.measure}{'²' * (self.derivative - 1)}"
        return values, axis, f"{term.units or 1}/{per}" if axis.measure else term.units


class Crop(CurveTransformer):
    """Keep the part of the axis from ``low`` to ``high``. Later curves need cover only that part.

    Parameters
    ----------
    low, high : number, date or None
        In either order. None is the end of the axis.
    grid : array of shape (p,), optional
        The points of an unlabelled X.

    Examples
    --------
    >>> import fdakacz as fk
    >>> Crop(900, 1000).fit_transform(fk.load_dataset("tecator").absorbance).sizes["wavelength"]
    50
    """

    def __init__(self, low: Any = None, high: Any = None, *, grid: Any = None) -> None:
        self.low = low
        self.high = high
        self.grid = grid

    def _check(self, predictors: Predictors) -> None:
        cropped = self._cropped(predictors.layout)
        for curves, term in zip(predictors.curves, cropped.terms, strict=True):
            values = to_host(read(curves.values, slice(0, len(predictors))))
            self._apply(Curves(values, curves.stored, term.grid), term, predictors.ids)

    def _cropped(self, layout: Layout) -> Layout:
        terms = []
        for term in layout.terms:
            (axis,) = term.grid.axes
            pairs = zip((self.low, self.high), (-np.inf, np.inf), strict=True)
            low, high = sorted(
                default if end is None else float(as_numbers(end)[0]) for end, default in pairs
            )
            kept = axis.points[(axis.points >= low) & (axis.points <= high)]
            if len(kept) < 2:
                raise ValueError(
                    f"the range {self.low} to {self.high} holds {len(kept)} points of {term.name}, "
                    f"which runs from {axis.extent}; choose a range that holds at least 2"
                )
            terms.append(replace(term, grid=Grid((replace(axis, stored=kept),))))
        return replace(layout, terms=tuple(terms))

    def _predictors(self, X: Any) -> Predictors:
        check_is_fitted(self, "layout_")
        return Predictors.for_model(X, self.layout_, type(self).__name__, self._cropped(self.layout_))

    def _apply(self, curves: Curves, term: Term, ids: np.ndarray) -> tuple[np.ndarray, Axis, str]:
        # Cutting before filling lets values outside the range be missing.
        (have,), (want,) = curves.stored.axes, curves.grid.axes
        first = max(np.searchsorted(have.points, want.points[0], side="right") - 1, 0)
        columns = np.argsort(have.stored)[first : np.searchsorted(have.points, want.points[-1]) + 1]
        stored = Grid((replace(have, stored=have.stored[columns]),))
        return (
            replace(curves, values=curves.values[:, columns], stored=stored).complete(ids),
            want,
            term.units,
        )
