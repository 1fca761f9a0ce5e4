"""One class against the rest: the kernel from a least-squares pilot, and the penalty by Laplace's method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fdakacz.arrays.namespace import to_host
from fdakacz.curves.predictors import Predictors
from fdakacz.fitting.posterior import Posterior
from fdakacz.solvers.second_order import newton
from fdakacz.solvers.solution import Solution

Minimizer: TypeAlias = Callable[..., Solution]
"""A solver with the arguments of :func:`fdakacz.solvers.sdca`."""

# The penalty that does for each loss what 1 does for the logistic loss. At the margin 2m, that has the
# curvature of (m − y)²/2 at zero, and far on the wrong side twice the slope of the hinge.
_RELATIVE_PENALTY = {"logistic": 1.0, "hinge": 2.0, "squared_hinge": 4.0, "squared": 4.0}

# The intercept and the covariates have a prior this wide, in log odds, beyond the width of the slope's part.
# That does not shrink them noticeably, yet keeps them finite when they separate the classes.
# Copies count once, so the prior widens further where few rows are distinct.
_FREE_DEVIATION, _FEW_ROWS = 10.0, 100
# The penalty moves by this factor, at most so many times, while the log evidence gains this much.
_STRIDE, _MOST_STRIDES, _GAIN = 4.0, 12, 0.01
_SEARCH_TOLERANCE = 1e-4
_LEAST_SHRINKAGE = 1e-12  # what rounding leaves of 1 − h, for a direction that the pilot fits in full


@dataclass(frozen=True, eq=False)
class Margins:
    """The margins ``rows`` @ θ of the coefficients ``columns`` @ θ, which act on [1, x].

    Attributes
    ----------
    free : int
        How many of the first columns are the intercept's and the covariates'. They have mean square 1.
        In the others, ‖θ‖ is the slope's norm.
    signs, weights : ndarray of shape (n,)
    count : float
        The number of independent samples.
    """

    rows: np.ndarray
    columns: np.ndarray
    free: int
    signs: np.ndarray
    weights: np.ndarray
    count: float

    @classmethod
    def of(
        cls, predictors: Predictors, pilot: Posterior, learnt: bool, signs: np.ndarray, weights: np.ndarray
    ) -> "Margins":
        """Express the curves in the pilot's kernel, in one pass."""
        data = pilot.data
        if learnt:
            columns, fitted = pilot.basis()
            # In this kernel the pilot's own penalty is 1, whatever the units.
            columns = columns * np.sqrt(data.count / np.maximum(1 - fitted, _LEAST_SHRINKAGE))
        else:
            (part,) = pilot.components
            columns = data.adjusted(part.embedding.lift(part.path.directions).T)
        columns = _uncentred(np.hstack([np.sqrt(data.count) * data.fixed, columns]), data.centre)
        rows = to_host(predictors.map(lambda chunk: chunk.dot(columns[1:]))) + columns[0]
        return cls(rows, columns, data.fixed.shape[1], signs, weights / weights.sum(), data.count)

    def scales(self, penalty: float) -> np.ndarray:
        """Return factors for the columns, so that one penalty on them all leaves the free ones free."""
        scales = np.ones(self.rows.shape[1])
        spread = self.weights @ np.sum(self.rows[:, self.free :] ** 2, axis=1)
        scales[: self.free] = np.sqrt(_FREE_DEVIATION**2 * max(self.count, _FEW_ROWS) * penalty + spread)
        return scales

    def solve(self, minimize: Minimizer, loss: str, penalty: float) -> Solution:
        """Return the solution, with the coefficients of [1, x] as its ``x``."""
        scales = self.scales(penalty)
        solution = minimize(self.rows * scales, self.signs, loss=loss, penalty=penalty, weights=self.weights)
        return replace(solution, x=self.columns @ (solution.x * scales))

    def solve_embedded(
        self, minimize: Minimizer, loss: str, penalty: float, predictors: Predictors, pilot: Posterior
    ) -> Solution:
        """Solve over all of a stated kernel's space, of which a reduced pilot's columns are only a part."""
        data, embedding, free = pilot.data, pilot.components[0].embedding, self.free
        scales = self.scales(penalty)[:free]
        embedded = embedding.embed(data.project(data.design(predictors.take()))[1])
        rows = np.hstack([self.rows[:, :free] * scales, embedded])
        solution = minimize(rows, self.signs, loss=loss, penalty=penalty, weights=self.weights)
        penalized = _uncentred(data.adjusted(embedding.lift(solution.x[free:])), data.centre)
        return replace(solution, x=penalized + self.columns[:, :free] @ (scales * solution.x[:free]))

    def choose_penalty(self, loss: str, least_squares: float) -> float:
        """Return the penalty for a loss, given the pilot's."""
        if loss == "squared":
            return least_squares
        return _RELATIVE_PENALTY[loss] * self._climb(least_squares / _RELATIVE_PENALTY["squared"])

    def evidence(self, penalty: float, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the logistic model's log marginal likelihood, and its mode, sought from ``theta``."""
        scales = self.scales(penalty)
        rows, start = self.rows * scales, Solution(theta / scales, 0, False, "a start")
        mode = newton(
            rows,
            self.signs,
            loss="logistic",
            penalty=penalty,
            weights=self.weights,
            tolerance=_SEARCH_TOLERANCE / self.count,
            start=start,
        )
        errors = np.abs(np.asarray(mode.dual))
        rows *= np.sqrt(self.weights * errors * (1 - errors) / penalty)[:, None]
        volume = np.linalg.slogdet(rows.T @ rows + np.eye(len(scales)))[1]
        return -self.count * mode.history["objective"][-1] - volume / 2, mode.x * scales

    def _climb(self, start: float) -> float:
        """Return the logistic penalty at the peak of the evidence that is reached from ``start``."""
        found = {0: self.evidence(start, np.zeros(self.rows.shape[1]))}
        at = 0
        for way in (-1, 1):
            while abs(at) < _MOST_STRIDES:
                if at + way not in found:
                    found[at + way] = self.evidence(start * _STRIDE ** (at + way), found[at][1])
                if found[at + way][0] < found[at][0] + _GAIN:
                    break
                at += way
        below, middle, above = (found.get(at + way, found[at])[0] for way in (-1, 0, 1))
        bend = 2 * middle - below - above
        return start * _STRIDE ** (at + (np.clip((above - below) / (2 * bend), -1, 1) if bend > 0 else 0))


def _uncentred(coefficients: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Return what acts on [1, x] as the coefficients do on [1, x − centre]."""
    return np.concatenate([coefficients[:1] - centre @ coefficients[1:], coefficients[1:]])
