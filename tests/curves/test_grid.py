import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fdakacz.curves.gaps import fill, interpolate
from fdakacz.curves.grid import Axis, Grid, trapezoid_weights

steps = st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=30)


@given(steps)
def test_weights_are_positive_and_integrate_as_the_trapezoid_rule_does(steps):
    points = np.cumsum([-5.0, *steps])
    weights = trapezoid_weights(points)
    assert weights.min() > 0
    assert weights.sum() == pytest.approx(points[-1] - points[0])
    assert weights @ np.sin(points) == pytest.approx(np.trapezoid(np.sin(points), points), abs=1e-9)


@given(st.permutations(range(4)), st.permutations(range(3)))
def test_the_order_sorts_both_axes_of_a_rectangle(rows, columns):
    grid = Grid((Axis.of(rows), Axis.of(columns)))
    values = np.add.outer(3 * np.array(rows), columns).ravel()
    assert (values if grid.order is None else values[grid.order]).tolist() == list(range(12))


@pytest.mark.parametrize(
    "labels",
    [pd.date_range("2024-02-27", periods=5, freq="7h"), pd.to_timedelta([0, 30, 95], unit="min")],
)
def test_dates_and_durations_come_back_as_they_were(labels):
    assert (Axis.of(labels).labels() == labels).all()


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1, 2, 2.0], "2 is repeated"), ([0, np.nan], "NaN"), ([1], "at least 2"), (["a", "b"], "'a'")],
)
def test_a_bad_grid_is_named(labels, message):
    with pytest.raises(ValueError, match=message):
        Axis.of(labels)


def test_a_smooth_curve_is_interpolated_to_fourth_order_and_a_noisy_one_by_lines():
    points, targets = np.linspace(0, 1, 41), np.linspace(0, 1, 97)
    noise = np.random.default_rng(0).normal(size=41)
    smooth, noisy = interpolate(points, np.stack([np.sin(5 * points), noise]), targets)
    assert np.abs(smooth - np.sin(5 * targets)).max() < 1e-5
    np.testing.assert_allclose(noisy, np.interp(targets, points, noise))


@given(st.sets(st.integers(0, 29), max_size=6))
def test_filling_restores_a_line_and_touches_nothing_else(gaps):
    points = np.arange(30.0) ** 1.1
    line, holed = 2 * points, np.tile(2 * points, (2, 1))
    holed[1, list(gaps - {0, 29})] = np.nan
    np.testing.assert_allclose(fill(holed, Grid((Axis.of(points),)), ["a", "b"]), [line, line], atol=1e-9)


def test_a_band_cut_out_of_the_grid_is_not_a_gap():
    points = np.r_[0:10, 90:100].astype(float)
    holed = np.where(points == 4, np.nan, points)[None]
    assert fill(holed, Grid((Axis.of(points),)), ["a"])[0, 4] == pytest.approx(4)
