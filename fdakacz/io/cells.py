"""The cells of a table: numbers with either decimal mark, missing values and text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Cell = str | float

MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "<NA>", "NULL", "null"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#NV"}
)
# These mean "missing" among numbers, but may be categories among words.
MISSING_NUMBER = MISSING | {"-", "--", "–", "—", ".", "?", "na", "n.a.", "None", "-nan", "missing"}

VOTERS = 4000  # cells that are asked for the decimal mark
OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d+)?|\d+\.|[{mark}]\d+)"
        r"(?:e[-+]?\d+)?|[-+]?inf(?:inity)?",
        re.IGNORECASE,
    )
    for mark, group in OTHER_MARK.items()
}
_PLAIN = {mark: str.maketrans(mark, ".", f"{group} '’") for mark, group in OTHER_MARK.items()}


def plain(label: str) -> str:
    """Return the label with ordinary digits, spaces and minus signs."""
    return unicodedata.normalize("NFKC", label).replace("−", "-").strip()


def number(cell: Cell, decimal: str) -> float | None:
    """Return the cell's value: NaN if it is missing, None if it is not a number with this decimal mark."""
    if not isinstance(cell, str):
        return cell
    cell = plain(cell)
    if _NUMBER[decimal].fullmatch(cell):
        return float(cell.translate(_PLAIN[decimal]))
    return math.nan if cell in MISSING_NUMBER else None


def is_number(cell: Cell) -> bool:
    """Tell whether the cell holds a number with either decimal mark."""
    return not isinstance(cell, str) or bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def text(cell: Any, decimal: str = ".") -> str:
    """Return the cell as a person would read it: 7.0 is "7", and NaN is empty."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0").replace(".", decimal)
    return unicodedata.normalize("NFC", cell.decode() if isinstance(cell, bytes) else str(cell)).strip()


def texts(column: Any, decimal: str = ".") -> NDArray[Any]:
    """Return `text` of each cell, as an array of objects."""
    column = np.asarray(pd.Index(column).astype(str) if column.dtype.kind in "mM" else column)
    if pd.api.types.infer_dtype(column, skipna=False) == "string" and "".join(column).isascii():
        return np.array([*map(str.strip, column.tolist())], dtype=object)  # ten times as fast
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return np.array([text(cell, decimal) for cell in distinct.tolist()], dtype=object)[codes]


def numbers(column: Any, decimal: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the values of a column, and which of its cells are neither numbers nor missing.

    A column that only makes sense with the other decimal mark, as after pasting, is read with that one.
    """
    column = np.asarray(column)
    if column.dtype.kind in "iuf":
        return column.astype(float), np.zeros(len(column), bool)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    values = [number(cell, decimal) for cell in distinct]
    if None in values:
        others = [number(cell, OTHER_MARK[decimal]) for cell in distinct]
        values = values if None in others else others
    return np.array(values, float)[codes], np.array([value is None for value in values], bool)[codes]


def decimal_mark(cells: Iterable[Cell], customary: str) -> str:
    """Return the decimal mark that most cells need, or the customary one if none speaks against it."""
    written = {cell for cell in islice(cells, VOTERS) if isinstance(cell, str) and not cell.isdecimal()}
    point, comma = ({cell for cell in written if _NUMBER[mark].fullmatch(cell)} for mark in ".,")
    if len(point) != len(comma):
        return "." if len(point) > len(comma) else ","
    if doubtful := sorted(cell for cell in point & comma if OTHER_MARK[customary] in cell):
        raise ValueError(
            f'the mark in {doubtful[0]} could be a decimal or a thousands mark; pass `decimal="."` '
            'or `decimal=","` to name the decimal mark'
        )
    return customary


def listing(names: Sequence[Any] | NDArray[Any], most: int = 8) -> str:
    """Return the first few names on one line, for a message."""
    shown = ", ".join(" ".join(str(name).split())[:40] for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
