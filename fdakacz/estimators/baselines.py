"""The two classical estimators: regression on principal components, and partial least squares."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from fdakacz.arrays.linalg import require_factorable
from fdakacz.arrays.threads import blas_threads_for
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import as_groups, as_responses
from fdakacz.estimators.linear import LinearModel, MatchedScore
from fdakacz.estimators.pca import root_weights
from fdakacz.estimators.regressor import seed_of
from fdakacz.fitting.components import principal_components
from fdakacz.sketching.checks import require_count

# The custom in chemometrics.
_MOST_COMPONENTS, _FOLDS = 25, 10
# Variation below this share of the size of the values is rounding error.
_ROUNDING = 1e-12


class ComponentRegressor(MatchedScore, RegressorMixin, LinearModel):
    """Least squares on the first few of a sequence of components of the curves."""

    def __init__(self, n_components: int | None = None, *, grid: Any = None, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.grid = grid
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.three_d_array = True
        return tags

    def _steps(self, curves: np.ndarray, y: np.ndarray, count: int, seed: int) -> np.ndarray:
        """Return what each component adds to the coefficients, in ``count`` columns or fewer."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Estimate the intercept and the slope. Rows of one of the ``groups`` are held out together.

        X and y are as for :class:`PenalizedRegressor`. The curves are read into memory.
        """
        predictors = Predictors.for_fit(X, self.grid)
        targets, outputs = as_responses(y, predictors)
        codes, layout, seed = as_groups(groups, predictors), predictors.layout, seed_of(self.random_state)
        if self.n_components is not None:
            require_count(self.n_components, "n_components")
        if len(predictors) < 2:
            raise ValueError("there is 1 sample, but a slope needs at least 2; pass more curves")
        require_factorable(len(predictors), layout.width)
        rows, skipped = predictors.take(), layout.spans[0].start
        scales = np.concatenate([np.ones(skipped), root_weights(layout)])
        # Each curve and each covariate gets the same spread, so that their units do not matter.
        for span in [*(slice(k, k + 1) for k in range(skipped)), *layout.spans]:
            scales[span] /= np.linalg.norm((rows[:, span] - rows[0, span]) * scales[span]) or 1
        table = np.column_stack([np.ones(len(rows)), (rows - rows[0]) * scales])
        with blas_threads_for(*rows.shape):
            counts = [
                self.n_components or self._choose(table, y, 1 + skipped, codes, seed) for y in targets.T
            ]
            paths = [
                self._path(table, y, 1 + skipped, k, seed) for y, k in zip(targets.T, counts, strict=True)
            ]
        ends = np.column_stack([path[:, -1] for path in paths])
        coefficients, used = ends[1:] * scales[:, None], np.array([path.shape[1] - 1 for path in paths])
        self.n_filled_ = predictors.report_gaps()
        self._adopt(layout, outputs, coefficients, ends[0] - rows[0] @ coefficients)
        self.n_components_ = int(used[0]) if outputs.single else used
        return self

    def predict(self, X: Any) -> Any:
        """Return α + ∫Xβ, of shape (n,) or (n, responses)."""
        predictors = self._predictors(X)
        return self._labelled(self._linear(predictors), X, predictors)

    def _path(self, table: np.ndarray, y: np.ndarray, free: int, most: int, seed: int) -> np.ndarray:
        """Return the coefficients with 0, 1, 2, ... components beside the first ``free`` columns."""
        both = np.column_stack([table[:, free:], y])
        loadings = np.linalg.lstsq(table[:, :free], both)[0]
        rest = both - table[:, :free] @ loadings
        curves, response = rest[:, :-1], rest[:, -1]
        # A sketch shows the rank, up to the most that is wanted, for far less than a factorization costs.
        sketch = curves @ np.random.default_rng(seed).standard_normal((curves.shape[1], most))
        count = int(np.linalg.matrix_rank(sketch, _ROUNDING * np.linalg.norm(both[:, :-1])))
        path, size = np.zeros((curves.shape[1], 1)), np.linalg.norm(response)
        if count and size > _ROUNDING * np.linalg.norm(y):
            steps = size * self._steps(curves, response / size, count, seed)
            path = np.cumulative_sum(steps, axis=1, include_initial=True)
        return np.vstack([loadings[:, -1:] - loadings[:, :-1] @ path, path])

    def _choose(
        self, table: np.ndarray, y: np.ndarray, free: int, groups: np.ndarray | None, seed: int
    ) -> int:
        """Return the number of components, at least 1, with the least cross-validated error."""
        groups = np.arange(len(y)) if groups is None else groups
        if not groups.any():
            raise ValueError("there is 1 group, but cross-validation needs at least 2; pass n_components")
        folds = (np.random.default_rng(seed).permutation(groups.max() + 1) % _FOLDS)[groups]
        counts, errors = np.arange(1, _MOST_COMPONENTS + 1), np.zeros(_MOST_COMPONENTS)
        for fold in np.unique(folds):
            held = folds == fold
            path = self._path(table[~held], y[~held], free, _MOST_COMPONENTS, seed)
            errors += np.sum((table[held] @ path - y[held, None]) ** 2, axis=0).take(counts, mode="clip")
        return int(counts[errors.argmin()])


class PCRegressor(ComponentRegressor):
    """Regress the response on the leading scores of :class:`FunctionalPCA`.

    Covariates are regressed out of the curves and the response first, and are not shrunk.

    Parameters
    ----------
    n_components : int, optional
        By default up to 25, chosen by ten-fold cross-validation. No more are used than the curves have.
    grid : array of shape (p,), a pair of them, or a dict of either by curve, optional
        The points of an unlabelled X; by default they are even on [0, 1]. A labelled X is moved to them.
    random_state : int, Generator or None
        Draws the folds.

    Attributes
    ----------
    slope_, slopes_, intercept_, coef_
        As in :class:`PenalizedRegressor`, but the slope has no band.
    n_components_ : int

    Examples
    --------
    >>> import fdakacz as fk
    >>> fuel = fk.load_dataset("gasoline")
    >>> round(PCRegressor(4).fit(fuel.absorbance, fuel.octane).score(fuel.absorbance, fuel.octane), 2)
    0.98
    """

    def _steps(self, curves: np.ndarray, y: np.ndarray, count: int, seed: int) -> np.ndarray:
        found = principal_components(Predictors.for_fit(curves), np.ones(curves.shape[1]), count, seed)
        scores = curves @ found.directions.T
        return found.directions.T * (y @ scores / np.sum(scores**2, axis=0))


class PLSRegressor(ComponentRegressor):
    """Partial least squares: regress on the components of the curves that covary most with the response.

    This is scikit-learn's ``PLSRegression(scale=False)`` under the inner product ∫XY, for each response on
    its own. The parameters and attributes are those of :class:`PCRegressor`.

    Examples
    --------
    >>> import fdakacz as fk
    >>> fuel = fk.load_dataset("gasoline")
    >>> PLSRegressor().fit(fuel.absorbance, fuel.octane).slope_
    <Slope on wavelength from 900 to 1700 (401 points)>
    """

    def _steps(self, curves: np.ndarray, y: np.ndarray, count: int, seed: int) -> np.ndarray:
        from sklearn.cross_decomposition import PLSRegression

        with warnings.catch_warnings():
            # Once the fit is exact, scikit-learn stops and says so.
            warnings.filterwarnings("ignore", "y residual is constant")
            pls = PLSRegression(count, scale=False).fit(curves, y)
        return (pls.x_rotations_ * pls.y_loadings_)[:, : len(pls.n_iter_)]
