"""A linear system as the Kaczmarz iteration sees it: checked once, dense, sparse or on a device."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from array_api_compat import array_namespace

from fdakacz.arrays.namespace import Array, like, on_device, to_host


@dataclass(frozen=True, eq=False)
class System:
    """The rows ``A``, the right-hand side ``y`` beside them, and the rows' squared ``norms`` on the host."""

    A: Array
    y: Array
    norms: np.ndarray

    @classmethod
    def of(cls, A: Any, y: Any) -> "System":
        """Check and convert a matrix and a right-hand side. Rows already in floating point are not copied."""
        A = _matrix(A)
        with np.errstate(over="ignore", invalid="ignore"):
            if scipy.sparse.issparse(A):
                norms = A.power(2).sum(axis=1)
            else:
                norms = to_host(array_namespace(A).vecdot(A, A))
        if not np.isfinite(norms).all():
            row = np.argmin(np.isfinite(norms))
            raise ValueError(f"row {row} of A holds NaN, infinity or huge values; drop, fill or rescale it")
        # A square that underflows has too few digits left to divide by.
        norms = np.where(norms < np.finfo(norms.dtype).tiny, 0, norms)
        y = finite_vector("y", y, A.shape[0], "rows")
        return cls(A, like(y, A) if on_device(A) else y, np.asarray(norms, dtype=float))

    def take(self, rows: np.ndarray) -> tuple[Array, Array]:
        """Return some rows and their right-hand sides. ``rows`` lies where the system does."""
        if on_device(self.A):
            xp = array_namespace(self.A)
            return xp.take(self.A, rows, axis=0), xp.take(self.y, rows)
        return self.A[rows].astype(float, copy=False), self.y[rows]

    def residual(self, x: Array) -> np.ndarray:
        """Return y − Ax, on the host."""
        # A float64 x would have NumPy make a float64 copy of float32 rows.
        fitted = self.A @ array_namespace(x).astype(x, self.A.dtype)
        return np.asarray(to_host(self.y - fitted), dtype=float)


def finite_vector(name: str, values: Any, size: int, unit: str) -> np.ndarray:
    """Return a float64 copy of a vector that has one finite entry for each of A's rows or columns."""
    vector = to_host(values)
    if vector.shape != (size,):
        raise ValueError(f"{name} has shape {vector.shape} but A has {size} {unit}; pass one value for each")
    if np.iscomplexobj(vector) or not np.isfinite(vector := vector.astype(float)).all():
        raise ValueError(f"{name} holds NaN, infinity or complex numbers; pass finite real values")
    return vector


def _matrix(A: Any) -> Array:
    sparse = scipy.sparse.issparse(A)
    if not sparse and not on_device(A):
        A = np.asarray(A)
    if A.ndim != 2 or 0 in A.shape:
        raise ValueError(f"A has shape {tuple(A.shape)} but must be a matrix with one equation per row")
    xp = array_namespace(A) if on_device(A) else np
    if xp.isdtype(A.dtype, "complex floating"):
        raise ValueError("A is complex but must be real; stack its real and imaginary parts")
    dtype = xp.float32 if A.dtype == xp.float32 else xp.float64
    if not sparse:
        return xp.astype(A, dtype, copy=False) if on_device(A) else np.ascontiguousarray(A, dtype=dtype)
    A = scipy.sparse.csr_array(A, dtype=dtype)
    if not A.has_canonical_format:
        A = A.copy()
        A.sum_duplicates()
    return A
