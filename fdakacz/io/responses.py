"""Joining the variables of a second file to the curves."""

import numpy as np
import pandas as pd
import xarray as xr

from fdakacz.io.cells import listing, numbers
from fdakacz.io.labels import counts
from fdakacz.io.table import Options, Table
from fdakacz.io.wide import find_identifier, identifiers, with_columns


def join_responses(data: xr.Dataset, table: Table) -> xr.Dataset:
    """Add the table's columns to the curves: by identifier if both have one, and otherwise by row order."""
    key = _key(data, table)
    responses = xr.Dataset(coords={} if key is None else {"sample": identifiers(table, key)})
    responses = with_columns(responses, table, range(len(table.header)), key)
    remarks = [*data.attrs.get("remarks", ()), *responses.attrs["remarks"]]
    if not responses:
        raise ValueError(f"there is no column besides the identifier {listing(table.header)}")

    if _share_identifiers(data, responses):
        rows = _match(data.indexes["sample"], responses.indexes["sample"])
        spare = len(table.cells) - len(np.unique(rows))
        remarks.append("responses matched by identifier" + (f" ({spare} have no curve)" if spare else ""))
    elif len(table.cells) == data.sizes["sample"]:
        rows = np.arange(len(table.cells))
        remarks.append("responses matched by row order")
        if key is not None and "sample" not in data.coords:
            data = data.assign_coords(sample=responses["sample"].variable)
    else:
        raise ValueError(
            f"there are {len(table.cells)} rows for {data.sizes['sample']} curves; "
            "give both files an id column, or each curve one row"
        )

    added = {name: xr.Variable("sample", variable.values[rows]) for name, variable in responses.items()}
    for name, variable in added.items():
        if name in data.dims or (name in data.variables and not variable.equals(data[name].variable)):
            raise ValueError(f"the curves' file has {name} too, with other values; rename one of them")
    return data.assign(added).assign_attrs(remarks=remarks)


def _key(data: xr.Dataset, table: Table) -> int | None:
    """Return the column that is named like the curves' identifiers, or holds them, or looks like some."""
    columns = range(len(table.header))
    if len(columns) == 1:
        return None
    if "sample" in data.coords:
        if (name := data["sample"].attrs.get("long_name")) in table.header:
            return table.header.index(name)
        for at in filter(table.is_text, columns):
            if data.indexes["sample"].isin(table.texts(at)).any():
                return at
    return find_identifier(table, columns, Options())


def _share_identifiers(data: xr.Dataset, responses: xr.Dataset) -> bool:
    """Tell whether both have identifiers. The row numbers of R and pandas count only where they match."""
    if "sample" not in data.coords or "sample" not in responses.coords:
        return False
    ours, theirs = data["sample"], responses["sample"]
    numbered = [not side.attrs and counts(numbers(side.values, ".")[0]) for side in (ours, theirs)]
    return not any(numbered) or (not all(numbered) and bool(ours.to_index().isin(theirs.values).all()))


def _match(ours: pd.Index, theirs: pd.Index) -> np.ndarray:
    if ours.equals(theirs):
        return np.arange(len(ours))
    if not theirs.is_unique:
        raise ValueError(
            f"the identifier {listing(theirs[theirs.duplicated()], 1)} is repeated; keep one row each"
        )
    rows = theirs.get_indexer(ours)
    if (rows < 0).any():
        spare = theirs[~theirs.isin(ours)]
        raise ValueError(
            f"identifiers do not match: no row for {listing(ours[rows < 0], 3)}"
            + (f", and no curve for {listing(spare, 3)}" if len(spare) else "")
            + "; correct them, or name the curves' identifier column with `id=`"
        )
    return rows
