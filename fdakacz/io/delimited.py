"""Tables in text files: the separator is chosen from the first lines, and pandas reads the rest."""

import csv
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import pandas as pd
from charset_normalizer import from_bytes

from fdakacz.io.cells import MISSING, decimal_mark, is_number
from fdakacz.io.limits import MAX_BYTES, MAX_CELLS, MAX_COLUMNS, require_within
from fdakacz.io.names import names_identifier
from fdakacz.io.table import HEAD_CELLS, HEAD_ROWS, Options, Table, find_header, heading, tidy

# A few letters among many digits are too little to tell one legacy code page from another.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = "\t;,| "
CELL_LENGTH = 10  # characters in a usual cell, to turn a number of cells into a length of text


def read_delimited(path: Path, options: Options) -> Table:
    """Read a CSV, TSV or space-separated table."""
    require_within(path.stat().st_size, MAX_BYTES, "bytes of text")
    encoding, line_count = _survey(path.read_bytes())
    with path.open(encoding=encoding) as file:
        lines = list(_first_lines(file))
        separator = _separator(lines)
        rows, ends = _split(lines, separator)
        cells, start = find_header(rows, options)
        body = rows[start:]
        decimal = options.decimal or decimal_mark(chain(*body), "," if separator == ";" else ".")
        header = [heading(cell, decimal) for cell in cells]
        if header and header[0].startswith("#"):  # as numpy.savetxt writes a header
            header[:1] = [] if header[0] == "#" and separator == " " else [header[0].lstrip("# ")]
        if header and body and all(len(row) == len(header) + 1 and row[-1] for row in body):
            header.insert(0, "")  # R's write.table gives the row names no heading
        width = max(len(row) for row in (header, *body))
        require_within(width, MAX_COLUMNS, "columns")
        require_within(width * line_count, MAX_CELLS, "cells")

        # Identifiers stay as written; so does a nameless first column, which may hold them.
        verbatim = [
            at
            for at, name in enumerate(header)
            if name == options.id or (at, name) == (0, "") or (not is_number(name) and names_identifier(name))
        ]
        skipped = ends[start - 1] if start else 0
        file.seek(0)
        list(islice(file, skipped))
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                frame = pd.read_csv(
                    file,
                    sep=r"\s+" if separator == " " else separator,
                    names=range(width),
                    decimal=decimal,
                    skipinitialspace=True,
                    converters=dict.fromkeys(verbatim, str),
                    na_values=MISSING,
                    keep_default_na=False,
                )
        except pd.errors.ParserError as error:
            if "out of memory" in str(error):
                raise MemoryError from error
            cause = str(error).rpartition("error: ")[2].strip()
            raise ValueError(f"{cause} of the data; look there for a stray separator or quote") from error
    return tidy(header, frame, decimal)


def _survey(content: bytes) -> tuple[str, int]:
    """Return the encoding and the number of lines."""
    match = from_bytes(content, cp_isolation=ENCODINGS, threshold=1).best()
    if match is None:
        raise ValueError(
            "this is not text in UTF-8, nor an Excel, MATLAB, netCDF, Zarr or .npy file by its name"
        )
    return match.encoding, content.count(b"\n") or content.count(b"\r")


def _first_lines(file: TextIO) -> Iterator[str]:
    """Yield enough lines to hold the header and several rows of data, however long they are."""
    length = long_lines = 0
    for line in islice(file, HEAD_ROWS):
        require_within(max(map(line.count, "\t;,|")), MAX_COLUMNS, "columns")
        require_within(len(line), 10 * CELL_LENGTH * MAX_COLUMNS, "characters in one line")
        yield line.removeprefix("\ufeff")
        length += len(line)
        long_lines += len(line) > HEAD_CELLS // CELL_LENGTH
        if length > HEAD_CELLS * CELL_LENGTH and long_lines > 4:
            return


def _separator(lines: list[str]) -> str:
    """Return the separator that sets most numbers free."""
    if (
        lines
        and "," not in lines[0]
        and lines[0].strip()
        and all(is_number(x.strip() or 0) for x in lines[1:])
    ):
        return ";" if any("," in line for line in lines) or len(lines) > 1 else " "  # a single column

    def score(separator: str) -> tuple[float, float]:
        cells = [cell.strip('" \n') for line in lines for cell in line.split(separator.strip(" ") or None)]
        # Spaces also occur within cells ("Sample 1", "850 nm"), so they must win clearly.
        weight = 0.3 if separator == " " else 1
        return weight * sum(map(is_number, cells)), weight * (len(cells) - len(lines))

    return max(SEPARATORS, key=score)


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows that hold anything, and the number of the line on which each ends."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not a row of a table; look for a stray quote") from error
    return [row for row, _ in rows if any(row)], [end for row, end in rows if any(row)]
