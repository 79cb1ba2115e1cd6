"""Benchmark of `auto` against scikit-learn's default random forest and histogram boosting.

    python tests/benchmarks/auto.py [--tables NAME ...] [--splits N] [--seconds S]

All three get the same training rows and processed columns, and are scored on the same test rows.
The ratio is auto's RMSE over the lower baseline RMSE, each a geometric mean over the splits.
"""

import argparse
import time
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from markdown_table import print_header, print_row
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from tables import FIXED_SPLIT, TABLES, load_dataset

import regstudio
from regstudio.prediction.metrics import compute_rmse
from regstudio.training.preprocessed_data import preprocess_dataset

BASELINE_ESTIMATORS = (RandomForestRegressor, HistGradientBoostingRegressor)
COLUMNS = ("Table", "Rows", "Developed on", "auto", "Forest", "Boosting", "Ratio")
COLUMNS += ("95% coverage", "80% coverage", "Longest run (s)")


class SplitResult(NamedTuple):
    """Test errors, interval coverage and the run time of `auto` on one split."""

    errors: list[float]  # test RMSE of auto, then of each of BASELINE_ESTIMATORS
    coverage: list[float]  # of the 95% and 80% intervals
    seconds: float


def evaluate_split(table, target: str, seed: int, seconds: float) -> SplitResult:
    """Train `auto` for up to `seconds`, and the baselines, on the split that `seed` selects."""
    start_time = time.monotonic()
    run = regstudio.train(table, target, "auto", {"seconds": seconds}, **FIXED_SPLIT, seed=seed)
    elapsed_seconds, dataset = time.monotonic() - start_time, run.outcomes.dataset
    preprocessed = preprocess_dataset(dataset, dataset.parts["train"])
    x, y = preprocessed.transform_rows(dataset.parts["test"])
    baselines = (
        estimator_class(random_state=seed).fit(preprocessed.problem.x, preprocessed.problem.y)
        for estimator_class in BASELINE_ESTIMATORS
    )
    errors = [
        run.metrics["test"]["rmse"],
        *(compute_rmse(y, baseline.predict(x)) for baseline in baselines),
    ]
    intervals = (
        run.outcomes.get_numeric_columns("test", confidence_level)
        for confidence_level in (0.95, 0.8)
    )
    return SplitResult(
        errors,
        [np.mean((interval["lower"] <= y) & (y <= interval["upper"])) for interval in intervals],
        elapsed_seconds,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES), metavar="NAME")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=20, help="auto's time budget")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine: use CPU time")
    options = parser.parse_args()
    if options.cpu_time:
        time.monotonic = time.process_time

    print_header(*COLUMNS)
    ratios = {}
    for name in options.tables:
        frame, target = load_dataset(name)
        table, seeds = regstudio.read_table(frame), range(1, options.splits + 1)
        results = [evaluate_split(table, target, seed, options.seconds) for seed in seeds]
        errors, coverage, seconds = zip(*results, strict=True)
        auto_rmse, *baseline_rmses = map(geometric_mean, zip(*errors, strict=True))
        ratios[name] = auto_rmse / min(baseline_rmses)
        print_row(
            name,
            f"{len(frame):,}",
            "yes" if TABLES[name].is_development_set else "no",
            *(f"{error:.4g}" for error in (auto_rmse, *baseline_rmses)),
            f"{ratios[name]:.3f}",
            *(f"{fraction:.1%}" for fraction in np.mean(coverage, axis=0)),
            f"{max(seconds):.1f}",
        )
    print()
    groups = {"Developed on": {True}, "Held back": {False}, "All": {True, False}}
    for label, flags in groups.items():
        if subset := [
            ratio for name, ratio in ratios.items() if TABLES[name].is_development_set in flags
        ]:
            print(f"- {label}, {len(subset)} tables: geometric mean {geometric_mean(subset):.3f}")


if __name__ == "__main__":
    main()
