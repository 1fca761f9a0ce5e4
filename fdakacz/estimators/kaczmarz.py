"""The Kaczmarz estimator."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fdakacz.curves.predictors import Predictors
from fdakacz.curves.terms import Layout
from fdakacz.estimators.regressor import seed_of
from fdakacz.estimators.streaming import StreamingRegressor
from fdakacz.fitting.iterating import iterate_textbook, iterate_whitened
from fdakacz.fitting.outliers import LOSSES
from fdakacz.fitting.regression import Solver
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Smoothing
from fdakacz.fitting.stream import Rule, Stream
from fdakacz.rkhs.kernels import Sobolev
from fdakacz.sketching.checks import require_choice
from fdakacz.solvers.steps import FiniteHorizon, step_sizes


class KaczmarzRegressor(StreamingRegressor):
    """Estimate the slope by β ← β + η (y_k − ∫X_kβ) a_k/‖a_k‖², with a_k = ∫X_k(s)K_s ds, from β = 0.

    The slope is always an iterate or an average of iterates. By default K is adapted to the data first: a
    pilot, which is a penalized fit, decides how far each direction deserves to be fitted, and the kernel is
    rescaled so that the iteration gets that far in a fixed number of steps. A step costs O(directions).

    ``partial_fit`` takes one step for each curve, in bounded memory. Whenever the stream has doubled, its
    pilot is refitted, from a random sample of 2,048 curves and running sums over all of them, and the
    iteration goes on from the pilot's slope. A stream takes ``step`` and ``average``, but no ``order``,
    ``update``, ``passes`` or ``sparsity``.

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
    forgetting : float in (0, 1]
        For ``partial_fit``: each new row multiplies the weight of the earlier ones by this, so that the slope
        follows about the last 1/(1 − forgetting) rows. ``fit`` ignores it.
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
        forgetting: float = 1.0,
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
        self.forgetting = forgetting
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

    def _streams(self, layout: Layout, first: Sample) -> tuple[Stream, ...]:
        if streams := vars(self).get("streams_"):
            rule = self._rule(layout, streams[0].rule.seed)
            if rule.precondition != streams[0].rule.precondition:
                raise ValueError("precondition changed in the middle of a stream; start again from a clone")
            return tuple(stream if stream.rule == rule else replace(stream, rule=rule) for stream in streams)
        rule = self._rule(layout, seed_of(self.random_state))
        if fits := vars(self).get("fits_"):
            return tuple(Stream.resume(layout, rule, fit) for fit in fits)
        return tuple(Stream.start(layout, rule, level) for level in first.targets[0])

    def _rule(self, layout: Layout, seed: int) -> Rule:
        for name in ("order", "update", "passes", "sparsity"):
            if (value := getattr(self, name)) is not None and (name != "sparsity" or value):
                raise ValueError(
                    f"{name} is {value!r}, but partial_fit takes one plain step for each row as it arrives; "
                    f"leave {name} out, or use fit"
                )
        step = 1.0 if self.step is None else self.step
        average: Any = self.average or ("none" if self.precondition else "polynomial")
        if isinstance(step, FiniteHorizon) or average == "tail":
            raise ValueError(
                'FiniteHorizon steps and average="tail" need the number of rows, which a stream lacks; '
                'use Decaying(...) and average="polynomial"'
            )
        require_choice(average, ("none", "uniform", "polynomial"), "average")
        require_choice(self.loss, LOSSES, "loss")
        if self.step is not None and not 0 < step_sizes(step, np.ones(1), 1)[0] < 2:
            raise ValueError(f"step is {step} but the iteration converges only for steps in (0, 2); try 1")
        if not (isinstance(self.forgetting, Real) and 0 < float(self.forgetting) <= 1):
            raise ValueError(f"forgetting is {self.forgetting!r} but must lie in (0, 1]; try 0.999")
        if not self.precondition and (layout.covariates or self.forgetting < 1):
            raise ValueError(
                "on a stream, the textbook iteration serves neither covariates nor forgetting; "
                "leave precondition=True"
            )
        smoothing = self._smoothing()
        loss = "squared" if self.loss == "auto" and not smoothing.learnt else self.loss  # as in fit
        return Rule(smoothing, bool(self.precondition), step, average, float(self.forgetting), loss, seed)
