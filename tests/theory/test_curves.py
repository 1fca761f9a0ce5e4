import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from fdakacz import theory
from fdakacz.rkhs.kernels import Matern, Sobolev


def test_the_spectrum_of_curves_is_that_of_their_normalized_gram_matrix():
    design, kernel = theory.hall_horowitz(), Matern(0.3)
    X, t = design.sample(12)[0], design.grid
    gram = (X * design.weights) @ kernel(t[:, None], t) @ (X * design.weights).T
    expected = np.linalg.eigvalsh(gram / np.sqrt(np.outer(np.diag(gram), np.diag(gram))))[::-1] / 12
    backwards = xr.DataArray(X, {"nm": 850 + 200 * t}, ("sample", "nm"))[:, ::-1]
    for curves in (X, backwards):
        assert_allclose(theory.curve_operator(curves, kernel).eigenvalues, expected, atol=1e-12)


def test_a_design_has_the_products_of_the_kernels_and_the_covariances_eigenvalues():
    # The cosines diagonalize both: Sobolev 1 has the eigenvalues 1 and 1/(kπ)².
    k = np.arange(1.0, 51)
    products = k**-2 / np.maximum(np.pi * (k - 1), 1) ** 2
    operator = theory.design_operator(theory.hall_horowitz(2, points=2001), Sobolev(1))
    assert_allclose(operator.eigenvalues, products / products.sum(), rtol=1e-3)


@pytest.mark.parametrize("make", [theory.bump, theory.square])
def test_a_designs_operator_is_the_limit_of_its_noisy_samples(make):
    design = make(points=5, curve_noise=1.0)
    sampled = theory.curve_operator(design.sample(20_000)[0], Sobolev(0), order="norm")
    assert_allclose(sampled.eigenvalues, theory.design_operator(design, Sobolev(0)).eigenvalues, rtol=0.08)


@pytest.mark.parametrize("order", [0, 2])
def test_a_designs_system_holds_its_responses_and_obeys_the_bounds(order):
    design = theory.hall_horowitz(4, sigma=0)
    system = theory.design_system(design, Sobolev(order), 80)
    assert_allclose(system.A @ system.x, design.sample(80)[1], atol=1e-8)
    bound = theory.prediction_bound(system, 100, source=0.25)
    assert (theory.exact_errors(system, 100).prediction_error <= bound).all()
    if order == 0:
        assert system.x @ system.x == pytest.approx(design.estimation_error(lambda t: 0))


def test_what_the_theory_does_not_cover_is_refused():
    with pytest.raises(ValueError, match="exact rows"):
        theory.design_system(theory.bump(curve_noise=0.1), Sobolev(1), 10)
    with pytest.raises(ValueError, match="one curve per sample"):
        theory.curve_operator(xr.Dataset({name: (("sample", "t"), np.eye(3)) for name in "ab"}), Sobolev(1))
