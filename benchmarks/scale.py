"""Large fits against an expert's NumPy code: time, risk, memory and growth."""

import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

import fdakacz as fk
from benchmarks.harness import Ratio, report, seconds
from benchmarks.speed import REGRESSORS


def baseline(X, y):
    """Ridge regression with its penalty chosen by GCV, from the Gram matrix and ``eigh``."""
    mean, centred = X.mean(axis=0), y - y.mean()
    values, vectors = np.linalg.eigh(X.T @ X - len(X) * np.outer(mean, mean))
    cross = centred @ X @ vectors
    gains = 1 / (values + values[-1] * np.logspace(-12, 0, 50)[:, None])
    squares = centred @ centred - (gains * (2 - gains * values)) @ cross**2
    return vectors @ (gains[np.argmin(squares / (len(X) - gains @ values) ** 2)] * cross)


def design_of(points):
    return fk.theory.hall_horowitz(points=points, curve_noise=0.05)


def low_rank():
    for (n, p), target in {(100_000, 500): 1 / 2, (50_000, 2000): 1 / 8}.items():
        design, risks = design_of(p), {}
        for seed in range(3):
            X, y = design.sample(n, seed)
            # Merged moments give the exact fit.
            models = {label: kind().fit(X, y) for label, kind in REGRESSORS.items()}
            for label, model in (models | {"exact": fk.PenalizedRegressor().partial_fit(X, y)}).items():
                risks[label] = risks.get(label, 0) + design.excess_risk(model.slope_) / 3
        peer = seconds(lambda: baseline(X, y), 3)
        for label, kind in REGRESSORS.items():
            yield Ratio(
                f"{label} at {n:,} × {p:,}, over NumPy", seconds(lambda: kind().fit(X, y), 3), peer, target
            )
            yield Ratio(
                f"{label} at {n:,} × {p:,}, excess risk over the exact fit's",
                risks[label],
                risks["exact"],
                1.2,
                "",
            )


def rough():
    for n, p in ((100_000, 500), (50_000, 2000)):
        generator = np.random.default_rng(0)
        X = generator.standard_normal((n, p)).cumsum(axis=1) / np.sqrt(p)
        slopes = {
            "smooth": np.sin(np.linspace(0, 6, p)) / p,
            "rough": generator.standard_normal(p) / np.sqrt(p),
        }
        for name, slope in slopes.items():
            y = X @ slope + generator.normal(0, 0.5, n)
            peer = seconds(lambda: baseline(X, y), 2)
            for (label, kind), target in zip(REGRESSORS.items(), (1.3, 3), strict=True):
                ours = seconds(lambda: kind().fit(X, y), 2)
                yield Ratio(
                    f"{label}, Brownian curves, {name} slope, {n:,} × {p:,}, over NumPy", ours, peer, target
                )


def memory_and_growth():
    X, y = design_of(500).sample(100_000)
    for label, kind in REGRESSORS.items():
        for data in (X, X.astype(np.float32)):
            tracemalloc.start()
            kind().fit(data, y)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            yield Ratio(
                f"{label} at 100,000 × 500 in {data.dtype}, added memory over the data",
                peak / 1e6,
                data.nbytes / 1e6,
                0.25 if data is X else None,
                "MB",
            )
    base = {label: seconds(lambda: kind().fit(X, y)) for label, kind in REGRESSORS.items()}
    for name, (n, p) in {"curves": (1_000_000, 500), "points": (100_000, 5000)}.items():
        X, y = design_of(p).sample(n)
        for label, kind in REGRESSORS.items():
            yield Ratio(f"{label}, ten times the {name}", seconds(lambda: kind().fit(X, y)), base[label], 12)


def out_of_core():
    """Fit an 8 GB file from the command line, and take the peak resident memory of that process."""
    design, block = design_of(2000), 20_000
    with tempfile.TemporaryDirectory() as folder:
        curves, responses = Path(folder, "curves.npy"), Path(folder, "y.npy")
        np.lib.format.open_memmap(curves, "w+", shape=(25 * block, 2000)).flush()
        y = []
        with curves.open("r+b") as file:
            file.seek(-25 * block * 2000 * 8, 2)
            for seed in range(25):
                X, part = design.sample(block, seed)
                X.tofile(file)
                y.append(part)
        np.save(responses, np.concatenate(y))
        command = [
            sys.executable,
            "-m",
            "fdakacz",
            "fit",
            str(curves),
            "--responses",
            str(responses),
            "--target",
            "y",
        ]
        # A small parent, since a child's peak starts from that of the process that forked it.
        watch = (
            "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        )
        done = subprocess.run(
            [sys.executable, "-c", watch, *command], check=True, capture_output=True, text=True
        )
    yield Ratio("an 8 GB file, peak memory over 1 GB", int(done.stdout.split()[-1]) / 1000, 1000, 1, "MB")


def measure():
    for part in (low_rank, rough, memory_and_growth, out_of_core):
        yield from part()


if __name__ == "__main__":
    report(measure())
