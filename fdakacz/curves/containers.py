"""From the user's container to values and a grid: arrays, pandas, xarray and scikit-fda."""

import sys
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from array_api_compat import is_dask_array

from fdakacz.arrays.chunks import Source
from fdakacz.arrays.namespace import on_device
from fdakacz.curves.gaps import WIDEST_GAP, GapWarning, bridge, widest_gap
from fdakacz.curves.grid import Axis, Grid, as_numbers

# Curves with no common grid are evaluated at this many even points, or at twice as many as a typical
# ragged curve has.
_EVALUATION_POINTS = 201
# A handful of visits at random times leaves wide stretches by nature, so ragged curves get more slack.
_WIDEST_RAGGED_GAP = 0.8


@dataclass(frozen=True, eq=False)
class Unpacked:
    """What a container holds.

    Attributes
    ----------
    values : source of shape (n, p) or (n, p₁, p₂)
    grid : Grid or None
        None if the container does not place its columns.
    ids : ndarray of shape (n,), or None
    columns : tuple of str
        A DataFrame's column names, if they are text.
    """

    values: Source = field(repr=False)
    grid: Grid | None = None
    ids: np.ndarray | None = None
    name: str = "X"
    units: str = ""
    columns: tuple[str, ...] = ()


def is_instance(value: Any, module: str, *names: str) -> bool:
    """Test for a class of a library that is slow to import, and that must be loaded if the test holds."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in names))


def row_dimension(X: Any) -> Any:
    """Return the dimension along which an xarray object has its samples: "sample", or else the first."""
    variables = X.values() if is_instance(X, "xarray", "Dataset") else [X]
    first = next((variable.dims[0] for variable in variables if variable.ndim > 1), "sample")
    return "sample" if "sample" in X.dims else first


def labelled(values: np.ndarray, grid: Grid, ids: np.ndarray, name: str, units: str) -> Any:
    """Return rows of values on a grid as a DataArray."""
    import xarray as xr

    coords = {"sample": ids} | {axis.name: axis.coordinate() for axis in grid.axes}
    return xr.DataArray(values.reshape(-1, *grid.shape), coords, list(coords), name, {"units": units})


def unpack(X: Any, wanted: Grid | None) -> Unpacked:
    """Open a container of curves. Those that have no grid of their own are evaluated on ``wanted``."""
    if is_instance(X, "xarray", "DataArray"):
        unpacked = _from_xarray(X, wanted)
    elif is_instance(X, "pandas", "DataFrame"):
        unpacked = _from_frame(X)
    elif is_instance(X, "skfda.representation", "FData"):
        unpacked = _from_skfda(X, wanted)
    else:
        unpacked = Unpacked(_from_array(X))
    _check_values(unpacked.values)
    return unpacked


def _from_array(X: Any) -> Source:
    if on_device(X) or is_dask_array(X):
        return X
    if is_instance(X, "scipy.sparse", "spmatrix", "sparray"):
        raise TypeError("X is sparse, but curves must be dense; pass X.toarray()")
    if np.ma.isMaskedArray(X):
        return np.ma.filled(X.astype(float), np.nan)
    try:
        values = np.asarray(X)
    except ValueError:
        raise ValueError(
            "the rows of X differ in length; pass ragged curves with their points, as an FDataIrregular or "
            "a DataArray with a two-dimensional coordinate"
        ) from None
    if values.dtype.kind in "OUS":
        try:
            return values.astype(float)
        except ValueError as error:
            raise ValueError(f"curves must be numbers, but {error}; leave text out of X") from None
    return values


def _check_values(values: Source) -> None:
    shape = tuple(values.shape)
    if "complex" in str(values.dtype):
        raise ValueError("Complex data not supported: pass the curves' modulus, or real and imaginary parts")
    if len(shape) not in (2, 3):
        raise ValueError(
            f"X has shape {shape} but must have one row per curve: (n, points), or (n, height, width) for "
            "images. Reshape your data: one curve is X.reshape(1, -1), X.iloc[[0]] or X.isel(sample=[0])"
        )
    if np.isnan(shape[0]):
        raise ValueError("X has an unknown number of rows; call X.compute_chunk_sizes() first")
    if shape[0] == 0:
        raise ValueError(f"X has 0 samples (shape={shape}); pass at least one curve")


def _from_frame(frame: Any) -> Unpacked:
    import pandas as pd

    text = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "fiubc"]
    plain = not text and all(isinstance(dtype, np.dtype) for dtype in frame.dtypes.unique())
    try:
        values = frame.to_numpy() if plain else frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError(
            f"column {text[0]!r} of X is not numeric; pass only the curves' columns, or an xarray.Dataset "
            "of curves and covariates"
        ) from None
    counted = frame.index.equals(pd.RangeIndex(len(frame)))
    index = frame.index.to_flat_index().map(str) if frame.index.nlevels > 1 else frame.index
    unpacked = Unpacked(_from_array(values), ids=None if counted else index.to_numpy())
    if isinstance(frame.columns, pd.RangeIndex) and frame.columns.start == 0:
        return unpacked
    name = str(frame.columns.name or "t")
    if not all(isinstance(label, str) for label in frame.columns):
        return replace(unpacked, grid=Grid((Axis.of(frame.columns, name),)))
    positions = _positions(frame.columns)
    grid = None if positions is None else Grid((Axis.of(positions, name),))
    return replace(unpacked, grid=grid, columns=tuple(frame.columns))


def _positions(labels: Any) -> Any:
    """Return the numbers in labels such as "850" or "nm850", dates and times as they are, or else None."""
    if labels.str.match(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?$").all():
        return labels
    parts = labels.str.extract(r"^(\D*?)((?:^-)?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(\D*|\D*-1)$")
    patterns = parts[0] + "#" + parts[2]
    usual = (patterns == patterns.mode().get(0)).to_numpy(bool, na_value=False)
    if usual.mean() <= 0.5:
        return None
    if not usual.all():
        raise ValueError(
            f"column {labels[~usual][0]!r} of X is not a grid point like the others; pass only the "
            "curves' columns, or an xarray.Dataset of curves and covariates"
        )
    return parts[1].astype(float)


def _from_xarray(array: Any, wanted: Grid | None) -> Unpacked:
    if array.ndim == 1 and wanted is not None and array.dims[0] == wanted.axes[0].name:
        array = array.expand_dims("sample")
    if "sample" in array.dims[1:]:
        array = array.transpose("sample", ...)
    names = [axis.name for axis in wanted.axes] if wanted else []
    if names and set(names) <= set(array.dims) and tuple(names) != array.dims[-len(names) :]:
        array = array.transpose(..., *names)
    if array.ndim < 2:
        return Unpacked(array.values)
    (rows, *dims), coords = array.dims, array.coords.variables
    # A variable that is still in its file is read only as it is sliced, whereas its data would be loaded.
    kept = on_device(array.variable._data)
    values = array.data if kept or array.chunks or array.variable._in_memory else array.variable
    unpacked = Unpacked(
        values if kept or array.dtype.kind in "fiubc" else _from_array(array.values),
        ids=coords[rows].values if rows in coords else None,
        name=str(array.name or "X"),
        units=array.attrs.get("units", ""),
    )

    def axis(name: Any, labels: Any) -> Axis:
        attrs = coords[name].attrs if name in coords else {}
        return Axis.of(labels, str(name), attrs.get("long_name", ""), attrs.get("units", ""))

    ragged = [name for name, c in coords.items() if set(c.dims) == {rows, dims[0]} and c.dtype.kind != "b"]
    if ragged and array.ndim == 2 and dims[0] not in coords:
        points = coords[ragged[0]].transpose(rows, ...).values
        named = axis(ragged[0], np.unique(points[~np.isnan(as_numbers(points)[0])]))
        return _from_ragged(unpacked, list(as_numbers(points)[0]), list(array.values), named, wanted)
    if not any(dim in coords for dim in dims):
        return unpacked
    axes = (axis(dim, coords[dim].values if dim in coords else np.arange(array.sizes[dim])) for dim in dims)
    return replace(unpacked, grid=Grid(tuple(axes)))


def _from_skfda(data: Any, wanted: Grid | None) -> Unpacked:
    if data.dim_codomain != 1:
        raise ValueError(
            f"X has {data.dim_codomain} values at each point but must have one; pass one of X.coordinates, "
            "or an xarray.Dataset with a variable for each"
        )
    ids = None if None in data.sample_names else np.array(data.sample_names)
    unpacked = Unpacked(None, ids=ids, name=data.coordinate_names[0] or "X")
    names = [name or default for name, default in zip(data.argument_names, "tsuv", strict=False)]
    if is_instance(data, "skfda.representation", "FDataIrregular"):
        if data.dim_domain != 1:
            raise ValueError("X holds irregular surfaces, but only curves may be ragged; pass X.to_grid()")
        points, values = (np.split(a[:, 0], data.start_indices[1:]) for a in (data.points, data.values))
        return _from_ragged(unpacked, points, values, Axis.of(np.unique(data.points), names[0]), wanted)
    if not is_instance(data, "skfda.representation", "FDataGrid"):
        count = round(_EVALUATION_POINTS ** (1 if data.dim_domain == 1 else 0.75))
        axes = [np.linspace(start, end, count) for start, end in data.domain_range]
        if wanted is not None:
            axes = [
                np.unique(np.clip(a.points, *e)) for a, e in zip(wanted.axes, data.domain_range, strict=True)
            ]
        data = data.to_grid(axes)
    grid = Grid(tuple(map(Axis.of, data.grid_points, names)))
    return replace(unpacked, values=data.data_matrix[..., 0], grid=grid)


def _from_ragged(
    unpacked: Unpacked, points: list[np.ndarray], values: list[np.ndarray], union: Axis, wanted: Grid | None
) -> Unpacked:
    """Put curves that each have their own points on one grid. ``union`` has every point that occurs."""
    if wanted is None:
        size = max(_EVALUATION_POINTS, 2 * int(np.median([np.isfinite(t).sum() for t in points])))
        even = np.linspace(union.points[0], union.points[-1], size)
        wanted = Grid((union if len(union) <= size else replace(union, stored=even),))
    axis = replace(wanted.axes[0], stored=wanted.axes[0].points)
    ids = range(len(points)) if unpacked.ids is None else unpacked.ids
    curves, sparse = np.empty((len(points), len(axis))), []
    for row, (name, t, x) in enumerate(zip(ids, points, values, strict=True)):
        seen = ~(np.isnan(t) | np.isnan(x))
        distinct, first = np.unique(t[seen], return_index=True)
        if len(distinct) < seen.sum() or np.isinf(x).any():
            raise ValueError(
                f"curve {name} repeats a point or holds infinity; keep one finite value per point"
            )
        curves[row] = bridge(distinct, x[seen][None, first].astype(float), axis, name, _WIDEST_RAGGED_GAP)[0]
        if widest_gap(distinct, axis)[0] > WIDEST_GAP:
            sparse.append(name)
    if sparse:
        message = f"bridged a stretch of over {WIDEST_GAP:.0%} of the domain in {len(sparse)} curves"
        warnings.warn(f"{message}, first in curve {sparse[0]}", GapWarning, stacklevel=2)
    return replace(unpacked, values=curves, grid=Grid((axis,)))
