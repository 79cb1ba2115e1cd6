"""Request handlers for setting up, estimating and running training."""

import msgspec

from regstudio.base.errors import StudioError
from regstudio.base.progress import Progress
from regstudio.base.views import Block
from regstudio.interfaces.api.run import create_run
from regstudio.interfaces.bridge import protocol
from regstudio.interfaces.bridge.models import (
    choose_run_capacity,
    load_model,
    resolve_part_files,
    run_cache,
    serialize_model,
)
from regstudio.interfaces.bridge.request_cache import (
    RequestCache,
    load_table,
    table_dependent_caches,
)
from regstudio.prediction.preprocessing.labels import has_numeric_order, list_class_labels
from regstudio.prediction.targets.kinds import TARGET_KINDS
from regstudio.training import trainer
from regstudio.training.columns import check_target, check_target_options, resolve_features
from regstudio.training.data_checks import check_data_quality
from regstudio.training.dataset import SplitDataset, build_training_dataset
from regstudio.training.preprocessed_data import fit_dataset_preprocessor
from regstudio.training.recipe import Recipe, Setup
from regstudio.training.splitting.preview import list_split_blocks
from regstudio.training.tuning import cost_estimate
from regstudio.training.tuning.search import SearchEvaluator, TrialResult, try_candidates

MAX_LISTED_GROUPS = 60
PEAK_TABLE_COPIES = 4  # peak memory while reading a table, as a multiple of its size

_dataset_cache: RequestCache[SplitDataset] = RequestCache()
_evaluator_cache: RequestCache[SearchEvaluator] = RequestCache()
table_dependent_caches += [_dataset_cache, _evaluator_cache]


def check_features(request: protocol.SetupRequest) -> protocol.FeatureCheck:
    """Return the selected features, with the unresolved data quality findings."""
    table, options = load_table(request["table"]), request["options"]
    setup = Setup.from_options(options, table)
    check_target_options(table, setup)
    features, notes = resolve_features(table, setup)
    findings = check_data_quality(
        table, setup.target_options.target, features, setup.target_options
    )
    findings += setup.target_kind.check_target_kind(table.frame[setup.target_options.target])
    # Omit a finding if one of its fixes is already applied or does not apply to the target kind.
    open_findings = [
        note
        for note in findings
        if not any(
            fix.changes.items() <= options.items()
            or fix.changes.keys() & setup.target_kind.unused_options
            for fix in note.fixes
        )
    ]
    return {"features": features, "notes": [*open_findings, *notes]}


def list_labels(request: protocol.ListLabelsRequest) -> protocol.TargetLabels:
    """Return the target's labels for the user to order, and whether they have a numeric order."""
    table, target = load_table(request["table"]), request["target"]
    check_target(table, target, TARGET_KINDS["ordinal"])
    labels = list_class_labels(table.frame[target])
    return {"labels": labels, "is_ordered": has_numeric_order(labels)}


def identify_setup(request: protocol.SetupRequest) -> protocol.SetupIdentity:
    """Return the sources and setup that a model must share to be comparable with the next one."""
    dataset = _load_request_dataset(request)
    return {
        "sources": dataset.sources,
        "recipe": dataset.setup.to_options() | dataset.resolved_options,
    }


def preview_preprocessing(request: protocol.SetupRequest) -> list[Block]:
    """Fit the preprocessor on the training rows, and return its notes and parameters."""
    dataset = _load_request_dataset(request)
    preprocessor, notes, _ = fit_dataset_preprocessor(dataset, dataset.parts["train"])
    return [*dataset.notes, *notes, preprocessor.build_parameter_table()]


def preview_split(request: protocol.SetupRequest) -> protocol.SplitPreview:
    """Return the blocks that describe the split, and up to MAX_LISTED_GROUPS group names."""
    dataset = _load_request_dataset(request)
    split = dataset.split
    blocks = [
        *(note for note in dataset.notes if note not in dataset.setup.structure.notes),
        *list_split_blocks(split, dataset.get_target_series()),
        *filter(None, [split.centroids]),
    ]
    groups = [] if split.groups is None else sorted(set(split.groups[: split.row_count]))
    return {
        "structure": [*dataset.setup.structure.notes],
        "blocks": blocks,
        "groups": groups[:MAX_LISTED_GROUPS],
        "group_count": len(groups),
    }


