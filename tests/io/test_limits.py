"""Files that would take far more memory than their size, read in a process with a cap on its memory."""

import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fdakacz.io.limits import MAX_BYTES, MAX_COLUMNS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's RLIMIT_DATA")

CAPPED = """
import json, pathlib, re, resource, sys
from fdakacz.io.reader import read_curves

used = int(re.search(r"VmData:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 300 * 2**20,) * 2)
outcomes = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        outcomes[path.name] = read_curves(path).understood
    except ValueError as error:
        outcomes[path.name] = str(error)
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with open(folder / "huge.csv", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    header = ",".join(map(str, range(1000))) + "\n"
    (folder / "large.csv").write_text(header + ("3,1," * 499 + "3,1\n") * 5 + "1\n" * 200_000)
    np.lib.format.open_memmap(folder / "huge.npy", "w+", shape=(10**6, 500))
    (folder / "columns.csv").write_text("1," * (MAX_COLUMNS + 1))
    (folder / "short_rows.csv").write_text(",".join(map(str, range(5000))) + "\n" + "1,2\n" * 60_000)

    rng = np.random.default_rng(0)
    for name, ids in {
        "ragged.csv": np.arange(10_000).repeat(5),  # its pivot would take 4 GB
        "lopsided.csv": np.r_[np.arange(15_000).repeat(2), np.zeros(15_000, int)],
    }.items():
        table = pd.DataFrame({"id": ids, "t": rng.random(len(ids)), "value": rng.random(len(ids))})
        table.to_csv(folder / name, index=False)

    book = openpyxl.Workbook()
    for row in (["id", 1, 2, 3, 4, 5], ["a", 3, 1, 4, 1, 5]):
        book.active.append(row)
    book.active["XFD1000000"].number_format = "0.00"
    book.save(folder / "formatted.xlsx")
    book.active["XFD1000000"] = "stray"
    book.save(folder / "stray.xlsx")
    return json.loads(subprocess.check_output([sys.executable, "-c", CAPPED, folder]))


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("huge.csv", "bytes of text are past the limit"),
        ("columns.csv", "columns are past the limit"),
        ("short_rows.csv", "cells are past the limit"),
        ("lopsided.csv", "thin out the longest curves"),
        ("stray.xlsx", "delete any stray cell"),
        ("large.csv", "does not fit in memory"),
        ("ragged.csv", "10,000 curves × up to 5 points"),
        ("formatted.xlsx", "1 curve × 5 points"),
        ("huge.npy", "1,000,000 curves × 500 points"),
    ],
)
def test_a_file_is_read_or_refused_within_300_mb(outcomes, name, outcome):
    assert outcome in outcomes[name]
