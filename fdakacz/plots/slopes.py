"""Slopes as lines with their bands, or as images."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from fdakacz.curves.grid import Axis
from fdakacz.plots.labels import axis_label, label, literal
from fdakacz.rkhs.slope import Slope


def plot_slope(slope: Slope, ax: Axes | None = None, level: float | None = 0.95, **style: Any) -> Axes:
    """Draw a slope, with its pointwise and simultaneous bands if it has them and ``level`` is not None.

    On an image, a contour rings the regions where the pointwise band excludes zero.
    """
    ax = ax or plt.subplots(layout="constrained")[1]
    level = None if slope.errors is None else level
    if len(slope.grid.axes) == 2:
        return _plot_image(slope, ax, level, style)
    (axis,) = slope.grid.axes
    (line,) = ax.plot(_places(axis), slope.values, **style)
    if level is not None:
        for name, alpha in {"pointwise": 0.25, "simultaneous": 0.1}.items():
            lower, upper = slope.band(level, simultaneous=name == "simultaneous")
            # Where several slopes share the axes, the legend names them rather than their bands.
            legend = None if "label" in style else f"{100 * level:g}% {name}"
            edges = _places(axis), lower.values, upper.values
            ax.fill_between(*edges, color=line.get_color(), alpha=alpha, linewidth=0, label=legend)
    if level is not None or "label" in style:
        ax.legend(frameon=False, fontsize="small")
    ax.axhline(0, color="0.6", linewidth=0.6, zorder=0)
    ax.set(xlabel=axis_label(axis), ylabel=label(slope.name, slope.units))
    return ax


def plot_slopes(slopes: Mapping[Any, Slope], ax: Axes | None, level: float | None, **style: Any) -> Axes:
    """Draw several slopes on the same axes, with their names in a legend."""
    if any(len(slope.grid.axes) > 1 for slope in slopes.values()):
        raise ValueError(f"images cannot share axes; plot one of {list(slopes)}, as in slope_[0].plot()")
    ax = ax or plt.subplots(layout="constrained")[1]
    for name, slope in slopes.items():
        # The space keeps a name that starts with an underscore in the legend.
        plot_slope(slope, ax, level, label=f" {literal(name)}", **style)
    if len({slope.units for slope in slopes.values()}) > 1:
        ax.set_ylabel("slope")
    return ax


def _plot_image(slope: Slope, ax: Axes, level: float | None, style: dict[str, Any]) -> Axes:
    rows, columns = slope.grid.axes
    places, limit = (_places(columns), _places(rows)), np.abs(slope.values).max() or 1
    colours: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
    mesh = ax.pcolormesh(*places, slope.values, **colours | style)
    ax.figure.colorbar(mesh, ax=ax, label=label(slope.name, slope.units))
    if level is not None:
        lower, upper = slope.band(level)
        margin = np.maximum(lower.values, -upper.values)
        if margin.min() < 0 < margin.max():
            ax.contour(*places, margin, levels=[0], colors="black", linewidths=0.6)
    ax.set(xlabel=axis_label(columns), ylabel=axis_label(rows))
    return ax


def _places(axis: Axis) -> np.ndarray:
    return axis.labels() if axis.kind == "date" else axis.points
