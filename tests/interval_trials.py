"""Measurement of what default training claims, against new rows as they would arrive."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import regstudio


class TrialSummary(NamedTuple):
    coverage: float
    lowest_third_coverage: float  # the lowest among the thirds of each trial's predictions
    rmse_ratio: float  # true over claimed
    flagged_share: float
    rmse: float
    mean_width: float
    split_methods: dict[str, int]


def run_trials(table_pairs, model, settings=None, target="y", claim="test"):
    """Train on the first table of each pair, predict the second, and pool the results."""
    trials, claimed_errors, true_errors, split_methods = [], [], [], []
    for training, new_rows in table_pairs:
        run = regstudio.train(training, target, model, settings)
        results = run.model.predict(new_rows.drop(columns=target)).assign(actual=new_rows[target])
        results["third"] = pd.qcut(results["prediction"].rank(method="first"), 3, labels=False)
        trials.append(results)
        true_errors.append(np.mean((results["prediction"] - results["actual"]) ** 2))
        claimed_errors.append(run.metrics[claim]["rmse"] ** 2)
        split_methods.append(run.model.record.recipe["split_by"])
    pooled = pd.concat(trials, ignore_index=True)
    is_covered = pooled["actual"].between(pooled["lower"], pooled["upper"])
    return TrialSummary(
        is_covered.mean(),
        is_covered.groupby(pooled["third"]).mean().min(),
        np.sqrt(np.mean(true_errors) / np.mean(claimed_errors)),
        pooled["status"].ne("ok").mean(),
        np.sqrt(np.mean(true_errors)),
        (pooled["upper"] - pooled["lower"]).mean(),
        pd.Series(split_methods).value_counts().to_dict(),
    )
