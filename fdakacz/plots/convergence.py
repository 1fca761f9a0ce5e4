"""Errors against steps, with the theorems drawn in, and against the sample size."""

from collections.abc import Mapping
from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

_BAND = (0.1, 0.9)  # the quantiles over repeats that are shaded
_DASHES = ("--", ":", "-.")


def plot_convergence(
    errors: xr.Dataset | Mapping[str, xr.Dataset],
    *bounds: xr.DataArray,
    measure: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot errors against the number of steps, on logarithmic axes.

    Parameters
    ----------
    errors : Dataset, or mapping of label to Dataset
        From `theory.exact_errors` or `theory.simulate`. Repeats are drawn as their mean, in a band that
        holds the middle 80% of them.
    *bounds : DataArray
        Bounds and rates from `fdakacz.theory`. A rate has no constant of its own, so it is scaled to meet
        the first of the errors at the last step that they share.
    measure : {"error", "prediction_error", "weak_error"}, optional
        By default, the one that the bounds speak of, or else "error".
    ax : Axes, optional

    Examples
    --------
    >>> from fdakacz import theory
    >>> system = theory.random_system([[1, 0], [1, 1]], [1, 2])
    >>> ax = plot_convergence(theory.exact_errors(system, 50), theory.exponential_bound(system, 50))
    """
    measure = measure or (str(bounds[0].name) if bounds else "error")
    for bound in bounds:
        if bound.name != measure:
            raise ValueError(f"the {bound.label} is about {bound.name}, not {measure}; plot them separately")
    results = {errors.attrs.get("label", measure): errors} if isinstance(errors, xr.Dataset) else errors
    curves = {label: _variable(result, measure) for label, result in results.items()}
    if not curves:
        raise ValueError("errors is empty; pass at least one result of exact_errors or simulate")
    first = next(iter(curves.values()))
    scaled = [_through(bound, _mean(first)) if bound.kind == "rate" else bound for bound in bounds]

    ax = ax or plt.subplots(layout="constrained")[1]
    lines = [_draw(ax, curve, "step", label) for label, curve in curves.items()]
    for bound, dashes in zip(scaled, cycle(_DASHES)):
        lines += ax.plot(bound.step, bound, color="black", linestyle=dashes, linewidth=1, label=bound.label)
    return _finish(ax, lines, "steps (rows visited)", first)


def plot_study(
    result: xr.Dataset, design: str | None = None, *, measure: str = "excess_risk", ax: Axes | None = None
) -> Axes:
    """Plot each estimator's mean error against the number of curves, in a band of the middle 80% of repeats.

    Parameters
    ----------
    result : Dataset
        From `theory.study`.
    design : str, optional
        Which design to show, if the study has several.
    measure : {"excess_risk", "estimation_error", "seconds"}
    ax : Axes, optional
    """
    designs = np.atleast_1d(result.design).tolist()
    if design is None and len(designs) == 1:
        design = designs[0]
    if design not in designs:
        raise ValueError(f"design is {design!r} but must name one of the study's: {designs}")
    values = _variable(result, measure).sortby("n")
    if "design" in values.dims:
        values = values.sel(design=design)
    ax = ax or plt.subplots(layout="constrained")[1]
    lines = [_draw(ax, values.sel(estimator=name), "n", name, "o") for name in values.estimator.values]
    ax.set_title(str(design), parse_math=False)
    _finish(ax, lines, "number of curves", values)
    ax.set_xticks(values.n.values, [f"{n:,}" for n in values.n.values])
    ax.set_xticks([], minor=True)
    return ax


def _variable(result: xr.Dataset, measure: str) -> xr.DataArray:
    if measure not in result.data_vars:
        hint = "; pass u= when computing it" if measure == "weak_error" else ""
        raise ValueError(f"measure is {measure!r} but the result holds {list(result.data_vars)}{hint}")
    return result[measure]


def _mean(curve: xr.DataArray) -> xr.DataArray:
    return curve.mean("repeat") if "repeat" in curve.dims else curve


def _through(rate: xr.DataArray, curve: xr.DataArray) -> xr.DataArray:
    last = min(rate.step.values[-1], curve.step.values[-1])
    return rate.copy(data=rate.values * np.interp(last, curve.step, curve) / np.interp(last, rate.step, rate))


def _draw(ax: Axes, curve: xr.DataArray, along: str, label: str, marker: str = "") -> Line2D:
    (line,) = ax.plot(curve[along], _mean(curve), marker=marker, label=label)
    if "repeat" in curve.dims:
        low, high = curve.quantile(_BAND, "repeat")
        ax.fill_between(curve[along], low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    return line


def _finish(ax: Axes, lines: list[Line2D], xlabel: str, values: xr.DataArray) -> Axes:
    ax.set(xscale="log", xlabel=xlabel, ylabel=values.attrs.get("long_name", values.name))
    ax.set_yscale("log", nonpositive="mask")
    earlier = [line for line in ax.get_legend_handles_labels()[0] if line not in lines]
    for text in ax.legend(handles=earlier + lines, frameon=False).get_texts():
        text.set_parse_math(False)
    return ax
