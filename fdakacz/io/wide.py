"""Tables with a curve in each row, and their transposes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fdakacz.io.cells import MISSING, is_number, listing
from fdakacz.io.labels import MIN_POINTS, Family, counts, families, require_distinct
from fdakacz.io.names import describe, names_identifier, unused
from fdakacz.io.table import Options, Table

PAIRS = "the columns come in pairs, each with its own axis; save them as a long table of id, t and value"


def read_wide(table: Table, options: Options) -> xr.Dataset:
    """Read a table whose header labels the axis."""
    found = table.families
    chosen = [_pick(name, found, table) for name in options.curves] or [_only(found, table)]
    used = {at for family in chosen for at in family.positions}
    others = [at for at in range(len(table.header)) if at not in used]
    key = find_identifier(table, others, options)
    if key is not None and table.header[key] and (again := table.texts(key) == table.header[key]).any():
        raise ValueError(f"row {again.argmax() + 1} of the data repeats the header; remove it")
    data = xr.Dataset(coords={} if key is None else {"sample": identifiers(table, key)})
    for family in chosen:
        name, t = curve_names(family.name.strip("_.-"), several=len(chosen) > 1)
        positions = np.array(family.positions)
        if family.marks:
            axis = _axis(family, table, found)
            positions = positions[np.argsort(axis)]
            data.coords[t] = t, np.sort(axis), family.attrs
        data[name] = ("sample", t), _matrix(table, positions, key)
    return with_columns(data, table, others, key)


def read_bare(table: Table, options: Options) -> xr.Dataset:
    """Read a table with no header: its numbers are the curves, on an unknown axis."""
    positions = [at for at in range(len(table.header)) if not table.is_text(at)]
    # Whole numbers at either end of a row of fractions are a class or an identifier.
    ends = [at for at in positions[:1] + positions[-1:] if _holds_codes(table, at)]
    if ends and not _holds_codes(table, positions[len(positions) // 2]):
        positions = [at for at in positions if at not in ends]
    if len(positions) < 2:
        raise ValueError("found no curves; a curve needs at least two numbers in a row")
    header = [f"column_{at + 1}" for at in range(len(table.header))]
    table = replace(table, header=["id", *header[1:]] if table.is_text(0) else header)
    span = f"{table.header[positions[0]]}:{table.header[positions[-1]]}"
    data = read_wide(table.remarking("no header"), replace(options, curves=options.curves or (span,)))
    return data.drop_vars([name for name in data.coords if name != "sample"])


def read_transposed(table: Table, axis: int, options: Options) -> xr.Dataset:
    """Read a table with a curve in each column. Rows with a name, such as fat, are variables."""
    labels = table.texts(axis)
    columns = [at for at, name in enumerate(table.header) if at > axis or (at < axis and name)]
    if notes := [at for at in columns if table.is_text(at)]:
        table = table.remarking(f"left out, as they hold text: {listing([table.header[at] for at in notes])}")
        columns = [at for at in columns if at not in notes]
    names = [table.header[at] for at in columns]
    if axis == 0 and len(columns) > 2 and np.array_equal(labels, table.texts(columns[1])):
        # Some instruments repeat the axis before every curve, and put the sample's name over either.
        if not all(np.array_equal(labels, table.texts(at)) for at in columns[1::2]):
            raise ValueError(PAIRS)
        names = max(names[::2], table.header[axis::2], key=lambda candidates: len({*candidates}))
        columns = columns[::2]
    elif table.header[axis] and table.header[axis] in names:
        raise ValueError(PAIRS)
    if not columns:
        raise ValueError(f"there are no curves beside the axis {table.header[axis]!r}")
    cells = pd.DataFrame(table.cells.iloc[:, columns].to_numpy().T)
    if named := any(names):
        cells.insert(0, "id", pd.Series(names, dtype=object))
    turned = replace(table, header=["id"] * named + list(labels), cells=cells).remarking(
        "one curve per column"
    )
    data = read_wide(turned, replace(options, id="id" if named else None))
    if "t" in data.coords and table.header[axis] not in names:
        data.t.attrs |= describe(table.header[axis])
    return data.drop_vars("id", errors="ignore")


def curve_names(name: str, several: bool) -> tuple[str, str]:
    """Return the names of a curve's variable and of its axis."""
    return (name, f"{name}_t") if several else ("curves", "t")


def find_identifier(table: Table, candidates: Sequence[int], options: Options) -> int | None:
    """Return the position of the column that names the samples, if there is one."""
    if options.id is not None:
        return table.find(options.id, "id")

    def distinct(at: int) -> bool:
        return pd.Index(table.texts(at)).is_unique

    named = [at for at in candidates if names_identifier(table.header[at]) and any(table.texts(at))]
    index = [at for at in candidates[:1] if not table.header[at]]
    row_names = [at for at in index if not counts(table.top.numbers(at)[0])]
    words = filter(distinct, filter(table.is_text, candidates[len(index) :][:1]))
    return next(chain(filter(distinct, named), row_names, named, words, index), None)


def identifiers(table: Table, key: int) -> xr.Variable:
    """Return a column as the `sample` coordinate."""
    return xr.Variable(
        "sample", table.texts(key), {"long_name": table.header[key]} if table.header[key] else {}
    )


