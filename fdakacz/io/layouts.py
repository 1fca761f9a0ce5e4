"""Which way a table holds its curves: in rows, in columns, or one point per row."""

import numpy as np
import xarray as xr

from fdakacz.io.cells import listing
from fdakacz.io.labels import MIN_POINTS, Family, counts, families, monotone, smoothly_spaced
from fdakacz.io.long import read_long, repeating_columns
from fdakacz.io.names import names_axis, names_identifier, names_samples, names_spectral_axis
from fdakacz.io.table import Options, Table, without_footer
from fdakacz.io.wide import read_bare, read_transposed, read_wide

LAYOUTS = ("wide", "transposed", "long", "bare")

# A long table has a few columns; looking for repeats in thousands would be slow and find them by chance.
MAX_LONG_COLUMNS = 200


def read_layout(table: Table, options: Options) -> xr.Dataset:
    """Return the curves of a table, and a variable for each of its other columns."""
    table = without_footer(table)
    axis = _axis_column(table, options)
    layout = options.layout or _layout(table, axis, options)
    if layout == "transposed":
        return read_transposed(table, axis, options)
    return {"wide": read_wide, "long": read_long, "bare": read_bare}[layout](table, options)


def _axis_column(table: Table, options: Options) -> int:
    """Return the column that would be the axis of a transposed table: by name, or else the first."""
    if options.axis is not None:
        return table.find(options.axis, "axis")
    if len(table.header) <= 2:
        return 0
    last = len(table.header) - 1
    ends = [0, last] if table.header[0] else [1, last]  # row numbers may come first
    return next((at for at in ends if names_axis(table.header[at])), 0)


def _layout(table: Table, axis: int, options: Options) -> str:
    found = table.families
    family = found[0] if found and len(found[0].positions) >= MIN_POINTS else None
    by_rows = "wide" if any(table.header) else "bare"
    if any(":" in name for name in options.curves):
        return by_rows
    if (family is None or options.axis or _is_covariates(table, family)) and _is_long(table, options):
        return "long"
    if options.axis is not None:
        return "transposed"
    name, down = table.header[axis], _axis_down(table, axis)
    ends = table.header[:5] + table.header[-5:]
    if down is not None and names_spectral_axis(name) and not options.id:
        return "transposed"
    if down is None or options.id or options.curves or any(map(names_identifier, ends)):
        return by_rows
    if down.kind != "number" and family is not None and family.kind == "time":
        return "wide"  # a curve for each day

    for_rows, for_columns = _evidence(table, axis, down, family)
    if for_rows == for_columns:
        raise ValueError(
            f"cannot tell whether the curves are in rows or columns, as column {axis + 1} "
            f"({listing(down.marks[:3])}, ...) could be an axis; "
            f'pass `layout="transposed"` if it is, or else `layout="{by_rows}"`'
        )
    return by_rows if for_rows else "transposed"


def _evidence(table: Table, axis: int, down: Family, family: Family | None) -> tuple[bool, bool]:
    """Tell whether anything speaks for curves in rows, and in columns, when a column could be an axis."""
    name, rest = table.header[axis], [at for at in range(len(table.header)) if at != axis]
    # Dates stay unread, as their form matters only on an axis: count them like days.
    values = down.axis(table.decimal) if down.kind == "number" else np.arange(2.0, MIN_POINTS + 2)
    regular, consecutive = smoothly_spaced(values), counts(values - values[0])
    row_numbers = not name and counts(values) and any(table.header)
    for_rows = row_numbers or any(table.is_text(at) for at in rest[:5] + rest[-5:])
    if family is None:
        return for_rows, names_axis(name) or (regular and not counts(values))

    nameless, labelled = not family.attrs, _looks_like_axis(family, table.decimal)
    for_rows = for_rows or labelled or (nameless and len(rest) > len(family.marks))
    # Rows 1990, 1991, ... by columns V1, V2, ... could be read either way, whatever the corner says.
    vague = row_numbers or (consecutive and nameless and not (name and labelled))
    # Dated rows with named columns beside a labelled axis are samples.
    vague = vague or (down.kind == "date" and labelled and len(rest) > len(family.marks))
    like_axis = regular and not vague and (names_axis(name) or not name)
    return for_rows, like_axis or names_samples(family.prefix)


def _is_covariates(table: Table, family: Family) -> bool:
    """Tell whether the numbered columns repeat from row to row, beside a column named like an axis."""
    if len(table.header) > MAX_LONG_COLUMNS or not any(map(names_axis, table.header)):
        return False
    return bool(table.cells.iloc[:, family.positions].duplicated().mean() > 0.7)


def _is_long(table: Table, options: Options) -> bool:
    """Tell whether an identifier or the axis repeats down the rows."""
    if not 3 <= len(table.header) <= MAX_LONG_COLUMNS:
        return False
    repeating = repeating_columns(table)
    if not any(table.header):
        return len(table.header) == 3 and 0 in repeating
    names = [table.header[at] for at in repeating]
    if any(name in (options.id, options.axis) or names_identifier(name) for name in names):
        return True
    return any(map(names_axis, names)) or any(table.is_text(at) for at in repeating)


def _axis_down(table: Table, position: int) -> Family | None:
    """Return the labels at the top of a column if they could be an axis."""
    labels = list(table.top.texts(position))
    down = next(iter(families(labels)), None)
    named = names_axis(table.header[position])
    if down is None or len(down.positions) < max(3 if named else MIN_POINTS, len(labels) / 2):
        return None
    if down.kind != "number" or names_spectral_axis(table.header[position]):
        return down
    plausible = named or "units" in down.attrs or not (down.prefix or down.suffix)
    return down if plausible and monotone(down.axis(table.decimal)) else None


def _looks_like_axis(family: Family, decimal: str) -> bool:
    """Tell whether the labels are places on an axis, rather than the names of samples."""
    if family.kind != "number" or "units" in family.attrs or names_axis(family.attrs.get("long_name", "")):
        return True
    values = family.axis(decimal)
    return not names_samples(family.prefix) and monotone(values) and not counts(values)
