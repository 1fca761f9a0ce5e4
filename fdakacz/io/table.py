"""A table of cells with its header, and how to find the header among a file's first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, takewhile, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdakacz.io.cells import MISSING, MISSING_NUMBER, Cell, is_number, listing, numbers, text, texts
from fdakacz.io.labels import MIN_POINTS, Family, evenly_spaced, families, monotone, smoothly_spaced
from fdakacz.io.names import names_axis, names_identifier

Row = Sequence[Cell]

# The header is looked for in this much of a file: instruments write up to about 100 lines above it.
HEAD_ROWS = 400
HEAD_CELLS = 4000

_SUMMARY = re.compile(
    r"((grand )?totals?|sum|summe|mean|average|median|sd|std|stdev|min|max):?", re.IGNORECASE
)


@dataclass(frozen=True)
class Options:
    """The user's choices; see `read_curves`."""

    layout: str | None = None
    curves: tuple[str, ...] = ()
    id: str | None = None
    axis: str | None = None
    sheet: str | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Table:
    """Cells under a header. Columns go by position, since a header can repeat a name."""

    header: list[str]  # all empty if the file has none
    cells: pd.DataFrame  # each column holds numbers, or cells as written
    decimal: str
    remarks: tuple[str, ...] = ()
    _texts: dict[int, NDArray[Any]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def families(self) -> list[Family]:
        return families(self.header)

    @cached_property
    def top(self) -> "Table":
        """The first rows, which are enough to tell what kind of column each is."""
        return replace(self, cells=self.cells[:HEAD_ROWS])

    def column(self, position: int) -> NDArray[Any]:
        return self.cells.iloc[:, position].to_numpy()

    def numbers(self, position: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        return numbers(self.column(position), self.decimal)

    def texts(self, position: int) -> NDArray[Any]:
        if position not in self._texts:
            self._texts[position] = texts(self.column(position), self.decimal)
        return self._texts[position]

    def is_text(self, position: int) -> bool:
        """Tell whether the column has more words than numbers."""
        column = self.cells.iloc[:, position]
        if column.dtype.kind in "iuf":
            return False
        values, bad = numbers(column.iloc[:: 1 + len(column) // HEAD_ROWS], self.decimal)
        return bool(bad.sum() > np.sum(~np.isnan(values)))

    def values(self, position: int) -> NDArray[Any]:
        """Return the column as numbers if it can be, and otherwise as text; NaN where it is missing."""
        values, bad = self.numbers(position)
        if not bad.any():
            return values
        words = pd.Series(self.texts(position), dtype=object)
        return words.mask(words.isin(MISSING)).to_numpy()

    def find(self, name: str, option: str) -> int:
        """Return the position of the column that an option names."""
        if name not in self.header:
            raise ValueError(f'`{option}="{name}"` is not a column; the columns are {listing(self.header)}')
        return self.header.index(name)

    def remarking(self, remark: str) -> "Table":
        return replace(self, remarks=(*self.remarks, remark))


def tidy(header: Sequence[str], cells: pd.DataFrame, decimal: str) -> Table:
    """Return the table without its empty rows and its empty, nameless columns."""
    header = [*header, *[""] * (cells.shape[1] - len(header))]
    # Only rows whose middle cell is empty can be empty, which spares a pass over a large table.
    if (suspect := _blank(cells.iloc[:, [cells.shape[1] // 2]])[:, 0]).any():
        cells = cells.drop(index=cells.index[suspect][_blank(cells[suspect]).all(axis=1)])
    if cells.empty:
        raise ValueError("there are no rows of data below the header")
    blank_first = [False] * len(header) if all(header) else _blank(cells[:1])[0]
    kept = [
        at
        for at, name in enumerate(header)
        if name or not (blank_first[at] and _blank(cells.iloc[:, [at]]).all())
    ]
    return Table(
        [header[at] for at in kept], cells if len(kept) == len(header) else cells.iloc[:, kept], decimal
    )


def without_footer(table: Table) -> Table:
    """Drop totals and notes from the bottom of a table."""
    dropped: list[str] = []
    for row in range(len(table.cells) - 1, 0, -1)[:HEAD_ROWS]:
        cells = (text(table.cells.iat[row, at]) for at in range(len(table.header)))
        first, *rest = islice(filter(None, cells), 2)
        if is_number(first) or (rest and not _SUMMARY.fullmatch(first)):
            break
        dropped.insert(0, first)
    if not dropped:
        return table
    table = replace(table, cells=table.cells.iloc[: -len(dropped)])
    return table.remarking(f"left out below the table: {listing(dropped, 3)}")


def find_header(rows: Sequence[Row], options: Options) -> tuple[list[Cell], int]:
    """Return the header (empty if there is none) and the index of the first row of data.

    `rows` are a file's first rows that hold anything. The lower half of them show which columns hold
    numbers. The header is the fullest row above the first row of numbers, or else that row itself.
    """
    if not rows:
        raise ValueError("the file is empty")
    marks = [[at for at, cell in enumerate(row) if is_number(cell)] for row in rows]
    # Lines about the instrument can outnumber the rows of data, but each has fewer numbers.
    sizes = Counter(map(len, marks))
    usual = max(sizes, key=lambda size: sizes[size] * size**3)
    body = [index for index, mark in enumerate(marks) if len(mark) > usual / 2 or not usual]
    body = body[len(body) // 2 :]
    votes = Counter(at for index in body for at in marks[index])
    votes.subtract(at for index in body for at, cell in enumerate(rows[index]) if _is_word(cell))
    numeric = {at for at, vote in votes.items() if vote > 0}
    width = int(np.median([_extent(rows[index]) for index in body]))
    if not numeric:
        first = next(index for index, row in enumerate(rows) if _extent(row) >= width)
        return list(rows[first]), first + 1

    found = [len(numeric.intersection(mark)) for mark in marks]
    typical = np.median([found[index] for index in body])
    first = next(index for index, count in enumerate(found) if count > typical / 2)
    above = [
        (min(len({*row} - MISSING), width), _has_known_name(row), index)
        for index, row in enumerate(rows[:first])
        if _extent(row) >= width - 1
        and 1 + sum(cell != "" for cell in row[1:]) >= max(width / 2, min(width, 2))
    ]
    if width == 2:  # settings look like a header, so take only the last two rows of words: names and units
        wordy = [at for at in range(first) if not marks[at] and not MISSING.intersection(rows[at][1:2])]
        above = [
            (size, known, at) for size, known, at in above if at in wordy[-2:] or (known and at == first - 1)
        ]
    if above:
        index = max(above)[-1]
    elif _is_header(rows[first], rows[first + 1 :], numeric, options):
        index = first
    else:
        return [], first
    header = list(rows[index])
    if _continues_header(rows[index + 1 : index + 3]):
        index += 1
        header = [
            upper if lower == "" else lower for upper, lower in zip_longest(header, rows[index], fillvalue="")
        ]
    units = takewhile(lambda row: _is_units(row, numeric), rows[index + 1 :])
    return header, index + 1 + len(list(units))


def heading(cell: Cell, decimal: str) -> str:
    """Return a header cell as a column's name, which is empty if pandas made it up."""
    return re.sub(r"^Unnamed: \d+$", "", " ".join(text(cell, decimal).split()))


def _is_header(row: Row, below: Sequence[Row], numeric: set[int], options: Options) -> bool:
    """Tell whether a row of numbers labels the columns, or is the first row of data."""
    if options.layout == "bare":
        return False
    if options.layout == "wide" or _has_known_name(row) or (row[0] == "" and below and below[0][0] != ""):
        return True
    words = [at for at, cell in enumerate(row) if _is_word(cell)]
    if numeric.intersection(words):
        return True
    labels = _numbers_in(row)
    if len(labels) < MIN_POINTS or not (monotone(labels) or evenly_spaced(labels)):
        return False
    if evenly_spaced(labels) or options.layout == "transposed":
        return evenly_spaced(labels)
    if below and not any(monotone(_numbers_in(other)) for other in below):
        return True
    raise ValueError(
        f"the first row ({listing([text(cell) for cell in row], 3)}) could be the axis or a curve; "
        'pass `layout="wide"` if it is the axis or `layout="bare"` if there is no header'
    )


def _continues_header(rows: Sequence[Row]) -> bool:
    """Tell whether the first of two rows holds the axis, under a band of names such as V1, V2."""
    if len(rows) < 2 or not (_has_known_name(rows[0]) or rows[0][0] == "" != rows[1][0]):
        return False
    labels = _numbers_in(rows[0])
    return len(labels) >= MIN_POINTS and monotone(labels) and smoothly_spaced(labels)


def _is_units(row: Row, numeric: set[int]) -> bool:
    has_digits = any(re.search(r"(?<![-^])\d", text(cell)) for cell in row)
    words = any(_is_word(cell) for at, cell in enumerate(row) if at in numeric)
    return not has_digits and (words or not _is_word(row[0]))


def _has_known_name(row: Row) -> bool:
    words = [text(cell) for cell in (*row[:5], *row[-5:]) if _is_word(cell)]
    return any(names_identifier(word) or names_axis(word) for word in words)


def _numbers_in(row: Row) -> NDArray[np.float64]:
    return numbers(np.array([cell for cell in row if is_number(cell)], object), ".")[0]


def _is_word(cell: Cell) -> bool:
    return cell not in MISSING_NUMBER and not is_number(cell)


def _extent(row: Row) -> int:
    return next((at + 1 for at in reversed(range(len(row))) if row[at] != ""), 0)


def _blank(cells: pd.DataFrame) -> NDArray[np.bool_]:
    values = cells.to_numpy()
    return pd.isna(values) if values.dtype != object else (texts(values.ravel()) == "").reshape(values.shape)
