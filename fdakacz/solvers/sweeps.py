"""The compiled loop that projects onto one row after another."""

from typing import Any

import numpy as np

from fdakacz.arrays.compiled import compiled, prefetch

# Rows are asked for this many steps early, in cache lines of 64 bytes. Past its first kilobyte the
# processor follows a row by itself. Chosen by timing shuffled passes with 40 to 300 columns.
_STEPS_AHEAD = 8
_LINE_BYTES = 64
_FETCHED_BYTES = 1024


def sweep(
    A: Any,
    y: np.ndarray,
    x: np.ndarray,
    mean: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    shares: np.ndarray,
    dual: np.ndarray | None = None,
    sparsity: float = 0.0,
) -> None:
    """Advance the iterate ``x`` and its running ``mean``, in place, by one step for each of ``rows``.

    Step k, on row i = rows[k], is::

        x    += lengths[k] * (y[i] - A[i] @ x) * A[i]
        mean += shares[k] * (x - mean)

    All state is in the arguments, so a stream can be swept chunk by chunk. A step costs as much as the
    row has stored entries, averaging included. Only shapes and row numbers are checked.

    Parameters
    ----------
    A : ndarray or CSR array of shape (n, d)
        Float32 or float64. It is not copied if it is C-contiguous.
    y : ndarray of shape (n,)
    x, mean : ndarray of shape (d,)
        Two separate float64 arrays.
    rows : integer ndarray of shape (steps,)
    lengths : ndarray of shape (steps,)
        η_k/‖a‖² in the textbook iteration.
    shares : ndarray of shape (steps,)
        1/k gives the uniform average, and 1 the last iterate.
    dual : ndarray of shape (d,), optional
        If given, it takes the steps, and ``x`` is ``dual`` soft-thresholded by ``sparsity``.
    sparsity : float

    Examples
    --------
    >>> x, mean = np.zeros(2), np.zeros(2)
    >>> sweep(np.eye(2), np.array([2.0, 4.0]), x, mean, np.arange(2), np.ones(2), np.array([1, 0.5]))
    >>> x, mean
    (array([2., 4.]), array([2., 2.]))
    """
    if A.shape != (len(y), len(x)) or len(mean) != len(x) or (dual is not None and len(dual) != len(x)):
        raise ValueError(f"A has shape {A.shape}; y must have an entry per row, and the state one per column")
    if not len(rows) == len(lengths) == len(shares):
        raise ValueError(f"there are {len(rows)} rows to visit; pass one length and one share for each")
    if getattr(A, "format", "csr") != "csr":
        raise TypeError(f"A is stored as {A.format} but a sweep reads rows; pass A.tocsr()")
    layout = (A.ravel(), None, None) if isinstance(A, np.ndarray) else (A.data, A.indptr, A.indices)
    _sweep(*layout, y, x, mean, rows, lengths, shares, dual, sparsity)


@compiled
def _sweep(
    values: np.ndarray,
    starts: np.ndarray | None,
    columns: np.ndarray | None,
    y: np.ndarray,
    x: np.ndarray,
    mean: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    shares: np.ndarray,
    dual: np.ndarray | None,
    sparsity: float,
) -> None:
    # numba settles each test against None as it compiles, so dense rows pay nothing for sparse ones.
    steps, width = len(rows), len(x)
    line, fetched = _LINE_BYTES // values.itemsize, min(width, _FETCHED_BYTES // values.itemsize)

    # The final mean lacks the fraction missed[k] of step k. Tracking mean − x through these fractions
    # touches only the entries that a step changes.
    missed = np.ones(steps + 1)
    for k in range(steps - 1, -1, -1):
        missed[k] = missed[k + 1] * (1 - shares[k])
        if not 0 <= rows[k] < len(y):
            raise IndexError("a row number lies outside the matrix")
    for j in range(width):
        mean[j] = missed[0] * (mean[j] - x[j])

    for k in range(steps):
        i = rows[k]
        if starts is None:
            first, size = np.uint64(i * width), np.uint64(width)
            ahead = rows[min(k + _STEPS_AHEAD, steps - 1)]
            if ahead != i + _STEPS_AHEAD:  # rows in order need no hint
                for offset in range(0, fetched + line, line):
                    prefetch(values, ahead * width + offset)  # type: ignore[call-arg]
                prefetch(y, ahead)  # type: ignore[call-arg]
        else:
            first, size = np.uint64(starts[i]), np.uint64(starts[i + 1] - starts[i])

        # Unsigned indices spare the test for negative ones, which would keep the loops from vectorizing.
        fitted = 0.0
        for entry in range(size):
            column = entry if columns is None else np.uint64(columns[first + entry])
            fitted += values[first + entry] * x[column]
        length, lag = lengths[k] * (y[i] - fitted), missed[k]
        for entry in range(size):
            column = entry if columns is None else np.uint64(columns[first + entry])
            change = length * values[first + entry]
            if dual is not None:
                dual[column] += change
                change = dual[column] - min(max(dual[column], -sparsity), sparsity) - x[column]
            x[column] += change
            if lag != 0:
                mean[column] -= lag * change

    for j in range(width):
        mean[j] += x[j]