def with_columns(data: xr.Dataset, table: Table, positions: Sequence[int], key: int | None) -> xr.Dataset:
    """Add a variable for each of these columns, and the table's remarks."""
    taken, variables, remarks = {"sample", *data.variables, *data.dims}, {}, list(table.remarks)
    for at in positions:
        name = table.header[at]
        # Identifiers that repeat can serve as groups, and guessed ones may be a covariate.
        spent = at == key and names_identifier(name) and data.indexes["sample"].is_unique
        if spent or (not name and at == 0):
            continue
        name = unused(name or f"column_{at + 1}", taken)
        taken.add(name)
        variables[name] = "sample", table.texts(at) if at == key else table.values(at)
        if at != key and (bad := table.numbers(at)[1]).any() and not table.is_text(at):
            remarks.append(f"{name} is text, because of {table.texts(at)[bad][0]!r}")
    return data.assign(variables).assign_attrs(remarks=remarks)


def _holds_codes(table: Table, position: int) -> bool:
    values = pd.Series(table.numbers(position)[0]).dropna()
    return values.nunique() > 1 and bool((values == values.round()).all())


def _only(found: list[Family], table: Table) -> Family:
    large = [family for family in found if len(family.positions) >= MIN_POINTS]
    large = [family for family in large if not table.is_text(family.positions[0])] or large
    if len(large) > 1:
        names = [family.name for family in large]
        raise ValueError(
            f"there are {len(large)} families of numbered columns: {listing(names)}; "
            f'pick one with `curves="{names[0]}"` or several with `curves="{names[0]},{names[1]}"`'
        )
    if not large and not (found and len(found[0].positions) > 2):
        raise ValueError(
            f"found no curves among the columns {listing(table.header)}; name their first and last column, "
            'as in `curves="first:last"`, or pass `layout=`'
        )
    return (large or found)[0]


def _pick(name: str, found: list[Family], table: Table) -> Family:
    """Return the family with this name, or the columns from first:last."""
    for family in found:
        if name.strip("_.-") == family.name.strip("_.-") and len(family.positions) > 1:
            return family
    for cut in (at for at, letter in enumerate(name) if letter == ":"):  # labels may hold colons too
        ends = name[:cut], name[cut + 1 :]
        if all(end in table.header for end in ends):
            first, last = sorted(map(table.header.index, ends))
            positions = list(range(first, last + 1))
            within = families(table.header[first : last + 1])
            if within and len(within[0].positions) == len(positions):
                return replace(within[0], positions=positions)
            return Family("number", ends[0], "", positions, [])
    names = [family.name for family in found if len(family.positions) > 1]
    raise ValueError(
        f'`curves="{name}"` is neither a family of numbered columns ({listing(names) or "there is none"}) '
        "nor a range of columns, first:last"
    )


def _axis(family: Family, table: Table, found: list[Family]) -> NDArray[Any]:
    """Return the family's axis, having checked that no point of it hides behind a damaged label."""
    axis = family.axis(table.decimal)
    if family.kind == "time" and len(falls := np.flatnonzero(axis[1:] < axis[:-1])) == 1 and len(axis) > 3:
        axis = axis + np.timedelta64(1, "D") * (np.arange(len(axis)) > falls[0])  # past midnight
    require_distinct(axis)

    inside = {*family.positions}
    beside = {at + step for at in inside for step in (-1, 1)} - inside
    loners = {other.positions[0]: other.marks[0] for other in found if len(other.positions) == 1}
    ends = (
        [2 * axis[0] - axis[1], 2 * axis[-1] - axis[-2]] if family.kind == "number" and len(axis) > 1 else []
    )
    for at in sorted(beside & {*range(len(table.header))}):
        label = table.header[at]
        nameless = (label in MISSING or (is_number(label) and label.isalpha())) and (at > 0 or label)
        between = min(inside) < at < max(inside)
        # The 2 of CO2 is no point of an axis, so only a number that stands apart counts.
        continues = at in loners and loners[at] in label.split() and _is_among(loners[at], ends)
        if (nameless or continues or (between and at in loners)) and not table.is_text(at):
            neighbour = table.header[at + 1 if at + 1 in inside else at - 1]
            raise ValueError(
                f"the label {label!r} next to {neighbour!r} is not like the rest of the axis; "
                "correct it, or look for a row with a stray separator"
            )
    return axis


def _is_among(mark: str, values: list[float]) -> bool:
    return mark.replace(".", "", 1).isdecimal() and bool(np.isclose(float(mark), values).any())


def _matrix(table: Table, positions: NDArray[np.intp], key: int | None) -> NDArray[np.float64]:
    block = table.cells.take(positions, axis=1)
    if all(dtype.kind in "iuf" for dtype in block.dtypes):
        matrix = block.to_numpy(float)
        matrix.flags.writeable = True  # cheaper than a copy, and the frame is not used again
        return matrix
    matrix = np.empty((len(positions), len(table.cells)))
    for row, at in zip(matrix, positions, strict=True):
        row[:], bad = table.numbers(at)
        if bad.any():
            sample = bad.argmax() + 1 if key is None else table.texts(key)[bad.argmax()]
            raise ValueError(
                f"{listing(table.texts(at)[bad][:1])!r} in curve {listing([sample])} at {table.header[at]} "
                "is not a number; correct it, or leave the cell empty"
            )
    return matrix.T
