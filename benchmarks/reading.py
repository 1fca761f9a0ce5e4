"""`read_curves`, told nothing, against `pandas.read_csv`, told the right options, on 200 MB wide tables."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import Ratio, report, seconds
from fdakacz.io.reader import read_curves

SIZE = 200 * 10**6
TARGET = 1.5


def write_spectra(path, points, **dialect):
    """Write a block of random spectra over and over, under new identifiers, until the file has SIZE bytes."""
    values = np.random.default_rng(0).normal(3, 1, (50, points + 1))
    block = pd.DataFrame(values, columns=["fat", *range(400, 400 + points)])
    header, *rows = block.to_csv(index=False, float_format="%.6f", **dialect).splitlines()
    separator = dialect["sep"]
    with open(path, "w") as file:
        file.write(f"id{separator}{header}\n")
        file.writelines(f"S{row}{separator}{rows[row % 50]}\n" for row in range(SIZE // len(rows[0])))


def measure() -> Iterator[Ratio]:
    for points, separator, decimal in [
        (100, ",", "."),
        (1000, ",", "."),
        (1000, ";", ","),
        (10_000, ",", "."),
    ]:
        with TemporaryDirectory() as folder:
            path = Path(folder, "spectra.csv")
            write_spectra(path, points, sep=separator, decimal=decimal)
            ours = seconds(partial(read_curves, path), budget=4)
            peer = seconds(partial(pd.read_csv, path, sep=separator, decimal=decimal), budget=4)
        yield Ratio(f"read 200 MB, {points:,} points, {separator!r} / pandas.read_csv", ours, peer, TARGET)


if __name__ == "__main__":
    report(measure())
