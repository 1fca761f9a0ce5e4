"""The order in which the Kaczmarz iteration visits the rows."""

from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from fdakacz.arrays.compiled import compiled
from fdakacz.arrays.namespace import to_host

OrderName: TypeAlias = Literal["cyclic", "shuffled", "uniform", "norm"]
Order: TypeAlias = OrderName | ArrayLike

# With this many cells most draws from a small system need no search, and the table stays in the L1 cache.
_GUIDE_CELLS = 2048


def row_weights(name: str, values: ArrayLike, count: int) -> np.ndarray:
    """Return one finite, non-negative number per row, scaled so that the largest is 1."""
    weights = np.asarray(to_host(values), dtype=float)
    if weights.shape != (count,):
        raise ValueError(f"{name} has shape {weights.shape} but there are {count} rows; pass one per row")
    if not 0 <= weights.min() <= weights.max() < np.inf or not weights.any():
        raise ValueError(
            f"{name} runs from {weights.min()} to {weights.max()} but must be finite, non-negative "
            "and not all zero"
        )
    return weights / weights.max()


def odds(order: Order, norms: np.ndarray) -> np.ndarray | None:
    """Return the rows' relative chances given their squared norms, or None if each has a turn per pass."""
    if not isinstance(order, str):
        return row_weights("order", order, len(norms))
    if order not in get_args(OrderName):
        raise ValueError(f"order is {order!r} but must be one of {get_args(OrderName)} or probabilities")
    return {"uniform": np.ones_like(norms), "norm": norms}.get(order)


class Visits:
    """An endless sequence of the given rows, which does not depend on how many are taken at a time.

    Rows are drawn independently if they have ``chances``; otherwise every pass holds each row once.
    """

    def __init__(
        self, rows: np.ndarray, chances: np.ndarray | None, shuffle: bool, generator: np.random.Generator
    ) -> None:
        self._rows, self._shuffle, self._generator = rows, shuffle, generator
        self._waiting = rows[:0]
        self._cumulative = None
        if chances is not None:
            sums = np.cumsum(chances)
            self._cumulative = sums / sums[-1]
            cells = max(_GUIDE_CELLS, 1 << (len(rows).bit_length() - 1))  # a power of two divides exactly
            self._guide = np.searchsorted(self._cumulative, np.arange(cells) / cells, side="right")

    def take(self, count: int) -> np.ndarray:
        """Return the next ``count`` row numbers."""
        if self._cumulative is not None:
            return _invert(self._cumulative, self._guide, self._rows, self._generator.random(count))
        if (missing := count - len(self._waiting)) > 0:
            passes = np.tile(self._rows, (-(-missing // len(self._rows)), 1))
            if self._shuffle:
                _shuffle(passes, self._generator.random(passes.shape))
            self._waiting = np.concatenate([self._waiting, passes.ravel()])
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken


# These two stand in for Generator.choice and Generator.permuted, which can cost more than the step itself.


@compiled
def _invert(cumulative: np.ndarray, guide: np.ndarray, rows: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    drawn = np.empty(len(uniforms), rows.dtype)
    for k in range(len(uniforms)):
        i = guide[int(uniforms[k] * len(guide))]
        while cumulative[i] <= uniforms[k]:
            i += 1
        drawn[k] = rows[i]
    return drawn


@compiled
def _shuffle(passes: np.ndarray, uniforms: np.ndarray) -> None:
    for p in range(passes.shape[0]):
        for i in range(1, passes.shape[1]):
            j = int(uniforms[p, i] * (i + 1))
            passes[p, i], passes[p, j] = passes[p, j], passes[p, i]
