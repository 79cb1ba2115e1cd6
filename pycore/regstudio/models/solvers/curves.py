"""Learning curves: training and validation error as a model grows."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from regstudio.base.arrays import Array, make_strided_slice
from regstudio.base.views import Figure, Series
from regstudio.models.family import LabeledData, Problem

# Enough rows to show a curve's shape; more would cost as much as the fit.
MAX_CURVE_ROWS = 2_000


def sample_curve_rows(problem: Problem) -> dict[str, LabeledData]:
    """Return at most MAX_CURVE_ROWS rows each of the training and validation data, by name."""
    partitions = {"Training": LabeledData(problem.x, problem.y)}
    if problem.validation:
        partitions["Validation"] = problem.validation
    samples = {}
    for name, (x, y) in partitions.items():
        sample_rows = make_strided_slice(len(y), MAX_CURVE_ROWS)
        samples[name] = LabeledData(np.ascontiguousarray(x[sample_rows]), y[sample_rows])
    return samples


def build_error_figure(
    step_name: str, steps: Sequence[int], errors: Mapping[str, Array], measure: str = "RMSE"
) -> Figure:
    """Plot each series of `errors` against `steps`."""
    return Figure(
        title=f"Error against {step_name.lower()}",
        x_label=step_name,
        y_label=measure,
        series=tuple(
            Series(name, "line", list(steps), error.tolist()) for name, error in errors.items()
        ),
        caption="Where validation error rises as training error falls, the model is overfitting.",
    )


def build_staged_curves(
    problem: Problem, step_name: str, predict_stages: Callable[[Array], Array], first_step: int = 1
) -> list[Figure]:
    """Return the learning curve of a staged model, or no figures unless `problem.needs_curves`.

    `predict_stages(x)` returns the predictions after each step, with shape (steps, rows).
    """
    if not problem.needs_curves:
        return []
    errors = {
        name: (predict_stages(x) != y).mean(axis=1)
        if problem.class_labels
        else problem.compute_rmse(predict_stages(x), y)
        for name, (x, y) in sample_curve_rows(problem).items()
    }
    measure = "Share of rows misclassified" if problem.class_labels else "RMSE"
    return [
        build_error_figure(
            step_name, range(first_step, first_step + len(errors["Training"])), errors, measure
        )
    ]
