"""Arrays of any array-API library, and moves between the host and their device."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import (
    array_namespace,
    device,
    is_array_api_obj,
    is_cupy_array,
    is_dask_array,
    is_torch_array,
)

Array: TypeAlias = Any
"""A NumPy array or, on the paths that say so, any array-API array."""


def on_device(array: Any) -> bool:
    """Whether this is an array of a library such as CuPy or PyTorch, and so must stay in that library."""
    return (
        not isinstance(array, np.ndarray | np.generic)
        and is_array_api_obj(array)
        and not is_dask_array(array)
    )


def as_float(array: Array) -> Array:
    """Return the array in float64, in its own library, copying it only if it has to."""
    if not on_device(array):
        return np.asarray(array, dtype=float)
    xp = array_namespace(array)
    return xp.astype(array, xp.float64, copy=False)


def all_finite(array: Array) -> bool:
    """Whether no entry is NaN or infinite."""
    if isinstance(array, np.ndarray) and array.ndim == 2 and array.size > 2**16:
        with np.errstate(invalid="ignore", over="ignore"):  # BLAS reads faster, and a sum keeps any NaN
            if np.isfinite(array @ np.ones(array.shape[1], array.dtype)).all():
                return True
    xp = array_namespace(array) if on_device(array) else np
    return bool(xp.all(xp.isfinite(array)))


def to_host(array: Array) -> np.ndarray:
    """Return the array as a NumPy array, copying it from its device if it has to."""
    if is_torch_array(array):
        return array.detach().cpu().numpy()
    if is_cupy_array(array):
        return array.get()
    return np.asarray(array)


def like(array: Array, model: Array, dtype: Any = None) -> Array:
    """Return a host array in the library and on the device of ``model``, and by default in its dtype."""
    if isinstance(model, np.ndarray):  # looking up the library would cost more than a small product
        return np.asarray(array, dtype=dtype or model.dtype)
    return array_namespace(model).asarray(array, dtype=dtype or model.dtype, device=device(model))