def estimate_cost(request: protocol.SetupRequest) -> protocol.CostEstimate:
    cost = _estimate_recipe_cost(request, request["options"])
    return {
        "row_count": cost.fitted_rows,
        "column_count": cost.width,
        "candidate_count": cost.candidates,
        "seconds": cost.seconds,
        "memory_bytes": cost.memory,
        "notes": [*cost.notes],
        "axes": [*cost.axes],
    }


def plan_tasks(request: protocol.PlanTasksRequest) -> protocol.TaskPlan:
    """Return the estimated seconds per task (one per candidate) and the extra worker count."""
    table, task_seconds, peak_bytes = load_table(request["table"]), [], 0.0
    for options in request["recipes"]:
        try:
            cost = _estimate_recipe_cost(request, options)
        except StudioError:  # training reports this error later
            task_seconds.append(0.0)
            continue
        task_seconds += [cost.seconds / cost.candidates] * cost.candidates
        peak_bytes = max(peak_bytes, cost.memory)
    table_bytes = PEAK_TABLE_COPIES * float(table.frame.memory_usage().sum())
    worker_count = cost_estimate.count_extra_workers(
        task_seconds, peak_bytes, table_bytes, request["core_count"]
    )
    return {"task_seconds": task_seconds, "extra_worker_count": worker_count}


def evaluate_candidates(request: protocol.CandidatesRequest, progress: Progress) -> list[str]:
    """Return the trial results for `indices`. Earlier `trial_results` go into the live figure."""
    options, holdout_files = request["options"], request["holdout_files"]
    indices = request["indices"]
    recipe = Recipe.from_options(options, load_table(request["table"]))
    dataset = _load_dataset(request, recipe.setup)
    evaluator = _evaluator_cache.get(
        [options, holdout_files], lambda: SearchEvaluator.from_dataset(dataset, recipe)
    )
    history = evaluator.build_history(_decode_trial_results(request))
    try_candidates(evaluator, indices, history, progress)
    new_results = (result for result in history.trial_results if result.candidate_index in indices)
    return [msgspec.json.encode(result).decode() for result in new_results]


def train_model(request: protocol.TrainRequest, progress: Progress) -> protocol.ModelResponse:
    """Train a model or continue training `parent`, cache the run, and return card and package."""
    table_file, options = request["table"], request["options"]
    holdout_files = request["holdout_files"]
    table = load_table(table_file)
    _evaluator_cache.clear()

    def run_training() -> trainer.TrainingResult:
        if parent := request.get("parent"):
            parent_model = load_model(parent).amended(name=parent.name)
            return trainer.continue_training(
                parent_model, table, options, resolve_part_files(holdout_files), progress
            )
        recipe = Recipe.from_options(options, table)
        dataset = _load_dataset(request, recipe.setup)
        return trainer.train_model(dataset, recipe, progress, _decode_trial_results(request))

    run = run_cache.get(
        [request["model_key"], table_file, holdout_files],
        lambda: create_run(run_training()),
        choose_run_capacity(table),
    )
    progress.report(1, "Checking the model file")
    return serialize_model(run.model)


def _decode_trial_results(request: protocol.SearchRequest) -> list[TrialResult]:
    return [
        msgspec.json.decode(text, type=TrialResult) for text in request.get("trial_results", [])
    ]


def _estimate_recipe_cost(
    request: protocol.DatasetRequest, options: protocol.Options
) -> cost_estimate.CostEstimate:
    recipe = Recipe.from_options(options, load_table(request["table"]))
    return cost_estimate.estimate_training_cost(_load_dataset(request, recipe.setup), recipe)


def _load_request_dataset(request: protocol.SetupRequest) -> SplitDataset:
    return _load_dataset(
        request, Setup.from_options(request["options"], load_table(request["table"]))
    )


def _load_dataset(request: protocol.DatasetRequest, setup: Setup) -> SplitDataset:
    table, holdout_files = load_table(request["table"]), request["holdout_files"]
    return _dataset_cache.get(
        [setup.to_options(), setup.structure, holdout_files],
        lambda: build_training_dataset(table, setup, resolve_part_files(holdout_files)),
    )


TRAINING_HANDLERS: protocol.TrainingOperations = {
    "check_features": check_features,
    "list_labels": list_labels,
    "identify_setup": identify_setup,
    "preview_preprocessing": preview_preprocessing,
    "preview_split": preview_split,
    "estimate_cost": estimate_cost,
    "plan_tasks": plan_tasks,
    "evaluate_candidates": evaluate_candidates,
    "train_model": train_model,
}
