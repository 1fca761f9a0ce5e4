"""Running averages of the iterates, all of the form mean ← mean + share_k (x_k − mean)."""

from collections.abc import Collection
from typing import Literal, TypeAlias, get_args

import numpy as np

from fdakacz.arrays.namespace import Array

Average: TypeAlias = Literal["none", "uniform", "tail", "polynomial"]

# The k-th iterate weighs about k³: the degree that Shamir and Zhang (2013) use.
POLYNOMIAL_DEGREE = 3


def polynomial_shares(counts: np.ndarray, degree: float = POLYNOMIAL_DEGREE) -> np.ndarray:
    """Return the shares (degree + 1)/(k + degree), which weigh the k-th iterate like k^degree.

    Examples
    --------
    >>> polynomial_shares(np.array([1, 2, 4]), degree=0)
    array([1.  , 0.5 , 0.25])
    """
    return (degree + 1) / (counts + degree)


class Averager:
    """The shares of one kind of average, and its value after each of the updates in ``readings``.

    The mean of the last half is a difference of two uniform means. So it can be read anywhere, provided
    that the running mean is shown to :meth:`keep` after each of the updates in ``marks``.
    """

    def __init__(self, average: Average, readings: Collection[int]) -> None:
        if average not in get_args(Average):
            raise ValueError(f"average is {average!r} but must be one of {get_args(Average)}")
        self.average = average
        self.marks = {count // 2 for count in readings} if average == "tail" else set()
        self._skipped = min(self.marks, default=0)
        self._kept: dict[int, Array] = {}

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """Return the share of each of the updates numbered ``counts``, from 1."""
        if self.average == "none":
            return np.ones(len(counts))
        if self.average == "polynomial":
            return polynomial_shares(counts)
        return 1 / np.maximum(counts - self._skipped, 1)

    def keep(self, count: int, mean: Array) -> None:
        """Remember the sum of the iterates so far, if a later reading needs it."""
        if count in self.marks:
            self._kept[count] = (count - self._skipped) * mean

    def read(self, count: int, mean: Array) -> Array:
        """Return the average after ``count`` updates, as a new array."""
        if self.average != "tail" or count == 0:
            return 1 * mean
        return ((count - self._skipped) * mean - self._kept[count // 2]) / (count - count // 2)
