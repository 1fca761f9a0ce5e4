"""Compiled operations on one row of a matrix, so that a loop is written once for dense and sparse rows.

Row i is ``entries[starts[i]:starts[i + 1]]``. ``columns`` says where each entry lies, or is None if the rows
are dense.
"""

import numpy as np

from fdakacz.arrays.compiled import compiled, prefetch

# Steps between asking for a row and using it: longer than a trip to memory, even for short rows.
_AHEAD = 4

# Entries of a row to ask for. The processor streams the rest of a long row by itself.
_HEAD = 64


@compiled
def look_ahead(
    entries: np.ndarray, columns: np.ndarray | None, starts: np.ndarray, order: np.ndarray, step: int
) -> None:
    """Start loading the rows that come next. In random order, waiting for them is much of a sparse sweep."""
    if step + 2 * _AHEAD >= len(order):
        return
    prefetch(starts, order[step + 2 * _AHEAD])  # type: ignore[call-arg]
    begin, end = starts[order[step + _AHEAD]], starts[order[step + _AHEAD] + 1]
    for j in range(begin, min(end + 7, begin + _HEAD), 8):  # A cache line holds eight entries.
        prefetch(entries, j)
        if columns is not None:
            prefetch(columns, j)


@compiled
def row_dot(entries: np.ndarray, columns: np.ndarray | None, begin: int, end: int, x: np.ndarray) -> float:
    """Return z·x for a stored row. numba compiles one branch or the other."""
    total = 0.0
    if columns is None:
        for j in range(np.uint64(end - begin)):
            total += entries[np.uint64(begin) + j] * x[j]
    else:
        for j in range(np.uint64(begin), np.uint64(end)):
            total += entries[j] * x[columns[j]]
    return total


@compiled
def add_row(
    entries: np.ndarray, columns: np.ndarray | None, begin: int, end: int, scale: float, x: np.ndarray
) -> None:
    """Add a multiple of a stored row to x."""
    if columns is None:
        for j in range(np.uint64(end - begin)):
            x[j] += scale * entries[np.uint64(begin) + j]
    else:
        for j in range(np.uint64(begin), np.uint64(end)):
            x[columns[j]] += scale * entries[j]


@compiled
def row_norms(entries: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return ‖z‖² for every stored row."""
    norms = np.empty(len(starts) - 1)
    for i in range(len(norms)):
        norms[i] = row_dot(entries, None, starts[i], starts[i + 1], entries[starts[i] :])
    return norms
