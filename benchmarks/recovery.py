"""Recovery error against the size m of the projection. Draws docs/figures/recovery.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.harness import Ratio, report, seconds
from fdakacz.sketching import random_projection
from fdakacz.solvers import Reduction, newton, sdca, solve_reduced

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "recovery.png"
SIZES = (64, 128, 256, 512, 1024)
SEEDS = range(3)
COUNT, DIMENSION, RANK = 500, 4096, 5


def low_rank(generator):
    """Return rows of low rank, their labels, and a basis of their span."""
    span = np.linalg.qr(generator.standard_normal((DIMENSION, RANK)))[0].T
    scores = generator.standard_normal((COUNT, RANK)) / np.sqrt(RANK)
    return scores @ span, np.sign(scores[:, 0] + 0.2 * generator.standard_normal(COUNT)), span


def sparse_dual(generator):
    """Return rows of full rank in two classes so far apart that few are support vectors."""
    rows = generator.standard_normal((COUNT, DIMENSION)) / np.sqrt(DIMENSION)
    labels = generator.choice([-1.0, 1.0], COUNT)
    rows[:, 0] += labels * generator.uniform(0.5, 2, COUNT)
    return rows, labels


def errors(rows, labels, recoveries, **problem):
    """Return ‖w − w*‖/‖w*‖ for each recovery, by size and seed."""
    exact = sdca(rows, labels, tolerance=1e-12, max_passes=100_000, **problem).x

    def error(recovery, size, seed):
        # The threshold is there to absorb the distortion, so it falls as that does.
        reduction = Reduction(size, recovery=recovery, threshold=2 / np.sqrt(size))
        found = solve_reduced(rows, labels, reduction, random_state=seed, **problem).x
        return np.linalg.norm(found - exact) / np.linalg.norm(exact)

    return {
        recovery: np.array([[error(recovery, size, seed) for seed in SEEDS] for size in SIZES])
        for recovery in recoveries
    }


def bound(span, size, seed):
    """Return ε/(1 − ε), with ε = ‖VᵀAᵀAV − I‖ for the projection that this seed draws."""
    image = random_projection("gaussian", size, DIMENSION, random_state=seed).apply(span)
    distortion = np.linalg.norm(image @ image.T - np.eye(RANK), 2)
    return distortion / (1 - distortion) if distortion < 1 else np.inf


def draw(panels):
    figure, axes = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
    colours = {}
    for ax, (title, curves) in zip(axes, panels.items(), strict=True):
        for name, values in curves.items():
            colour = colours.setdefault(name, f"C{len(colours)}")
            ax.loglog(
                SIZES, np.median(values, axis=1), "--" if "ε" in name else "o-", color=colour, label=name
            )
        ax.set(title=title, xlabel="size m of the projection", ylabel="‖w − w*‖ / ‖w*‖")
        ax.set_xticks(SIZES, map(str, SIZES))
        ax.set_xticks([], minor=True)
    lines = {line.get_label(): line for ax in axes for line in ax.lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines))
    figure.savefig(FIGURE, dpi=80)


def default_against_exact(generator):
    """Time the default on a spectrum with a tail of noise, against Newton's method in the row space."""
    count, dimension = 2000, 10_000
    scores = generator.standard_normal((count, 50)) / np.arange(1, 51) ** 2
    rows = scores @ generator.standard_normal((50, dimension)) / np.sqrt(dimension)
    rows += 1e-4 * generator.standard_normal(rows.shape)
    labels = np.sign(scores[:, 1] + 0.1 * generator.standard_normal(count))
    problem = {"loss": "logistic", "penalty": 1e-7}
    assert solve_reduced(rows, labels, **problem).converged
    ours = seconds(lambda: solve_reduced(rows, labels, **problem))
    peer = seconds(lambda: newton(np.linalg.cholesky(rows @ rows.T), labels, **problem))
    return Ratio("default reduction / Newton on the Gram matrix, 2,000 × 10,000", ours, peer)


def measure():
    generator = np.random.default_rng(0)
    rows, labels, span = low_rank(generator)
    low = errors(rows, labels, ("naive", "dual", "iterated"), loss="logistic", penalty=1e-3)
    low["ε/(1 − ε)"] = bounds = np.array([[bound(span, size, seed) for seed in SEEDS] for size in SIZES])
    full = errors(*sparse_dual(generator), ("naive", "dual", "dual_sparse"), loss="hinge", penalty=1e-3)
    draw({f"rank {RANK}, logistic loss": low, "full rank, sparse dual, hinge loss": full})
    worst = np.argmax(low["dual"] / bounds)
    yield Ratio(
        "dual recovery's error / its bound, worst run", low["dual"].item(worst), bounds.item(worst), 1, ""
    )
    for place, size in enumerate(SIZES):
        medians = {name: np.median(values[place]).item() for name, values in low.items()}
        yield Ratio(f"dual / naive recovery's error, m = {size}", medians["dual"], medians["naive"], 1, "")
        plain, sparse = (np.median(full[name][place]).item() for name in ("dual", "dual_sparse"))
        yield Ratio(f"dual-sparse / dual recovery's error, m = {size}", sparse, plain, 1, "")
    yield default_against_exact(generator)


if __name__ == "__main__":
    report(measure())
