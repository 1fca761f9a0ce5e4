"""The few columns that best reproduce a fit."""

import numpy as np

from fdakacz.arrays.linalg import orthonormal
from fdakacz.arrays.namespace import squared_lengths

# A column with less than this share of its squared length outside the span of those chosen adds nothing.
_DEPENDENT = 1e-20
# Exchanges end after so many rounds, or after one that gains less than this share of what is unexplained.
_ROUNDS, _SETTLED = 10, 1e-3


def predictive_columns(columns: np.ndarray, targets: np.ndarray, count: int) -> np.ndarray:
    """Return the numbers of distinct columns whose span is close to the ``targets``, a column each.

    Columns are added greedily, and then each in turn is exchanged for the best one given the others.
    A round costs O(count² × the size of the matrix).
    """
    chosen: list[int] = []
    for _ in range(count):
        best, missed = _best_addition(columns, targets, chosen)
        chosen.append(best)
    for _ in range(_ROUNDS):
        before = missed
        for _ in range(count):
            best, missed = _best_addition(columns, targets, chosen[1:])
            chosen = [*chosen[1:], best]
        if missed >= (1 - _SETTLED) * before:
            break
    return np.array(chosen)


def _best_addition(columns: np.ndarray, targets: np.ndarray, chosen: list[int]) -> tuple[int, float]:
    """Return the column that explains most of what the chosen ones leave, and the squares then left."""
    basis = orthonormal(columns[:, chosen])
    rest, unexplained = (table - basis @ (basis.T @ table) for table in (columns, targets))
    lengths, full = (squared_lengths(table.T) for table in (rest, columns))
    gains = np.sum((unexplained.T @ rest) ** 2, axis=0) / np.where(
        lengths > _DEPENDENT * full, lengths, np.inf
    )
    gains[chosen] = -1
    return int(gains.argmax()), float(np.sum(unexplained**2) - gains.max())
