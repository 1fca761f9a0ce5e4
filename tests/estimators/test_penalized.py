"""The penalized estimator against dense formulas and its peers."""

import numpy as np
import pytest
import xarray as xr
from scipy.interpolate import make_smoothing_spline
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar

import fdakacz as fk
from fdakacz.curves.grid import trapezoid_weights


def bernoulli_kernel(t):
    b2, d = t**2 - t + 1 / 6, np.abs(np.subtract.outer(t, t))
    return np.outer(b2, b2) / 4 - (d**4 - 2 * d**3 + d**2 - 1 / 30) / 24


class Dense:
    """Yuan and Cai's representer solution, with n × n matrices and the domain mapped to [0, 1]."""

    def __init__(self, X, t, kernel=bernoulli_kernel, order=2, covariates=()):
        self.length, unit = np.ptp(t), (t - t[0]) / np.ptp(t)
        self.loads, self.K, self.N = X * trapezoid_weights(unit), kernel(unit), np.vander(unit, order)
        self.fixed = np.column_stack([self.loads @ self.N, np.ones(len(X)), *covariates])
        self.G, self.n = self.loads @ self.K @ self.loads.T, len(X)

    def solve(self, y, penalty, noise=None):
        V = self.G + self.n * penalty * (np.eye(self.n) if noise is None else noise)
        d = np.linalg.solve(
            self.fixed.T @ np.linalg.solve(V, self.fixed), self.fixed.T @ np.linalg.solve(V, y)
        )
        c = np.linalg.solve(V, y - self.fixed @ d)
        slope = (self.K @ self.loads.T @ c + self.N @ d[: self.N.shape[1]]) / self.length
        return slope, self.fixed @ d + self.G @ c

    def reml(self, y, penalty, noise=None):
        Q = null_space(self.fixed.T)
        V = Q.T @ (self.G / (self.n * penalty) + (np.eye(self.n) if noise is None else noise)) @ Q
        return Q.shape[1] * np.log(y @ Q @ np.linalg.solve(V, Q.T @ y)) + np.linalg.slogdet(V)[1]

    def gcv(self, y, penalty):
        rest = np.eye(self.n) - self.solve(np.eye(self.n), penalty)[1]
        return np.sum((rest @ y) ** 2) / np.trace(rest) ** 2

    def left_out(self, y, penalty, groups=None, noise=None):
        """Refit without each group, by giving its rows a vast variance."""
        groups, total = np.arange(self.n) if groups is None else groups, 0
        for group in np.unique(groups):
            out = groups == group
            errors = (y - self.solve(y, penalty, np.diag(1 + 1e12 * out))[1])[out]
            total += errors @ errors
        return total


@pytest.mark.parametrize("rows", [12, 60])
def test_a_fixed_penalty_gives_the_representer_solution_in_yuan_and_cais_kernel(simulated, rows):
    X, y, t = simulated
    model = fk.PenalizedRegressor(penalty=1e-6, grid=t).fit(X[:rows], y[:rows])
    slope, fitted = Dense(X[:rows], t).solve(y[:rows], 1e-6)
    np.testing.assert_allclose(model.slope_(t), slope, atol=1e-8)
    np.testing.assert_allclose(model.predict(X[:rows]), fitted, atol=1e-8)
    assert model.penalty_ == pytest.approx(1e-6)


def test_the_norm_form_penalizes_the_null_space_too(simulated):
    X, y, t = simulated
    unit = (t - 2) / 5
    R = fk.Sobolev(1).embedding(unit).embed(np.diag(1 / trapezoid_weights(unit)))
    model = fk.PenalizedRegressor(fk.Sobolev(1), 0.1, null_space="penalized", grid=t).fit(X, y)
    np.testing.assert_allclose(
        model.slope_(t), Dense(X, t, lambda _: R @ R.T, 0).solve(y, 0.1)[0], atol=1e-10
    )


def test_point_evaluations_give_the_smoothing_spline():
    t = np.sort(np.r_[0, 1, np.random.default_rng(0).uniform(size=18)])
    y = np.sin(7 * t) + np.random.default_rng(1).normal(0, 0.1, 20)
    # Each point and its mirror image, so that the intercept is zero and the penalty counts 40 rows.
    X = np.diag(1 / trapezoid_weights(t))
    model = fk.PenalizedRegressor(penalty=1e-5, grid=t).fit(np.vstack([X, -X]), np.r_[y, -y])
    np.testing.assert_allclose(model.slope_(t), make_smoothing_spline(t, y, lam=20 * 1e-5)(t), atol=1e-9)


@pytest.mark.parametrize("criterion", ["reml", "gcv", "loo"])
def test_each_criterion_is_minimized(simulated, criterion):
    X, y, t = simulated
    dense = Dense(X, t)
    score = {"reml": dense.reml, "gcv": dense.gcv, "loo": dense.left_out}[criterion]
    chosen = fk.PenalizedRegressor(fk.Sobolev(2), criterion, grid=t).fit(X, y).penalty_
    best = minimize_scalar(
        lambda x: score(y, np.exp(x)), bounds=np.log(chosen) + np.array([-4, 4]), method="bounded"
    )
    assert chosen == pytest.approx(np.exp(best.x), rel=0.03)


