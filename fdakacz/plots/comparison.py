"""The slopes and the errors of several estimators in one figure."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes

from fdakacz.plots.labels import label, literal
from fdakacz.plots.slopes import plot_slope
from fdakacz.rkhs.slope import Slope


def plot_comparison(
    table: pd.DataFrame, slopes: Mapping[str, list[Slope]], units: str, ax: Axes | None = None
) -> Any:
    """Draw each estimator's slopes in a row, beside its error. Given ``ax``, draw only the errors there.

    The first two columns of ``table`` are the error and its standard error.
    """
    count, terms = len(table), max(map(len, slopes.values()), default=0)
    if ax is None:
        figure = plt.figure(figsize=(4 + 5 * min(terms, 1.5), 0.8 + 1.25 * count), layout="constrained")
        cells = figure.add_gridspec(count, terms + 1, width_ratios=[3] * terms + [2])
        ax = figure.add_subplot(cells[:, -1])
        for row, name in enumerate(table.index):
            for column, slope in enumerate(slopes.get(name, [])):
                # Each slope has its own scale: they can differ by orders of magnitude.
                style = {"color": f"C{row}", "linewidth": 1} if len(slope.grid.axes) == 1 else {}
                panel = plot_slope(slope, figure.add_subplot(cells[row, column]), None, **style)
                if len(slope.grid.axes) == 1:
                    panel.set(ylabel=panel.get_ylabel() if row == count // 2 else "")
                panel.set_title(literal(name), loc="left", fontsize="medium", pad=2)
                panel.tick_params(labelsize="small", labelbottom=row == count - 1)
                panel.set(xlabel=panel.get_xlabel() if row == count - 1 else "")
    error, spread = table.iloc[:, 0], table.iloc[:, 1]
    colours = [f"C{row}" for row in range(count)]
    bars = ax.barh(
        range(count), error, 0.5, xerr=spread, color=colours, tick_label=list(map(literal, table.index))
    )
    ax.bar_label(bars, fmt="%.3g", padding=3, fontsize="small")
    ax.set(xlabel=label(f"cross-validated {error.name}", units) + " ± 1 s.e.", ylim=(count - 0.5, -0.5))
    ax.margins(x=0.2)
    return ax
