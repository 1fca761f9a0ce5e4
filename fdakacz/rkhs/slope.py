"""The slope function β, in the user's units."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fdakacz.curves.grid import Grid, as_numbers

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


class Band(NamedTuple):
    """The lower and upper edges of a band, each a slope of its own."""

    lower: "Slope"
    upper: "Slope"


def check_level(level: float) -> None:
    """Raise unless the level is a probability."""
    if not 0 < level < 1:
        raise ValueError(f"level is {level!r} but must lie between 0 and 1; for 95% pass 0.95")


def _half_widths(blocks: Iterator[np.ndarray], level: float) -> np.ndarray:
    """Return the quantile of |error| at each point, taking each block as one Gaussian of a mixture."""
    from scipy.special import erf, erfinv

    counts, squares = zip(*((len(block), np.mean(block**2, axis=0)) for block in blocks), strict=True)
    scales = np.sqrt(2 * np.array(squares)) + np.finfo(float).tiny
    low, high = erfinv(level) * scales.min(axis=0), erfinv(level) * scales.max(axis=0)
    for _ in range(20):
        middle = np.sqrt(low) * np.sqrt(high)
        short = np.average(erf(middle / scales), axis=0, weights=counts) < level
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high


@dataclass(frozen=True, eq=False)
class Slope:
    """A function on an interval or a rectangle, linear between its grid points.

    Attributes
    ----------
    grid : Grid
    values : ndarray of the grid's shape
        In increasing order of each axis.
    name, units : str

    Examples
    --------
    >>> import fdakacz as fk
    >>> meat = fk.load_dataset("tecator")
    >>> slope = fk.PenalizedRegressor(kernel=fk.Sobolev(2)).fit(meat.absorbance, meat.fat).slope_
    >>> lower, upper = slope.band(0.95)
    >>> bool(lower(930.0) < slope(930.0) < upper(930.0))
    True
    """

    grid: Grid
    values: np.ndarray = field(repr=False)
    name: str = "slope"
    units: str = ""
    # Returns blocks of simulated errors of shape (draws, grid.size), the same ones at each call. The draws
    # of one block come from one Gaussian.
    errors: Callable[[], Iterator[np.ndarray]] | None = field(default=None, repr=False)

    def __repr__(self) -> str:
        axes = " × ".join(f"{axis.name} from {axis.extent} ({len(axis)} points)" for axis in self.grid.axes)
        return f"<Slope on {axes}>"

    @property
    def points(self) -> Any:
        """The grid points of ``values``: an array, or for a rectangle a tuple of two."""
        labels = tuple(axis.labels() for axis in self.grid.axes)
        return labels[0] if len(labels) == 1 else labels

    def __call__(self, *coordinates: Any) -> Any:
        """Return β at points of the domain, given as one broadcastable argument per axis."""
        from scipy.interpolate import interpn

        axes = self.grid.axes
        if len(coordinates) != len(axes):
            raise TypeError(
                f"the slope takes {len(axes)} coordinates, one per axis, but got {len(coordinates)}"
            )
        places = []
        for axis, labels in zip(axes, coordinates, strict=True):
            points, (first, last) = as_numbers(labels)[0], axis.points[[0, -1]]
            inside = np.clip(points, first, last)
            outside = ~(np.abs(points - inside) <= 1e-9 * (last - first))
            if outside.any():
                raise ValueError(
                    f"{axis.name} = {axis.spell(points[outside].flat[0])} lies outside the slope's domain, "
                    f"{axis.extent}; ask within it"
                )
            places.append(inside)
        stacked = np.stack(np.broadcast_arrays(*places), axis=-1)
        return interpn([axis.points for axis in axes], self.values, stacked).reshape(stacked.shape[:-1])[()]

    def band(self, level: float = 0.95, *, simultaneous: bool = False) -> Band:
        """Return a band that holds β with probability ``level``: at each point, or at all points at once.

        It comes from the posterior of the penalized fit, and covers on average over the domain rather than
        at each point: at a peak sharper than the curves can resolve, it falls short.
        """
        check_level(level)
        if self.errors is None:
            raise ValueError("this slope has no band; fit a PenalizedRegressor or KaczmarzRegressor for one")
        half = _half_widths(self.errors(), level)
        if simultaneous:
            scale = np.where(half > 0, half, np.inf)
            largest = np.concatenate([np.abs(block / scale).max(axis=1) for block in self.errors()])
            half = half * max(1.0, float(np.quantile(largest, level)))
        edges = (self.values + side * half.reshape(self.grid.shape) for side in (-1, 1))
        return Band(*(Slope(self.grid, values, self.name, self.units) for values in edges))

    def plot(self, ax: "Axes | None" = None, *, level: float | None = 0.95, **style: Any) -> "Axes":
        """Draw the slope with its bands (none if ``level`` is None), or as an image, and return the axes."""
        from fdakacz.plots.slopes import plot_slope

        return plot_slope(self, ax, level, **style)

    def to_xarray(self) -> "xr.DataArray":
        """Return the values, labelled with the axes and units."""
        import xarray as xr

        coords = {axis.name: axis.coordinate() for axis in self.grid.axes}
        attrs = {"units": self.units} if self.units else {}
        return xr.DataArray(self.values.copy(), coords, list(coords), self.name, attrs)

    def to_fdatagrid(self) -> Any:
        """Return the slope as one sample of a scikit-fda ``FDataGrid``."""
        from skfda import FDataGrid

        axes = self.grid.axes
        names: Any = {"argument_names": [axis.name for axis in axes], "coordinate_names": [self.name]}
        return FDataGrid(self.values[None, ..., None].copy(), [axis.points for axis in axes], **names)


@dataclass(frozen=True, eq=False)
class Slopes(Mapping[Any, Slope]):
    """One slope for each response, class or component, looked up by its name or its position."""

    slopes: dict[Any, Slope]
    dimension: str = "response"

    def __getitem__(self, key: Any) -> Slope:
        if key not in self.slopes and isinstance(key, int) and -len(self) <= key < len(self):
            return list(self.slopes.values())[key]
        return self.slopes[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.slopes)

    def __len__(self) -> int:
        return len(self.slopes)

    def __call__(self, *coordinates: Any) -> np.ndarray:
        """Return every slope at the given points, stacked along a new first axis."""
        return np.stack([slope(*coordinates) for slope in self.values()])

    def plot(self, ax: "Axes | None" = None, *, level: float | None = None, **style: Any) -> "Axes":
        """Draw the slopes together, and return the axes."""
        from fdakacz.plots.slopes import plot_slopes

        return plot_slopes(self.slopes, ax, level, **style)

    def to_xarray(self) -> "xr.DataArray":
        """Return the slopes along a new first dimension."""
        import xarray as xr

        arrays = [slope.to_xarray() for slope in self.values()]
        stacked = xr.concat(arrays, self.dimension, combine_attrs="drop_conflicts")
        return stacked.assign_coords({self.dimension: list(self)})

    def to_fdatagrid(self) -> Any:
        """Return the slopes as the samples of a scikit-fda ``FDataGrid``."""
        first, *others = (slope.to_fdatagrid() for slope in self.values())
        return first.concatenate(*others).copy(sample_names=[str(name) for name in self])
