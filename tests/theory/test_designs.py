import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fdakacz.theory import bump, hall_horowitz, misaligned, square


def integrate(design, values):
    for axis in reversed(design.grid) if isinstance(design.grid, tuple) else [design.grid]:
        values = np.trapezoid(values, axis)
    return values


@pytest.mark.parametrize("make", [hall_horowitz, misaligned, bump, square])
@pytest.mark.parametrize("curve_noise", [0.0, 2.0])
def test_excess_risk_is_the_error_on_fresh_curves_less_the_noise(make, curve_noise):
    design = make(points=12, curve_noise=curve_noise, sigma=0.3)
    X, y = design.sample(30_000)
    for slope in (design.slope, 0.5 * design.slope + 1):
        error = np.mean((y - integrate(design, X * slope)) ** 2)
        assert error == pytest.approx(design.excess_risk(slope) + 0.3**2, rel=0.03)


@pytest.mark.parametrize("nu", [1.1, 4])
def test_hall_horowitz_errors_are_the_sums_over_its_coefficients(nu):
    design, k = hall_horowitz(nu), np.arange(1.0, 51)
    assert design.excess_risk(lambda t: 0) == pytest.approx(np.sum(16 * k ** (-4 - nu)))
    assert design.estimation_error(lambda t: 4) == pytest.approx(np.sum(16 * k[1:] ** -4))
    assert design.slope[-1] == pytest.approx(4 + 4 * np.sqrt(2) * np.sum(k[1:] ** -2))


def test_the_leading_component_of_the_misaligned_design_is_its_peak():
    design = misaligned(peak=7)
    leading = np.linalg.svd(design.sample(500)[0], full_matrices=False)[2][0]
    assert abs(np.corrcoef(leading, np.cos(6 * np.pi * design.grid))[0, 1]) > 0.98


def test_the_bumps_have_the_stated_place_height_and_width():
    assert_allclose(bump().slope[[0, 30, 33, 50, 70]], [0, 8, 8 * np.exp(-0.5), 0, -8], atol=1e-6)


def test_a_slope_on_the_square_is_called_with_the_first_axis_first():
    design = square(points=9)
    s, t = np.meshgrid(*design.grid, indexing="ij")
    expected = integrate(design, (s * t**2 - design.slope) ** 2)
    assert design.estimation_error(lambda s, t: s * t**2) == pytest.approx(expected)
    assert design.sample(3)[0].shape == (3, 9, 9)


def test_the_seed_decides_the_sample():
    design = hall_horowitz(curve_noise=0.1)
    assert_array_equal(design.sample(5)[0], design.sample(5)[0])
    assert not np.allclose(design.sample(5)[1], design.sample(5, random_state=1)[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hall_horowitz(sigma=-1), "sigma is -1"),
        (lambda: square(points=1), "points is 1"),
        (lambda: misaligned(peak=51), "from 1 to 50"),
        (lambda: bump().excess_risk(np.zeros(100)), "values on the grid"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
