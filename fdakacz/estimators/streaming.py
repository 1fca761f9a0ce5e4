"""``partial_fit`` for both regressors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fdakacz.arrays.linalg import require_factorable
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import Outputs, as_responses, as_weights, per_sample
from fdakacz.curves.terms import Layout
from fdakacz.estimators.regressor import SlopeRegressor, seed_of
from fdakacz.fitting.exact_stream import ExactStream
from fdakacz.fitting.outliers import LOSSES
from fdakacz.fitting.reservoir import BLOCK
from fdakacz.fitting.sample import Sample
from fdakacz.sketching.checks import require_choice

_READ_AT_ONCE = 2**22  # entries of X, so that a chunk on disk need not fit in memory
_ADOPTED = ("coefficients_", "intercept_", "fits_", "novelty_")


class _FromStreams:
    """An attribute that ``fit`` stores, and that is otherwise computed from the streams, which cache it."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        return self if model is None else self._read(model)


def _coefficients(model: "StreamingRegressor") -> np.ndarray:
    return np.hstack([stream.coefficients for stream in model.streams_])


class StreamingRegressor(SlopeRegressor):
    """A regressor that can be fitted chunk by chunk. Its ``streams_`` divide the responses among them."""

    streams_: tuple[Any, ...]
    coefficients_: Any = _FromStreams(lambda model: _coefficients(model)[1:])
    intercept_: Any = _FromStreams(lambda model: model._per_response(_coefficients(model)[0].tolist()))
    fits_: Any = _FromStreams(lambda model: [fit for stream in model.streams_ for fit in stream.fits])
    novelty_: Any = _FromStreams(lambda model: model.streams_[0].novelty)

    def _streams(self, layout: Layout, first: Sample) -> tuple[Any, ...]:
        """Check the settings, and return the streams to feed: current, resumed from a fit, or new."""
        raise NotImplementedError

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Go on learning from more curves, in memory that does not grow with their number.

        The model does not depend on how the curves are cut into chunks. After ``fit`` it continues from that
        model, while ``fit`` always starts afresh. If the call fails, the model stays as it was.

        Parameters
        ----------
        X : array, DataFrame, DataArray, Dataset or scikit-fda object
            One or more curves. The first chunk fixes the grid, and the levels of any categories.
        y : array of shape (n,) or (n, responses)
        sample_weight : array of shape (n,), optional
        """
        fitted = "layout_" in vars(self)
        if fitted:
            predictors = Predictors.for_model(X, self.layout_, type(self).__name__)
        else:
            predictors = Predictors.for_fit(X, self.grid)
        targets, outputs = as_responses(y, predictors)
        if fitted:
            targets, outputs = _aligned(targets, outputs, self.outputs_), self.outputs_
            if sample_weight is not None and not per_sample(sample_weight, predictors, "sample_weight").any():
                return self
        streams = None
        for sample in _samples(predictors, targets, as_weights(sample_weight, predictors)):
            streams = tuple(_fed(streams or self._streams(predictors.layout, sample), sample))
        filled = predictors.report_gaps()

        for name in _ADOPTED:
            self.__dict__.pop(name, None)
        self._remember(predictors.layout)
        self.outputs_, self.streams_ = outputs, streams or ()
        self.n_filled_ = vars(self).get("n_filled_", 0) + filled
        return self

    def _adopt(
        self, layout: Layout, outputs: Outputs, coefficients: np.ndarray, intercepts: np.ndarray
    ) -> None:
        self.__dict__.pop("streams_", None)
        super()._adopt(layout, outputs, coefficients, intercepts)


class ExactStreaming(StreamingRegressor):
    """A regressor whose ``partial_fit`` merges moments, in O(p²) memory. Reading the model solves it."""

    def _streams(self, layout: Layout, first: Sample) -> tuple[ExactStream, ...]:
        smoothing = self._smoothing()
        unserved = {name: getattr(self, name, None) for name in ("constraint", "reduction")}
        unserved["loss"] = "robust" if self.loss == "robust" else None
        unserved["penalty"] = "loo" if smoothing.penalty == "loo" else None
        for name, value in unserved.items():
            if value is not None:
                raise ValueError(
                    f"{name}={value!r} is not served by partial_fit, which keeps only the curves' moments; "
                    f"leave {name} out, or use fit"
                )
        require_choice(self.loss, LOSSES, "loss")
        if streams := vars(self).get("streams_"):
            return tuple(replace(stream, smoothing=smoothing) for stream in streams)
        require_factorable(layout.width, layout.width)
        if not smoothing.learnt:
            smoothing.embeddings(layout)  # so that a bad kernel is refused now, not at the first reading
        seed = seed_of(self.random_state)
        if fits := vars(self).get("fits_"):
            return tuple(ExactStream.resume(layout, smoothing, seed, fit) for fit in fits)
        return (ExactStream.start(layout, smoothing, seed, first.targets.shape[1]),)


def _aligned(targets: np.ndarray, given: Outputs, known: Outputs) -> np.ndarray:
    """Return the responses in the model's order: by name if they have its names, and else as they are."""
    if len(given.names) != len(known.names):
        raise ValueError(
            f"y has {len(given.names)} responses but the model has {len(known.names)}; "
            f"pass {', '.join(known.names)}, or start afresh with fit"
        )
    if given.names != known.names and set(given.names) == set(known.names):
        return targets[:, [given.names.index(name) for name in known.names]]
    if given.single and given.names != known.names and "y" not in given.names + known.names:
        raise ValueError(
            f"y is {given.names[0]} but the model is for {known.names[0]}; start afresh with fit"
        )
    return targets


def _samples(predictors: Predictors, targets: np.ndarray, weights: np.ndarray) -> Iterator[Sample]:
    """Yield the rows of positive weight, on the host."""
    count, size = len(weights), max(BLOCK, _READ_AT_ONCE // predictors.layout.width)
    for start in range(0, count, size):
        rows: Any = slice(start, min(start + size, count))
        if not weights[rows].all():
            rows = start + np.flatnonzero(weights[rows])
        if len(weights[rows]):
            yield Sample(predictors.take(rows), targets[rows], weights[rows])


def _fed(streams: tuple[Any, ...], sample: Sample) -> Iterator[Any]:
    start = 0
    for stream in streams:
        yield stream.fed(
            Sample(sample.rows, sample.targets[:, start : start + stream.responses], sample.weights)
        )
        start += stream.responses
