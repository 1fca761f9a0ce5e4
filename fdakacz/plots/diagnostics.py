"""Four views of a fit."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from fdakacz.fitting.smoothing import Criterion
from fdakacz.plots.labels import label, literal

_NAMED = 5  # outliers that get their identifier
_DECADES = 4  # of the penalty, on each side of the chosen one


def plot_diagnostics(table: pd.DataFrame, criterion: Criterion, name: str, units: str, ax: Any = None) -> Any:
    """Draw observed against fitted, residuals, leverage and the criterion on four axes, and return them."""
    ax = plt.subplots(2, 2, figsize=(8, 6), layout="constrained")[1] if ax is None else ax
    if np.size(ax) != 4:
        raise ValueError(f"ax holds {np.size(ax)} axes but there are four panels; pass plt.subplots(2, 2)[1]")
    agreement, residuals, leverage, search = np.ravel(ax)
    titles = {
        "fitted": label(f"fitted {name}", units),
        "observed": label(f"observed {name}", units),
        "studentized": "studentized residual",
        "leverage": "leverage",
    }
    worst = table[table.outlier].sort_values("studentized", key=np.abs).tail(_NAMED)
    colours = np.where(table.outlier, "C3", "C0")
    panels = (
        (agreement, "fitted", "observed"),
        (residuals, "fitted", "studentized"),
        (leverage, "leverage", "studentized"),
    )
    for panel, x, y in panels:
        panel.scatter(table[x], table[y], s=10, c=colours)
        panel.set(xlabel=titles[x], ylabel=titles[y])
        through = (table.fitted.mean(),) * 2 if panel is agreement else (table[x].mean(), 0)
        panel.axline(through, slope=int(panel is agreement), color="0.6", linewidth=0.6, zorder=0)
        for sample, row in worst.iterrows():
            panel.annotate(
                literal(sample), (row[x], row[y]), (3, 3), textcoords="offset points", fontsize="small"
            )
    near = np.abs(np.log10(criterion.penalties / criterion.chosen)) <= _DECADES
    search.semilogx(criterion.penalties[near], criterion.scores[near])
    search.axvline(criterion.chosen, color="C3", linewidth=0.8)
    search.set(xlabel="penalty λ", ylabel=f"{criterion.name.upper()} criterion")
    return ax
