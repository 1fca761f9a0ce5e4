import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import bernoulli, comb
from sklearn.gaussian_process.kernels import RBF
from sklearn.gaussian_process.kernels import Matern as SklearnMatern

import fdakacz as fk
from fdakacz.curves.grid import Axis, Grid, trapezoid_weights
from fdakacz.rkhs.kernels import embedding_on

GRIDS = {"even": np.linspace(0, 1, 24), "odd": np.linspace(0, 1, 25), "uneven": np.linspace(0, 1, 25) ** 1.7}


def polynomial(degree, x):
    return sum(comb(degree, k) * b * x ** (degree - k) for k, b in enumerate(bernoulli(degree)))


def sobolev_matrix(order, t):
    """Integrate the Green's function in closed form, then set the polynomials apart."""
    w = trapezoid_weights(t)
    if order == 0:
        return np.diag(1 / w)
    low, high = np.minimum.outer(t, t), np.maximum.outer(t, t)
    green = low if order == 1 else low**2 * (3 * high - low) / 6
    N = np.vander(t - 0.5, order, increasing=True)
    away = np.eye(len(t)) - N @ np.linalg.solve(N.T * w @ N, N.T * w)
    return away @ green @ away.T + N @ N.T


def periodic_matrix(order, period, t):
    k = 2 * np.pi * np.arange(1, round(period * (len(t) - 1)) // 2 + 1)
    return 1 + np.cos(np.subtract.outer(t, t)[..., None] / period * k) @ (2 / k ** (2 * order))


KERNELS = {
    **{f"sobolev{m}": (fk.Sobolev(m), lambda t, m=m: sobolev_matrix(m, t)) for m in (0, 1, 2)},
    **{
        f"periodic{p}": (fk.Periodic(1, p), lambda t, p=p: periodic_matrix(1, p, t))
        for p in (1, 0.5, 25 / 24)
    },
    "gaussian": (fk.Gaussian(0.2), lambda t: RBF(0.2)(t[:, None])),
    **{
        f"matern{nu}": (fk.Matern(0.3, nu), lambda t, nu=nu: SklearnMatern(0.3, nu=nu)(t[:, None]))
        for nu in (0.5, 1.5, 2.5)
    },
    "user": (np.minimum, lambda t: np.minimum.outer(t, t)),
}


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("name", KERNELS)
def test_inner_products_equal_the_dense_double_integral(name, grid):
    (kernel, matrix), t = KERNELS[name], GRIDS[grid]
    X, embedding = (
        np.random.default_rng(0).normal(size=(6, len(t))),
        embedding_on(Grid((Axis.of(t),)), kernel),
    )
    Z, loads = embedding.embed(X), X * trapezoid_weights(t)
    np.testing.assert_allclose(Z @ Z.T, loads @ matrix(t) @ loads.T, atol=1e-12)
    assert Z.shape == (6, embedding.size)
    np.testing.assert_allclose(
        embedding.lift(np.eye(embedding.size)), embedding.embed(np.eye(len(t))).T, atol=1e-13
    )


def test_sobolev_2_tends_to_yuan_and_cais_bernoulli_kernel():
    t = np.linspace(0, 1, 401)
    R = fk.Sobolev(2).embedding(t).embed(np.diag(1 / trapezoid_weights(t)))[:, 2:]
    K1 = (
        np.outer(polynomial(2, t), polynomial(2, t)) / 4 - polynomial(4, np.abs(np.subtract.outer(t, t))) / 24
    )
    # Theirs fixes ∫β and ∫β′ where ours fixes ∫β and ∫tβ: they agree once the lines are projected out.
    N = np.vander(t, 2)
    away = np.eye(401) - N @ np.linalg.pinv(N)
    np.testing.assert_allclose(away @ R @ R.T @ away, away @ K1 @ away, atol=1e-12)


@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=20), st.sampled_from([1, 2]))
def test_sobolev_coordinates_are_exact_on_any_grid(steps, order):
    t = np.cumsum([0, *steps]) / np.sum(steps)
    R = fk.Sobolev(order).embedding(t).embed(np.diag(1 / trapezoid_weights(t)))
    np.testing.assert_allclose(R @ R.T, sobolev_matrix(order, t), atol=1e-10)


def test_a_tensor_product_equals_the_kronecker_product():
    s, t = np.linspace(0, 1, 5), np.linspace(0, 1, 7) ** 2
    embedding = embedding_on(Grid((Axis.of(s), Axis.of(t))), (fk.Sobolev(2), fk.Sobolev(1)))
    weights = np.kron(trapezoid_weights(s), trapezoid_weights(t))
    R = embedding.embed(np.diag(1 / weights))
    np.testing.assert_allclose(R @ R.T, np.kron(sobolev_matrix(2, s), sobolev_matrix(1, t)), atol=1e-12)
    np.testing.assert_allclose(embedding.lift(np.eye(embedding.size)), R.T * weights, atol=1e-14)
    assert embedding.null.sum() == 2


def test_a_large_grid_is_factored_from_landmarks():
    t = np.linspace(0, 1, 3000)
    embedding, x = fk.Gaussian(0.1).embedding(t), np.sin(9 * t)
    loads = x * trapezoid_weights(t)
    assert embedding.size < 50
    assert np.sum(embedding.embed(x) ** 2) == pytest.approx(loads @ RBF(0.1)(t[:, None]) @ loads)


@pytest.mark.parametrize("kernel", [lambda s, t: s - t, lambda s, t: -s * t, lambda s, t: np.nan * s])
def test_a_function_that_is_no_kernel_is_refused(kernel):
    with pytest.raises(ValueError, match="positive semidefinite"):
        embedding_on(Grid((Axis.of([0, 1, 2]),)), kernel)
