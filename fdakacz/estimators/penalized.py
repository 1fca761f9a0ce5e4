"""The penalized least-squares estimator."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fdakacz.arrays.linalg import require_factorable
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import as_responses, as_weights
from fdakacz.estimators.regressor import seed_of
from fdakacz.estimators.streaming import ExactStreaming
from fdakacz.fitting.novelty import thinned
from fdakacz.fitting.regression import Solver, fit_responses, solve_directly
from fdakacz.fitting.rows import training_rows
from fdakacz.fitting.shapes import Shape
from fdakacz.fitting.sketches import ReducedSmoothing, RowSketch, as_reduction, reduced
from fdakacz.fitting.smoothing import Smoothing
from fdakacz.sketching.checks import require_choice


class PenalizedRegressor(ExactStreaming):
    """Minimize (1/n)Σ(y − α − ∫Xβ)² + λJ(β), with the kernel of J learnt from the data by default.

    ``PenalizedRegressor(kernel=Sobolev(2), penalty="gcv")`` is the estimator of Yuan and Cai (2010).
    A fit of n curves at p points costs O(np·min(n, p)), and less if many curves have a low rank.

    Parameters
    ----------
    kernel : kernel, function k(s, t), or dict of them by curve, optional
        By default smooth, bumpy and rough kernels are each adapted to the data, and weighed by their
        marginal likelihood.
    penalty : {"reml", "gcv", "loo"} or float
        How λ is chosen, or its value for the domain mapped to [0, 1]. A value needs a stated norm, so
        with one the default kernel is ``Sobolev(2)``.
    null_space : {"free", "penalized"}
        Whether J is the kernel's seminorm, which leaves its polynomials alone, or the norm ‖β‖²_K.
    loss : {"auto", "squared", "robust"}
        "robust" gives less weight to every residual beyond 3 standard deviations. "auto" does so only for
        gross ones, and only with a learnt kernel.
    constraint : str, (low, high), list of these, or dict of them by curve, optional
        "nonnegative", "nonpositive", "increasing", "decreasing", "convex", "concave", or bounds in the
        slope's units, of which one may be None. The kernel and λ are chosen without it, at a further cost of
        O(p³). Bands do not assume it: they widen by as much as it moves the slope.
    reduction : int, Reduction or RowSketch, optional
        For very fine grids and images, choose the kernel and λ in this many random dimensions of the curves.
        With a stated kernel the slope then comes from the reduction's recovery; with a learnt one it is
        the fit in those dimensions, which should hold all but the curves' noise. For very many curves, a
        :class:`RowSketch` fits a few mixtures of them.
    grid : array of shape (p,), a pair of them, or a dict of either by curve, optional
        The points of an unlabelled X; by default they are even on [0, 1]. A labelled X is moved to them.
    random_state : int, Generator or None
        Draws the reduction, and the pilot of a fit to many curves.

    Attributes
    ----------
    slope_ : Slope
    slopes_ : dict of Slope
        By curve, when X holds several.
    intercept_ : float
    coef_ : pandas.Series
        The covariates' coefficients.
    penalty_ : float

    Examples
    --------
    >>> import fdakacz as fk
    >>> meat = fk.load_dataset("tecator")
    >>> model = PenalizedRegressor().fit(meat.absorbance[:170], meat.protein[:170])
    >>> round(model.score(meat.absorbance[170:], meat.protein[170:]), 1)
    1.0
    """

    def __init__(
        self,
        kernel: Any = None,
        penalty: float | str = "reml",
        *,
        null_space: str = "free",
        loss: str = "auto",
        constraint: Any = None,
        reduction: Any = None,
        grid: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.penalty = penalty
        self.null_space = null_space
        self.loss = loss
        self.constraint = constraint
        self.reduction = reduction
        self.grid = grid
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        if isinstance(self.reduction, RowSketch):
            return self._fit_sketch(X, y, sample_weight, groups)
        super().fit(X, y, sample_weight, groups)
        if stopped := [fit.solution.reason for fit in self.fits_ if not fit.solution.converged]:
            warnings.warn(f"the slope is approximate: {stopped[0]}", ConvergenceWarning, stacklevel=2)
        return self

    fit.__doc__ = ExactStreaming.fit.__doc__

    def _fit_sketch(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        if groups is not None or self.loss not in ("auto", "squared"):
            raise ValueError("a RowSketch mixes the curves, so it serves neither groups nor a robust loss")
        predictors, seed = Predictors.for_fit(X, self.grid), seed_of(self.random_state)
        (targets, outputs), layout = as_responses(y, predictors), predictors.layout
        weights, smoothing = as_weights(sample_weight, predictors), self._smoothing()
        usable = np.flatnonzero(weights)
        if len(usable) <= self.reduction.size:
            return super().fit(X, y, sample_weight)
        require_factorable(len(predictors), layout.width)
        solvers = [self._solver(predictors, column, weights, seed) for column in targets.T]
        mixed, targets = self.reduction.mix(predictors, targets, weights, seed)
        rows = training_rows(mixed, targets, np.ones(len(mixed)), None, smoothing, seed)
        # A mixture is no sample of the user's, so it has no place in the diagnostics.
        fits = [
            replace(fit, diagnostics=None)
            for fit in fit_responses(mixed, rows, smoothing, "squared", solvers)
        ]
        typical = predictors.take(thinned(usable))
        self.n_filled_ = predictors.report_gaps()
        self._adopt_fits(layout, outputs, fits, typical)
        return self

    def _smoothing(self) -> Smoothing:
        require_choice(self.null_space, ("free", "penalized"), "null_space")
        smoothing = Smoothing(self.kernel, self.penalty, self.null_space == "free")
        if self.reduction is None or isinstance(self.reduction, RowSketch):
            return smoothing
        if self.constraint is not None:
            raise ValueError("a constraint needs every dimension of the slope; leave reduction out")
        return reduced(smoothing, as_reduction(self.reduction), seed_of(self.random_state))

    def _solver(self, predictors: Predictors, y: np.ndarray, weights: np.ndarray, seed: int) -> Solver:
        if self.constraint is not None:
            return Shape.of(self.constraint, predictors.layout).solve
        smoothing = self._smoothing()
        if isinstance(smoothing, ReducedSmoothing) and not smoothing.learnt:
            return smoothing.recover
        return solve_directly