def test_reml_agrees_with_mgcv(meat):
    # From mgcv 1.9.3: gam(fat ~ N + Z, paraPen = list(Z = list(diag(24))), method = "REML"), with N the
    # null-space columns of the Sobolev(2) embedding and Z the 24 leading principal scores of the others.
    model = fk.PenalizedRegressor(fk.Sobolev(2)).fit(meat.absorbance[:28], meat.fat[:28])
    assert 28 * model.penalty_ == pytest.approx(1.685675e-12, rel=0.02)
    assert model.summary().edf == pytest.approx(11.04689, rel=0.005)
    assert model.summary().noise == pytest.approx(1.075863, rel=0.005)


def test_the_slope_agrees_with_scikit_fdas(simulated):
    from skfda.misc.operators import LinearDifferentialOperator
    from skfda.misc.regularization import L2Regularization
    from skfda.ml.regression import LinearRegression
    from skfda.representation.basis import BSplineBasis, FDataBasis

    generator, basis, t = np.random.default_rng(0), BSplineBasis((0, 1), 24), np.linspace(0, 1, 1001)
    curves = FDataBasis(basis, generator.normal(size=(50, 24)))
    y = np.trapezoid(curves(t)[..., 0] * np.sin(5 * t), t) + generator.normal(0, 0.02, 50)
    penalty = L2Regularization(LinearDifferentialOperator(2), regularization_parameter=50 * 1e-7)
    peer = LinearRegression(coef_basis=[basis], regularization=penalty).fit(curves, y)
    model = fk.PenalizedRegressor(penalty=1e-7, grid=t).fit(curves, y)
    np.testing.assert_allclose(model.slope_(t), peer.coef_[0](t).ravel(), atol=1e-3)


def test_bands_and_standard_errors_follow_the_dense_posterior(simulated):
    X, y, t = simulated
    unit, age = (t - 2) / 5, np.random.default_rng(2).normal(size=60)
    data = xr.Dataset({"x": (("sample", "t"), X), "age": ("sample", age)}, {"t": t})
    model = fk.PenalizedRegressor(fk.Sobolev(2), 1e-6).fit(data, y + age)
    eigenvalues, vectors = np.linalg.eigh(bernoulli_kernel(unit))
    basis = np.column_stack([np.vander(unit, 2), vectors * np.sqrt(np.maximum(eigenvalues, 0))])
    design = np.column_stack([np.ones(60), age, X * trapezoid_weights(unit) @ basis])
    summary = model.summary()
    covariance = summary.noise**2 * np.linalg.inv(design.T @ design + np.diag([0] * 4 + [60e-6] * 31))
    np.testing.assert_allclose(
        summary.coefficients["std error"], np.sqrt(covariance.diagonal()[:2]), rtol=1e-6
    )
    deviation = np.sqrt(np.diag(basis @ covariance[2:, 2:] @ basis.T)) / 5
    np.testing.assert_allclose(
        model.slope_.band(0.95).upper(t) - model.slope_(t), 1.96 * deviation, rtol=0.04
    )
    hat = design @ covariance @ design.T / summary.noise**2
    np.testing.assert_allclose(model.diagnostics().leverage, hat.diagonal(), rtol=1e-6)
    assert summary.edf == pytest.approx(hat.trace())


def test_a_random_intercept_is_generalized_least_squares_at_the_reml_variance(simulated):
    X, y, t = simulated
    groups = np.arange(60) // 4
    y, same = y + np.random.default_rng(3).normal(0, 0.1, 15)[groups], groups[:, None] == groups
    model = fk.PenalizedRegressor(fk.Sobolev(2), grid=t).fit(X, y, groups=groups)
    summary, dense = model.summary(), Dense(X, t)
    ratio = (summary.group_deviation / summary.noise) ** 2
    np.testing.assert_allclose(
        model.slope_(t), dense.solve(y, model.penalty_, np.eye(60) + ratio * same)[0], atol=1e-8
    )
    best = minimize_scalar(lambda r: dense.reml(y, model.penalty_, np.eye(60) + r * same), bounds=(0, 50))
    assert ratio == pytest.approx(best.x, rel=0.1)


def test_leave_one_out_leaves_out_whole_specimens(simulated):
    X, y, t = simulated
    scans = np.repeat(X, 2, axis=0) + np.random.default_rng(0).normal(0, 0.01, (120, 31))
    model = fk.PenalizedRegressor(fk.Sobolev(2), "loo", grid=t)
    grouped = model.fit(scans, np.repeat(y, 2), groups=np.arange(120) // 2).slope_.values
    np.testing.assert_allclose(grouped, model.fit((scans[::2] + scans[1::2]) / 2, y).slope_.values, atol=1e-9)


def test_the_learnt_mixture_is_a_single_kernel(simulated):
    X, y, t = simulated
    posterior = fk.PenalizedRegressor(grid=t).fit(X, y).fits_[0].posterior
    columns, fitted = posterior.basis(least=1e-12)
    Z = posterior.data.design(X) @ columns
    theta = np.linalg.solve(Z.T @ Z + np.diag(1 - fitted), Z.T @ y)
    assert len(posterior.components) > 1
    np.testing.assert_allclose(Z.T @ Z, np.diag(fitted), atol=1e-9)
    np.testing.assert_allclose((columns @ theta)[1:], posterior.coefficients[1:], atol=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": -1}, "positive number"),
        ({"penalty": "aic"}, "'aic'"),
        ({"null_space": "no"}, "'free'"),
        ({"loss": "l1"}, "'robust'"),
        ({"kernel": "rbf"}, "Sobolev"),
    ],
)
def test_a_wrong_parameter_is_named(simulated, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fk.PenalizedRegressor(**options).fit(*simulated[:2])
