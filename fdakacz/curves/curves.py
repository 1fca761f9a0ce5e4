"""Curves as discretized functions."""

from dataclasses import dataclass, field

import numpy as np
from array_api_compat import array_namespace

from fdakacz.arrays.chunks import Source
from fdakacz.arrays.namespace import Array, all_finite, as_float, like, to_host
from fdakacz.curves.gaps import fill, regrid
from fdakacz.curves.grid import Grid
from fdakacz.curves.peers import Peers


@dataclass(frozen=True, eq=False)
class Curves:
    """Curves as the user keeps them, and the grid on which they are wanted.

    Nothing is copied, sorted or filled until a block of rows is read.

    Attributes
    ----------
    values : source of shape (n, *stored.shape)
    stored : Grid
        The grid of ``values``.
    grid : Grid
    filled : dict
        For each curve read so far that had gaps, how many points it lacked.
    peers : Peers, optional
        A model's training curves, which fill gaps better than interpolation does.
    """

    values: Source = field(repr=False)
    stored: Grid
    grid: Grid
    filled: dict[object, int] = field(default_factory=dict, repr=False)
    peers: Peers | None = field(default=None, repr=False)

    def complete(self, ids: np.ndarray) -> Array:
        """Return values that are in memory as finite float64 rows of shape (n, grid.size)."""
        flat, same_points = self._flat(), self.stored.matches(self.grid)
        if same_points and self.stored.order is None and all_finite(flat):
            return flat
        values = to_host(flat)
        if self.stored.order is not None:
            values = values[:, self.stored.order]
        if not all_finite(values):
            infinite = np.isinf(values).any(axis=1)
            if infinite.any():
                raise ValueError(
                    f"curve {ids[infinite.argmax()]} holds infinity, but values must be finite; "
                    "replace it by NaN to have it filled"
                )
            missing = np.isnan(values)
            values, gaps = fill(values, self.stored, ids), missing.sum(axis=1)
            if self.peers and same_points:
                self.peers.refine(values, missing)
            self.filled.update(zip(ids[gaps > 0].tolist(), gaps[gaps > 0].tolist(), strict=True))
        if not same_points:
            values = regrid(values, self.stored, self.grid)
        return like(values, flat)

    def gap_variances(self, coefficients: np.ndarray) -> np.ndarray | float:
        """Return the variance that gaps leave in ``complete() @ coefficients``, where the peers can tell."""
        if not self.peers or not self.stored.matches(self.grid):
            return 0.0
        missing = np.isnan(to_host(self._flat()))
        missing = missing if self.stored.order is None else missing[:, self.stored.order]
        return self.peers.variances(missing, coefficients) if missing.any() else 0.0

    def dot(self, matrix: np.ndarray, ids: np.ndarray) -> Array:
        """Return ``complete() @ matrix``, in a single read of the values if they have no gaps."""
        flat = self._flat()
        if self.stored.matches(self.grid):
            unsorted = matrix if self.stored.order is None else matrix[np.argsort(self.stored.order)]
            # A NaN or an infinity in a row shows in its product, which is far smaller to check.
            with np.errstate(invalid="ignore"):
                product = flat @ like(unsorted, flat)
            if all_finite(product):
                return product
        return self.complete(ids) @ like(matrix, flat)

    def transposed_dot(self, loads: Array, ids: np.ndarray) -> np.ndarray:
        """Return ``complete().T @ loads`` on the host, in a single read if there are no gaps."""
        flat = self._flat()
        if self.stored.matches(self.grid):
            with np.errstate(invalid="ignore"):
                product = to_host(like(loads.T, flat) @ flat).T
            if all_finite(product):
                return product if self.stored.order is None else product[self.stored.order]
        return to_host(like(loads.T, flat) @ self.complete(ids)).T

    def _flat(self) -> Array:
        values = as_float(self.values)
        if values.ndim == 2:
            return values
        return array_namespace(values).reshape(values, (values.shape[0], self.stored.size))
