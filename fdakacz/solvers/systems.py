"""A linear system as the Kaczmarz iteration sees it: checked once, dense, sparse or on a device."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from array_api_compat import array_namespace

from fdakacz.arrays.namespace import Array, all_finite, beside, namespace, on_device, squared_lengths, to_host


@dataclass(frozen=True, eq=False)
class System:
    """The rows ``A``, and beside them the right-hand side ``y`` and the rows' squared ``norms``."""

    A: Array
    y: Array
    norms: Array

    @classmethod
    def of(cls, A: Any, y: Any) -> "System":
        """Check and convert a matrix and a right-hand side. Rows already in floating point are not copied."""
        A = _matrix(A)
        with np.errstate(over="ignore", invalid="ignore"):
            norms = A.power(2).sum(axis=1) if scipy.sparse.issparse(A) else squared_lengths(A)
        if not all_finite(norms):
            row = np.argmin(np.isfinite(to_host(norms)))
            raise ValueError(f"row {row} of A holds NaN, infinity or huge values; drop, fill or rescale it")
        # A square that underflows has too few digits left to divide by.
        xp = namespace(norms)
        norms = beside(xp.where(norms < xp.finfo(norms.dtype).smallest_normal, 0.0, norms), A)
        y = finite_vector("y", y, A.shape[0], "rows", A)
        return cls(A, xp.astype(y, A.dtype, copy=False) if on_device(A) else y, norms)

    def take(self, rows: Array) -> Array:
        """Return some rows. Their numbers lie where the system does."""
        if on_device(self.A):
            return array_namespace(self.A).take(self.A, rows, axis=0)
        return self.A[rows].astype(float, copy=False)

    def residual(self, x: Array) -> np.ndarray:
        """Return y − Ax, on the host."""
        # A float64 x would have NumPy make a float64 copy of float32 rows.
        fitted = self.A @ array_namespace(x).astype(x, self.A.dtype)
        return np.asarray(to_host(self.y - fitted), dtype=float)


def finite_vector(name: str, values: Any, size: int, unit: str, model: Array = None) -> Array:
    """Return a float64 vector, beside ``model``, that has a finite entry for each of A's rows or columns."""
    vector = values if on_device(values) else np.asarray(values)
    if vector.shape != (size,):
        raise ValueError(
            f"{name} has shape {tuple(vector.shape)} but A has {size} {unit}; pass one value for each"
        )
    if "complex" in str(vector.dtype) or not all_finite(vector := beside(vector, model)):
        raise ValueError(f"{name} holds NaN, infinity or complex numbers; pass finite real values")
    return vector if on_device(vector) else vector.copy()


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
