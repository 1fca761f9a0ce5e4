"""Training rows that are read in chunks, because they are many."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from fdakacz.arrays.chunks import read, stack
from fdakacz.arrays.linalg import require_factorable
from fdakacz.arrays.namespace import Array, like, namespace, on_device, squared_lengths, to_host
from fdakacz.curves.predictors import Predictors
from fdakacz.fitting.compression import Compressed, effective_count
from fdakacz.fitting.few_rows import Stretch, Whitened, studentized
from fdakacz.fitting.outliers import GROSS_LIMIT, ROBUST_LIMIT, Residuals, standardizer
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.reduction import Reduced, reduce_and_fit
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Criterion, Smoothing
from fdakacz.fitting.table import Table

_PILOT = 1000  # rows drawn at random from many
_SCALING = 5000  # rows whose residuals give the noise's robust scale, to 2%
# So many probes estimate the leverage of each of many rows. It is then worked out for those above this
# multiple of the mean, or above this value.
_PROBES, _ODD, _HIGH = 3, 30, 0.05
# Each direction costs a share of a pass, and one fitted less than this adds 1e-5 σ²/n of risk.
_UNFITTED = 3e-3
# Rounding to float32 may move all the fitted values together by this share of one row's noise, and needs
# curves whose size lies well within its range.
_SINGLE_ERROR, _SINGLE_DECADES = 0.1, 15
_CHUNK = 2000  # rows, when a criterion has to read them again


@dataclass(frozen=True, eq=False)
class ManyRows:
    """Rows that are read in chunks, from wherever they are. Each is a unit of its own.

    Work that touches every row is done on the curves' device. ``usable`` numbers the rows of positive weight.
    """

    predictors: Predictors
    targets: np.ndarray
    weights: np.ndarray
    usable: np.ndarray
    random_state: int
    # What the last fit kept of its passes, if it reduced the curves.
    reduced: list[Reduced] = field(default_factory=list)

    @cached_property
    def _drawn(self) -> np.ndarray:
        """The numbers of the pilot's rows."""
        count = len(self.usable)
        drawn = np.random.default_rng(self.random_state).choice(count, min(_PILOT, count), False)
        return self.usable[np.sort(drawn)]

    @cached_property
    def _pilot(self) -> Array:
        return self.predictors.select(self._drawn).matrix()

    @cached_property
    def _table(self) -> Table:
        place, count = self.predictors.place, effective_count(self.weights, self.predictors.layout)
        return Table(self.predictors, place(self.targets), place(self.weights), count)

    @cached_property
    def typical(self) -> np.ndarray:
        """A copy of every second row of the pilot."""
        return np.ascontiguousarray(to_host(self._pilot[::2, ...]))

    @property
    def shown(self) -> np.ndarray:
        """The numbers of the rows that the diagnostics show, beside any outliers."""
        return self._drawn[::4]

    @property
    def shown_rows(self) -> np.ndarray:
        return self.typical[::2]

    def select(self, column: int, trust: np.ndarray | None = None) -> "ManyRows":
        """Return the rows with one response, and each weight times its ``trust``."""
        if trust is not None:
            return replace(self, targets=self.targets[:, [column]], weights=self.weights * trust, reduced=[])
        if self.targets.shape[1] == 1:
            return self
        kept = [reduced.response(column) for reduced in self.reduced]
        return replace(self, targets=self.targets[:, [column]], reduced=kept)

    def compress(self) -> Compressed:
        """Return the exact problem, by reading all the rows into memory."""
        require_factorable(len(self.usable), self.predictors.layout.width)
        return self._sample(self.usable).compress(self.predictors.layout)

    def fit(self, smoothing: Smoothing) -> list[tuple[Posterior, Criterion]]:
        layout, table = self.predictors.layout, self._table
        outcome = reduce_and_fit(table, self._drawn, self._pilot, smoothing)
        self.reduced[:] = outcome[1:] if outcome else []
        if outcome:
            return outcome[0]
        if len(self.usable) < layout.width:
            data = self.compress()
        else:
            require_factorable(layout.width, layout.width)
            data = Compressed.from_moments(table.moments(), layout, table.count)
        chunks = np.split(self.usable, range(_CHUNK, len(self.usable), _CHUNK))
        return list(smoothing.fit(data, layout, lambda: map(self._sample, chunks)))

    def residuals(self, posterior: Posterior, column: int, trust: np.ndarray | None = None) -> Residuals:
        """Return the residuals that stand out, and those of the rows that are shown or distrusted.

        Leverages are taken as average, except for rows that a large residual or a few random probes of the
        fit's error single out.
        """
        data, weights = posterior.data, self._table.weights
        errors, variances = self._errors(posterior, column, self.reduced if trust is None else [])
        xp, precisions, usual = namespace(errors), weights / data.weight, posterior.edf / data.count
        scores = errors * xp.sqrt(precisions)
        centre, factor = standardizer(
            to_host(read(scores, self.usable[:: 1 + len(self.usable) // _SCALING])), data.spread
        )
        scores = (scores - centre) * (factor * xp.sign(weights))
        oddness = xp.maximum(variances * precisions / min(_ODD * usual, _HIGH), xp.abs(scores) / GROSS_LIMIT)
        (striking,) = xp.nonzero(oddness > ROBUST_LIMIT / GROSS_LIMIT)
        listed = np.union1d(to_host(striking), self.shown)
        listed = listed if trust is None else np.union1d(listed, np.flatnonzero(trust < 1))
        standardized, oddness = to_host(read(scores, listed)).copy(), to_host(read(oddness, listed))
        rest = xp.where(xp.abs(scores) > ROBUST_LIMIT, 0.0, scores)
        unlisted = float(rest @ rest) - np.sum(standardized[np.abs(standardized) <= ROBUST_LIMIT] ** 2)

        trust = np.ones(len(listed)) if trust is None else trust[listed]
        odd, leverages = np.flatnonzero(oddness > 1), usual * trust
        if len(odd):
            odd = np.sort(odd[np.argsort(-oddness[odd])[:_PILOT]])
            exact, leverages[odd] = studentized(
                self._sample(listed[odd]).response(column), posterior, trust[odd]
            )
            standardized[odd] = factor * (exact - centre)
        return Residuals(listed, standardized, leverages, trust, len(self.weights), unlisted)

    def _errors(self, posterior: Posterior, column: int, reduced: list[Reduced]) -> tuple[Array, Array]:
        """Return each row's residual, and a rough estimate of its fitted value's variance."""
        probes, centre = posterior.probes(_PROBES)[1:], posterior.data.centre
        if reduced:
            errors, probes = reduced[0].residuals[:, column], reduced[0].loadings @ probes
            echoes, centre = reduced[0].scores @ like(probes, errors), centre @ reduced[0].directions
        else:
            both = np.column_stack([posterior.coefficients[1:], probes])
            products = self.predictors.map(lambda chunk: chunk.dot(both))
            errors = self._table.targets[:, column] - posterior.intercept - products[:, 0]
            echoes = products[:, 1:]
        return errors, squared_lengths(echoes - like(centre @ probes, echoes)) / _PROBES

    def whitened(self, posterior: Posterior, stretch: Stretch) -> Whitened:
        """Return the system of a single response in the posterior's basis, without a pass if it can."""
        data, table = posterior.data, self._table
        roots = namespace(table.weights).sqrt(table.weights / data.weight)
        reduced = next((reduced for reduced in self.reduced if reduced.holds(posterior)), None)
        columns, leverages = posterior.basis(_UNFITTED, reduced.restrict if reduced else None)
        columns = columns * stretch(leverages)

        def project(matrix: np.ndarray, dtype: type = float) -> Array:
            if reduced:
                centre, slopes = data.centre @ reduced.directions, reduced.loadings @ matrix[1:]
                return stack(
                    partial(_project, centre, matrix[0], slopes.astype(dtype)), [reduced.scores, roots]
                )
            task = partial(_project, data.centre, matrix[0], matrix[1:].astype(dtype))
            return self.predictors.map(lambda chunk, own: task(chunk.matrix(), own), roots, heavy=True)

        targets = roots * (table.targets[:, 0] - float(data.offset[0]))
        if data.fixed.shape[1] > 1:  # the intercept alone is already taken out
            targets -= project(data.fixed @ data.fitted)[:, 0]
        single = not on_device(roots) and _single_precision_suffices(posterior, columns)
        return Whitened(project(columns, np.float32 if single else float), targets, columns)

    def _sample(self, rows: np.ndarray) -> Sample:
        return Sample(self.predictors.take(rows), self.targets[rows], self.weights[rows])


def _project(centre: np.ndarray, levels: np.ndarray, slopes: np.ndarray, rows: Array, roots: Array) -> Array:
    """Return roots × (levels + (rows − centre) @ slopes), in the precision of the slopes."""
    xp = namespace(rows)
    if not on_device(rows) and (roots == 1).all():
        projected = np.subtract(rows, centre, out=np.empty(rows.shape, slopes.dtype)) @ slopes
        projected += like(levels, projected)
        return projected
    # A row of little weight may be too large for single precision until it is weighted.
    centred = rows - like(centre, rows)
    centred *= roots[:, None]
    projected = xp.astype(centred, getattr(xp, slopes.dtype.name), copy=False)
    projected = projected @ like(slopes, projected)
    projected += like(roots[:, None], projected) * like(levels, projected)
    return projected


def _single_precision_suffices(posterior: Posterior, columns: np.ndarray) -> bool:
    """Whether projecting in float32, which takes half the time and memory, would move the fit by too little.

    Each product is rounded in proportion to its terms, which a weak direction makes far larger than their
    sum. At worst, all the error that this puts in the fitted values ends up in the fit.
    """
    data, table = posterior.data, posterior.data.unprojected()
    sizes = np.sqrt(squared_lengths(table.T))
    if not columns.size or np.abs(np.log10(sizes[sizes > 0])).max() > _SINGLE_DECADES:
        return False
    cancellation = np.max(np.sqrt(sizes**2 @ columns**2 / squared_lengths((table @ columns).T)))
    error = np.finfo(np.float32).eps * cancellation * np.linalg.norm(data.targets)
    return bool(error < _SINGLE_ERROR * np.sqrt(posterior.noise_variance))
