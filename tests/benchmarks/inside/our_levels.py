"""Timing of training and prediction for a categorical target. Runs on the site's runtime."""

from functools import cache

from timing import time_call

import regstudio

read_cached_table = cache(regstudio.read_table)


def measure_model(file_name, target, model, options):
    """Return the milliseconds of a whole training run and of predicting 1,000 rows."""
    table = read_cached_table(file_name)
    run, train_ms = time_call(
        lambda: regstudio.train(table, target, model, **options), budget_seconds=1
    )
    return train_ms, time_call(lambda: run.model.predict(table.frame[:1000]), budget_seconds=0.3)[1]
