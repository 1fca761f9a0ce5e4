"""Training rows in memory, with duplicates and replicate scans merged into independent units."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed, effective_count
from fdakacz.solvers.moments import Moments

# Above this many operations a QR factorization gives way to the Gram matrix, which is ten times faster.
_QR_BUDGET = 5e7


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows, responses and positive weights.

    Attributes
    ----------
    rows : ndarray of shape (n, width)
    targets : ndarray of shape (n, responses)
    weights : ndarray of shape (n,)
    groups : ndarray of shape (n,), optional
        Rows of one group share a random intercept.
    group_variance : float
        That intercept's variance over the noise variance.
    """

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None = None
    group_variance: float = 0.0

    def merged(self, units: np.ndarray) -> "Sample":
        """Return the weighted mean of each unit's rows, with their total weight. Units count from 0."""
        first = np.unique(units, return_index=True)[1]
        groups = None if self.groups is None else self.groups[first]
        rows, targets, weights = self.rows[first], self.targets[first], np.bincount(units, self.weights)
        if len(first) < len(units):
            # Averaging differences keeps exact copies exact.
            for means, table in ((rows, self.rows), (targets, self.targets)):
                if (differences := table - means[units]).any():
                    means += _means(differences, units, self.weights)
        return Sample(rows, targets, weights, groups)

    def whiten(self, table: np.ndarray) -> np.ndarray:
        """Return a table with a row per sample, transformed so that the rows' errors are independent."""
        if self.groups is not None:
            shares = 1 - 1 / np.sqrt(1 + self.group_variance * self._group_sizes())
            table = table - (shares[:, None] * _means(table, self.groups, self.weights))[self.groups]
        return np.sqrt(self.weights)[:, None] * table

    def log_determinant(self) -> float:
        """Return what the random intercept adds to −2 log likelihood, beside the whitened rows' own."""
        return float(np.log1p(self.group_variance * self._group_sizes()).sum())

    def compress(self, layout: Layout) -> Compressed:
        """Return the least-squares problem of these rows."""
        (count, width), counting = self.rows.shape, effective_count(self.weights, layout)
        if self.groups is None and count > width and count * width**2 > _QR_BUDGET:
            return Compressed.from_moments(
                Moments.of(self.rows, self.targets, self.weights), layout, counting
            )
        table = np.hstack([np.ones((count, 1)), self.rows, self.targets])
        first = table[0, 1:].copy()
        table[:, 1:] -= first  # so that a constant column becomes exactly zero
        means = self.weights @ table[:, 1:] / self.weights.sum()
        table[:, 1:] -= means
        return Compressed.of(
            self.whiten(table), first + means, layout, counting, self.weights.sum() / counting
        )

    def subset(self, kept: np.ndarray) -> "Sample":
        groups = None if self.groups is None else np.unique(self.groups[kept], return_inverse=True)[1]
        return Sample(self.rows[kept], self.targets[kept], self.weights[kept], groups, self.group_variance)

    def response(self, column: int) -> "Sample":
        return self if self.targets.shape[1] == 1 else replace(self, targets=self.targets[:, [column]])

    def _group_sizes(self) -> np.ndarray:
        assert self.groups is not None
        return np.bincount(self.groups, self.weights) / self.weights.mean()


def _means(table: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = weights / np.bincount(labels, weights)[labels]
    return scipy.sparse.csr_array((shares, (labels, np.arange(len(labels))))) @ table


def distinct_rows(sample: Sample) -> np.ndarray:
    """Number the distinct rows, in an order that does not depend on how they are stored.

    Exact copies look noiseless, and would drive the penalty to zero.
    """
    labels = [sample.targets] if sample.groups is None else [sample.targets, sample.groups[:, None]]
    keys = np.hstack([*labels, sample.rows[:, :: max(1, sample.rows.shape[1] // 4)]])
    order = np.lexsort(keys.T[::-1])
    same = np.flatnonzero((keys[order[1:]] == keys[order[:-1]]).all(axis=1))
    if (sample.rows[order[same]] != sample.rows[order[same + 1]]).any():
        return np.unique(np.hstack([keys, sample.rows]), axis=0, return_inverse=True)[1].ravel()
    starts = np.ones(len(order), dtype=bool)
    starts[same + 1] = False
    return (np.cumsum(starts) - 1)[np.argsort(order)]
