"""What a stream keeps of its rows: the few that wait for their block, and a bounded random sample."""

from dataclasses import dataclass, field

import numpy as np

from fdakacz.fitting.compression import Compressed
from fdakacz.fitting.sample import Sample

# Rows are processed this many at a time. Of 256 to 2,048, it was the fastest for curves of 500 points.
BLOCK = 1024
# Enough to estimate the covariance along the few dozen directions that a slope needs.
KEPT = 2048
_MOST_PARTS = 32  # arrays in a pile, before the later ones are copied into one
_SPARE = 1.25  # the reservoir grows by this factor between prunings

Pile = tuple[Sample, ...]


def pick(sample: Sample, rows: slice | np.ndarray) -> Sample:
    """Return some rows: a view for a slice, and otherwise a copy."""
    return Sample(sample.rows[rows], sample.targets[rows], sample.weights[rows])


def join(pile: Pile) -> Sample:
    """Return a copy of the rows as one sample."""
    columns = zip(*((part.rows, part.targets, part.weights) for part in pile), strict=True)
    rows, targets, weights = map(np.concatenate, columns)
    return Sample(rows, targets, weights)


def height(pile: Pile) -> int:
    return sum(len(part.weights) for part in pile)


def piled(pile: Pile, sample: Sample) -> Pile:
    """Return the pile with a copy of more rows. Unlike one growing array, it never copies the first part."""
    if len(pile) >= _MOST_PARTS:
        return (pile[0], join((*pile[1:], sample)))
    return (*pile, Sample(sample.rows.copy(), sample.targets.copy(), sample.weights.copy()))


@dataclass(frozen=True, eq=False)
class Reservoir:
    """The `KEPT` rows with the smallest random ``keys``, and some to spare, out of ``count``.

    A key depends only on the seed and the row's number, so the sample does not depend on the chunks.
    No row with a key above the ``threshold`` can be in it.
    """

    count: int = 0
    parts: Pile = ()
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0))
    threshold: float = float(np.finfo(float).max)

    @classmethod
    def resembling(cls, data: Compressed, seed: int) -> "Reservoir":
        """Return stand-ins for the rows of a fit, which kept only their moments.

        If the reservoir could have held all the rows, the stand-ins have exactly their moments. Otherwise
        they are normal draws with those moments.
        """
        count, root, generator = int(data.count), data_root(data), np.random.default_rng([seed, 1])
        size = min(count, KEPT)
        if size < count:
            mixing = generator.standard_normal((size, len(root))) / np.sqrt(count)
        else:
            root = np.linalg.svd(root, full_matrices=False)[0].T[: size - 1] @ root
            mixing = np.linalg.qr(np.c_[np.ones(size), generator.standard_normal((size, len(root)))])[0][
                :, 1:
            ]
        table = np.concatenate([data.centre, data.offset]) + mixing @ root
        sample = Sample(table[:, :-1], table[:, -1:], np.full(size, data.weight))
        return cls(count, (sample,), np.log(generator.random(size) * size / count))

    def offered(self, block: Sample, seed: int, memory: float = np.inf) -> "Reservoir":
        """Return the reservoir after more rows. A row's chance falls by a factor e in ``memory`` rows."""
        size = len(block.weights)
        uniform = np.random.Generator(np.random.PCG64(seed).advance(self.count)).random(size)
        keys = np.log1p(-uniform) - (self.count + np.arange(size)) / memory
        taken = keys < self.threshold
        parts = piled(self.parts, pick(block, taken)) if taken.any() else self.parts
        grown = Reservoir(self.count + size, parts, np.concatenate([self.keys, keys[taken]]), self.threshold)
        return grown if len(grown.keys) <= _SPARE * KEPT else grown._pruned()

    def sample(self) -> Sample:
        """Return the rows in the order of their arrival."""
        return self._pruned().parts[0] if len(self.keys) > KEPT else join(self.parts)

    def _pruned(self) -> "Reservoir":
        threshold = float(np.partition(self.keys, KEPT)[KEPT])
        kept = self.keys < threshold
        return Reservoir(self.count, (pick(join(self.parts), kept),), self.keys[kept], threshold)


def data_root(data: Compressed) -> np.ndarray:
    """Return a table with the Gram matrix of the centred rows and responses, under weights of mean 1."""
    return np.block([[data.loadings[:, 1:], data.fitted], [data.factor[:, 1:], data.targets]])
