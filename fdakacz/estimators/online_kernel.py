"""Nonlinear regression on vectors or curves by the online kernel algorithm."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from fdakacz.arrays.linalg import require_factorable
from fdakacz.arrays.namespace import to_host
from fdakacz.arrays.threads import blas_threads_for
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import as_responses
from fdakacz.curves.terms import Layout
from fdakacz.estimators.linear import CurveEstimator, MatchedScore
from fdakacz.estimators.regressor import seed_of
from fdakacz.fitting.distances import DISTANCES, Distance, candidates, tune
from fdakacz.sketching.checks import require_choice, require_count
from fdakacz.solvers.online_kernel import Expansion, Mercer, Schedule, shuffled_passes
from fdakacz.solvers.steps import FiniteHorizon, step_sizes

_TUNING_ROWS = 256  # the choices are made on this many rows
_STEP = 0.5
# Averaged passes with Σ η = τ on each row shrink about as a ridge of 1/τ does. With a penalty, it takes this
# many times longer to forget the start.
_SETTLING = 20
_FEWEST_PASSES = 50  # below this the steps are shortened instead, which leaves less noise in the average
_MOST_WORK = 4e9  # steps × landmarks: a few seconds
# One pass over a long stream gets about as far as this ridge does on the tuning rows.
_STREAM_RIDGE = 0.1


@dataclass(frozen=True, eq=False)
class Opening:
    """The first rows of a stream. The model is tuned again each time that their number doubles."""

    rows: np.ndarray
    y: np.ndarray


class OnlineKernelRegressor(MatchedScore, RegressorMixin, CurveEstimator):
    """Estimate y = α + f(w) by f ← (1 − η_kλ)f + η_k(y_k − α − f(w_k))K(w_k, ·), from f = 0.

    The inputs w are vectors, curves or their derivatives, so f is nonlinear in the curve and there is no
    slope. α is the mean response. Whatever is left unset is chosen by leave-one-out kernel ridge regression
    on up to 256 training rows. A step costs O(landmarks) once the point's kernel values are known.

    Parameters
    ----------
    kernel : function, optional
        ``kernel(u, v)`` returns the matrix of K for two sets of points, as the functions in
        ``sklearn.metrics.pairwise`` do. The default is exp(−‖u − v‖²/(2·length²)).
    distance : {"auto", "euclidean", "L2", "first derivative", "second derivative"}
        What ‖u − v‖ and u·v mean. "euclidean" takes rows as plain vectors; the others integrate over the
        domain mapped to [0, 1], and "auto" chooses among them. Covariates and several curves weigh equally.
    length : float, optional
        Of the default kernel.
    penalty : float
        λ. Many passes then approach the minimizer of (1/n)Σ(y − α − f)² + λ‖f‖².
        With 0, stopping regularizes.
    normalize : bool
        Whether to use K(u, v)/√(K(u, u)K(v, v)), which makes the steps Kaczmarz's projections.
    step : float, Decaying or FiniteHorizon, optional
        η_k times (λ + the largest K(w, w) so far), in (0, 2). By default it is at most ½.
    average : bool
        Whether f is the average of the iterates, the k-th weighing about k³, or the last one.
    passes : int, optional
        For ``fit``. By default, as many as the leave-one-out ridge calls for, within a budget of work.
    landmarks : int or None
        The most points to keep. Beyond it, steps are projected on their span (Nyström). None is exact.
    grid : array of shape (p,), a pair of them, or a dict of either by curve, optional
        The points of an unlabelled X; by default they are even on [0, 1]. A labelled X is moved to them.
    random_state : int, Generator or None

    Attributes
    ----------
    distance_ : Distance
    function_ : Expansion
        f, with its ``kernel`` and ``landmarks``.
    intercept_ : float
    passes_ : int

    Examples
    --------
    >>> import fdakacz as fk
    >>> meat = fk.load_dataset("tecator")
    >>> model = OnlineKernelRegressor(distance="second derivative").fit(meat.absorbance[:172], meat.fat[:172])
    >>> model.score(meat.absorbance[172:], meat.fat[172:]) > 0.995
    True
    """

    def __init__(
        self,
        kernel: Any = None,
        distance: str = "auto",
        *,
        length: float | None = None,
        penalty: float = 0.0,
        normalize: bool = False,
        step: Any = None,
        average: bool = True,
        passes: int | None = None,
        landmarks: int | None = 500,
        grid: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.distance = distance
        self.length = length
        self.penalty = penalty
        self.normalize = normalize
        self.step = step
        self.average = average
        self.passes = passes
        self.landmarks = landmarks
        self.grid = grid
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Make shuffled passes. X is any container that the linear regressors take, and y one response."""
        schedule, predictors = self._schedule(), Predictors.for_fit(X, self.grid)
        rows, y, layout = predictors.take(), _response(y, predictors), predictors.layout
        count, seed = len(y), seed_of(self.random_state)
        kept = min(count, self.landmarks or count)
        require_factorable(count, kept)
        first = float(step_sizes(schedule.step, np.ones(1), count)[0])
        most = self.passes or max(int(_MOST_WORK / (count * max(kept, _TUNING_ROWS))), 1)

        drawn = np.random.default_rng(seed).permutation(count)[:_TUNING_ROWS]
        distance, kernel, ridge = self._tune(rows[drawn], y[drawn], layout, 1 / (first * most), count)
        points, intercept = distance.points(rows, layout), float(y.mean())
        diagonal = kernel.diagonal(points)
        ridge = count * self.penalty / _SETTLING or ridge * diagonal.mean()
        travel = (diagonal.max() + self.penalty) / (ridge or 1)
        needed = math.ceil(travel / first)
        passes = self.passes or min(max(needed, _FEWEST_PASSES if self.step is None else 1), most)
        if self.step is None:
            schedule = Schedule(min(_STEP, float(travel / passes)), schedule.penalty, schedule.average)
        f = shuffled_passes(kernel, points, y - intercept, schedule, passes, kept, seed)
        return self._become(predictors, distance, f, intercept, passes, None)

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Take one step for each curve, in order. The model does not depend on how they are cut into chunks.

        The first 256 curves settle α and whatever is left unset. After ``fit``, that model is continued.
        """
        schedule, fitted = self._schedule(), "layout_" in vars(self)
        if isinstance(schedule.step, FiniteHorizon):
            raise ValueError(
                "FiniteHorizon needs the number of rows, which a stream lacks; use Decaying(...)"
            )
        predictors = self._predictors(X) if fitted else Predictors.for_fit(X, self.grid)
        rows, y, layout = predictors.take(), _response(y, predictors), predictors.layout
        opening = self.opening_ if fitted else Opening(rows[:0], y[:0])
        if fitted:
            distance, f, intercept = self.distance_, self._function(), self.intercept_
        if opening is not None:
            before, opening = (
                len(opening.y),
                Opening(np.vstack([opening.rows, rows]), np.append(opening.y, y)),
            )
            tuned = min(2 ** int(math.log2(len(opening.y))), _TUNING_ROWS)
            if tuned > before:
                rows, y = opening.rows, opening.y
                distance, kernel, _ = self._tune(rows[:tuned], y[:tuned], layout, _STREAM_RIDGE, tuned)
                f = Expansion.zero(kernel, distance.points(rows[:1], layout)[:0])
                intercept = float(y[:tuned].mean())
            opening = opening if tuned < _TUNING_ROWS else None
        f = f.streamed(distance.points(rows, layout), y - intercept, schedule, self.landmarks or np.inf)
        return self._become(predictors, distance, f, intercept, 1, opening)

    def predict(self, X: Any) -> np.ndarray:
        """Return α + f(w), of shape (n,). Curves on another grid are aligned first."""
        predictors = self._predictors(X)
        f, distance, layout = self._function(), self.distance_, self.layout_
        values = predictors.map(lambda chunk: f(distance.points(to_host(chunk.matrix()), layout)))
        predictors.report_gaps()
        return self.intercept_ + values

    def _function(self) -> Expansion:
        """Return f. A model file cannot hold a user's kernel, so that is taken from the parameters."""
        f = self.function_
        if f.kernel.function in (None, self.kernel) or self.kernel is None:
            return f
        return replace(f, kernel=replace(f.kernel, function=self.kernel))

    def _schedule(self) -> Schedule:
        """Check the settings."""
        require_choice(self.distance, ("auto", *DISTANCES), "distance")
        for name in ("passes", "landmarks"):
            if getattr(self, name) is not None:
                require_count(getattr(self, name), name)
        if self.kernel is not None and (not callable(self.kernel) or self.length is not None):
            raise ValueError(
                f"kernel is {self.kernel!r} but must be a function of two sets of points, given without "
                "length; leave it out for the Gaussian kernel"
            )
        if self.length is not None and not (
            isinstance(self.length, Real) and 0 < float(self.length) < np.inf
        ):
            raise ValueError(
                f"length is {self.length!r} but must be positive; leave it out to have it chosen"
            )
        if not (isinstance(self.penalty, Real) and 0 <= float(self.penalty) < np.inf):
            raise ValueError(f"penalty is {self.penalty!r} but must be a number, not negative; try 0")
        step = _STEP if self.step is None else self.step
        if not 0 < step_sizes(step, np.ones(1), 1)[0] < 2:
            raise ValueError(f"step is {step} but the iteration converges only for steps in (0, 2); try 0.5")
        return Schedule(step, float(self.penalty), bool(self.average))

    def _tune(
        self, rows: np.ndarray, y: np.ndarray, layout: Layout, reachable: float, count: int
    ) -> tuple[Distance, Mercer, float]:
        """Choose among the ridges that the steps can reach, and that the penalty allows."""
        kernel = Mercer(float(self.length or 1), self.kernel, bool(self.normalize))
        search = self.kernel is None and self.length is None
        least = max(reachable, count * self.penalty)
        ridges = least, least if self.penalty else np.inf
        with blas_threads_for(len(rows), len(rows)):
            return tune(rows, y, layout, candidates(self.distance, layout), kernel, search, ridges)

    def _become(
        self,
        predictors: Predictors,
        distance: Distance,
        function: Expansion,
        intercept: float,
        passes: int,
        opening: Opening | None,
    ) -> Self:
        predictors.report_gaps()
        self._remember(predictors.layout)
        self.distance_, self.function_, self.intercept_ = distance, function, intercept
        self.passes_, self.opening_ = passes, opening
        return self


def _response(y: Any, predictors: Predictors) -> np.ndarray:
    targets, outputs = as_responses(y, predictors)
    if len(outputs.names) > 1:
        raise ValueError(f"y has {len(outputs.names)} responses but must have one; fit a model for each")
    return np.ascontiguousarray(targets[:, 0] if outputs.single else column_or_1d(targets, warn=True))
