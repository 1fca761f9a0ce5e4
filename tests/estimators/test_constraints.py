import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

import fdakacz as fk
from fdakacz.curves.grid import trapezoid_weights

T = np.linspace(0, 1, 50) ** 1.3


def simulate(slope, count, seed=0):
    generator = np.random.default_rng(seed)
    curves = np.cumsum(generator.normal(size=(count, len(T))), axis=1) + generator.normal(size=(count, 1))
    signal = np.trapezoid(curves * slope, T)
    return curves, signal + 0.2 * signal.std() * generator.normal(size=count)


# Each shape as β = Bu, with bounds on u from the given entry on.
STEPS = np.tri(len(T))
RAMPS = np.column_stack([np.ones(len(T)), np.maximum(T[:, None] - T[:-1], 0)])
SHAPES = {
    "nonnegative": (np.eye(len(T)), 0, 0, np.inf),
    "nonpositive": (np.eye(len(T)), 0, -np.inf, 0),
    (0.1, 0.6): (np.eye(len(T)), 0, 0.1, 0.6),
    (None, 0.3): (np.eye(len(T)), 0, -np.inf, 0.3),
    "increasing": (STEPS, 1, 0, np.inf),
    "decreasing": (STEPS, 1, -np.inf, 0),
    "convex": (RAMPS, 2, 0, np.inf),
    "concave": (RAMPS, 2, -np.inf, 0),
    ("nonnegative", "increasing"): (STEPS, 0, 0, np.inf),
}


@pytest.mark.parametrize("count", [12, 120])
@pytest.mark.parametrize("kernel", [fk.Sobolev(1), fk.Matern(0.2, 0.5)])
@pytest.mark.parametrize("constraint", SHAPES, ids=str)
def test_the_slope_is_the_optimum_over_the_kernels_whole_space(constraint, kernel, count):
    curves, y = simulate(np.sin(7 * T), count)
    if isinstance(kernel, fk.Sobolev):
        root = np.diff(np.eye(len(T)), axis=0) / np.sqrt(np.diff(T))[:, None]
    else:
        root = np.linalg.inv(np.linalg.cholesky(kernel(T[:, None], T)))
    rows = np.vstack([(curves - curves.mean(axis=0)) * trapezoid_weights(T), np.sqrt(count * 1e-3) * root])
    basis, first, low, high = SHAPES[constraint]
    bounds = np.where(np.arange(len(T)) < first, [[-np.inf], [np.inf]], [[low], [high]])
    best = lsq_linear(rows @ basis, np.append(y - y.mean(), np.zeros(len(root))), bounds, "bvls", tol=1e-14)
    model = fk.PenalizedRegressor(kernel, 1e-3, constraint=constraint, grid=T).fit(curves, y)
    np.testing.assert_allclose(model.slope_.values, basis @ best.x, atol=1e-7)
    assert model.predict(curves).mean() == pytest.approx(y.mean())


@settings(max_examples=15, deadline=None)
@given(st.sampled_from(list(SHAPES)), st.integers(3, 60), st.integers(0, 1000))
def test_a_learnt_slope_has_the_shape_whatever_the_truth(constraint, count, seed):
    model = fk.PenalizedRegressor(constraint=constraint, grid=T).fit(*simulate(np.sin(seed * T), count, seed))
    basis, first, low, high = SHAPES[constraint]
    bounded = np.linalg.solve(basis, model.slope_.values)[first:]
    assert low - 1e-7 <= bounded.min() <= bounded.max() <= high + 1e-7


def test_bounds_are_in_the_slopes_units_and_a_sign_holds_exactly():
    meat = fk.load_dataset("tecator")
    values = fk.PenalizedRegressor(constraint=(0, 2)).fit(meat.absorbance, meat.fat).slope_.values
    assert values.min() == 0
    assert values.max() == pytest.approx(2)


@pytest.mark.parametrize(
    ("constraint", "slope"),
    [("nonnegative", np.exp(-100 * (T - 0.3) ** 2)), ("increasing", np.tanh(15 * (T - 0.5)))],
)
def test_a_true_constraint_lowers_the_error(constraint, slope):
    def error(constraint):
        model = fk.PenalizedRegressor(constraint=constraint, grid=T)
        return sum(np.sum((model.fit(*simulate(slope, 60, k)).slope_.values - slope) ** 2) for k in range(6))

    assert error(constraint) < 0.8 * error(None)


def test_bands_and_intervals_hold_the_truth_even_if_the_constraint_is_false():
    slope = np.sin(7 * T)
    curves, y = simulate(slope, 600)
    model = fk.PenalizedRegressor(constraint="nonnegative", grid=T).fit(curves[:100], y[:100])
    lower, upper = model.slope_.band()
    assert np.mean((lower.values <= slope) & (slope <= upper.values)) > 0.9
    limits = model.predict_interval(curves[100:])
    assert np.mean((limits[:, 0] <= y[100:]) & (y[100:] <= limits[:, 1])) > 0.9


def test_a_dict_constrains_only_the_curves_that_it_names():
    (first, y), (second, z) = simulate(np.sin(7 * T), 80), simulate(np.sin(7 * T), 80, seed=1)
    curves = {"a": (("sample", "t"), first), "b": (("sample", "t"), second), "age": ("sample", np.arange(80))}
    model = fk.PenalizedRegressor(constraint={"b": "nonnegative"}).fit(xr.Dataset(curves, {"t": T}), y + z)
    assert model.slopes_["a"].values.min() < 0 <= model.slopes_["b"].values.min()


def test_an_images_slope_can_be_bounded_but_not_monotone():
    images = np.random.default_rng(0).normal(size=(40, 5, 6))
    y = images[:, 1, 1] - images[:, 3, 4]
    values = fk.PenalizedRegressor(constraint="nonnegative").fit(images, y).slope_.values
    assert values.min() == 0 < values[1, 1]
    with pytest.raises(ValueError, match="can only be bounded"):
        fk.PenalizedRegressor(constraint="increasing").fit(images, y)


def test_constant_curves_or_a_constant_response_still_meet_the_bounds():
    curves, y = simulate(T, 20)
    for X, response in [(np.ones_like(curves), y), (curves, np.ones(20))]:
        values = fk.PenalizedRegressor(constraint=(1, 2)).fit(X, response).slope_.values
        assert 1 - 1e-12 <= values.min() <= values.max() <= 2 + 1e-12


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("monotone", "must be one of"),
        ((1, 0), "low < high"),
        ([], "must be one of"),
        ({"spectrum": "convex"}, "the curves in X are"),
        (["nonpositive", (1, 2)], "no slope"),
    ],
)
def test_a_bad_constraint_is_refused(constraint, message):
    with pytest.raises(ValueError, match=message):
        fk.PenalizedRegressor(constraint=constraint).fit(*simulate(T, 20))
