"""Tables with one row per point: an identifier, a place on the axis and a value."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fdakacz.io.cells import MISSING, listing
from fdakacz.io.labels import families, monotone, show
from fdakacz.io.limits import MAX_CELLS, require_within
from fdakacz.io.names import describe, names_axis, names_identifier
from fdakacz.io.table import Options, Table
from fdakacz.io.wide import curve_names, identifiers, with_columns

# Curves share a grid if they fill this much of it. Below that, most would have gaps too wide to fill.
SHARED_GRID = 0.75


def read_long(table: Table, options: Options) -> xr.Dataset:
    """Gather the rows of each identifier into a curve. Samples keep the order in which they first appear."""
    if not any(table.header):
        table = replace(table, header=["id", "t", "value", *table.header[3:]][: len(table.header)])
    key = _identifier(table, options)
    labels = table.texts(key)
    if (blank := labels == "").any():
        raise ValueError(
            f"row {blank.argmax() + 1} of the data has no {table.header[key]}; give every row one"
        )
    samples, _ = pd.factorize(labels)

    # A variable of the sample may be written in each of its rows, or just once.
    others = [at for at, name in enumerate(table.header) if at != key and (name or at)]
    groups = pd.DataFrame({at: table.values(at) for at in others}).groupby(samples)
    varying = [at for at in others if groups[at].nunique().max() > 1]
    axis = _axis_column(table, varying, samples, options)
    values = [table.find(name, "curves") for name in options.curves] or _value_column(table, varying, axis)

    first = groups.first().reindex(columns=range(len(table.header)))
    first[key] = pd.unique(labels)
    summary = replace(table, cells=first).remarking(
        f"one row per point ({listing([table.header[at] for at in (key, axis, *values)])})"
    )
    if dropped := [table.header[at] for at in varying if at not in (axis, *values)]:
        summary = summary.remarking(f"left out, as they vary within a curve: {listing(dropped)}")

    data = xr.Dataset(coords={"sample": identifiers(summary, key)})
    places, attrs = _places(table, axis)
    for at in values:
        name, t = curve_names(table.header[at], several=len(values) > 1)
        heights, bad = table.numbers(at)
        if bad.any():
            raise ValueError(
                f"{listing(table.texts(at)[bad][:1])!r} in curve {labels[bad][0]} at {show(places[bad][0])} "
                "is not a number; correct it, or leave the cell empty"
            )
        points = pd.DataFrame({"sample": samples, "t": places, "value": heights})
        _require_one_value_per_place(points, labels, table.header[axis])
        data.coords[t], data[name] = _gather(points.dropna(subset="t"), data.sizes["sample"], t)
        data[t].attrs, data[name].attrs = attrs, describe(table.header[at])
    return with_columns(data, summary, [at for at in others if at not in (*varying, axis, *values)], key)


def repeating_columns(table: Table) -> list[int]:
    """Return the columns whose values each fill two or more rows on average."""
    columns = (table.column(at) for at in range(len(table.header)))
    return [at for at, column in enumerate(columns) if 0 < pd.Series(column).nunique() <= len(column) / 2]


def _identifier(table: Table, options: Options) -> int:
    """Return the repeating column that best tells the curves apart."""
    if options.id is not None:
        return table.find(options.id, "id")
    axes = [at for at, name in enumerate(table.header) if name == options.axis or names_axis(name)]

    def merit(at: int) -> tuple[bool, ...]:
        separates = any(not table.cells.iloc[:, [at, axis]].duplicated().any() for axis in axes if axis != at)
        name = table.header[at]
        named = names_identifier(name)
        return named and separates, named, separates, table.is_text(at), not names_axis(name)

    given = (options.axis, *options.curves)
    candidates = [at for at in repeating_columns(table) if table.header[at] not in given]
    if not candidates:
        raise ValueError(f"found no identifier among the columns {listing(table.header)}; name it with `id=`")
    return max(candidates, key=merit)


def _axis_column(table: Table, varying: list[int], samples: NDArray[np.intp], options: Options) -> int:
    if options.axis is not None:
        return table.find(options.axis, "axis")
    varying = [at for at in varying if table.header[at] not in options.curves]
    named = [at for at in varying if names_axis(table.header[at])]
    candidates = named or varying
    if len(candidates) > 1:
        # Of a place and a value, the place is the one in order along the longest curve.
        longest = replace(table, cells=table.cells[samples == np.bincount(samples).argmax()])
        candidates = [at for at in candidates if longest.is_text(at) or monotone(longest.numbers(at)[0])]
    if len(candidates) != 1:
        raise ValueError(
            f"cannot tell the axis among the columns {listing(table.header)}; name it with `axis=`"
        )
    return candidates[0]


def _value_column(table: Table, varying: list[int], axis: int) -> list[int]:
    values = [at for at in varying if at != axis and not table.is_text(at)]
    names = [table.header[at] for at in values]
    if len(values) > 1:
        raise ValueError(
            f"the columns {listing(names)} all vary within a curve; "
            f'pick one with `curves="{names[-1]}"` or several with `curves="{names[0]},{names[1]}"`'
        )
    if not values:
        raise ValueError(f"no column of numbers varies along {table.header[axis]}; name one with `curves=`")
    return values


def _places(table: Table, axis: int) -> tuple[NDArray[Any], dict[str, str]]:
    """Return each row's place on the axis, and the axis's attributes."""
    attrs = describe(table.header[axis])
    values, bad = table.numbers(axis)
    if not bad.any():
        return values, attrs
    written = pd.Series(table.texts(axis))
    codes, labels = pd.factorize(written.mask(written.isin(MISSING)))
    found = families(list(labels))
    if not found or len(found[0].positions) < len(labels):
        odd = labels.delete(found[0].positions if found else [])[0]
        raise ValueError(
            f"{odd!r} in the column {table.header[axis]} is not like the rest of the axis; "
            "correct it, or name the axis with `axis=`"
        )
    places = pd.Series(found[0].axis(table.decimal)).reindex(codes).to_numpy()
    return places, found[0].attrs | attrs


def _require_one_value_per_place(points: pd.DataFrame, labels: NDArray[Any], axis: str) -> None:
    if (lost := points.t.isna() & points.value.notna()).any():
        raise ValueError(
            f"a value of curve {labels[lost.argmax()]} has no {axis}; give it one or remove the row"
        )
    if (twice := points.duplicated(["sample", "t"]) & points.t.notna()).any():
        raise ValueError(
            f"curve {labels[twice.argmax()]} has the axis value {show(points.t.to_numpy()[twice][0])} twice; "
            "remove one row, or name the column that tells the curves apart with `id=`"
        )


def _gather(points: pd.DataFrame, count: int, t: str) -> tuple[xr.Variable, xr.Variable]:
    """Return the axis and the curves: on their shared grid, or else each on its own points, padded."""
    columns, grid = pd.factorize(points.t.to_numpy(), sort=True)
    shared = len(points) >= SHARED_GRID * count * len(grid)
    if not shared:
        points = points.dropna().sort_values(["sample", "t"])
        columns = points.groupby("sample").cumcount().to_numpy()
    shape = count, int(columns.max(initial=0)) + 1
    remedy = "thin out the longest curves, to whose length the others are padded"
    require_within(shape[0] * shape[1] * (1 if shared else 2), MAX_CELLS, "cells", remedy)

    def spread(column: pd.Series) -> xr.Variable:
        matrix = np.full(shape, np.nan if column.dtype.kind == "f" else "NaT", column.dtype)
        matrix[points["sample"].to_numpy(), columns] = column.to_numpy()
        return xr.Variable(("sample", t if shared else t.removesuffix("t") + "point"), matrix)

    return xr.Variable(t, grid) if shared else spread(points.t), spread(points.value)
