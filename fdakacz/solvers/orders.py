"""The order in which the Kaczmarz iteration visits the rows."""

from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from fdakacz.arrays.chunks import concatenate
from fdakacz.arrays.compiled import compiled
from fdakacz.arrays.namespace import Array, beside, like, namespace, on_device, to_host

OrderName: TypeAlias = Literal["cyclic", "shuffled", "uniform", "norm"]
Order: TypeAlias = OrderName | ArrayLike

# With this many cells most draws from a small system need no search, and the table stays in the L1 cache.
_GUIDE_CELLS = 2048


def row_weights(name: str, values: ArrayLike, norms: Array) -> Array:
    """Return one finite, non-negative number per row, beside their norms, scaled so that the largest is 1."""
    xp, weights = namespace(norms), beside(values, norms)
    if weights.shape != norms.shape:
        raise ValueError(
            f"{name} has shape {tuple(weights.shape)} but there are {norms.shape[0]} rows; pass one per row"
        )
    least, most = float(xp.min(weights)), float(xp.max(weights))
    if not 0 <= least <= most < np.inf or not most:
        raise ValueError(
            f"{name} runs from {least} to {most} but must be finite, non-negative and not all zero"
        )
    return weights / most


def odds(order: Order, norms: Array) -> Array | None:
    """Return the rows' relative chances given their squared norms, or None if each has a turn per pass."""
    if not isinstance(order, str):
        return row_weights("order", order, norms)
    if order not in get_args(OrderName):
        raise ValueError(f"order is {order!r} but must be one of {get_args(OrderName)} or probabilities")
    return namespace(norms).ones_like(norms) if order == "uniform" else norms if order == "norm" else None


class Visits:
    """An endless sequence of the given rows, which does not depend on how many are taken at a time.

    Rows are drawn independently if they have ``chances``; otherwise every pass holds each row once.
    """

    def __init__(
        self, rows: Array, chances: Array | None, shuffle: bool, generator: np.random.Generator
    ) -> None:
        self._rows, self._shuffle, self._generator = (
            rows if chances is None else to_host(rows),
            shuffle,
            generator,
        )
        self._waiting = rows[:0]
        self._cumulative = None
        if chances is not None:
            sums = np.cumsum(to_host(chances))
            self._cumulative = sums / sums[-1]
            cells = max(_GUIDE_CELLS, 1 << (len(sums).bit_length() - 1))  # a power of two divides exactly
            self._guide = np.searchsorted(self._cumulative, np.arange(cells) / cells, side="right")

    def take(self, count: int) -> Array:
        """Return the next ``count`` row numbers, on the rows' device."""
        if self._cumulative is not None:
            drawn = _invert(self._cumulative, self._guide, self._rows, self._generator.random(count))
            return like(drawn, self._waiting)
        if (missing := count - self._waiting.shape[0]) > 0:
            self._waiting = concatenate([self._waiting, *self._passes(-(-missing // self._rows.shape[0]))])
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken

    def _passes(self, count: int) -> list[Array]:
        if not on_device(self._rows):
            passes = np.tile(self._rows, (count, 1))
            if self._shuffle:
                _shuffle(passes, self._generator.random(passes.shape))
            return [passes.ravel()]
        if not self._shuffle:
            return [self._rows] * count
        # The array API draws no random numbers, and the host would take longer to shuffle than the device
        # takes to make the pass. So the rows are sorted by the late digits of a sine of random frequency.
        xp = namespace(self._rows)
        numbers = xp.astype(self._rows, xp.float64) + 1
        keys = (xp.sin(numbers * rate) * 1e8 % 1 for rate in self._generator.uniform(1, 2, count).tolist())
        return [xp.take(self._rows, xp.argsort(key)) for key in keys]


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
