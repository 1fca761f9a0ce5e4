"""Means and sums of products that can be merged, so that rows can be read in any chunks."""

from dataclasses import dataclass

import numpy as np

from fdakacz.arrays.namespace import Array, like, namespace, to_host

# Squaring without centring first costs as many digits as this ratio of squared mean to variance has.
_HARMLESS_OFFSET = 4.0


@dataclass(frozen=True, eq=False)
class Moments:
    """The total ``weight``, the ``mean`` and the centred sum of ``products`` of weighted rows [x, y].

    Examples
    --------
    >>> x, y = np.array([[1.0], [2.0], [6.0]]), np.array([[0.0], [3.0], [3.0]])
    >>> both = Moments.of(x[:1], y[:1], np.ones(1)) + Moments.of(x[1:], y[1:], np.ones(2))
    >>> both.mean, both.products[0]
    (array([3., 2.]), array([14.,  6.]))
    """

    weight: float
    mean: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, rows: Array, targets: Array, weights: Array) -> "Moments":
        """Return the moments of float64 rows, computed on the device that all three share."""
        xp = namespace(rows)
        total, roots = float(xp.sum(weights)), xp.sqrt(weights)
        # Subtracting a row, not the mean, leaves a constant column at exactly zero.
        head = to_host(rows[: min(64, rows.shape[0]), ...])
        offset = np.zeros(head.shape[1])
        if not (head.mean(axis=0) ** 2 < _HARMLESS_OFFSET * head.var(axis=0)).all():
            offset = to_host(rows[int(xp.argmax(weights)), ...]).copy()
            rows = rows - like(offset, rows)
        if xp.any(weights != 1):
            rows = rows * roots[:, None]
        target_mean = targets[0, ...] + weights @ (targets - targets[0, ...]) / (total or 1)
        centred = (targets - target_mean) * roots[:, None]
        sums, *crosses = to_host(xp.concat([roots[None, :], centred.T]) @ rows)
        mean, width = sums / (total or 1), len(sums)
        products = np.empty((width + targets.shape[1],) * 2)
        products[:width, :width] = to_host(rows.T @ rows)
        products[:width, :width] -= np.outer(sums, mean)
        products[width:] = np.hstack([crosses, to_host(centred.T @ centred)])
        products[:width, width:] = products[width:, :width].T
        return cls(total, np.concatenate([offset + mean, to_host(target_mean)]), products)

    def __add__(self, other: "Moments") -> "Moments":
        total, gap = self.weight + other.weight, other.mean - self.mean
        if not self.weight or not other.weight:
            return self if self.weight else other
        products = np.outer(gap, gap * (self.weight * other.weight / total))
        products += self.products
        products += other.products
        return Moments(total, self.mean + gap * (other.weight / total), products)
