"""The least-squares problem with its rows compressed and its unpenalized columns projected out."""

from dataclasses import dataclass, replace

import numpy as np

from fdakacz.arrays.linalg import gram_factor, truncated_svd
from fdakacz.arrays.namespace import squared_lengths
from fdakacz.curves.terms import Layout
from fdakacz.solvers.moments import Moments

# Unit columns whose matrix has a singular value below this are linearly dependent.
_DEPENDENT = 1e-7
# A row counts in full from this share of a typical weight, so that mild weights change no count.
_FULL_WEIGHT = 1 / 3
# Fewer rows than this cannot fit a slope alone, so they do not set the typical weight: a blank curve with a
# response of zero may make up most of the data.
_TOO_FEW = 5


def effective_count(weights: np.ndarray, layout: Layout) -> float:
    """Return the number of rows, with those of negligible weight counted in part.

    They leave no residual, so counting them in full would hide the noise and make the fit interpolate.
    """
    if weights.min() >= _FULL_WEIGHT * weights.max():
        return len(weights)
    masses = np.minimum(weights, np.sort(weights[weights > 0])[-_TOO_FEW:][0])
    full = _FULL_WEIGHT * np.quantile(weights, 0.25, weights=masses, method="inverted_cdf")
    least = min(int(np.count_nonzero(weights)), 2 + len(layout.covariate_columns))
    return max(float(np.minimum(weights / full, 1).sum()), least)


@dataclass(frozen=True, eq=False)
class Compressed:
    """All that a linear fit needs to know of the training rows.

    A row is [1, x − centre], and a response y − offset. Weights have mean 1, so that the noise level is that
    of a typical row.

    Attributes
    ----------
    factor : ndarray of shape (r, 1 + width)
    targets : ndarray of shape (r, responses)
        Side by side, these two have the Gram matrix of the weighted rows and responses, after the
        unpenalized columns are projected out of both.
    fixed : ndarray of shape (1 + width, q)
        Maps a row to the unpenalized columns, made orthonormal over the training rows.
    loadings, fitted : ndarray of shapes (q, 1 + width) and (q, responses)
        The projections of the rows and the responses on those columns.
    count : float
        The number of distinct rows, less those of negligible weight.
    weight : float
        The mean weight in the user's scale.
    """

    centre: np.ndarray
    offset: np.ndarray
    factor: np.ndarray
    targets: np.ndarray
    fixed: np.ndarray
    loadings: np.ndarray
    fitted: np.ndarray
    count: float
    weight: float

    @classmethod
    def of(
        cls, table: np.ndarray, means: np.ndarray, layout: Layout, count: float, weight: float
    ) -> "Compressed":
        """Start from any ``table`` with the Gram matrix of the weighted [1, x − centre, y − offset]."""
        width, responses = 1 + layout.width, len(means) - layout.width
        if len(table) > table.shape[1]:
            table = np.asarray(np.linalg.qr(table, mode="r"))
        table = table / np.sqrt(weight)
        centre, offset = means[: layout.width], means[layout.width :]
        nothing = np.empty((width, 0)), np.empty((0, width)), np.empty((0, responses))
        raw = cls(centre, offset, table[:, :width], table[:, width:], *nothing, count, weight)
        names = ["the intercept", *layout.covariate_columns]
        varying = np.flatnonzero(raw.factor[:, : len(names)].any(axis=0))
        if count <= len(varying):
            raise ValueError(
                f"there are {count:g} distinct samples for {len(varying)} unpenalized coefficients "
                f"({', '.join(names)}); pass more samples or fewer covariates"
            )
        data = raw.unpenalize(np.eye(width, len(names))[:, varying])
        if data.fixed.shape[1] < len(varying):
            columns = raw.factor[:, varying] / np.linalg.norm(raw.factor[:, varying], axis=0)
            tied = varying[np.abs(np.linalg.svd(columns)[2][-1]) > 1e-3]
            raise ValueError(
                f"{' and '.join(names[k] for k in tied)} are collinear; drop one of these covariates"
            )
        return data

    @classmethod
    def from_moments(cls, moments: Moments, layout: Layout, count: float) -> "Compressed":
        """Factor the raw curves' moments. Embedding before squaring would lose the small directions."""
        factor = gram_factor(moments.products, len(moments.mean) - layout.width)
        table = np.zeros((1 + len(factor), 1 + factor.shape[1]))
        table[0, 0], table[1:, 1:] = np.sqrt(moments.weight), factor
        return cls.of(table, moments.mean, layout, count, moments.weight / count)

    @property
    def dof(self) -> float:
        return self.count - self.fixed.shape[1]

    @property
    def spread(self) -> float:
        """The standard deviation of the responses."""
        return float(np.sqrt((np.sum(self.targets**2) + np.sum(self.fitted**2)) / self.count))

    def unprojected(self) -> np.ndarray:
        """Return a table with the Gram matrix of the rows before any column was projected out."""
        return np.concatenate([self.loadings, self.factor])

    def response(self, column: int) -> "Compressed":
        """Return the problem for one response."""
        if len(self.offset) == 1:
            return self
        one = [column]
        return replace(
            self, offset=self.offset[one], targets=self.targets[:, one], fitted=self.fitted[:, one]
        )

    def unpenalize(self, directions: np.ndarray) -> "Compressed":
        """Return the problem with the columns ``rows @ directions`` unpenalized too."""
        columns = self.factor @ directions
        norms = np.sqrt(squared_lengths(columns.T))
        left, fixed = columns / norms, self.adjusted(directions / norms)
        if len(norms) > 1:
            left, singular, right = truncated_svd(left, _DEPENDENT)
            fixed = fixed @ (right.T / singular)
        loadings, fitted = left.T @ self.factor, left.T @ self.targets
        return replace(
            self,
            factor=self.factor - np.dot(left, loadings),  # unlike @, dot is fast on a single column
            targets=self.targets - left @ fitted,
            fixed=np.concatenate([self.fixed, fixed], axis=1),
            loadings=np.concatenate([self.loadings, loadings]),
            fitted=np.concatenate([self.fitted, fitted]),
        )

    def design(self, rows: np.ndarray) -> np.ndarray:
        """Return [1, x − centre]."""
        design = np.ones((len(rows), 1 + len(self.centre)))
        np.subtract(rows, self.centre, out=design[:, 1:])
        return design

    def project(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows' unpenalized columns, and the rows with those regressed out."""
        fixed = design @ self.fixed
        return fixed, design - fixed @ self.loadings

    def adjusted(self, directions: np.ndarray) -> np.ndarray:
        """Return the columns that act on raw rows as ``directions`` act on projected ones."""
        return directions - self.fixed @ (self.loadings @ directions)

    def coefficients(self, penalized: np.ndarray) -> np.ndarray:
        """Complete the penalized coefficients of a single response with the best unpenalized ones."""
        return self.adjusted(penalized) + self.fixed @ self.fitted[:, 0]
