"""Dense factorizations. `svd` and `orthonormal` also take a matrix on a device."""

from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import numpy as np
import scipy.linalg

from fdakacz.arrays.namespace import Array, like, namespace, on_device, to_host
from fdakacz.arrays.threads import blas_threads_for

# Up to this many entries LAPACK's own SVD and QR are as fast as going through the Gram matrix.
_GRAM_PAYS = 2**14
_TALL = 4  # rows per column, from which Cholesky QR pays
# Relative to the largest, the eigenvalues of a Gram matrix are rounding error below the first of these, and
# have eight digits above the second.
_GRAM_ROUNDING, _GRAM_ACCURATE = 1e-14, 1e-8
_ORTHONORMAL = 1e-4  # columns whose Gram matrix is this near the identity are made exact by one more round
_THREADED = 200  # the size from which LAPACK starts threads
# The largest matrix that an exact fit may factor, in entries. It needs about five such, or 16 GB.
MOST_ENTRIES = 400_000_000


def require_factorable(height: int, width: int) -> None:
    """Raise before a matrix too large to factor is formed."""
    if height * width > MOST_ENTRIES:
        raise ValueError(
            f"these data need a {height:,} × {width:,} matrix in memory, over the limit of {MOST_ENTRIES:,} "
            "entries; use a coarser grid, a shorter range or fewer curves"
        )


def svd(matrix: Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the thin SVD ``U, s, Vt`` of a finite matrix, on the host."""
    if matrix.shape[0] < matrix.shape[1]:  # LAPACK is faster on tall matrices
        right, singular, left = svd(matrix.T)
        return left.T, singular, right.T
    if on_device(matrix) or _is_tall(matrix):
        basis = orthonormal(matrix)
        left, singular, right = svd(to_host(basis.T @ matrix))
        return to_host(basis @ like(left, basis)), singular, right
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:
        # The divide-and-conquer driver is faster, but fails to converge on some embeddings.
        return scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")


def truncated_svd(matrix: np.ndarray, floor: float = 0.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the part of the thin SVD whose singular values exceed ``floor``. It may be empty.

    The eigenvectors of the Gram matrix come faster than an SVD, but squaring loses the small singular
    values. So those are found from what the large ones leave of the matrix itself, level by level.
    """
    if matrix.shape[0] > matrix.shape[1]:
        right, singular, left = truncated_svd(matrix.T, floor)
        return left.T, singular, right.T
    levels, basis = [(matrix[:, :0], np.empty(0), matrix[:0])], None
    while np.linalg.norm(matrix) > floor:
        if matrix.size <= _GRAM_PAYS:
            vectors, singular, right = svd(matrix)
            levels.append((vectors if basis is None else basis @ vectors, singular, right))
            break
        squares, vectors = np.linalg.eigh(matrix @ matrix.T)
        vectors, size = np.asfortranarray(vectors[:, ::-1]), np.sum(squares > _GRAM_ACCURATE * squares[-1])
        singular, rows = np.sqrt(squares[::-1][:size]), vectors.T @ matrix
        vectors, right, matrix = vectors if basis is None else basis @ vectors, rows[:size], rows[size:]
        right /= singular[:, None]
        levels.append((vectors[:, :size], singular, right))
        basis = vectors[:, size:]
        for *_, earlier in levels[1:]:
            matrix -= matrix @ earlier.T @ earlier
    left, singular, right = (
        levels[-1] if len(levels) <= 2 else map(np.concatenate, zip(*levels, strict=True), (1, 0, 0))
    )
    rank = np.count_nonzero(singular > floor)
    return left[:, :rank], singular[:rank], right[:rank]


def orthonormal(block: Array) -> Array:
    """Return orthonormal columns that span the block, on its device.

    Two rounds of Cholesky QR are as exact as Householder's method, and faster, unless the columns are nearly
    dependent.
    """
    if _is_tall(block):
        with suppress(np.linalg.LinAlgError), np.errstate(over="ignore", invalid="ignore"):
            nearly = block @ like(inverse_cholesky(to_host(block.T @ block)).T, block)
            gram = to_host(nearly.T @ nearly)
            if np.abs(gram - np.eye(len(gram))).max() < _ORTHONORMAL:
                return nearly @ like(inverse_cholesky(gram).T, block)
    return namespace(block).linalg.qr(block)[0]


def _is_tall(matrix: Array) -> bool:
    height, width = matrix.shape
    return height >= _TALL * width and height * width > _GRAM_PAYS


def inverse_cholesky(matrix: np.ndarray) -> np.ndarray:
    """Return L⁻¹ for a positive definite LLᵀ. Multiplying by it is faster than a triangular solve."""
    lower = np.linalg.cholesky(matrix)
    with _beside_numpy(len(matrix)):
        return scipy.linalg.lapack.dtrtri(lower.T, lower=0, overwrite_c=1)[0].T


def _beside_numpy(size: int) -> AbstractContextManager[Any]:
    """SciPy has its own pool of BLAS threads, and waking it while NumPy's still spin stalls both."""
    return blas_threads_for(size, size) if size > _THREADED else nullcontext()


def gram_factor(gram: np.ndarray, responses: int = 0) -> np.ndarray:
    """Return F with FᵀF = gram, which may be singular. Each column keeps its accuracy whatever its scale.

    The last ``responses`` columns are factored after the others. Pivoting on one of them sooner would turn
    rounding error in the others into a direction that explains its noise. Their products with each other are
    not kept.
    """
    size = len(gram) - responses
    norms = np.sqrt(np.maximum(np.diag(gram)[:size], 0))
    divisors = np.where(norms > 0, norms, 1)
    unit = gram[:size, :size] / np.outer(divisors, divisors)
    with _beside_numpy(size):
        triangle, pivots, rank, _ = scipy.linalg.lapack.dpstrf(unit.T, tol=_GRAM_ROUNDING, overwrite_a=1)
    factor = np.triu(triangle[:rank])[:, np.argsort(pivots)] * norms
    if not responses:
        return factor
    chosen = pivots[:rank] - 1
    crosses = gram[chosen, size:] / divisors[chosen, None]
    explained = scipy.linalg.solve_triangular(triangle[:rank, :rank], crosses, trans="T", check_finite=False)
    # An exact fit leaves only rounding error, which may be negative.
    totals = gram.diagonal()[size:]
    residual = np.diag(np.sqrt(np.maximum(totals - np.sum(explained**2, axis=0), _GRAM_ROUNDING * totals)))
    return np.block([[factor, explained], [np.zeros((responses, size)), residual]])
