import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from fdakacz import theory
from fdakacz.solvers import MiniBatch


class Constant:
    """Least squares among constant slopes, scaled by a factor."""

    def __init__(self, factor):
        self.factor = factor

    def fit(self, X, y):
        integrals = np.trapezoid(X, np.linspace(0, 1, X.shape[1]))
        self.slope_ = lambda t: self.factor * (integrals @ y) / (integrals @ integrals)


DESIGNS = {"rough": theory.hall_horowitz(1.1), "smooth": theory.hall_horowitz(4)}


def test_a_study_files_each_error_under_its_labels_and_fits_copies():
    estimators = {"zero": Constant(0), "flat": Constant(1)}
    result = theory.study(estimators, DESIGNS, [5, 2000], repeats=4)
    for name, design in DESIGNS.items():
        cell = result.sel(design=name)
        assert_allclose(cell.excess_risk.sel(estimator="zero"), design.excess_risk(lambda t: 0))
        assert_allclose(cell.estimation_error.sel(estimator="zero"), design.estimation_error(lambda t: 0))
        assert_allclose(
            cell.excess_risk.sel(estimator="flat", n=2000), design.excess_risk(lambda t: 4), rtol=0.02
        )
    assert len(np.unique(result.excess_risk.sel(estimator="flat"))) == 16
    assert not hasattr(estimators["flat"], "slope_")


def test_a_study_is_paired_and_can_be_extended():
    small = theory.study({"a": Constant(1)}, DESIGNS, [20], repeats=2).excess_risk
    large = theory.study({"b": Constant(1), "a": Constant(1)}, DESIGNS, [10, 20], repeats=3).excess_risk
    xr.testing.assert_equal(large.sel(small.coords), small)
    assert_array_equal(large.sel(estimator="a"), large.sel(estimator="b"))


def test_mini_batches_divide_the_noise_floor_and_round_the_steps_up():
    system = theory.random_system([[1.0]], [1.0], sigma=1)
    paths = theory.simulate(system, [1, 7, 20], update=MiniBatch(8), repeats=300)
    assert_array_equal(paths.step, [8, 24])
    assert_allclose(paths.error.mean("repeat"), 1 / 8, rtol=0.25)


def test_a_simulation_that_overflows_or_has_no_repeats_says_so():
    system = theory.random_system([[1.0]], [1.0])
    with pytest.raises(ValueError, match="diverged"):
        theory.simulate(system, 4000, 7.0, update=MiniBatch(4))
    with pytest.raises(ValueError, match="repeats is 0"):
        theory.simulate(system, 10, repeats=0)
