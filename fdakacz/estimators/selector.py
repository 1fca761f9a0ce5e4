"""The choice of a few grid points, and of a few curves."""

from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace
from sklearn.utils.validation import check_is_fitted

from fdakacz.arrays.namespace import Array, like, on_device, to_host
from fdakacz.arrays.threads import blas_threads_for
from fdakacz.curves.containers import is_instance, row_dimension
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import as_responses
from fdakacz.estimators.classifier import as_labels
from fdakacz.estimators.pca import CurveTransformer, root_weights
from fdakacz.estimators.regressor import seed_of
from fdakacz.fitting.components import principal_components
from fdakacz.fitting.rows import training_rows
from fdakacz.fitting.selection import predictive_columns
from fdakacz.fitting.smoothing import Smoothing
from fdakacz.sketching.checks import require_count
from fdakacz.sketching.columns import select_columns

_DEFAULT_POINTS = 10
_EXTRA_COMPONENTS = 10  # as in select_columns


class PointSelector(CurveTransformer):
    """Keep the few grid points, such as wavelengths, that carry the signal, and find representative curves.

    With a response, the points are those from which a linear model best reproduces the fitted values of a
    penalized regression. Those values hold far less noise than the response, so the choice overfits less.
    Without one, the points and the curves are the columns and rows of a CUR decomposition: those that come
    closest to spanning all the others.

    Parameters
    ----------
    n_points : int, optional
        By default 10, or all of a shorter grid.
    n_curves : int
        How many representative curves to find.
    grid : array of shape (p,), or a pair of them, optional
        The points of an unlabelled X; by default they are even on [0, 1]. A labelled X is moved to them.
    random_state : int, Generator or None

    Attributes
    ----------
    points_ : ndarray of shape (n_points,), or for images a tuple of one per axis
        The chosen positions, in the order of X's columns.
    curves_ : ndarray of shape (n_curves,)
        The row numbers of the representative curves, the most distinctive first.

    Examples
    --------
    >>> import fdakacz as fk
    >>> meat = fk.load_dataset("tecator")
    >>> PointSelector(5).fit_transform(meat.absorbance, meat.fat).sizes
    Frozen({'sample': 215, 'wavelength': 5})
    """

    def __init__(
        self, n_points: int | None = None, *, n_curves: int = 0, grid: Any = None, random_state: Any = 0
    ) -> None:
        self.n_points = n_points
        self.n_curves = n_curves
        self.grid = grid
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the points: for responses or class labels y or, without them, for the curves' variance."""
        predictors, seed = self._training_curves(X), seed_of(self.random_state)
        layout, shape = predictors.layout, (len(predictors), predictors.layout.width)
        if len(layout.terms) > 1:
            raise ValueError(
                f"X holds {len(layout.terms)} curves; select from one, such as X[{layout.terms[0].name!r}]"
            )
        count = min(_DEFAULT_POINTS, layout.width) if self.n_points is None else self.n_points
        require_count(count, "n_points", most=layout.width)
        require_count(self.n_curves, "n_curves", least=0, most=len(predictors))
        curves = np.empty(0, dtype=int)
        with blas_threads_for(*shape):
            if y is None or self.n_curves:
                rank = min(max(count, self.n_curves) + _EXTRA_COMPONENTS, *shape)
                found = principal_components(predictors, root_weights(layout), rank, seed)
            if y is None:
                loadings = np.sqrt(found.squares)[:, None] * found.directions
                chosen = select_columns(loadings, count, random_state=seed)
            else:
                chosen = _supervised(predictors, y, count, seed)
            if self.n_curves:
                scores = to_host(predictors.map(found.scores))
                curves = select_columns(scores.T, self.n_curves, random_state=seed)
        predictors.report_gaps()
        self._remember(layout)
        # These number the points in increasing order, which need not be the order of X's columns.
        self.indices_, self.curves_ = chosen[np.argsort(self._columns(chosen))], curves
        return self

    def transform(self, X: Any) -> Any:
        """Return the values at ``points_``, of shape (n, n_points). Labelled curves keep their axis."""
        predictors, indices = self._predictors(X), self.indices_
        values = predictors.map(lambda chunk: _take_columns(chunk.matrix(), indices))
        predictors.report_gaps()
        (term,), axes = self.layout_.terms, self.layout_.terms[0].grid.axes
        if is_instance(X, "pandas", "DataFrame"):
            import pandas as pd

            names = (
                self.get_feature_names_out() if term.columns else pd.Index(self.points_, name=axes[0].name)
            )
            return pd.DataFrame(values, X.index, names)
        if is_instance(X, "skfda.representation", "FData") and len(axes) == 1:
            from skfda import FDataGrid

            order = np.argsort(indices)
            labels = {"argument_names": X.argument_names, "sample_names": X.sample_names}
            return FDataGrid(values[:, order], axes[0].points[indices[order]], **labels)
        if on_device(values) or not is_instance(X, "xarray", "DataArray", "Dataset"):
            return values
        import xarray as xr

        rows, along = row_dimension(X), axes[0].name if len(axes) == 1 else "point"
        coords = {
            axis.name: (
                along,
                points,
                {key: text for key in ("long_name", "units") if (text := getattr(axis, key))},
            )
            for axis, points in zip(axes, self._positions(), strict=True)
        }
        attrs = {"units": term.units} if term.units else {}
        return xr.DataArray(values, {rows: predictors.ids, **coords}, (rows, along), term.name, attrs)

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Return a mask of the training curves' columns, flattened for images, or their numbers."""
        check_is_fitted(self, "layout_")
        columns = self._columns(self.indices_)
        return columns if indices else np.isin(np.arange(self.n_features_in_), columns)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the chosen columns' names, or else their positions as text."""
        columns, (term,) = self.get_support(indices=True), self.layout_.terms
        if input_features is not None or term.columns:
            return np.asarray(term.columns if input_features is None else input_features, dtype=object)[
                columns
            ]
        places = zip(term.grid.axes, np.unravel_index(self.indices_, term.grid.shape), strict=True)
        spelt = [map(axis.spell, axis.points[place]) for axis, place in places]
        return np.array([", ".join(parts) for parts in zip(*spelt, strict=True)], dtype=object)

    @property
    def points_(self) -> Any:
        positions = self._positions()
        return positions[0] if len(positions) == 1 else positions

    def _positions(self) -> tuple[np.ndarray, ...]:
        check_is_fitted(self, "layout_")
        grid = self.layout_.terms[0].grid
        places = np.unravel_index(self.indices_, grid.shape)
        return tuple(axis.labels()[place] for axis, place in zip(grid.axes, places, strict=True))

    def _columns(self, indices: np.ndarray) -> np.ndarray:
        order = self.layout_.terms[0].grid.order
        return indices if order is None else order[indices]


def _supervised(predictors: Predictors, y: Any, count: int, seed: int) -> np.ndarray:
    try:
        targets = as_responses(y, predictors)[0]
    except ValueError:
        if is_instance(y, "xarray", "Dataset") or to_host(y).dtype.kind not in "OUS":
            raise
        classes, codes = as_labels(y, predictors)
        targets = np.eye(len(classes))[codes, 1 if len(classes) == 2 else 0 :]
    # Several responses count alike, whatever their units.
    targets = targets / np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), 1)
    smoothing = Smoothing()
    rows = training_rows(predictors, targets, np.ones(len(targets)), None, smoothing, seed)
    posteriors = [posterior for posterior, _ in rows.fit(smoothing)]
    factor = posteriors[0].data.factor
    fitted = factor @ np.column_stack([posterior.coefficients for posterior in posteriors])
    return predictive_columns(factor[:, 1:], fitted, count)


def _take_columns(rows: Array, indices: np.ndarray) -> Array:
    xp = array_namespace(rows)
    return xp.take(rows, like(indices, rows, xp.int64), axis=1)
