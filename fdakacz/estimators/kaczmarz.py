"""The Kaczmarz estimator."""

from typing import Any

import numpy as np

from fdakacz.curves.predictors import Predictors
from fdakacz.estimators.regressor import SlopeRegressor
from fdakacz.fitting.iterating import iterate_textbook, iterate_whitened
from fdakacz.fitting.regression import Solver
from fdakacz.fitting.smoothing import Smoothing
from fdakacz.rkhs.kernels import Sobolev


class KaczmarzRegressor(SlopeRegressor):
    """Estimate the slope by β ← β + η (y_k − ∫X_kβ) a_k/‖a_k‖², with a_k = ∫X_k(s)K_s ds, from β = 0.

    The slope is always an iterate or an average of iterates. By default K is adapted to the data first: a
    pilot, which is a penalized fit, decides how far each direction deserves to be fitted, and the kernel is
    rescaled so that the iteration gets that far in a fixed number of steps. A step costs O(directions).

    Parameters
    ----------
    kernel : kernel, function k(s, t), or dict of them by curve, optional
        By default it is learnt on the pilot or, for the textbook iteration, ``Sobolev(1)``.
    precondition : bool
        False runs the textbook iteration on the centred curves: by default 50 shuffled passes with η = 1,
        averaged over the last half. The pilot then serves only the bands.
    order, step, average, update, passes, sparsity : optional
        As in :func:`fdakacz.solvers.kaczmarz`. The default of each is chosen to suit the others.
        ``sparsity`` needs ``precondition=False``, and makes the default kernel ``Sobolev(0)``.
    loss : {"auto", "squared", "robust"}
        As in :class:`PenalizedRegressor`. The textbook iteration treats every row alike.
    grid : array of shape (p,), a pair of them, or a dict of either by curve, optional
        The points of an unlabelled X; by default they are even on [0, 1]. A labelled X is moved to them.
    random_state : int, Generator or None

    Attributes
    ----------
    slope_ : Slope
    slopes_ : dict of Slope
        By curve, when X holds several.
    intercept_ : float
    coef_ : pandas.Series
        The covariates' coefficients.
    solution_ : Solution
        How and why the iteration stopped.

    Examples
    --------
    >>> import fdakacz as fk
    >>> meat = fk.load_dataset("tecator")
    >>> model = KaczmarzRegressor().fit(meat.absorbance, meat.fat)
    >>> model.slope_
    <Slope on wavelength from 850 to 1050 (100 points)>
    >>> model.predict_interval(meat.absorbance[:3]).shape
    (3, 2)
    """

    def __init__(
        self,
        kernel: Any = None,
        *,
        precondition: bool = True,
        order: Any = None,
        step: Any = None,
        average: str | None = None,
        update: Any = None,
        passes: float | None = None,
        sparsity: float = 0.0,
        loss: str = "auto",
        grid: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.precondition = precondition
        self.order = order
        self.step = step
        self.average = average
        self.update = update
        self.passes = passes
        self.sparsity = sparsity
        self.loss = loss
        self.grid = grid
        self.random_state = random_state

    def _smoothing(self) -> Smoothing:
        if self.precondition:
            if self.sparsity:
                raise ValueError("sparsity acts on the slope's own values; pass precondition=False with it")
            return Smoothing(self.kernel)
        if self.loss == "robust":
            raise ValueError('loss="robust" needs the pilot\'s weights; leave precondition=True')
        return Smoothing(
            Sobolev(0 if self.sparsity else 1) if self.kernel is None else self.kernel, free=False
        )

    def _solver(self, predictors: Predictors, y: np.ndarray, weights: np.ndarray, seed: int) -> Solver:
        names = ("order", "step", "average", "update", "passes", "sparsity")
        settings = {name: value for name in names if (value := getattr(self, name)) is not None}
        settings["random_state"] = seed
        if self.precondition:
            return lambda rows, posterior: iterate_whitened(rows, posterior, settings)
        return lambda rows, posterior: iterate_textbook(predictors, y, weights, posterior, settings)
