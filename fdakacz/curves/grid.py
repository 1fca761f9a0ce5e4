"""Where curves are observed, and the quadrature that integrates over those points."""

import math
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np

# Points this close, as a share of the shortest step, are one point that was rounded in two ways.
_SAME_POINT = 0.01
_EPOCH = np.datetime64("1970-01-01", "us")
_DAY, _HOUR = np.timedelta64(86_400_000_000, "us"), np.timedelta64(3_600_000_000, "us")

Kind = Literal["number", "date", "time"]


def trapezoid_weights(points: np.ndarray) -> np.ndarray:
    """Return w with Σ w_j f(t_j) ≈ ∫f. They are positive on any grid, so they define an inner product.

    Examples
    --------
    >>> trapezoid_weights(np.array([0.0, 1.0, 3.0]))
    array([0.5, 1.5, 1. ])
    """
    return np.convolve(np.diff(points), [0.5, 0.5])


def as_numbers(labels: Any) -> tuple[np.ndarray, Kind]:
    """Return positions as floats, and what they were. Dates count days, and durations hours."""
    labels = np.asarray(labels)
    if labels.dtype.kind in "OUS":
        try:
            return labels.astype(float), "number"
        except (TypeError, ValueError):
            labels = _as_times(labels)
    if labels.dtype.kind == "M":
        return np.asarray((labels - _EPOCH) / _DAY), "date"
    if labels.dtype.kind == "m":
        return np.asarray(labels / _HOUR), "time"
    return labels.astype(float), "number"


def _as_times(labels: np.ndarray) -> np.ndarray:
    import pandas as pd

    flat = labels.ravel()
    try:
        times = pd.to_datetime(flat, format="ISO8601", utc=True).tz_localize(None)
    except (TypeError, ValueError):
        try:
            times = pd.to_timedelta(
                pd.Series(flat.astype(str)).str.replace(r"^\d+:\d\d$", r"\g<0>:00", regex=True)
            )
        except ValueError:
            raise ValueError(
                f"the grid holds {str(flat[0])!r} but must hold numbers, dates or times; convert its labels"
            ) from None
    return times.to_numpy().reshape(labels.shape)


@dataclass(frozen=True, eq=False)
class Axis:
    """The points of one axis, in the user's units.

    Attributes
    ----------
    stored : ndarray of shape (p,)
        The points in the order of the user's columns. ``points`` has them in increasing order.
    """

    stored: np.ndarray = field(repr=False)
    name: str = "t"
    long_name: str = ""
    units: str = ""
    kind: Kind = "number"

    @classmethod
    def of(cls, labels: Any, name: str = "t", long_name: str = "", units: str = "") -> "Axis":
        """Check the user's labels and make an axis of them."""
        stored, kind = as_numbers(labels)
        if stored.ndim != 1 or len(stored) < 2:
            raise ValueError(f"the grid has shape {stored.shape} but must be a list of at least 2 points")
        if not np.isfinite(stored).all():
            raise ValueError("the grid holds NaN or infinity; give every column a finite position")
        axis = cls(stored, name, long_name, units, kind)
        repeated = axis.points[1:][np.diff(axis.points) == 0]
        if len(repeated):
            raise ValueError(
                f"the grid point {axis.spell(repeated[0])} is repeated, but each must occur once; "
                "drop or average the repeated columns"
            )
        return axis

    def __len__(self) -> int:
        return len(self.stored)

    @cached_property
    def points(self) -> np.ndarray:
        return np.sort(self.stored)

    @cached_property
    def unit(self) -> np.ndarray:
        """The points mapped to [0, 1], where kernels live."""
        return (self.points - self.points[0]) / (self.points[-1] - self.points[0])

    @property
    def measure(self) -> str:
        """The unit of dt."""
        return {"number": self.units, "date": "day", "time": "h"}[self.kind]

    def labels(self, points: Any = None) -> np.ndarray:
        """Return the axis's points, or others, as numbers, dates or durations."""
        points = self.points if points is None else np.asarray(points)
        if self.kind == "number":
            return points
        elapsed = np.rint(points * ((_DAY if self.kind == "date" else _HOUR).astype(float))).astype("m8[us]")
        return _EPOCH + elapsed if self.kind == "date" else elapsed

    def coordinate(self) -> tuple[str, np.ndarray, dict[str, str]]:
        """Return the axis as xarray takes a coordinate."""
        attrs = {"long_name": self.long_name, "units": self.units}
        return self.name, self.labels(), {name: text for name, text in attrs.items() if text}

    def spell(self, point: float) -> str:
        """Return one point as text."""
        if self.kind == "date":
            return str(np.datetime_as_string(self.labels(point), unit="auto"))
        return f"{point:.8g}{' h' * (self.kind == 'time')}"

    @property
    def extent(self) -> str:
        return f"{self.spell(self.points[0])} to {self.spell(self.points[-1])}"

    def matches(self, other: "Axis") -> bool:
        """Whether the two have the same points, in whatever order."""
        if other is self or len(other) != len(self):
            return other is self
        return bool(np.abs(self.points - other.points).max() <= _SAME_POINT * np.diff(self.points).min())


@dataclass(frozen=True, eq=False)
class Grid:
    """An interval's axis, or the two axes of a rectangle. Values on it are flattened in C order."""

    axes: tuple[Axis, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def weights(self) -> np.ndarray:
        """The quadrature weights, in the user's units."""
        return reduce(np.multiply.outer, [trapezoid_weights(axis.points) for axis in self.axes]).ravel()

    @cached_property
    def order(self) -> np.ndarray | None:
        """The permutation that sorts the user's columns, or None if they are sorted."""
        if all((axis.stored == axis.points).all() for axis in self.axes):
            return None
        orders = np.ix_(*(np.argsort(axis.stored) for axis in self.axes))
        return np.ravel_multi_index(orders, self.shape).ravel()

    def matches(self, other: "Grid") -> bool:
        """Whether the two have the same points, in whatever order."""
        return other is self or (self.shape == other.shape and all(map(Axis.matches, self.axes, other.axes)))
