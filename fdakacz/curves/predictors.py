"""The user's X, converted once: rows of covariates and curves that can be read in chunks."""

import math
import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from fdakacz.arrays.chunks import Result, Source, concatenate, fold, read, stack
from fdakacz.arrays.namespace import Array, beside, detached, like, on_device, to_host
from fdakacz.curves.containers import Unpacked, is_instance, row_dimension, unpack
from fdakacz.curves.curves import Curves
from fdakacz.curves.gaps import GapWarning, require_cover
from fdakacz.curves.grid import Axis, Grid
from fdakacz.curves.terms import Covariate, Layout, Term

# Past this many values per sample, the kernels' own tables take gigabytes.
MOST_POINTS = 2_000_000


@dataclass(frozen=True, eq=False)
class Predictors:
    """A matrix of shape (n, layout.width) that is never formed unless asked for.

    Attributes
    ----------
    layout : Layout
    curves : tuple of Curves
        One for each term.
    covariates : ndarray of shape (n, q)
    ids : ndarray of shape (n,)
        The samples' identifiers, or if they are not ``identified`` their row numbers.
    """

    layout: Layout
    curves: tuple[Curves, ...]
    covariates: np.ndarray = field(repr=False)
    ids: np.ndarray = field(repr=False)
    identified: bool = False

    @classmethod
    def for_fit(cls, X: Any, grid: Any = None) -> "Predictors":
        """Convert training data, whose layout is then the model's."""
        named, scalars = _variables(X)
        if isinstance(grid, dict) and (unknown := set(grid) - set(named)):
            raise ValueError(f"grid names {sorted(unknown)}, but the curves in X are {list(named)}")
        terms, parts = [], []
        for name, variable in named.items():
            wanted = _as_grid(grid.get(name) if isinstance(grid, dict) else grid)
            part = unpack(detached(variable), wanted)
            fitted = _grid_to_fit(part, wanted)
            columns = part.columns if len(part.columns) == fitted.size else ()
            terms.append(Term(part.name, fitted, part.units, columns, bool(part.grid or wanted)))
            parts.append(part)
        covariates = tuple(Covariate.of(name, values) for name, values in scalars.items())
        layout = Layout(tuple(terms), covariates)
        return cls._assemble(layout, parts, scalars, "the grid", layout)

    @classmethod
    def for_model(
        cls, X: Any, layout: Layout, model: str = "the model", part: Layout | None = None
    ) -> "Predictors":
        """Convert new data to the layout of a fitted model, or to a ``part`` of its grids."""
        wanted = part or layout
        names = [term.name for term in layout.terms]
        needed = names + [covariate.name for covariate in layout.covariates]
        if not is_instance(X, "xarray", "Dataset"):
            if len(needed) > 1:
                raise ValueError(f"{model} was fitted on {', '.join(needed)}; pass an xarray.Dataset of them")
            return cls._assemble(layout, [unpack(X, wanted.terms[0].grid)], {}, model, wanted)
        curves = [name for name, variable in X.items() if variable.ndim > 1]
        if len(names) == len(curves) == 1 and names[0] not in X:
            X = X.rename({curves[0]: names[0]})
        if absent := [name for name in needed if name not in X]:
            raise ValueError(f"X lacks {', '.join(absent)}, which {model} was fitted on; add it to X")
        parts = [unpack(X[term.name], term.grid) for term in wanted.terms]
        scalars = {name: _scalars(X[name]) for name in needed[len(names) :]}
        return cls._assemble(layout, parts, scalars, model, wanted)

    @classmethod
    def _assemble(
        cls, layout: Layout, parts: list[Unpacked], scalars: dict[str, np.ndarray], owner: str, wanted: Layout
    ) -> "Predictors":
        count = parts[0].values.shape[0]
        ids = np.arange(count) if parts[0].ids is None else parts[0].ids
        triples = zip(parts, layout.terms, wanted.terms, strict=True)
        curves = tuple(_place(part, term, goal.grid, owner) for part, term, goal in triples)
        columns = [covariate.encode(scalars[covariate.name], ids) for covariate in layout.covariates]
        return cls(wanted, curves, np.hstack([np.empty((count, 0)), *columns]), ids, parts[0].ids is not None)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return some rows as a matrix on the host. Row numbers must increase."""
        return to_host(self.select(rows).matrix())

    def select(self, rows: slice | np.ndarray) -> "Predictors":
        """Return some rows, read into memory. Row numbers must increase."""
        return self._holding(
            self.covariates[rows], self.ids[rows], *(read(c.values, rows) for c in self.curves)
        )

    def matrix(self) -> Array:
        """Return rows that are in memory as a matrix, on their device. It may be the user's own array."""
        blocks = [curves.complete(self.ids) for curves in self.curves]
        return concatenate([self.covariates, *blocks] if self.covariates.size else blocks, axis=1)

    def dot(self, matrix: np.ndarray) -> Array:
        """Return ``self.matrix() @ matrix`` for rows that are in memory."""
        pairs = zip(self.curves, self.layout.spans, strict=True)
        product = reduce(operator.add, (curves.dot(matrix[span], self.ids) for curves, span in pairs))
        if not self.covariates.size:
            return product
        return product + like(self.covariates @ matrix[: self.covariates.shape[1]], product)

    def transposed_dot(self, loads: Array) -> np.ndarray:
        """Return ``self.matrix().T @ loads`` on the host, for rows that are in memory."""
        blocks = [curves.transposed_dot(loads, self.ids) for curves in self.curves]
        return np.vstack([self.covariates.T @ to_host(loads), *blocks] if self.covariates.size else blocks)

    def place(self, array: np.ndarray) -> Array:
        """Return a float64 array on the curves' device."""
        return beside(array, next((c.values for c in self.curves if on_device(c.values)), array))

    def fold(
        self,
        function: Callable[..., Result],
        merge: Callable[[Result, Result], Result],
        *columns: Array,
        heavy: bool = False,
    ) -> Result:
        """Merge ``function(chunk, *columns' rows)`` over chunks of rows that fit in memory."""
        return fold(self._task(function), merge, [*self._sources, *columns], heavy)

    def map(self, function: Callable[..., Array], *columns: Array, heavy: bool = False) -> Array:
        """Return ``function(chunk, *columns' rows)``, which has a row per sample, for all the samples."""
        return stack(self._task(function), [*self._sources, *columns], heavy)

    def report_gaps(self) -> int:
        """Warn of the points filled so far, and return their number."""
        counts = [count for curves in self.curves for count in curves.filled.values()]
        if counts:
            first = next(name for curves in self.curves for name in curves.filled)
            message = f"filled {sum(counts)} missing points in {len(counts)} curves, first in curve {first}"
            warnings.warn(message, GapWarning, stacklevel=3)
        return sum(counts)

    @property
    def _sources(self) -> list[Source]:
        return [self.covariates, self.ids, *(curves.values for curves in self.curves)]

    def _task(self, function: Callable[..., Result]) -> Callable[..., Result]:
        # The task must not hold the data, since Dask sends it to every worker.
        hollow = self._holding(self.covariates[:0], self.ids[:0], *(None for _ in self.curves))
        return partial(hollow._call, function)

    def _holding(self, covariates: np.ndarray, ids: np.ndarray, *values: Any) -> "Predictors":
        pairs = zip(self.curves, values, strict=True)
        curves = tuple(Curves(v, c.stored, c.grid, c.filled, c.peers) for c, v in pairs)
        return Predictors(self.layout, curves, covariates, ids)

    def _call(self, function: Callable[..., Result], *blocks: Any) -> Result:
        own = 2 + len(self.curves)
        return function(self._holding(*blocks[:own]), *blocks[own:])


