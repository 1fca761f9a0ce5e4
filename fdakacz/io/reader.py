"""Reading curves from the files that people have."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xarray as xr

from fdakacz.io.cells import listing, text
from fdakacz.io.delimited import read_delimited
from fdakacz.io.labels import show
from fdakacz.io.layouts import LAYOUTS, read_layout
from fdakacz.io.limits import ON_DISK
from fdakacz.io.matlab import read_matlab
from fdakacz.io.responses import join_responses
from fdakacz.io.stores import map_npy, read_netcdf, read_npy, read_zarr
from fdakacz.io.table import Options, Table
from fdakacz.io.workbooks import read_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ARRAY_READERS = {".mat": read_matlab, ".npy": read_npy} | dict.fromkeys(
    (".nc", ".nc4", ".cdf", ".netcdf"), read_netcdf
)


def read_curves(
    path: str | os.PathLike[str] | pd.DataFrame,
    *,
    responses: str | os.PathLike[str] | None = None,
    layout: str | None = None,
    curves: str | Sequence[str] | None = None,
    id: str | None = None,
    axis: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> xr.Dataset:
    """Read curves, and whatever else a file says about each sample.

    Most files need no option. Where one is ambiguous, the error names the option that settles it.

    Parameters
    ----------
    path : path or DataFrame
        A text table, a workbook or a MAT-file, which are read into memory; or a netCDF file, a Zarr store
        or a .npy matrix, which stay on disk. A DataFrame is read as its CSV file would be.
    responses : path, optional
        A second table, or a .npy array, with more variables. Its rows are matched by identifier if both
        files have one, and otherwise by order.
    layout : {"wide", "transposed", "long", "bare"}, optional
        A curve in each row under axis labels; a curve in each column; a point in each row; or a curve in
        each row with no header.
    curves : str or sequence of str, optional
        Which curves to read: the prefix of numbered columns, a range of columns ``"first:last"``, the value
        column of a long table, or a variable. Several are a sequence, or separated by commas.
    id, axis : str, optional
        The column or variable that identifies the samples, and the one that holds the axis.
    sheet : str, optional
        The name of a workbook's sheet.
    decimal : {".", ","}, optional
        The decimal mark.

    Returns
    -------
    xarray.Dataset
        ``curves(sample, t)`` and a variable for each other column, with NaN where values are missing.
        Several curves are each ``NAME(sample, NAME_t)``. Ragged curves are ``curves(sample, point)`` with
        the coordinate ``t(sample, point)``, both padded. netCDF and Zarr keep their own names, apart from
        ``sample``. ``attrs["understood"]`` says in a sentence what was read.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "spectra.csv"
    >>> _ = path.write_text("id;fat;850 nm;860 nm;870 nm\\n007;22,5;2,61;2,62;2,64\\n008;40,1;2,83;2,85;2,88")
    >>> data = read_curves(path)
    >>> data.understood
    '2 curves × 3 points, 850 to 870 nm; other columns: fat'
    >>> data.fat.sel(sample="007").item()
    22.5
    """
    if layout not in (None, *LAYOUTS):
        raise ValueError(f'`layout="{layout}"` is not one of {listing(LAYOUTS)}')
    if decimal not in (None, ".", ","):
        raise ValueError(f'`decimal="{decimal}"` must be a point or a comma')
    names = curves.split(",") if isinstance(curves, str) else curves or ()
    options = Options(layout, tuple(dict.fromkeys(map(text, names))), id, axis, sheet, decimal)

    if isinstance(path, pd.DataFrame):
        with TemporaryDirectory() as folder:
            path.to_csv(copy := Path(folder, "DataFrame"), index=any(path.index.names))
            return read_curves(copy, responses=responses, layout=layout, curves=curves, id=id, axis=axis)
    with _reading(path) as source:
        reader = read_zarr if source.is_dir() else ARRAY_READERS.get(source.suffix.lower())
        data = reader(source, options) if reader else read_layout(_read_table(source, options), options)
        if 0 in data.sizes.values():
            raise ValueError("there are no curves in it")
    if responses is not None:
        with _reading(responses) as second:
            key = data["sample"].attrs.get("long_name")
            data = join_responses(data, _read_responses(second, source, replace(options, id=key)))
    if "sample" not in data.coords:
        data.coords["sample"] = pd.RangeIndex(1, data.sizes["sample"] + 1)
    data.attrs["understood"] = _understood(data, in_memory=reader in (None, read_matlab))
    return data


@contextmanager
def _reading(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield the path, and put it in front of any error."""
    try:
        source = Path(path).expanduser()
        if not (source.is_file() or source.is_dir()):
            source.stat()
            raise ValueError("this is not a regular file; save the data to one first")
        yield source
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except MemoryError:
        raise ValueError(f"{path}: it does not fit in memory; {ON_DISK}") from None


def _read_table(path: Path, options: Options) -> Table:
    return (read_workbook if path.suffix.lower() in WORKBOOKS else read_delimited)(path, options)


def _read_responses(path: Path, source: Path, options: Options) -> Table:
    options = replace(options, layout=None)
    if path.suffix.lower() == ".npy":
        cells = pd.DataFrame(np.array(map_npy(path)))
        table = Table([""] * cells.shape[1], cells, ".")
    elif path.suffix.lower() in WORKBOOKS and path.samefile(source):
        table = read_workbook(path, options, beside_curves=True)
    else:
        table = _read_table(
            path, replace(options, sheet=None) if source.suffix.lower() in WORKBOOKS else options
        )
    if any(table.header):
        return table
    # Columns with no header are named after their file, as y or y_1, y_2.
    width = len(table.header)
    header = [f"{path.stem}_{at + 1}" for at in range(width)] if width > 1 else [path.stem]
    return replace(table, header=["id", *header[1:]] if width > 1 and table.is_text(0) else header)


def _understood(data: xr.Dataset, in_memory: bool) -> str:
    parts = [_describe(array, in_memory) for array in data.values() if array.ndim > 1]
    if others := [name for name, array in data.items() if array.ndim == 1]:
        parts.append(f"other columns: {listing(others, 12)}")
    return "; ".join(parts + data.attrs.pop("remarks", []))


def _describe(curves: xr.DataArray, in_memory: bool) -> str:
    count, *shape = curves.shape
    words = f"{count:,} {'curve' if len(shape) == 1 else 'image'}{'s' * (count != 1)} × "
    axes = [axis for axis in curves.coords.values() if set(axis.dims) - {"sample"}]
    ragged = any(axis.ndim > 1 for axis in axes)
    words += f"{'up to ' * ragged}{' × '.join(f'{size:,}' for size in shape)} points"
    for axis in axes:
        if axis.dtype.kind in "iufmM":
            ends = (show(np.asarray(end.values)[()]) for end in (axis.min(), axis.max()))
            words += f", {' to '.join(ends)} {axis.attrs.get('units', '')}".rstrip()
    if not axes:
        words += ", no axis given"
    if in_memory and not ragged and (gaps := np.count_nonzero(np.isnan(curves.values))):
        words += f", {gaps:,} missing"
    return words if curves.name == "curves" else f"{curves.name}: {words}"
