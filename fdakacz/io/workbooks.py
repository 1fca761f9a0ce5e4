"""Tables in Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterable
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from fdakacz.io.cells import Cell, decimal_mark, is_number, listing
from fdakacz.io.limits import MAX_BYTES, MAX_SHEET_CELLS, ON_DISK, require_within
from fdakacz.io.table import HEAD_CELLS, HEAD_ROWS, Options, Table, find_header, heading, tidy

Sheet = list[list[Cell]]


def read_workbook(path: Path, options: Options, beside_curves: bool = False) -> Table:
    """Read the sheet that `options` names, or else the one that plainly holds the curves.

    With `beside_curves`, read the fullest of the other sheets instead.
    """
    require_within(path.stat().st_size, MAX_BYTES, "bytes")
    try:
        _require_small_sheets(path)
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if options.sheet is not None and options.sheet not in names:
                raise ValueError(f'`sheet="{options.sheet}"` is not among the sheets: {listing(names)}')
            wanted = names if options.sheet is None or beside_curves else [options.sheet]
            sheets = {
                name: _rows(book.get_sheet_by_name(name, load_merged_cells=False).to_python())
                for name in wanted
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"this is not a readable workbook ({error}); save it again as .xlsx or CSV"
        ) from error
    name = options.sheet or _fullest(sheets)
    if beside_curves and len(sheets) > 1:
        name = _fullest({other: rows for other, rows in sheets.items() if other != name})

    rows = sheets[name]
    head = rows[: min(HEAD_ROWS, 120 + HEAD_CELLS // len(rows[0]))] if rows else []
    cells, start = find_header(head, options)
    decimal = options.decimal or decimal_mark(chain(*head[start:]), ".")
    frame = pd.DataFrame(rows[start:], columns=range(len(rows[0])))
    table = tidy([heading(cell, decimal) for cell in cells], frame, decimal)
    return table.remarking(f"sheet {name!r}") if len(names) > 1 else table


def _rows(sheet: list[list[Any]]) -> Sheet:
    """Return the rows that hold anything, from the first column that does, as floats and text."""
    rows = ([cell if type(cell) is float else _cell(cell) for cell in row] for row in sheet)
    return [row for row in rows if row.count("") < len(row)]


def _cell(cell: Any) -> Cell:
    if isinstance(cell, timedelta):
        return str(pd.Timedelta(cell))
    return float(cell) if type(cell) is int else str(cell).strip()


def _fullest(sheets: dict[str, Sheet]) -> str:
    """Return the sheet with most numbers, unless another is nearly as full or has the same header."""
    if len(sheets) == 1:
        return next(iter(sheets))
    sizes = {name: sum(map(is_number, chain(*rows))) for name, rows in sheets.items()}
    best = max(sizes, key=sizes.__getitem__)
    rivals = [
        name for name, rows in sheets.items() if sizes[name] > sizes[best] / 3 or rows[:1] == sheets[best][:1]
    ]
    if sizes[best] and len(rivals) > 1:
        raise ValueError(f'the sheets {listing(rivals)} all hold tables; pick one, as in `sheet="{best}"`')
    return best


def _require_small_sheets(path: Path) -> None:
    """Refuse a sheet before calamine fills the whole rectangle around its cells: that cannot fail gently."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        require_within(sum(member.file_size for member in archive.infolist()), MAX_BYTES, "unpacked bytes")
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as file:
                declared = _area(re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(2**12)))
            if not 0 < declared <= MAX_SHEET_CELLS:
                # The declared range also counts cells that are only formatted, so look for values.
                filled = re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vfi]', archive.read(name))
                remedy = f"delete any stray cell far from the table, or {ON_DISK}"
                require_within(
                    _area(map(re.Match.groups, filled)), MAX_SHEET_CELLS, "cells of a sheet", remedy
                )


def _area(references: Iterable[Any]) -> int:
    """Return the number of cells from A1 to the farthest (letters, row), or as soon as it is too many."""
    height, last, width = 0, b"", 0
    for letters, row in references:
        height = max(height, int(row))
        if (len(letters), letters) > (len(last), last):
            last, width = (
                letters,
                sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])),
            )
        if height * width > MAX_SHEET_CELLS:
            break
    return height * width
