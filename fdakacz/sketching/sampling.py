"""Distributions over a matrix's rows, and sketches that shrink the number of rows."""

import numpy as np
import scipy.sparse

from fdakacz.arrays.linalg import svd

from .checks import Matrix, Seed, as_matrix, dense, require_choice, require_count
from .low_rank import randomized_svd, squared_norms
from .projections import PROJECTIONS, FastProjection, MatrixProjection, random_projection

DISTRIBUTIONS = ("uniform", "norm", "leverage", "root_leverage")

# Leverages are estimated from a sketch with this many rows a column, and from this many random directions.
# In the tests that puts them within a factor of 3, which is all that sampling needs.
_LEVERAGE_ROWS = 8
_LEVERAGE_DIRECTIONS = 64


def row_probabilities(
    matrix: Matrix, distribution: str, *, rank: int | None = None, random_state: Seed = 0
) -> np.ndarray:
    """Return the probability of each row under a sampling distribution.

    Parameters
    ----------
    matrix : array or sparse matrix of shape (n, d)
    distribution : {"uniform", "norm", "leverage", "root_leverage"}
        Equal, or in proportion to the row's squared norm, its leverage, or the square root of its leverage.
        A leverage is the squared norm of the row in an orthonormal basis of the columns.
    rank : int, optional
        Take leverages in the span of this many leading singular vectors. Without it they are for the
        whole column space, estimated from a sketch at O(nd + d³), which suits n ≫ d.
    random_state : int or Generator

    Examples
    --------
    >>> row_probabilities(np.array([[3.0, 0], [0, 1]]), "norm")
    array([0.9, 0.1])
    """
    matrix = as_matrix(matrix)
    require_choice(distribution, DISTRIBUTIONS, "distribution")
    generator = np.random.default_rng(random_state)
    if distribution == "uniform":
        odds = np.ones(matrix.shape[0])
    elif distribution == "norm":
        odds = squared_norms(matrix)
    else:
        odds = _leverages(matrix, rank, generator) ** (1 if distribution == "leverage" else 0.5)
    return odds / odds.sum() if odds.any() else np.full(len(odds), 1 / len(odds))


def row_sketch(
    matrix: Matrix, kind: str, size: int, *, random_state: Seed = 0
) -> MatrixProjection | FastProjection:
    """Draw an m × n matrix A with E‖AZw‖² = ‖Zw‖², for a matrix Z of n rows.

    ``kind`` is a projection of :func:`random_projection` or a distribution of :func:`row_probabilities`.
    A distribution draws m = ``size`` rows with replacement and divides row i by √(m pᵢ).

    Examples
    --------
    >>> tall = np.ones((1000, 2))
    >>> row_sketch(tall, "norm", 10).apply(tall.T).T[0]
    array([10., 10.])
    """
    require_choice(kind, PROJECTIONS + DISTRIBUTIONS, "sketch")
    require_count(size, "size")
    generator = np.random.default_rng(random_state)
    count = matrix.shape[0]
    if kind in PROJECTIONS:
        return random_projection(kind, size, count, random_state=generator)
    probabilities = row_probabilities(matrix, kind, random_state=generator)
    drawn = generator.choice(count, size, p=probabilities)
    entries = (size * probabilities[drawn]) ** -0.5, drawn, np.arange(size + 1)
    return MatrixProjection(scipy.sparse.csr_array(entries, shape=(size, count)))


def significant(values: np.ndarray, shape: tuple[int, ...], largest: float | np.floating) -> np.ndarray:
    """Say which singular values of a matrix stand above its rounding error, by NumPy's rule for the rank."""
    return values > max(shape) * np.finfo(float).eps * largest


def _leverages(matrix: Matrix, rank: int | None, generator: np.random.Generator) -> np.ndarray:
    if rank is not None:
        leading = randomized_svd(matrix, rank, random_state=generator)
        return squared_norms(leading.left[:, significant(leading.values, matrix.shape, leading.values[0])])
    size = _LEVERAGE_ROWS * matrix.shape[1]
    sketch = matrix
    if size < matrix.shape[0]:
        sketch = row_sketch(matrix, "sparse", size, random_state=generator).apply(matrix.T).T
    _, values, right = svd(dense(sketch))
    kept = significant(values, sketch.shape, values[0])
    whitener = right[kept].T / values[kept]
    if kept.sum() > _LEVERAGE_DIRECTIONS:
        whitener = whitener @ generator.standard_normal((kept.sum(), _LEVERAGE_DIRECTIONS))
    return squared_norms(matrix @ whitener)
