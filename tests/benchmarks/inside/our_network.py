"""Timing of one network's training through `Family.fit_within_limits`. Runs in the browser."""

import json
from pathlib import Path

import numpy as np
from timing import time_call

from regstudio.models.family import LabeledData, Problem
from regstudio.models.regression.network.family import NETWORK


def measure_training(file_name, settings, budget_seconds):
    """Return the training milliseconds and the validation RMSE, with early stopping disabled."""
    data = {
        name: np.array(values) for name, values in json.loads(Path(file_name).read_text()).items()
    }
    validation = LabeledData(data["validation_x"], data["validation_y"])
    problem = Problem(data["x"], data["y"], [""] * data["x"].shape[1], validation=validation)
    network_settings = NETWORK.settings(**settings, patience=settings["epochs"])
    fit, milliseconds = time_call(
        lambda: NETWORK.fit_within_limits(problem, network_settings), budget_seconds
    )
    rmse = np.sqrt(np.mean((fit.predictor.predict(validation.x) - validation.y) ** 2))
    return {"milliseconds": milliseconds, "rmse": float(rmse)}
