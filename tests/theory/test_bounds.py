from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fdakacz import theory
from fdakacz.solvers import Decaying, FiniteHorizon

STEPS = np.arange(1, 101)
EXPONENTS = st.sampled_from([0, 0.1, 0.25])


@st.composite
def systems(draw, sigma=0.0, order=None, tall=False):
    """Systems with uneven rows, spectra and probabilities, whose solution lies in the rows' span."""
    rng, d = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(1, 6))
    n = draw(st.integers(d if tall else 1, 9))
    A = rng.normal(size=(n, d)) * rng.lognormal(size=(n, 1)) / np.arange(1, d + 1) ** draw(st.integers(0, 2))
    return theory.random_system(A, rng.normal(size=n) @ A, sigma=sigma, order=order or rng.random(n) ** 3)


def assert_holds(bound, errors):
    assert bound.kind == "bound"
    assert_allclose(
        np.minimum(errors[bound.name], bound),
        errors[bound.name],
        atol=1e-12 * errors.error.max().item() + 1e-12,
    )


def hardest_vectors(system, power):
    """Eigenvectors of L, on which the bounds are tightest, and their mixture of equal source norms."""
    operator = system.operator
    return [*operator.eigenvectors.T, operator.eigenvectors @ operator.eigenvalues**power]


@given(systems(order="norm", tall=True))
def test_strohmer_and_vershynin_bound_holds_with_its_own_constant(system):
    bound = theory.strohmer_vershynin_bound(system, STEPS)
    condition = np.linalg.norm(system.A) * np.linalg.norm(np.linalg.pinv(system.A), 2)
    assert_allclose(bound, (1 - condition**-2) ** STEPS * (system.x @ system.x), atol=1e-11)
    assert_holds(bound, theory.exact_errors(system, STEPS))


@given(systems())
def test_the_exponential_bound_holds_for_any_probabilities_and_is_attained(system):
    assert_holds(theory.exponential_bound(system, STEPS), theory.exact_errors(system, STEPS))
    slowest = replace(system, x=system.operator.eigenvectors[:, -1])
    assert_allclose(
        theory.exponential_bound(slowest, [1]), theory.exact_errors(slowest, [1]).error, atol=1e-12
    )


def test_every_noiseless_path_converges_exponentially():
    system = theory.random_system(np.random.default_rng(0).normal(size=(20, 4)), np.ones(4), order="norm")
    # By Markov's inequality, a path exceeds the bound a thousandfold once in a thousand runs at most.
    assert (
        theory.simulate(system, [50, 200], repeats=30).error
        < 1e3 * theory.exponential_bound(system, [50, 200])
    ).all()


@pytest.mark.parametrize("step", [0.3, 1.0, 1.7])
@pytest.mark.parametrize("n", [2, 12])
def test_the_error_of_equal_rows_stalls_at_the_noise_floor(step, n):
    A = np.random.default_rng(0).normal(size=(n, 3))
    system = theory.random_system(2 * A / np.linalg.norm(A, axis=1)[:, None], [1, 2, 3], sigma=0.5)
    assert_allclose(theory.exact_errors(system, [1500], step).error, theory.noise_floor(system, [1500], step))
    if n > 3:
        *_, moment = theory.second_moments(system, 1500, step)
        assert_allclose(moment, step * 0.25**2 / (2 - step) * np.eye(3), atol=1e-10)


@pytest.mark.parametrize("d", [3, 12])
def test_averaging_breaks_through_the_floor_to_the_variance_of_least_squares(d):
    A = np.random.default_rng(0).normal(size=(100, d))
    system = theory.random_system(A / np.linalg.norm(A, axis=1)[:, None], np.ones(d) / d, sigma=1)
    averaged = theory.simulate(system, [500, 4000], 0.25, average="uniform", repeats=60).mean("repeat")
    assert_allclose(averaged.prediction_error, theory.averaging_rate(system, [500, 4000]), rtol=0.4)
    assert (
        averaged.prediction_error[-1] < theory.exact_errors(system, [500], 0.25).prediction_error.item() / 20
    )


@pytest.mark.parametrize("step", [0.05, 1.0, Decaying(1, 0.5), Decaying(1, 1)], ids=repr)
def test_with_noise_only_vanishing_steps_keep_the_error_falling(step):
    system = theory.random_system([[1, 0], [0.6, 0.8], [0, 1]], [1, 1], sigma=1)
    early, late = theory.exact_errors(system, [500, 4000], step).error.values
    assert late < 0.5 * early if theory.converges_with_noise(step) else late == pytest.approx(early)


@given(systems(sigma=0.5), st.floats(0.1, 1))
def test_the_root_errors_are_not_summable_because_each_exceeds_its_step(system, power):
    errors = theory.exact_errors(system, STEPS, Decaying(1, power)).error
    assert np.all(np.sqrt(errors / system.unit_variance) >= STEPS**-power * (1 - 1e-9))


@given(systems(), st.sampled_from([0.1, 0.6, 1.0]), EXPONENTS, EXPONENTS)
def test_the_weak_and_prediction_bounds_hold(system, step, source, u_source):
    for x, u in zip(hardest_vectors(system, source), hardest_vectors(system, u_source), strict=True):
        case = replace(system, x=x)
        errors = theory.exact_errors(case, STEPS, step, u)
        assert_holds(theory.weak_bound(case, STEPS, step, u=u, source=source, u_source=u_source), errors)
        assert_holds(theory.prediction_bound(case, STEPS, step, source=source), errors)


