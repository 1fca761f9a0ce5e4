import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fdakacz.sketching import nystrom_factor

PIVOTING = ["greedy", "random", "uniform"]
POINTS = np.random.default_rng(0).random((400, 2))


def gaussian(first, second):
    return np.exp(-4 * cdist(first, second, "sqeuclidean"))


def exponential(first, second):
    return np.exp(-cdist(first, second))


@pytest.mark.parametrize("pivoting", PIVOTING)
@pytest.mark.parametrize("kernel", [gaussian, exponential])
def test_twice_the_landmarks_come_near_the_best_error_of_a_rank(kernel, pivoting):
    matrix = kernel(POINTS, POINTS)
    sketch = nystrom_factor(kernel, POINTS, 30, pivoting=pivoting)
    error = np.trace(matrix - sketch.factor @ sketch.factor.T)
    assert error < 1.5 * np.linalg.eigvalsh(matrix)[:-15].sum()
    assert sketch.error == pytest.approx(error / np.trace(matrix))


@pytest.mark.parametrize("pivoting", PIVOTING)
def test_features_follow_the_dense_formula_at_new_points(pivoting):
    sketch = nystrom_factor(exponential, POINTS, 25, pivoting=pivoting)
    new, landmarks = POINTS[:9] + 0.01, sketch.landmarks
    expected = exponential(new, landmarks) @ np.linalg.solve(
        exponential(landmarks, landmarks), exponential(landmarks, POINTS)
    )
    np.testing.assert_allclose(sketch.features(new) @ sketch.factor.T, expected)
    np.testing.assert_allclose(sketch.features(POINTS), sketch.factor, atol=1e-12)


@pytest.mark.parametrize("pivoting", PIVOTING)
def test_a_singular_matrix_is_factored_to_rounding(pivoting):
    points = np.repeat(np.linspace(0, 1, 200), 2)[:, None]
    sketch = nystrom_factor(gaussian, points, 400, pivoting=pivoting)
    assert len(sketch.indices) < 30
    np.testing.assert_allclose(sketch.factor @ sketch.factor.T, gaussian(points, points), atol=1e-7)


def test_the_whole_matrix_is_never_formed():
    evaluated = []

    def counting(first, second):
        evaluated.append(len(first) * len(second))
        return gaussian(first, second)

    assert nystrom_factor(counting, POINTS, 400, tolerance=1e-2).error <= 1e-2
    assert sum(evaluated) < len(POINTS) ** 2 / 5


def test_the_zero_kernel_has_no_features():
    sketch = nystrom_factor(lambda first, second: 0 * gaussian(first, second), POINTS, 5)
    assert sketch.features(POINTS[:3]).shape == (3, 0)


def test_an_indefinite_kernel_is_refused():
    with pytest.raises(ValueError, match="positive semidefinite"):
        nystrom_factor(lambda first, second: 1 + cdist(first, second), POINTS, 5)
