"""The randomized singular value decomposition (Halko, Martinsson and Tropp, 2011)."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse

from fdakacz.arrays.chunks import concatenate
from fdakacz.arrays.linalg import orthonormal, svd
from fdakacz.arrays.namespace import Array, all_finite, as_float, like, on_device, squared_lengths, to_host

from .checks import Matrix, Seed, as_matrix, dense, require_count
from .projections import random_projection

# Directions sketched beyond those kept; scikit-learn's default.
_OVERSAMPLING = 10

# The rank that a search for a tolerance starts from. Thinner products are no faster: they wait for memory.
_FIRST_RANK = 16

# Below this share of ‖A‖², the difference ‖A‖² − ‖QᵀA‖² has too few digits left to serve as the error.
_CANCELLATION = 1e-11

# Gaussian vectors that measure the error there instead. Their estimate of a norm is off by about 12% or less.
_PROBES = 32


@dataclass(frozen=True, eq=False)
class LowRank:
    """A truncated SVD, A ≈ ``left * values @ right``.

    Attributes
    ----------
    left : array of shape (n, k)
    values : array of shape (k,)
    right : array of shape (k, d)
    error : float
        The Frobenius norm of what is left out, over that of A.
    """

    left: np.ndarray = field(repr=False)
    values: np.ndarray
    right: np.ndarray = field(repr=False)
    error: float


def randomized_svd(
    matrix: Matrix,
    rank: int | None = None,
    *,
    tolerance: float | None = None,
    power_steps: int = 2,
    projection: str = "gaussian",
    random_state: Seed = 0,
) -> LowRank:
    """Return the leading singular triplets, from the SVD of QᵀA with Q a basis of (AAᵀ)^q AΩ.

    It reads the matrix 2q + 2 times, at O(k) for each stored entry.

    Parameters
    ----------
    matrix : array or sparse matrix of shape (n, d)
        A CuPy or PyTorch array is read on its device. The result is on the host.
    rank : int, optional
        How many triplets to return or, with a tolerance, the most to return.
    tolerance : float, optional
        Return the fewest triplets that leave an error of at most this share of ‖A‖, in the Frobenius norm.
        The basis doubles until it is large enough. Errors below 3e-6 are estimated, with random vectors.
    power_steps : int
        q. Each step sharpens the spectrum, which helps where it decays slowly.
    projection : {"gaussian", "sparse", "fast"}
        The kind of Ω; see :func:`random_projection`.
    random_state : int or Generator

    Examples
    --------
    >>> matrix = np.diag(0.5 ** np.arange(200))
    >>> randomized_svd(matrix, 3).values
    array([1.  , 0.5 , 0.25])
    >>> len(randomized_svd(matrix, tolerance=1e-3).values)
    10
    """
    usable = (
        on_device(matrix) and matrix.ndim == 2 and "complex" not in str(matrix.dtype) and all_finite(matrix)
    )
    matrix = as_float(matrix) if usable else as_matrix(to_host(matrix) if on_device(matrix) else matrix)
    full = min(matrix.shape)
    if rank is None and tolerance is None:
        raise ValueError("neither rank nor tolerance is given; pass one of them, or both")
    if tolerance is not None and not 0 < tolerance < 1:
        raise ValueError(f"tolerance is {tolerance}; pass a share of the matrix's norm, between 0 and 1")
    rank = full if rank is None else rank
    require_count(rank, "rank", most=full)
    require_count(power_steps, "power_steps", least=0)
    generator = np.random.default_rng(random_state)
    total = squared_norms(matrix).sum()
    trial = rank if tolerance is None else min(rank, _FIRST_RANK)
    basis = like(np.empty((matrix.shape[0], 0)), matrix)
    while True:
        size = min(trial + _OVERSAMPLING, full) - basis.shape[1]
        if size:
            sketch = random_projection(projection, size, matrix.shape[1], random_state=generator)
            block = dense(sketch.apply(matrix))
            for _ in range(power_steps):
                block = matrix @ orthonormal((orthonormal_beyond(basis, block).T @ matrix).T)
            basis = concatenate([basis, orthonormal_beyond(basis, block)], axis=1)
        small = basis.T @ matrix
        left, values, right = svd(small)
        missed = total - values @ values
        if missed < _CANCELLATION * total:
            probes = like(generator.standard_normal((matrix.shape[1], _PROBES)), matrix)
            missed = squared_norms(matrix @ probes - basis @ (small @ probes)).sum() / _PROBES
        tails = np.append(np.cumsum(values[::-1] ** 2)[::-1], 0)
        errors = np.sqrt((missed + tails) / (total or 1))  # errors[k] is that of rank k
        kept = rank if tolerance is None else min(rank, int(np.sum(errors > tolerance)))
        if kept <= trial:
            left = to_host(basis @ like(left[:, :kept], basis))
            return LowRank(left, values[:kept], right[:kept], float(errors[kept]))
        trial = min(2 * trial, rank)


def orthonormal_beyond(basis: Array, block: Array) -> Array:
    """Return orthonormal columns that are orthogonal to an orthonormal basis and, with it, span the block."""
    if not basis.shape[1]:
        return orthonormal(block)
    # Twice: where the block lies almost inside the basis, the first round leaves rounding error.
    for _ in range(2):
        block = orthonormal(block - basis @ (basis.T @ block))
    if np.abs(to_host(basis.T @ block)).max() < 1e-12:
        return block
    # The block lay exactly inside. Householder's method, though slower, then makes up new directions.
    return orthonormal(concatenate([basis, block], axis=1))[:, basis.shape[1] :]


def squared_norms(matrix: Matrix) -> np.ndarray:
    """Return the squared length of each row."""
    if scipy.sparse.issparse(matrix):
        return matrix.power(2).sum(axis=1)
    return to_host(squared_lengths(matrix))
