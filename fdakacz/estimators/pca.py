"""Functional principal component analysis."""

from numbers import Real
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fdakacz.arrays.namespace import Array, as_float, like
from fdakacz.arrays.threads import blas_threads_for
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.terms import Layout
from fdakacz.estimators.linear import CurveEstimator
from fdakacz.estimators.regressor import seed_of
from fdakacz.fitting.components import principal_components
from fdakacz.rkhs.slope import Slope, Slopes
from fdakacz.sketching.checks import require_count


class CurveTransformer(TransformerMixin, CurveEstimator):
    """A transformer of curves alone, without covariates."""

    grid: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _training_curves(self, X: Any) -> Predictors:
        predictors = Predictors.for_fit(X, self.grid)
        if predictors.layout.covariates:
            raise ValueError(
                f"{predictors.layout.covariates[0].name} is a covariate, but {type(self).__name__} takes "
                f"only curves; pass X[{predictors.layout.terms[0].name!r}]"
            )
        if len(predictors) < 2:
            raise ValueError("there is 1 sample, but curves can only vary among 2 or more; pass more curves")
        return predictors


class FunctionalPCA(CurveTransformer):
    """Write each curve as X = μ + Σ ξₖφₖ, with φₖ the orthonormal functions of greatest variance.

    The scores are ξₖ = ∫(X − μ)φₖ. A randomized SVD finds k components in at most nine passes, each at
    O(npk) and a chunk at a time, so the curves need not fit in memory. Small data get a full SVD.

    Parameters
    ----------
    n_components : int or float
        How many components, or the share of the variance, below 1, that they must explain.
    grid : array of shape (p,), a pair of them, or a dict of either by curve, optional
        The points of an unlabelled X; by default they are even on [0, 1]. A labelled X is moved to them.
    random_state : int, Generator or None

    Attributes
    ----------
    components_ : Slopes
        φₖ, named "pc1", "pc2" and so on. With several curves in X, a dict of them by curve: their parts of
        the joint components, for which the curves should be in comparable units.
    mean_ : Slope
        μ, or a dict of them by curve.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components_,)
    n_components_ : int

    Examples
    --------
    >>> import fdakacz as fk
    >>> temperature = fk.load_dataset("weather").temperature
    >>> pca = FunctionalPCA(0.95).fit(temperature)
    >>> pca.explained_variance_ratio_.round(2)
    array([0.88, 0.08])
    >>> pca.transform(temperature).shape
    (35, 2)
    """

    def __init__(self, n_components: int | float = 0.99, *, grid: Any = None, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.grid = grid
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the mean and the components of curves or images. ``y`` is ignored."""
        predictors, wanted = self._training_curves(X), self.n_components
        shape = len(predictors), predictors.layout.width
        if isinstance(wanted, Real) and 0 < wanted < 1:
            wanted = float(wanted)
        else:
            require_count(wanted, "n_components, unless a share below 1,", most=min(shape))  # type: ignore[arg-type]
        with blas_threads_for(*shape):
            found = principal_components(
                predictors, root_weights(predictors.layout), wanted, seed_of(self.random_state)
            )
        predictors.report_gaps()
        self._remember(predictors.layout)
        self.decomposition_, self.n_components_ = found, len(found.squares)
        self.explained_variance_ = found.squares / (len(predictors) - 1)
        self.explained_variance_ratio_ = found.squares / (found.total or 1)
        return self

    def transform(self, X: Any) -> Array:
        """Return the scores, of shape ``(n, n_components_)``, on the device of X."""
        predictors = self._predictors(X)
        scores = predictors.map(self.decomposition_.scores)
        predictors.report_gaps()
        return scores

    def inverse_transform(self, X: Any) -> Any:
        """Return the curves μ + Σ ξₖφₖ of scores X, with their points in the order of the training data's.

        With several curves the result is a dict of them by name.
        """
        check_is_fitted(self, "layout_")
        scores, found = as_float(X), self.decomposition_
        if scores.ndim != 2 or scores.shape[1] != self.n_components_:
            raise ValueError(f"the scores have shape {scores.shape}; pass (n, {self.n_components_}) of them")
        table, curves = np.vstack([found.mean, found.directions / found.scales]), {}
        for term, span in zip(self.layout_.terms, self.layout_.spans, strict=True):
            own = (
                table[:, span] if term.grid.order is None else table[:, span][:, np.argsort(term.grid.order)]
            )
            flat = like(own[0], scores) + scores @ like(own[1:], scores)
            curves[term.name] = array_namespace(flat).reshape(flat, (-1, *term.grid.shape))
        return _unless_single(curves)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the scores: "pc1", "pc2" and so on."""
        check_is_fitted(self, "layout_")
        return np.array([f"pc{k + 1}" for k in range(self.n_components_)], dtype=object)

    @property
    def components_(self) -> Any:
        names, found = self.get_feature_names_out(), self.decomposition_
        each = [self._functions(row, "component", False) for row in found.directions / found.scales]
        return _unless_single(
            {
                curve: Slopes({name: own[curve] for name, own in zip(names, each, strict=True)}, "component")
                for curve in each[0]
            }
        )

    @property
    def mean_(self) -> Any:
        check_is_fitted(self, "layout_")
        return _unless_single(self._functions(self.decomposition_.mean, "mean", True))

    def _functions(self, row: np.ndarray, name: str, has_units: bool) -> dict[str, Slope]:
        return {
            term.name: Slope(term.grid, row[span].reshape(term.grid.shape), name, term.units * has_units)
            for term, span in zip(self.layout_.terms, self.layout_.spans, strict=True)
        }


def root_weights(layout: Layout) -> np.ndarray:
    """Return the factors that make the dot product of the curves' values their integral ∫XY."""
    return np.sqrt(np.concatenate([term.grid.weights for term in layout.terms]))


def _unless_single(by_curve: dict[str, Any]) -> Any:
    return by_curve if len(by_curve) > 1 else next(iter(by_curve.values()))
