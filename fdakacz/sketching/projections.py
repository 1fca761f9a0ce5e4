"""Random projections: m × d matrices A with E[AᵀA] = I, which nearly keep lengths and distances."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.sparse

from fdakacz.arrays.namespace import like, on_device

from .checks import Matrix, Seed, dense, require_choice, require_count

PROJECTIONS = ("gaussian", "sparse", "fast")

# Entries in each column of a sparse projection. With one, two heavy coordinates that collide can cancel;
# with eight, the tests find Johnson and Lindenstrauss's bound kept even on coordinate vectors.
_SPARSE_ENTRIES = 8

# Numbers transformed at a time, so that the work space stays in the cache and the rows are not copied whole.
_BLOCK_ENTRIES = 2**17


@dataclass(frozen=True, eq=False)
class MatrixProjection:
    """A projection that is stored as its m × d matrix, dense or sparse."""

    matrix: Matrix

    def apply(self, rows: Matrix) -> Matrix:
        """Return ZAᵀ for rows Z of shape (n, d). It is sparse only if Z and A both are."""
        if on_device(rows):
            return rows @ like(dense(self.matrix).T, rows)
        if scipy.sparse.issparse(self.matrix) and not scipy.sparse.issparse(rows) and rows.flags.c_contiguous:
            # SciPy would copy the transpose of all the rows.
            return np.concatenate([block @ self.matrix.T for block in _blocks(rows)])
        return rows @ self.matrix.T

    def adjoint(self, reduced: np.ndarray) -> np.ndarray:
        """Return UA for U of shape (n, m) or (m,)."""
        return reduced @ self.matrix


@dataclass(frozen=True, eq=False)
class FastProjection:
    """Flip signs at random, take the cosine transform, and keep m of its d coordinates."""

    signs: np.ndarray  # ±√(d/m)
    kept: np.ndarray

    def apply(self, rows: Matrix) -> np.ndarray:
        """Return ZAᵀ for rows Z of shape (n, d)."""
        if scipy.sparse.issparse(rows) or on_device(rows):
            # Transforming the rows would fill them in, or fetch them, so write A out instead.
            return MatrixProjection(self.adjoint(np.eye(len(self.kept)))).apply(rows)
        transforms = (scipy.fft.dct(block * self.signs, norm="ortho") for block in _blocks(rows))
        return np.concatenate([transform[:, self.kept] for transform in transforms])

    def adjoint(self, reduced: np.ndarray) -> np.ndarray:
        """Return UA for U of shape (n, m) or (m,)."""
        padded = np.zeros((*reduced.shape[:-1], len(self.signs)))
        padded[..., self.kept] = reduced
        return scipy.fft.idct(padded, norm="ortho", overwrite_x=True) * self.signs


def random_projection(
    kind: str, size: int, dimension: int, *, random_state: Seed = 0
) -> MatrixProjection | FastProjection:
    """Draw a projection A from d = ``dimension`` coordinates to m = ``size``.

    With m of order log(n)/ε², it keeps all the distances between n points within a factor 1 ± ε.

    Parameters
    ----------
    kind : {"gaussian", "sparse", "fast"}
        Independent normal entries, at O(m) for each stored entry of the rows; eight random signs in each
        column, at O(1) for each stored entry; or a subsampled cosine transform, at O(d log d) for a dense
        row and as "gaussian" for a sparse one. "fast" keeps at most d coordinates.
    size, dimension : int
    random_state : int or Generator

    Returns
    -------
    projection
        ``projection.apply(Z)`` is ZAᵀ, for dense or sparse rows; ``projection.adjoint(u)`` is Aᵀu.

    Examples
    --------
    >>> reduced = random_projection("fast", 400, 10_000).apply(np.ones((3, 10_000)))
    >>> reduced.shape, bool(90 < np.linalg.norm(reduced[0]) < 110)
    ((3, 400), True)
    """
    require_choice(kind, PROJECTIONS, "projection")
    require_count(size, "size")
    require_count(dimension, "dimension")
    generator = np.random.default_rng(random_state)
    if kind == "gaussian":
        return MatrixProjection(generator.normal(scale=size**-0.5, size=(dimension, size)).T)
    if kind == "fast":
        kept = np.sort(generator.permutation(dimension)[:size])
        return FastProjection(generator.choice([-1, 1], dimension) * np.sqrt(dimension / len(kept)), kept)
    # One entry in each of a few bands of rows, so that a column's entries never coincide.
    entries = min(_SPARSE_ENTRIES, size)
    bands = np.arange(entries + 1) * size // entries
    places = generator.integers(bands[:-1], bands[1:], (dimension, entries)).ravel()
    signs = generator.choice([-1, 1], len(places)) / np.sqrt(entries)
    starts = np.arange(dimension + 1) * entries
    return MatrixProjection(scipy.sparse.csc_array((signs, places, starts), shape=(size, dimension)))


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    height = max(1, _BLOCK_ENTRIES // rows.shape[1])
    return np.split(rows, range(height, len(rows), height))
