"""Tables in text files: the separator is chosen from the first lines, and pandas reads the rest."""

import csv
import math
import warnings
from bisect import insort
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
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
MAX_LINE = 10 * CELL_LENGTH * MAX_COLUMNS


def read_delimited(path: Path, options: Options) -> Table:
    """Read a CSV, TSV or space-separated table."""
    require_within(path.stat().st_size, MAX_BYTES, "bytes of text")
    sample, line_count = _survey(path)
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=math.inf)
    # Any bytes are Windows text, while they are UTF-8 only by design.
    if (match := max(matches, key=lambda match: match.multi_byte_usage, default=None)) is None:
        raise ValueError("this is not text in UTF-8, nor named like an Excel, MATLAB, netCDF or .npy file")
    with path.open(encoding=match.encoding) as file:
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
        if name == options.id or (at, name) == (0, "") or names_identifier(name)
    ]
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                path,  # not an open file, which pandas could not read on several threads
                encoding=match.encoding.replace("_", "-"),
                skiprows=ends[start - 1] if start else 0,
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                decimal=decimal,
                skipinitialspace=any(f"{separator} " in line for line in lines),  # slow, so only if needed
                converters=dict.fromkeys(verbatim, "{} ".format),  # the space hides "NA" from pandas
                na_values=MISSING,
                keep_default_na=False,
            )
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from error
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(f"{cause}; look there for a stray separator or quote") from error
    return tidy(header, frame, decimal)


def _survey(path: Path) -> tuple[bytes, int]:
    """Return the first block of the file that is not plain ASCII, and the number of lines."""
    sample, line_count = b"", 0
    with path.open("rb") as file:
        while block := file.read(2**18):
            if not sample and not block.isascii():
                while block[-1] > 127 and (more := file.read(2)):  # end between two characters
                    block += more
                sample = block
            feeds = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))  # faster than bytes.count
            line_count += int(feeds) or block.count(b"\r")
    return sample, line_count


def _first_lines(file: TextIO) -> Iterator[str]:
    """Yield enough lines to hold the header and several rows of data, however long they are."""
    lengths: list[int] = []
    for line in islice(iter(partial(file.readline, MAX_LINE + 1), ""), HEAD_ROWS):
        require_within(max(map(line.count, "\t;,|")), MAX_COLUMNS, "columns")
        require_within(len(line), MAX_LINE, "characters in one line")
        yield line.removeprefix("\ufeff")
        insort(lengths, len(line))
        if sum(lengths) > HEAD_CELLS * CELL_LENGTH and len(lengths) > 3 and lengths[-4] > lengths[-1] / 10:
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

    starts = [line[: 50 * CELL_LENGTH] for line in lines]

    def score(separator: str) -> tuple[float, float]:
        cells = [cell.strip('" \n') for start in starts for cell in start.split(separator.strip(" ") or None)]
        # Spaces also occur within cells ("Sample 1", "850 nm"), so they must win clearly.
        weight = 0.3 if separator == " " else 1
        return weight * sum(map(is_number, cells)), weight * (len(cells) - len(lines))

    return max(SEPARATORS, key=score)


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows that hold anything, and how many rows, empty ones too, end with each."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [([*map(str.strip, row)], count) for count, row in enumerate(reader, 1)]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not a row of a table; look for a stray quote") from error
    return [row for row, _ in rows if any(row)], [end for row, end in rows if any(row)]