@given(
    systems(sigma=0.0) | systems(sigma=0.7),
    st.sampled_from([0.01, 0.09, Decaying(0.4, 0.6), Decaying(0.7, 1), FiniteHorizon(0.5, 0.5)]),
    st.sampled_from([0.05, 0.5, 2]),
)
def test_the_relaxation_bound_holds(system, step, source):
    steps = [2, 10, 30, 100]
    for x in [*hardest_vectors(system, source), 0 * system.x]:
        case = replace(system, x=x)
        assert_holds(
            theory.relaxation_bound(case, steps, step, source=source), theory.exact_errors(case, steps, step)
        )


def test_the_curves_are_their_formulas():
    # L = I/16, so ‖L^(−s)v‖² = 16^(2s)‖v‖²; and ‖x‖² = 16.
    clean = theory.random_system(2 * np.eye(16), np.ones(16))
    noisy, u = replace(clean, sigma=6.0), np.eye(16)[0]
    weak = {"u": u, "source": 0.25, "u_source": 0.125}
    assert_allclose(theory.weak_bound(clean, [32], 0.5, **weak), 2 * 64 / 8)
    assert_allclose(theory.prediction_bound(clean, [32], 0.5, source=0.25), 64 / 16)
    assert_allclose(theory.noisy_weak_rate(noisy, [256], 1 / 16, **weak), 1 / 8 + 9 / 8)
    bias = 2 * 16 * 128 / (128 + 16 * np.e * np.array([1, 5]))
    assert_allclose(theory.relaxation_bound(noisy, [10, 50], 0.1, source=0.5), bias + 25 * np.array([0.2, 1]))
    assert_allclose(theory.decaying_rate(noisy, [16], Decaying(1, 0.25)), 0.5)
    assert_allclose(theory.finite_horizon_rate(noisy, [32], FiniteHorizon(0.5, 0.5)), 0.25)


@given(st.floats(0.01, 2), st.floats(0.01, 0.99))
def test_the_finite_horizon_rule_has_both_cases_of_its_theorem(s, capacity):
    rule = FiniteHorizon(s, capacity)
    if s + capacity >= 1:
        expected = np.array([2 * s + capacity, 2 * s]) / (1 + 2 * s + capacity)
    else:
        expected = np.array([1 + s, 2 * s]) / (2 + s)
    assert_allclose([rule.power, rule.rate], expected)


@pytest.mark.parametrize(("x", "unseen"), [([6, 8], 0), ([7, 1], 25)])
def test_one_point_converges_in_norm_only_along_itself_but_always_weakly(x, unseen):
    errors = theory.exact_errors(theory.one_point_example([3, 4], x), [60], 0.5, u=[3, 4])
    assert_allclose([errors.error.item(), errors.weak_error.item()], [unseen, 0], atol=1e-11)


def test_the_plateau_grows_with_the_dimension_but_the_weak_error_does_not():
    for dimension in (2, 6, 18):
        system = theory.divergence_example(dimension)
        errors = theory.exact_errors(system, [15 * dimension**2], 0.5, u=system.x)
        assert errors.error.item() == pytest.approx(dimension / 3, rel=1e-3)
        assert errors.weak_error.item() < np.pi**4 / 90 / 3 * 1.01  # Σ i⁻⁴ times each coordinate's variance


CLEAN = theory.random_system([[1, 0], [1, 1], [0, 3]], [1, 1])
NOISY = replace(CLEAN, sigma=1.0)
UNSEEN = theory.one_point_example([1, 0], [1, 1])
WEAK = {"u": [1, 0], "source": 0.25, "u_source": 0.25}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.strohmer_vershynin_bound(CLEAN, 9), "order='norm'"),
        (lambda: theory.strohmer_vershynin_bound(UNSEEN, 9), "rank 1"),
        (lambda: theory.exponential_bound(NOISY, 9), "no noise"),
        (lambda: theory.exponential_bound(UNSEEN, 9), "range of L"),
        (lambda: theory.noise_floor(NOISY, 9), "equal length"),
        (lambda: theory.noise_floor(UNSEEN, 9, Decaying()), "constant step"),
        (lambda: theory.converges_with_noise(FiniteHorizon(1, 0.5)), "endless"),
        (lambda: theory.decaying_rate(NOISY, 9, Decaying(1, 1)), "below 1"),
        (lambda: theory.decaying_rate(UNSEEN, 9, Decaying()), "range of L"),
        (lambda: theory.weak_bound(NOISY, 9, **WEAK), "no noise"),
        (lambda: theory.weak_bound(CLEAN, 9, 1.5, **WEAK), r"\(0, 1\]"),
        (lambda: theory.weak_bound(CLEAN, 9, **WEAK | {"u_source": 0.3}), "exponent of u"),
        (lambda: theory.weak_bound(UNSEEN, 9, u=[0, 1], source=0, u_source=0.1), "u has a part"),
        (lambda: theory.prediction_bound(CLEAN, 9, source=0.5), "exponent of x"),
        (lambda: theory.prediction_bound(NOISY, 9, source=0), "no noise"),
        (lambda: theory.noisy_weak_rate(NOISY, 9, **WEAK), "basis vectors"),
        (lambda: theory.relaxation_bound(NOISY, 100, 0.2, source=0.5), "sum to 4"),
        (lambda: theory.relaxation_bound(NOISY, 9, 0.1, source=0), "positive exponent"),
        (lambda: theory.relaxation_bound(UNSEEN, 9, 0.1, source=1), "range of L"),
        (lambda: theory.finite_horizon_rate(NOISY, 9, 0.1), "FiniteHorizon"),
        (lambda: theory.exponential_bound(CLEAN, 0), "positive whole number"),
    ],
)
def test_a_theorem_refuses_what_its_conditions_exclude(call, message):
    with pytest.raises(ValueError, match=message):
        call()
