"""What the methods on plain matrices ask of their arguments."""

from collections.abc import Collection
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

Matrix: TypeAlias = Any
"""A NumPy array or a SciPy sparse matrix, with two dimensions."""

Seed: TypeAlias = int | np.random.Generator | None


def as_matrix(matrix: Matrix, name: str = "matrix") -> Matrix:
    """Return a finite float64 matrix, as a NumPy array or a CSR array, copying only if it has to."""
    sparse = scipy.sparse.issparse(matrix)
    matrix = scipy.sparse.csr_array(matrix) if sparse else np.asarray(matrix)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(f"{name} has shape {matrix.shape}; pass a matrix with at least one row and column")
    matrix = matrix.astype(float, casting="same_kind", copy=False)
    if sparse and not matrix.has_canonical_format:
        # Repeated entries would spoil the rows' norms, and SciPy merges them in the caller's arrays.
        matrix = matrix.copy()
        matrix.sum_duplicates()
    _require_finite(matrix.data if sparse else matrix, name)
    return matrix


def as_vector(vector: Any, length: int, name: str) -> np.ndarray:
    """Return a finite float64 copy of a vector that must have the given length."""
    vector = np.array(vector, dtype=float)
    if vector.shape != (length,):
        raise ValueError(f"{name} has shape {vector.shape}; pass a vector of length {length}")
    _require_finite(vector, name)
    return vector


def dense(matrix: Matrix) -> np.ndarray:
    """Return a matrix that is known to be small as a NumPy array."""
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def require_choice(value: str, choices: Collection[str], name: str) -> None:
    """Raise unless the value is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; choose one of {', '.join(map(repr, choices))}")


def require_count(value: int, name: str, least: int = 1, most: float = np.inf) -> None:
    """Raise unless the value is a whole number within the limits."""
    if not isinstance(value, Integral) or not least <= value <= most:
        limits = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
        raise ValueError(f"{name} is {value!r}; pass a whole number {limits}")


def _require_finite(values: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN or infinity; remove or fill those entries")
