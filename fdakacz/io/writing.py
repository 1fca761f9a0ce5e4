"""Writing files so that a failure leaves the old one, and tables so that text stays text."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same file name, and rename it to `path` if the block succeeds.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing at it.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "note.txt"
    >>> with replacing(path) as temporary:
    ...     _ = temporary.write_text("whole or not at all")
    >>> path.read_text()
    'whole or not at all'
    """
    path = Path(path)
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path  # a pipe or a device, such as /dev/stdout, must not be renamed over
        return
    target = path.resolve()
    try:
        # In a folder of its own the file can have its final suffix, which writers choose a format by.
        with TemporaryDirectory(prefix=".fdakacz-", dir=target.parent) as folder:
            temporary = Path(folder, path.name)
            yield temporary
            if target.is_file():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from error


def write_table(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    """Write the columns of a table, and its index if that has a name, as CSV.

    The write is atomic. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Examples
    --------
    >>> import pandas as pd
    >>> path = getfixture("tmp_path") / "predictions.csv"
    >>> write_table(pd.DataFrame({"id": ["007", "=1+1"], "fat": [22.5, -0.25]}), path)
    >>> print(path.read_text())
    id,fat
    007,22.5
    '=1+1,-0.25
    """
    with replacing(path) as temporary:
        inert_table(frame).to_csv(temporary, index=False)


def inert_table(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Return the table with a named index as a column, and with no text that would run as a formula."""
    table = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(position, table.iloc[:, position].astype(object).map(_inert))
    return table.rename(columns=_inert)


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS):
        # A signed number, such as the class label "-1", is no formula.
        return cell if cell.removeprefix("-").replace(".", "", 1).isdecimal() else f"'{cell}"
    return cell
