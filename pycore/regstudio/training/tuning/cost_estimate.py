"""The time, memory and worker count that training would need, estimated without fitting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from msgspec import Struct

from regstudio.base.errors import StudioError
from regstudio.base.memory import Cost, get_device
from regstudio.base.notes import Note
from regstudio.models.family import ProblemShape
from regstudio.prediction.preprocessing.fitting import estimate_term_count
from regstudio.prediction.preprocessing.target_fitting import fit_target_transform
from regstudio.training.calibration import plan_calibration, select_tuning_rows
from regstudio.training.dataset import SplitDataset
from regstudio.training.recipe import Recipe
from regstudio.training.tuning.plan import plan_search
from regstudio.training.tuning.space import SearchAxis, build_search_axes

# The startup time and memory of a worker, including its libraries.
WORKER_STARTUP_SECONDS, WORKER_BYTES = 5.0, 200_000_000
MAX_EXTRA_WORKERS = 7


def count_extra_workers(
    seconds: Sequence[float], memory: float, table_bytes: float, core_count: int
) -> int:
    """Return the number of extra workers for a job. The page distributes the tasks itself.

    `seconds` holds each task's duration, and `memory` is the peak bytes of any one task.
    """
    device = get_device()
    if device.kind == "phone" or not seconds:
        return 0
    # The first worker keeps running during startup. Each extra worker must then have at least
    # WORKER_STARTUP_SECONDS of work left.
    max_by_time = (
        min(sum(seconds) - WORKER_STARTUP_SECONDS, sum(seconds) - max(seconds))
        // WORKER_STARTUP_SECONDS
    )
    max_by_memory = (device.memory_budget - memory) // (WORKER_BYTES + table_bytes + memory)
    return max(
        0, int(min(core_count - 1, len(seconds) - 1, max_by_time, max_by_memory, MAX_EXTRA_WORKERS))
    )


class CostEstimate(Struct, frozen=True):
    """The estimated cost of training, as returned by `regstudio.estimate_cost`.

    Attributes
    ----------
    fitted_rows, width : int
        The numbers of rows and of preprocessed columns in a fit.
    candidates : int
        The number of settings that `search` tries. It is 1 without a search, also for "auto".
    seconds : float
        The approximate duration on one core, in a desktop browser.
    memory : float
        The approximate peak memory, in bytes.
    notes : tuple of Note
        Warnings, such as candidates that would be skipped.
    axes : tuple of SearchAxis
        Every search range that the family declares or `ranges` gives. Those searched are `used`.

    Examples
    --------
    >>> regstudio.estimate_cost(data, "y", "ridge").fitted_rows
    200
    """

    fitted_rows: int
    width: int
    candidates: int
    seconds: float
    memory: float
    notes: tuple[Note, ...]
    axes: tuple[SearchAxis, ...]


def estimate_training_cost(dataset: SplitDataset, recipe: Recipe) -> CostEstimate:
    """Return the estimated time and memory of training `recipe` on `dataset`.

    Raise the StudioError that training would for an exceeded limit or too many candidates.
    """
    is_manual, tuning_rows = recipe.search.search == "manual", select_tuning_rows(dataset, recipe)
    rows = plan_calibration(dataset, recipe).train_rows if is_manual else tuning_rows
    column_count = estimate_term_count(
        dataset.get_inputs(rows), dataset.feature_kinds, dataset.preprocessing
    )
    shape = ProblemShape(len(rows), column_count, len(dataset.class_labels))

    @cache
    def compute_target_scale() -> float:
        y = dataset.y[tuning_rows]
        return (
            float(
                fit_target_transform(y, dataset.setup.target_options.transform).transform(y).std()
            )
            or 1.0
        )

    axes, matrix_bytes = (
        tuple(build_search_axes(recipe, compute_target_scale)),
        8.0 * len(dataset.frame) * column_count,
    )
    if is_manual:
        cost = recipe.family.check_limits(shape, recipe.settings)
        seconds = float(cost.seconds * count_final_fits(dataset, recipe))
        return CostEstimate(
            len(rows),
            column_count,
            1,
            seconds,
            matrix_bytes + cost.memory_bytes,
            tuple(cost.notes),
            axes,
        )

    plan = plan_search(dataset, recipe, shape, compute_target_scale)
    costs: list[tuple[Cost, Recipe]] = []
    errors = []
    for _, settings in plan.candidates:
        try:
            costs.append(
                (recipe.family.check_limits(shape, settings), replace(recipe, settings=settings))
            )
        except StudioError as error:
            errors.append(error)
    if not costs:
        raise errors[0]
    peak_cost, peak_recipe = max(costs, key=lambda pair: pair[0].memory_bytes)
    notes = [*peak_cost.notes, *plan.notes]
    if errors:
        text = f"{len(errors)} of the candidates will be left out. {errors[0].message}"
        notes.append(Note(text, "warning"))
    fit_count = max(plan.fold_count - 1, 1) + count_final_fits(dataset, peak_recipe) / len(costs)
    seconds = float(fit_count * sum(cost.seconds for cost, _ in costs))
    memory = matrix_bytes + plan.memory_bytes + peak_cost.memory_bytes
    return CostEstimate(
        len(rows), column_count, len(plan.candidates), seconds, memory, tuple(notes), axes
    )


def count_final_fits(dataset: SplitDataset, recipe: Recipe) -> float:
    """Return the cost of final training in full fits. K folds cost as much as K − 1 full fits."""
    if dataset.split.folds and not recipe.family.is_model_search:
        folds = {
            hash(rows.tobytes()): rows
            for pairs in dataset.split.folds.values()
            for rows, _ in pairs
        }
        fold_rows = sum(map(len, folds.values()))
        return fold_rows / len(dataset.frame) + (recipe.evaluation.folds or 1)
    refit_count, fold_count = (
        plan_calibration(dataset, recipe).refit_count,
        recipe.evaluation.folds or 1,
    )
    return 1 + max(refit_count - 1, min(refit_count, 1)) + fold_count - 1
