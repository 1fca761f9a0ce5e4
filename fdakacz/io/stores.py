"""Arrays that stay on disk: netCDF files, Zarr stores and .npy matrices."""

import warnings
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fdakacz.io.cells import listing, texts
from fdakacz.io.labels import require_distinct
from fdakacz.io.names import names_axis, names_identifier
from fdakacz.io.table import Options


def read_npy(path: Path, options: Options) -> xr.Dataset:
    """Map a matrix, a single curve or a stack of images into memory."""
    return _unlabelled(np.atleast_2d(map_npy(path)), options)


def map_npy(path: Path) -> Any:
    """Return the array in a .npy file, read-only and not loaded."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"this is not a whole .npy array of numbers ({error}); save it again") from error


def read_netcdf(path: Path, options: Options) -> xr.Dataset:
    """Open a netCDF file without loading its curves."""
    try:
        data = xr.open_dataset(path, cache=False, decode_timedelta=True)
    except (ValueError, OSError, IndexError) as error:
        raise ValueError(
            f"this is not a readable netCDF file ({listing([error])}...); save it again"
        ) from error
    return _labelled(data, options)


def read_zarr(path: Path, options: Options) -> xr.Dataset:
    """Open a Zarr group or a lone Zarr array without loading its curves."""
    try:
        import zarr
    except ImportError as error:
        raise ValueError("reading Zarr needs the zarr package: pip install 'fdakacz[dask]'") from error
    if not any((path / name).exists() for name in ("zarr.json", ".zgroup", ".zarray")):
        raise ValueError("this folder is not a Zarr store; name a file in it")
    if isinstance(node := zarr.open(path, mode="r"), zarr.Array):
        from xarray.backends.zarr import ZarrArrayWrapper
        from xarray.core.indexing import LazilyIndexedArray

        return _unlabelled(LazilyIndexedArray(ZarrArrayWrapper(node)), options)
    with warnings.catch_warnings(action="ignore"):  # advice on consolidated metadata, meant for the writer
        data = xr.open_dataset(path, engine="zarr", cache=False, decode_timedelta=True)
    return _labelled(data, options)


def _unlabelled(array: Any, options: Options) -> xr.Dataset:
    if array.dtype.kind not in "iufb" or array.ndim not in (2, 3):
        raise ValueError(f"the array holds {array.dtype} in the shape {array.shape}; expected a real matrix")
    dims = ["sample", "t"] if array.ndim == 2 else ["sample", "row", "column"]
    if options.layout == "transposed":
        return xr.Dataset({"curves": xr.Variable([*dims[1:], "sample"], array).transpose(*dims)})
    return xr.Dataset({"curves": xr.Variable(dims, array)})


def _labelled(data: xr.Dataset, options: Options) -> xr.Dataset:
    """Return the data with the sample dimension first, and called `sample`."""
    curves = [name for name, array in data.items() if array.ndim > 1 and array.dtype.kind in "iuf"]
    curves = [name for name in curves if not str(name).endswith(("_bnds", "_bounds"))]
    for option, names in {"curves": options.curves, "id": [options.id], "axis": [options.axis]}.items():
        known = (
            curves if option == "curves" else [*(x for x in data.variables if data[x].ndim == 1), *data.dims]
        )
        if unknown := [name for name in names if name is not None and name not in known]:
            raise ValueError(f'`{option}="{unknown[0]}"` is not among {listing(list(dict.fromkeys(known)))}')
    if not curves:
        raise ValueError(f"found no curves: none of {listing(list(data))} has two dimensions of numbers")
    curves = list(options.curves) or curves
    data = data.drop_vars([name for name, array in data.items() if array.ndim > 1 and name not in curves])

    sample = _sample_dimension(data, curves[0], options)
    per_sample = [str(name) for name in data.variables if data[name].dims == (sample,)]
    key = options.id or (sample if sample in per_sample else next(filter(names_identifier, per_sample), None))
    if key in per_sample:
        labels = xr.Variable(sample, texts(data[key].values), {"long_name": key})
        data = data.drop_vars(key).assign_coords({sample: labels})
    for name in per_sample:
        if name in data.data_vars and data[name].dtype.kind in "SO":
            data[name] = data[name].copy(data=texts(data[name].values))
    for dim in set(data.dims) - {sample}:
        along = [name for name in data.variables if data[name].dims == (dim,)]
        axes = [options.axis] if options.axis in along else [name for name in along if names_axis(str(name))]
        if axes and (dim not in along or options.axis in along):
            data = data.swap_dims({dim: axes[0]})
    for dim in set(data.indexes) - {sample}:
        require_distinct(data[dim].values)
    data = data.drop_vars([name for name, array in data.items() if sample not in array.dims])
    if sample != "sample":
        data = data.rename({"sample": "sample_2"} if "sample" in data.variables else {}).rename(
            {sample: "sample"}
        )
    data.attrs.pop("remarks", None)  # the readers' own name for their notes
    return data.transpose("sample", ...)


def _sample_dimension(data: xr.Dataset, curve: Hashable, options: Options) -> Hashable:
    """Return the dimension that is named like samples, or has variables along it, or is not an axis."""
    if options.id is not None:
        return data[options.id].dims[0]
    dims = [dim for dim in data[curve].dims if options.axis is None or dim not in data[options.axis].dims]
    if options.layout is not None:
        return dims[-1 if options.layout == "transposed" else 0]

    def merit(dim: Hashable) -> tuple[bool, ...]:
        described = any(array.dims == (dim,) and not names_axis(str(name)) for name, array in data.items())
        worded = data[dim].dtype.kind in "OSU"
        return names_identifier(str(dim)), worded, described, not names_axis(str(dim))

    return max(dims, key=merit)
