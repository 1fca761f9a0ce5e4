import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from fdakacz import theory
from fdakacz.plots.convergence import plot_convergence, plot_study

SYSTEM = theory.random_system([[1, 0], [1, 1]], [1, 2])
EXACT = theory.exact_errors(SYSTEM, 30)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_bound_is_drawn_as_it_is_over_the_measure_it_speaks_of(ax):
    paths, bound = theory.simulate(SYSTEM, 30, repeats=5), theory.prediction_bound(SYSTEM, 30, source=0)
    assert plot_convergence({"exact": EXACT, r"$\runs$": paths}, bound, ax=ax) is ax
    expected = [EXACT.prediction_error, paths.prediction_error.mean("repeat"), bound]
    assert_allclose([line.get_ydata() for line in ax.lines], expected)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        "exact",
        r"$\runs$",
        "prediction bound",
    ]
    assert "prediction" in ax.get_ylabel() and "steps" in ax.get_xlabel()
    ax.figure.draw_without_rendering()  # would fail if the label were read as mathematics


def test_a_rate_keeps_its_slope_and_meets_the_errors_at_their_last_step(ax):
    plot_convergence(EXACT, theory.averaging_rate(SYSTEM, [3, 30, 60]), ax=ax)
    assert_allclose(ax.lines[1].get_ydata(), EXACT.prediction_error[-1].item() * np.array([10, 1, 0.5]))


def test_measures_that_do_not_match_are_refused(ax):
    with pytest.raises(ValueError, match="separately"):
        plot_convergence(EXACT, theory.exponential_bound(SYSTEM, 9), theory.averaging_rate(SYSTEM, 9), ax=ax)
    with pytest.raises(ValueError, match="pass u="):
        plot_convergence(EXACT, measure="weak_error", ax=ax)


class Mean:
    def fit(self, X, y):
        self.slope_ = y @ X / len(y)


def test_a_study_is_drawn_for_one_design_with_a_line_per_estimator(ax):
    result = theory.study(
        {"a": Mean(), "b": Mean()}, {"x": theory.bump(), "y": theory.misaligned()}, [40, 10]
    )
    plot_study(result, "y", ax=ax)
    expected = result.excess_risk.sel(design="y", n=[10, 40]).mean("repeat").T
    assert_allclose([line.get_ydata() for line in ax.lines], expected)
    assert plot_study(result.sel(design="x"), ax=ax).get_title() == "x"
    with pytest.raises(ValueError, match="one of the study's"):
        plot_study(result, ax=ax)
