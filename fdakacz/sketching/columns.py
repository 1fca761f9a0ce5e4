"""Low-rank approximations made of a matrix's own columns and rows."""

from dataclasses import dataclass, field

import numpy as np
import scipy.linalg

from .checks import Matrix, Seed, as_matrix, dense, require_choice, require_count
from .low_rank import randomized_svd
from .sampling import DISTRIBUTIONS, row_probabilities

# Pivoting runs on this many singular directions beyond the count, so that its last choices are well informed.
_EXTRA_DIRECTIONS = 10


def select_columns(matrix: Matrix, count: int, *, method: str = "qr", random_state: Seed = 0) -> np.ndarray:
    """Return the indices of distinct columns whose span is close to all the columns.

    Pivoting and leverages cost one randomized SVD of rank about ``count``.

    Parameters
    ----------
    matrix : array or sparse matrix of shape (n, d)
    count : int
    method : {"qr", "uniform", "norm", "leverage", "root_leverage"}
        "qr" is pivoted QR on the leading singular directions: each column is the one farthest from the
        span of those before it. The others draw without replacement from a distribution of
        :func:`row_probabilities`, and may draw columns that are nearly alike.
    random_state : int or Generator

    Examples
    --------
    >>> select_columns(np.array([[2.0, 3, 0], [0, 0, 1]]), 2)
    array([1, 2])
    """
    matrix = as_matrix(matrix)
    require_choice(method, ("qr", *DISTRIBUTIONS), "method")
    require_count(count, "count", most=matrix.shape[1])
    generator = np.random.default_rng(random_state)
    if method == "qr":
        rank = min(count + _EXTRA_DIRECTIONS, *matrix.shape)
        leading = randomized_svd(matrix, rank, random_state=generator)
        _, order = scipy.linalg.qr(leading.values[:, None] * leading.right, mode="r", pivoting=True)
        return order[:count].astype(int)
    odds = row_probabilities(matrix.T, method, rank=min(count, matrix.shape[0]), random_state=generator)
    # The first arrivals of exponential clocks are a draw without replacement; impossible columns come last.
    return np.argsort(-odds / generator.exponential(size=len(odds)))[:count]


@dataclass(frozen=True, eq=False)
class CUR:
    """The approximation A ≈ ``A[:, columns] @ core @ A[rows]``."""

    columns: np.ndarray
    core: np.ndarray = field(repr=False)
    rows: np.ndarray


def cur(matrix: Matrix, columns: int, rows: int, *, method: str = "qr", random_state: Seed = 0) -> CUR:
    """Choose columns C and rows R, and join them by the core C⁺AR⁺, which is best in the Frobenius norm.

    Parameters
    ----------
    matrix : array or sparse matrix of shape (n, d)
    columns, rows : int
        How many of each to choose.
    method, random_state
        As in :func:`select_columns`.

    Examples
    --------
    >>> table = np.add.outer(np.arange(30.0), np.arange(20.0))
    >>> parts = cur(table, 2, 2)
    >>> np.allclose(table[:, parts.columns] @ parts.core @ table[parts.rows], table)
    True
    """
    matrix = as_matrix(matrix)
    require_count(columns, "columns", most=matrix.shape[1])
    require_count(rows, "rows", most=matrix.shape[0])
    generator = np.random.default_rng(random_state)
    across = select_columns(matrix, columns, method=method, random_state=generator)
    down = select_columns(matrix.T, rows, method=method, random_state=generator)
    # Multiplying the three factors loses eps/cut, and cutting loses cut: the square root balances the two.
    cut = np.sqrt(np.finfo(float).eps)
    before, after = (scipy.linalg.pinv(dense(part), rtol=cut) for part in (matrix[:, across], matrix[down]))
    return CUR(across, before @ matrix @ after, down)
