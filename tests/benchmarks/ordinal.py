"""Benchmark of proportional odds against statsmodels' OrderedModel, as a Markdown table.

    python tests/benchmarks/ordinal.py [--rows N] [--columns N] [--levels N] [--repeats N]

Both fit the same matrix without a penalty, and both give standard errors. statsmodels uses BFGS, a
gradient method, in place of its default Nelder-Mead. Times are the minimum CPU time.
"""

import argparse
import time

import numpy as np
from markdown_table import print_header, print_row
from statsmodels.miscmodels.ordinal_model import OrderedModel

from regstudio.models.family import Problem
from regstudio.models.ordinal.proportional_odds import PROPORTIONAL_ODDS

COLUMNS = ("Link", "Regression Studio (s)", "statsmodels (s)", "Times faster")
COLUMNS += ("Log-likelihood above statsmodels'", "Largest difference in a coefficient")


def make_ordinal_problem(row_count, column_count, class_count):
    """Return a Problem whose equally frequent classes are bins of a latent logistic variable."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, column_count))
    latent = x @ rng.normal(0, 0.5, column_count) + rng.logistic(size=row_count)
    y = np.searchsorted(np.quantile(latent, np.arange(1, class_count) / class_count), latent)
    terms, class_labels = (
        [f"x{j}" for j in range(column_count)],
        [str(k) for k in range(class_count)],
    )
    return Problem(x, y.astype(np.int32), terms, class_labels=class_labels)


def time_call(job, repeat_count):
    """Return the result of `job` and its minimum CPU seconds over `repeat_count` runs."""
    seconds = []
    for _ in range(repeat_count):
        start_time = time.process_time()
        result = job()
        seconds.append(time.process_time() - start_time)
    return result, min(seconds)


def compare_fits(problem, link, repeat_count):
    """Fit both implementations with `link`, and return the cells for COLUMNS."""
    settings = PROPORTIONAL_ODDS.settings(link=link, l2=0)
    our_fit, our_seconds = time_call(
        lambda: PROPORTIONAL_ODDS.fit_within_limits(problem, settings), repeat_count
    )
    reference_fit, reference_seconds = time_call(
        lambda: OrderedModel(problem.y, problem.x, distr=link).fit(method="bfgs", disp=False),
        repeat_count,
    )
    weights = our_fit.predictor.weights[:, 0]
    return (
        link,
        f"{our_seconds:.2f}",
        f"{reference_seconds:.1f}",
        f"{reference_seconds / our_seconds:.0f}",
        f"{our_fit.facts['log_likelihood'] - reference_fit.llf:.1e}",
        f"{abs(weights - reference_fit.params[: len(weights)]).max():.1e}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in (("rows", 50_000), ("columns", 20), ("levels", 5), ("repeats", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    problem = make_ordinal_problem(options.rows, options.columns, options.levels)
    print_header(*COLUMNS)
    for link in ("logit", "probit"):
        print_row(*compare_fits(problem, link, options.repeats))


if __name__ == "__main__":
    main()
