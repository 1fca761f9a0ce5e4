import numpy as np
import scipy.stats
from numpy.testing import assert_array_equal

from fdakacz.solvers.orders import Visits


def test_draws_invert_the_cumulative_probabilities():
    rows, chances = 2 * np.arange(3000), np.random.default_rng(1).random(3000) ** 8
    drawn = Visits(rows, chances, False, np.random.default_rng(0)).take(20_000)
    assert_array_equal(drawn, np.random.default_rng(0).choice(rows, 20_000, p=chances / chances.sum()))


def test_shuffled_passes_are_equally_likely_permutations():
    passes = Visits(np.array([1, 4, 5, 9]), None, True, np.random.default_rng(0)).take(40_000).reshape(-1, 4)
    assert (np.sort(passes) == [1, 4, 5, 9]).all()
    counts = np.unique(passes, axis=0, return_counts=True)[1]
    assert len(counts) == 24 and scipy.stats.chisquare(counts).pvalue > 0.01
