"""Test coverage of the default prediction intervals, for every family on real tables.

    python tests/benchmarks/interval_coverage.py [--tables NAME ...] [--models ID ...] [--jobs N]

Each cell pools seeded splits until it has 2,000 test predictions, and gives the coverage at the
95% and the 80% confidence level. A cell outside 93.5–97.5% or 77–83% is bold.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
from markdown_table import print_header, print_row
from tables import TABLES, load_dataset

import regstudio
from regstudio.models.catalogue import REGRESSION_FAMILIES

DEFAULT_TABLES = (
    "airquality hitters carseats college concrete quakes saratoga wage computers diamonds"
)
COVERAGE_BOUNDS = {0.95: (0.935, 0.975), 0.8: (0.77, 0.83)}
MIN_PREDICTIONS = 2_000
SPLIT = (60, 15, 25)
AUTO_SECONDS = 1


@cache
def read_cached_table(name):
    frame, target = load_dataset(name)
    return regstudio.read_table(frame), target


def measure_coverage(name, model):
    """Return the coverage by confidence level, pooled over at least MIN_PREDICTIONS test rows."""
    settings = {"seconds": AUTO_SECONDS} if model == "auto" else {}
    is_covered, seed = {confidence_level: [] for confidence_level in COVERAGE_BOUNDS}, 0
    while len(is_covered[0.95]) < MIN_PREDICTIONS:
        seed += 1
        run = regstudio.train(
            *read_cached_table(name), model, settings, split=SPLIT, split_by="random", seed=seed
        )
        for confidence_level, flags in is_covered.items():
            actual, _, lower, upper = run.outcomes.get_numeric_columns(
                "test", confidence_level
            ).values()
            flags.extend((lower <= actual) & (actual <= upper))
    return {confidence_level: np.mean(flags) for confidence_level, flags in is_covered.items()}


def format_cell(coverage, confidence_level):
    """Format `coverage` as a percentage, in bold if it is outside COVERAGE_BOUNDS."""
    low, high = COVERAGE_BOUNDS[confidence_level]
    return f"{100 * coverage:.1f}" if low <= coverage <= high else f"**{100 * coverage:.1f}**"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=DEFAULT_TABLES.split())
    parser.add_argument(
        "--models", nargs="+", choices=REGRESSION_FAMILIES, default=list(REGRESSION_FAMILIES)
    )
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()

    print_header(
        "Model", *(f"{name} ({len(read_cached_table(name)[0].frame):,})" for name in options.tables)
    )
    with ProcessPoolExecutor(options.jobs) as pool:
        futures = {
            model: [pool.submit(measure_coverage, name, model) for name in options.tables]
            for model in options.models
        }
        for model, model_futures in futures.items():
            coverages = (future.result().items() for future in model_futures)
            print_row(
                model,
                *(
                    " / ".join(
                        format_cell(coverage, confidence_level)
                        for confidence_level, coverage in cell
                    )
                    for cell in coverages
                ),
            )


if __name__ == "__main__":
    main()
