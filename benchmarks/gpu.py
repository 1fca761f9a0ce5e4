"""A fit on a PyTorch device against that device's own Gram matrix and ``eigh``.

python -m benchmarks.gpu [DEVICE] [CURVES]; the defaults, cuda and 1,000,000, need 20 GB on the device.
"""

import sys

import torch

import fdakacz as fk
from benchmarks.harness import Ratio, report, seconds
from benchmarks.speed import REGRESSORS


def measure(device="cuda", count=1_000_000, block=20_000):
    design = fk.theory.hall_horowitz(points=2000, curve_noise=0.05)
    X = torch.empty((count, 2000), dtype=torch.float64, device=device)
    y = torch.empty(count, dtype=torch.float64, device=device)
    for start in range(0, count, block):
        curves, responses = design.sample(min(block, count - start), start)
        X[start : start + block], y[start : start + block] = map(torch.from_numpy, (curves, responses))
    # Taking a value to the host waits for the device.
    peer = seconds(lambda: torch.linalg.eigh(X.T @ X).eigenvalues[0].item())
    for label, kind in REGRESSORS.items():
        yield Ratio(
            f"{label} at {count:,} × 2,000 on {device}", seconds(lambda: kind().fit(X, y)), peer, 1 / 5
        )


if __name__ == "__main__":
    report(measure(*sys.argv[1:2], *map(int, sys.argv[2:])))
