"""How far a new curve lies from the training curves."""

from dataclasses import dataclass

import numpy as np

from fdakacz.arrays.linalg import inverse_cholesky
from fdakacz.arrays.namespace import squared_lengths
from fdakacz.curves.terms import Layout
from fdakacz.fitting.posterior import Posterior

_REFERENCE_ROWS = 128
# Added to the covariance, as a share of the total variance: a change of shape a thousand times smaller than
# the curves' spread still counts.
_RIDGE = 1e-6
# "Far" is this many times the distance that 99% of training curves keep from the others.
_MARGIN = 2.0
# A prediction is an extrapolation once its own error is this many times the noise, and this many times that
# of a typical new curve.
_BEYOND_NOISE, _BEYOND_TYPICAL = 3.0, 6.0


def thinned(rows: np.ndarray) -> np.ndarray:
    """Return as many rows as `Novelty` learns from, evenly spread."""
    most = 4 * _REFERENCE_ROWS
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def extrapolation(posterior: Posterior, rows: np.ndarray) -> np.ndarray:
    """Return each row's distance in the directions that the fit relies on, scaled so that 1 is far."""
    limit = max(_BEYOND_NOISE**2, _BEYOND_TYPICAL**2 * posterior.edf / posterior.residual_dof)
    return np.sqrt(posterior.leverage(posterior.data.design(rows)) / limit)


@dataclass(frozen=True, eq=False)
class Novelty:
    """Two distances from the training rows: Euclidean for size, and Mahalanobis for shape.

    Attributes
    ----------
    centre, scales : ndarray of shape (width,)
        The scales give each covariate and each curve the same total variance.
    whitened : ndarray of shape (m, width)
        L⁻¹X for the reference rows X, with LLᵀ = XXᵀ + ridge.
    limits : ndarray of shape (2,)
        The squared distances that count as far.
    """

    centre: np.ndarray
    scales: np.ndarray
    whitened: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, layout: Layout) -> "Novelty":
        """Learn what is usual from distinct training rows."""
        rows = thinned(rows)
        centre, stride = rows.mean(axis=0), -(-len(rows) // _REFERENCE_ROWS)
        centred = rows - centre
        variances = squared_lengths(centred.T) / len(rows)
        for span in layout.spans:
            variances[span] = variances[span].sum()
        scales = 1 / np.sqrt(np.where(variances > 0, variances, 1))
        centred *= scales
        reference = centred[::stride]
        gram, ridge = reference @ reference.T, _RIDGE * len(reference)
        inverse = inverse_cholesky(gram + ridge * np.eye(len(gram)))
        novelty = cls(centre, scales, inverse @ reference, np.ones(2))
        distances = novelty._distances(centred)
        if stride == 1:
            # A row must not vouch for itself, not even through the mean: predict it from the others alone.
            precision = inverse.T @ inverse
            totals = precision.sum(axis=1)
            distances[:, 1] = 1 / (precision.diagonal() - totals**2 / totals.sum()) - ridge
        else:
            distances[::stride, 1] = 0
        limits = _MARGIN**2 * np.quantile(distances, 0.99, axis=0)
        return cls(centre, scales, novelty.whitened, np.maximum(limits, _RIDGE))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Return the larger of the two distances over its limit."""
        return np.sqrt(np.max(self._distances((rows - self.centre) * self.scales) / self.limits, axis=1))

    def _distances(self, centred: np.ndarray) -> np.ndarray:
        sizes = squared_lengths(centred)
        return np.column_stack([sizes, sizes - np.sum((centred @ self.whitened.T) ** 2, axis=1)])
