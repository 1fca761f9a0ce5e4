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
    to_device,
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


def namespace(array: Array) -> Any:
    """Return the array's library, with the functions of the array API."""
    return np if isinstance(array, np.ndarray | np.generic) else array_namespace(array)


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
    xp = namespace(array)
    return bool(xp.all(xp.isfinite(array)))


def squared_lengths(rows: Array) -> Array:
    """Return the squared length of each row, on the rows' device."""
    if isinstance(rows, np.ndarray):
        return np.einsum("ij,ij->i", rows, rows)
    return array_namespace(rows).linalg.vector_norm(rows, axis=1) ** 2  # vecdot is a batch of tiny products


def detached(array: Any) -> Any:
    """Return the array without PyTorch's record of gradients, which would grow with every step of a fit."""
    return array.detach() if is_torch_array(array) else array


def to_host(array: Array) -> np.ndarray:
    """Return the array as a NumPy array, copying it from its device if it has to."""
    if is_torch_array(array):
        return array.detach().cpu().numpy()
    if is_cupy_array(array):
        return array.get()
    return np.from_dlpack(array, device="cpu") if on_device(array) else np.asarray(array)


def beside(values: Any, model: Array) -> Array:
    """Return real values in float64, where ``model`` is. Those that are already there stay there."""
    if on_device(values) and on_device(model) and namespace(values) is namespace(model):
        return to_device(as_float(detached(values)), device(model))
    host = np.asarray(to_host(values), dtype=float)
    return like(host, model, namespace(model).float64) if on_device(model) else host


def like(array: Array, model: Array, dtype: Any = None) -> Array:
    """Return a host array in the library and on the device of ``model``, and by default in its dtype."""
    if not on_device(model):
        return np.asarray(array, dtype=dtype or model.dtype)
    return array_namespace(model).asarray(array, dtype=dtype or model.dtype, device=device(model))
