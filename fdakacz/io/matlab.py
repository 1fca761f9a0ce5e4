"""MATLAB files: a matrix of curves, with vectors for its axis and its responses."""

import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from fdakacz.io.cells import listing, texts
from fdakacz.io.labels import MIN_POINTS, counts, evenly_spaced, monotone, require_distinct
from fdakacz.io.limits import MAX_BYTES, MAX_CELLS, require_within
from fdakacz.io.names import describe, names_axis, names_identifier, unused
from fdakacz.io.table import Options
from fdakacz.io.wide import curve_names

Arrays = dict[str, NDArray[Any]]


def read_matlab(path: Path, options: Options) -> xr.Dataset:
    """Read a MAT-file up to version 7. The fields of a structure count as variables."""
    arrays = _load(path)
    for option, names in {"curves": options.curves, "id": [options.id], "axis": [options.axis]}.items():
        if unknown := [name for name in names if name is not None and name not in arrays]:
            raise ValueError(f'`{option}="{unknown[0]}"` is not among the variables {listing(list(arrays))}')
    chosen = {name: np.atleast_2d(arrays.pop(name)) for name in options.curves or [_only_matrix(arrays)]}
    data, remarks = xr.Dataset(), []
    for source, matrix in chosen.items():
        name, t = curve_names(source, several=len(chosen) > 1)
        axis = options.axis or _axis(arrays, matrix.shape, options)
        if _is_transposed(matrix, arrays, axis, options):
            matrix = matrix.T
        remarks.append(f"curves from {source}" + (f", axis from {axis}" if axis else ""))
        data[name] = ("sample", t), matrix.astype(float), describe(source)
        if axis is not None:
            if arrays[axis].shape != matrix.shape[1:]:
                raise ValueError(f"{axis} does not have one value for each point of {source}; pass `axis=`")
            require_distinct(arrays[axis])
            data.coords[t] = t, arrays.pop(axis).astype(float), describe(axis)

    arrays = {name: array for name, array in arrays.items() if len(array) == data.sizes["sample"]}
    key = options.id or next(filter(names_identifier, arrays), None)
    if key is not None:
        if key not in arrays:
            raise ValueError(f'`id="{key}"` does not have one value for each curve')
        data.coords["sample"] = "sample", texts(arrays.pop(key)), {"long_name": key}
    for name, array in arrays.items():
        columns = (
            {name: array} if array.ndim == 1 else {f"{name}_{at + 1}": x for at, x in enumerate(array.T)}
        )
        for label, column in columns.items() if len(columns) < MIN_POINTS or not options.curves else ():
            data[unused(label, {*data.variables, *data.dims})] = "sample", column
    return data.assign_attrs(remarks=remarks)


def _load(path: Path) -> Arrays:
    require_within(path.stat().st_size, MAX_BYTES, "bytes")
    try:
        cells = sum(math.prod(shape) for _, shape, _ in whosmat(path))
        content = loadmat(path, simplify_cells=True) if cells <= MAX_CELLS else {}
    except NotImplementedError as error:
        raise ValueError("MAT-files of version 7.3 are not read; save it with save(..., '-v7')") from error
    except (MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error) as error:
        raise ValueError(f"this is not a readable MAT-file ({error}); save it again") from error
    require_within(cells, MAX_CELLS, "cells")
    arrays: Arrays = {}
    for name, array in _fields(content):
        arrays[unused(name, arrays)] = array
    return arrays


def _fields(structure: dict[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the vectors and matrices of numbers, and the vectors of text."""
    for name, value in structure.items():
        if isinstance(value, dict):
            yield from _fields(value)
        elif not name.startswith("__") and isinstance(value, np.ndarray | str | float | int):
            array = np.atleast_1d(value)
            if array.dtype.kind in "iuf" and array.ndim <= 2:
                yield name, array
            elif array.ndim == 1 and all(isinstance(cell, str) for cell in array):
                yield name, texts(array)


def _only_matrix(arrays: Arrays) -> str:
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    # A lone curve is loaded as a vector.
    matrices = matrices or [name for name, array in arrays.items() if len(array) > 1 and not names_axis(name)]
    large = [name for name in matrices if min(arrays[name].shape) >= MIN_POINTS] or matrices
    if len(large) != 1:
        raise ValueError(
            f"cannot tell the curves among {listing(large or list(arrays))}; name them with `curves=`"
        )
    return large[0]


def _axis(arrays: Arrays, shape: tuple[int, ...], options: Options) -> str | None:
    """Return the vector in order that fits a side of the matrix, and is named or spaced like an axis."""
    lengths = shape if options.layout is None else [shape[options.layout != "transposed"]]
    fitting = [
        name
        for name, array in arrays.items()
        if array.ndim == 1 and array.dtype != object and len(array) in lengths and monotone(array)
    ]
    spaced = [name for name in fitting if evenly_spaced(arrays[name]) and not counts(arrays[name])]
    axes = list(filter(names_axis, fitting)) or [name for name in spaced if not names_identifier(name)]
    if len(axes) > 1:
        raise ValueError(f"any of {listing(axes)} could be the axis; name it with `axis=`")
    return axes[0] if axes else None


def _is_transposed(matrix: NDArray[Any], arrays: Arrays, axis: str | None, options: Options) -> bool:
    if options.layout is not None:
        return options.layout == "transposed"
    rows, columns = matrix.shape
    lengths = {len(array) for array in arrays.values()}
    if rows == columns or (axis is None and {rows, columns} <= lengths):
        raise ValueError(
            f"cannot tell whether the {rows} × {columns} matrix has its curves in rows or columns; "
            'pass `layout="wide"` or `layout="transposed"`'
        )
    return len(arrays[axis]) == rows if axis else columns in lengths
