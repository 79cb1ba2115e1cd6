import pytest
from scipy import special

from regstudio.review import statistical_tests


@pytest.mark.parametrize("dof", [1, 2, 3, 4, 12, 13])
def test_chi_squared_and_normal_tails_match_scipy(dof):
    for statistic in (0, 1e-12, 0.3, 5, 40, 900, 5000):
        expected = special.chdtrc(dof, statistic)
        assert statistical_tests.compute_chi_squared_tail(statistic, dof) == pytest.approx(
            expected, rel=1e-10, abs=0
        )
    for z in (-dof, dof):
        assert statistical_tests.compute_normal_tail(z) == pytest.approx(
            special.ndtr(-z), rel=1e-10, abs=0
        )


@pytest.mark.parametrize(
    ("min_successes", "trial_count"), [(0, 15), (1, 15), (15, 15), (20, 150), (400, 5000)]
)
def test_binomial_and_beta_binomial_tails_match_scipy(min_successes, trial_count):
    from scipy.stats import betabinom, binom

    counts = range(min_successes, trial_count + 1)
    expected = (
        binom.pmf(counts, trial_count, 0.05).sum(),
        betabinom.pmf(counts, trial_count, 0.8, 15).sum(),
    )
    actual = (
        statistical_tests.compute_binomial_tail(min_successes, trial_count, 0.05),
        statistical_tests.compute_beta_binomial_tail(min_successes, trial_count, 0.8, 15),
    )
    assert actual == pytest.approx(expected, rel=1e-8, abs=0)
