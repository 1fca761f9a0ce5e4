"""The penalized least-squares estimator."""

from typing import Any

import numpy as np

from fdakacz.curves.predictors import Predictors
from fdakacz.estimators.streaming import ExactStreaming
from fdakacz.fitting.regression import Solver, solve_directly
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
    grid : array of shape (p,), a pair of them, or a dict of either by curve, optional
        The points of an unlabelled X; by default they are even on [0, 1]. A labelled X is moved to them.
    random_state : int, Generator or None
        Draws the pilot of a fit to many curves.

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
        grid: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.penalty = penalty
        self.null_space = null_space
        self.loss = loss
        self.grid = grid
        self.random_state = random_state

    def _smoothing(self) -> Smoothing:
        require_choice(self.null_space, ("free", "penalized"), "null_space")
        return Smoothing(self.kernel, self.penalty, self.null_space == "free")

    def _solver(self, predictors: Predictors, y: np.ndarray, weights: np.ndarray, seed: int) -> Solver:
        return solve_directly
