"""What the training curves say about the points that a new curve lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdakacz.arrays.linalg import truncated_svd


@dataclass(frozen=True, eq=False)
class Peers:
    """A Gaussian model of curves. A slope can magnify the error of a spline far more than that of this guess.

    ``describe`` returns their mean, and F with FᵀF their covariance. It is called only once a gap is met.
    """

    describe: Callable[[], tuple[np.ndarray, np.ndarray]]

    @cached_property
    def _model(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mean, factor = self.describe()
        _, singular, directions = truncated_svd(factor, 1e-9 * float(np.linalg.norm(factor)))
        return mean, singular, directions

    def refine(self, values: np.ndarray, missing: np.ndarray) -> None:
        """Replace the interpolated values where ``missing`` by their means given the curves' other points."""
        mean, singular, _ = self._model
        for row in np.flatnonzero(missing.any(axis=1)) if len(singular) else ():
            precision = self._precision(missing[row])
            values[row, missing[row]] -= np.linalg.solve(
                precision[:, missing[row]], precision @ (values[row] - mean)
            )

    def variances(self, missing: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return the variance that each curve's gaps leave in its product with each column."""
        variances = np.zeros((len(missing), coefficients.shape[1]))
        for row in np.flatnonzero(missing.any(axis=1)) if len(self._model[1]) else ():
            own = coefficients[missing[row]]
            variances[row] = np.sum(
                own * np.linalg.solve(self._precision(missing[row])[:, missing[row]], own), axis=0
            )
        return variances

    def _precision(self, gap: np.ndarray) -> np.ndarray:
        """Return the gap's rows of the inverse covariance. Unseen directions vary like the weakest seen."""
        _, singular, directions = self._model
        rows = (directions[:, gap].T * (singular**-2 - singular[-1] ** -2)) @ directions
        rows[np.arange(len(rows)), np.flatnonzero(gap)] += singular[-1] ** -2
        return rows