def _variables(X: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Split a container into its curves and its covariates."""
    if not is_instance(X, "xarray", "Dataset"):
        return {"X": X}, {}
    curves = {str(name): variable for name, variable in X.items() if variable.ndim > 1}
    if not curves:
        raise ValueError(f"X holds {list(X)} but no curves; add a variable with dimensions (sample, axis)")
    rows = row_dimension(X)
    if strays := [name for name, variable in X.items() if rows not in variable.dims]:
        raise ValueError(f"{strays[0]} lacks the dimension {rows!r}, so it is no predictor; drop it from X")
    scalars = {str(name): _scalars(variable) for name, variable in X.items() if variable.ndim == 1}
    return {name: variable.transpose(rows, ...) for name, variable in curves.items()}, scalars


def _scalars(variable: Any) -> np.ndarray:
    """Return a covariate's values. The numbers of a pandas Categorical are labels, and become text."""
    values = np.atleast_1d(variable.values)
    if str(variable.dtype) != "category":
        return values
    return np.array([str(value) if value == value else None for value in values.tolist()], dtype=object)


def _as_grid(grid: Any) -> Grid | None:
    if grid is None:
        return None
    if isinstance(grid, tuple | list) and len(grid) and np.ndim(grid[0]):
        return _named(grid, Axis.of)
    return _named([grid], Axis.of)


def _named(axes: Any, make: Callable[[Any, str], Axis]) -> Grid:
    return Grid(tuple(map(make, axes, "st" if len(axes) > 1 else "t")))


def _grid_to_fit(part: Unpacked, wanted: Grid | None) -> Grid:
    shape = tuple(part.values.shape)
    if min(shape[1:]) < 2:
        raise ValueError(
            f"X has {min(shape[1:])} feature(s) (shape={shape}) while a minimum of 2 is required: "
            "a curve needs at least two points"
        )
    if math.prod(shape[1:]) > MOST_POINTS:
        raise ValueError(
            f"X has shape {shape}, over the limit of {MOST_POINTS:,} points a sample; thin the grid"
        )
    if part.grid is None:
        return wanted or _named([np.linspace(0, 1, size) for size in shape[1:]], Axis)
    if wanted is None:
        return part.grid
    if part.columns and wanted.shape == shape[1:]:
        return wanted  # the numbers in the columns' names may be no more than a count
    require_cover(part.grid, wanted)
    pairs = zip(part.grid.axes, wanted.axes, strict=True)
    return Grid(tuple(replace(own, stored=other.stored) for own, other in pairs))


def _place(part: Unpacked, term: Term, wanted: Grid, owner: str) -> Curves:
    """Pair values with the term's grid: by coordinate, by column name, or else by position."""
    named = part.columns and set(part.columns) == set(term.columns)
    # A made-up grid says nothing of where columns labelled on some other scale belong.
    comparable = part.grid and (
        term.placed or all(np.allclose(a.points[[0, -1]], [0, 1]) for a in part.grid.axes)
    )
    if part.grid is not None and comparable and not named:
        if not part.grid.matches(wanted):
            require_cover(part.grid, wanted)
        elif part.grid.order is None and wanted.order is None:
            return Curves(part.values, wanted, wanted)  # which spares comparing them for each chunk
        return Curves(part.values, part.grid, wanted)
    shape, values = tuple(part.values.shape[1:]), part.values
    if shape != term.grid.shape:
        have, want = (" × ".join(map(str, sizes)) for sizes in (shape, term.grid.shape))
        raise ValueError(
            f"X has {have} features, but {owner} is expecting {want} features as input; pass one column per "
            "grid point, or curves labelled with the grid that they were measured on"
        )
    if part.columns and term.columns and part.columns != term.columns:
        places = {name: place for place, name in enumerate(part.columns)}
        if absent := [name for name in term.columns if name not in places]:
            raise ValueError(
                f"X lacks the column {absent[0]!r} that {owner} was fitted on; pass the same columns"
            )
        values = values[:, [places[name] for name in term.columns]]
    return Curves(values, term.grid, wanted)
