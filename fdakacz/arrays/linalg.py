"""Dense factorizations on the host."""

import numpy as np
import scipy.linalg


def svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the thin SVD ``U, s, Vt`` of a finite matrix."""
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:
        # The divide-and-conquer driver is faster, but fails to converge on some embeddings.
        return scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
