"""Timing of one family's fit, with its curves, and prediction. Runs on the site's runtime."""

import tracemalloc

import numpy as np
from timing import time_call

from regstudio.base.settings import parse_settings
from regstudio.models.catalogue import REGRESSION_FAMILIES
from regstudio.models.family import LabeledData, Problem, ProblemShape


def _prepare_fit(file_name, model, setting_values, seed):
    """Return a function that fits `model`, the arrays of `file_name` and the memory estimate."""
    data, family = dict(np.load(file_name)), REGRESSION_FAMILIES[model]
    settings = parse_settings(family.settings, setting_values)
    terms = [str(j) for j in range(data["x"].shape[1])]
    validation = LabeledData(data["validation_x"], data["validation_y"])
    estimated_bytes = family.estimate_cost(ProblemShape(*data["x"].shape), settings).memory_bytes
    return (
        lambda: family.fit(Problem(data["x"], data["y"], terms, validation, seed), settings),
        data,
        estimated_bytes,
    )


def measure_model(file_name, model, setting_values, seed, budget_seconds):
    """Return the milliseconds of the fit, point predictions and intervals, and the test RMSE."""
    fit, data, _ = _prepare_fit(file_name, model, setting_values, seed)
    result, fit_ms = time_call(fit, budget_seconds)
    predictor, x = result.predictor, data["test_x"]
    predictions, predict_ms = time_call(lambda: predictor.predict(x), budget_seconds / 2)
    intervals_ms = time_call(lambda: predictor.compute_estimate(x), budget_seconds / 2)[1]
    rmse = float(np.sqrt(np.mean((predictions - data["test_y"]) ** 2)))
    return {"fit": fit_ms, "predict": predict_ms, "intervals": intervals_ms, "rmse": rmse}


def measure_memory_ratio(file_name, model, setting_values):
    """Return the memory estimate over the traced peak of the fit and out-of-sample prediction."""
    fit, _, estimated_bytes = _prepare_fit(file_name, model, setting_values, 1)
    tracemalloc.start()
    if predict_out_of_sample := fit().predict_out_of_sample:
        predict_out_of_sample()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return estimated_bytes / peak_bytes
