"""Least squares with many more rows than columns, from a sketch of the rows."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from fdakacz.arrays.linalg import svd
from fdakacz.sketching.checks import Matrix, Seed, as_matrix, as_vector, dense, require_choice, require_count
from fdakacz.sketching.projections import PROJECTIONS
from fdakacz.sketching.sampling import DISTRIBUTIONS, row_sketch, significant

from .solution import Solution

# The default size, in rows a column. A Gaussian sketch then adds 5% to the sum of squares, and as a
# preconditioner it divides the error by √20 a step.
_ROWS_PER_COLUMN = 20

# A sound sketch needs some twenty steps for twelve digits; a sample that misses heavy rows needs more.
_MAX_ITERATIONS = 500


def sketched_least_squares(
    rows: Matrix,
    targets: Any,
    *,
    penalty: float = 0.0,
    sketch: str = "sparse",
    size: int | None = None,
    random_state: Seed = 0,
) -> Solution:
    """Minimize ‖AZw − Ay‖²/n + λ‖w‖² for a random m × n matrix A.

    For a Gaussian A and λ = 0, the full sum of squares exceeds its minimum by the share d/(m − d − 1) on
    average. The cost is that of the sketch, and O(md²).

    Parameters
    ----------
    rows : array or sparse matrix of shape (n, d)
    targets : array of shape (n,)
    penalty : float
        λ, which may be 0. Where the answer is not unique, it is the shortest.
    sketch : {"sparse", "gaussian", "fast", "uniform", "norm", "leverage", "root_leverage"}
        A projection or a sampling distribution; see :func:`fdakacz.sketching.row_sketch`. "gaussian" holds
        all of A, and so does "fast" for sparse rows. "uniform" and "norm" can miss rows that matter.
    size : int, optional
        m; by default 20d. With n or more, the rows are used as they are.
    random_state : int or Generator

    Returns
    -------
    Solution
        ``converged`` is true only if the rows were used as they are, since nothing else checks the answer.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(5000, 2))
    >>> sketched_least_squares(rows, rows @ [1, 2], sketch="leverage").x
    array([1., 2.])
    """
    rows, targets = _checked(rows, targets, penalty)
    x, _, _, height = _solve_sketch(rows, targets, penalty, sketch, size, random_state)
    if height == len(targets):
        return Solution(x, 0, True, "the rows were few enough to solve exactly")
    return Solution(x, 0, False, f"solved a {sketch} sketch of {height} rows, which is approximate")


def preconditioned_least_squares(
    rows: Matrix,
    targets: Any,
    *,
    penalty: float = 0.0,
    sketch: str = "sparse",
    size: int | None = None,
    tolerance: float = 1e-12,
    random_state: Seed = 0,
) -> Solution:
    """Minimize ‖Zw − y‖²/n + λ‖w‖² exactly, by LSQR with a sketch as its start and its preconditioner.

    Each step reads the rows twice and multiplies the error by about √(d/m), however ill-conditioned they
    are. ``tolerance`` is LSQR's; the other parameters are those of :func:`sketched_least_squares`.

    Examples
    --------
    >>> heights = np.arange(1001.0)
    >>> preconditioned_least_squares(np.ones((1001, 1)), heights).x
    array([500.])
    """
    rows, targets = _checked(rows, targets, penalty)
    x, whitener, unseen, _ = _solve_sketch(rows, targets, penalty, sketch, size, random_state)
    if unseen.size:
        # A direction that the sketch missed must not pass for one that the rows lack.
        _, values, right = svd(rows @ unseen)
        kept = significant(
            values, rows.shape, np.linalg.norm(rows.data if scipy.sparse.issparse(rows) else rows)
        )
        whitener = np.hstack(
            [whitener, unseen @ right[kept].T / np.sqrt(values[kept] ** 2 + len(targets) * penalty)]
        )
    count, root = len(targets), np.sqrt(len(targets) * penalty)

    def forward(w: np.ndarray) -> np.ndarray:
        return np.concatenate([rows @ w, root * w])

    whitened = LinearOperator(
        (sum(rows.shape), whitener.shape[1]),
        matvec=lambda u: forward(whitener @ u),
        rmatvec=lambda r: (r[:count] @ rows + root * r[count:]) @ whitener,
        dtype=float,
    )
    residual = np.concatenate([targets, np.zeros(len(x))]) - forward(x)
    change, stop, iterations = lsqr(
        whitened, residual, atol=tolerance, btol=tolerance, iter_lim=_MAX_ITERATIONS
    )[:3]
    converged = stop not in (3, 6, 7)  # SciPy's codes for a bad condition number and for the limit
    outcome = "met the tolerance" if converged else "fell short of the tolerance; pass a larger size"
    return Solution(
        x + whitener @ change, iterations * count, converged, f"at step {iterations} LSQR {outcome}"
    )


def _checked(rows: Matrix, targets: Any, penalty: float) -> tuple[Matrix, np.ndarray]:
    if not 0 <= penalty < np.inf:
        raise ValueError(f"penalty is {penalty}; pass a finite number, 0 or above")
    rows = as_matrix(rows, "rows")
    return rows, as_vector(targets, rows.shape[0], "targets")


def _solve_sketch(
    rows: Matrix, targets: np.ndarray, penalty: float, kind: str, size: int | None, random_state: Seed
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return the sketch's answer, a whitener of the directions it sees, those it does not, and its height."""
    count, dimension = rows.shape
    size = _ROWS_PER_COLUMN * dimension if size is None else size
    require_choice(kind, PROJECTIONS + DISTRIBUTIONS, "sketch")
    require_count(size, "size", least=min(count, dimension))
    if size < count:
        sketch = row_sketch(rows, kind, size, random_state=random_state)
        rows, targets = sketch.apply(rows.T).T, sketch.apply(targets[None])[0]
    # The triangle of [Z y] holds all that the fit needs, and spares the SVD its tall left factor.
    triangle = np.asarray(np.linalg.qr(np.column_stack([dense(rows), targets]), mode="r"))
    left, values, right = svd(triangle[:, :-1])
    seen = significant(values, rows.shape, values[0])
    scales = np.sqrt(values[seen] ** 2 + count * penalty)
    whitener = right[seen].T / scales
    x = whitener @ (triangle[:, -1] @ left[:, seen] * values[seen] / scales)
    return x, whitener, right[~seen].T, len(targets)
