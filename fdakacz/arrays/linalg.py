"""Dense factorizations on the host."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import scipy.linalg

from fdakacz.arrays.threads import blas_threads_for

# From this size on, the eigenvectors of the Gram matrix come several times faster than an SVD. They are
# used unless a squared singular value lies between rounding error and the level that squaring keeps accurate.
_GRAM_PAYS = 200
_GRAM_ROUNDING, _GRAM_ACCURATE = 1e-14, 1e-10


def svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the thin SVD ``U, s, Vt`` of a finite matrix."""
    if matrix.shape[0] < matrix.shape[1]:  # LAPACK is faster on tall matrices
        right, singular, left = svd(matrix.T)
        return left.T, singular, right.T
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:
        # The divide-and-conquer driver is faster, but fails to converge on some embeddings.
        return scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")


def truncated_svd(matrix: np.ndarray, floor: float = 0.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the part of the thin SVD whose singular values exceed ``floor``. It may be empty."""
    if min(matrix.shape) > _GRAM_PAYS:
        wide = matrix.shape[0] < matrix.shape[1]
        tall = matrix.T if wide else matrix
        squares, vectors = np.linalg.eigh(tall.T @ tall)
        kept = squares > max(_GRAM_ROUNDING * squares[-1], floor**2)
        if (squares[kept] > _GRAM_ACCURATE * squares[-1]).all():
            singular, short = np.sqrt(squares[kept][::-1]), np.asfortranarray(vectors[:, kept][:, ::-1])
            long = tall @ (short / singular)
            return (short, singular, long.T) if wide else (long, singular, short.T)
    left, singular, right = svd(matrix)
    rank = np.count_nonzero(singular > floor)
    return left[:, :rank], singular[:rank], right[:rank]


def inverse_cholesky(matrix: np.ndarray) -> np.ndarray:
    """Return L⁻¹ for a positive definite LLᵀ. Multiplying by it is faster than a triangular solve."""
    lower = np.linalg.cholesky(matrix)
    with _beside_numpy(len(matrix)):
        return scipy.linalg.lapack.dtrtri(lower.T, lower=0, overwrite_c=1)[0].T


def _beside_numpy(size: int) -> AbstractContextManager[Any]:
    """SciPy has its own pool of BLAS threads, and waking it while NumPy's still spin stalls both."""
    return blas_threads_for(size, size) if size > _GRAM_PAYS else nullcontext()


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
