"""A neural network: layers of weighted sums and activations, trained on the squared error.

The interval combines the residual variance with that of dropout passes or ensemble members.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from regstudio.base.errors import StudioError
from regstudio.base.memory import CHUNK_BYTES, Cost
from regstudio.base.notes import Fix, Note
from regstudio.base.parallel.tasks import map_tasks
from regstudio.base.progress import Progress
from regstudio.base.views import Cell, Figure
from regstudio.models.family import Family, FeatureImportance, Fit, Problem, ProblemShape
from regstudio.models.regression.network.settings import NetworkSettings
from regstudio.models.regression.network.training import (
    MemberTrainer,
    TrainingData,
    build_learning_rate_fix,
)
from regstudio.models.solvers.curves import MAX_CURVE_ROWS, sample_curve_rows
from regstudio.models.solvers.network import size
from regstudio.models.solvers.network.trainer import EarlyStopping
from regstudio.models.solvers.network.weights import check_target_range
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.network import (
    DenseLayers,
    NetworkPredictor,
    count_parameters,
    merge_member_outputs,
)

INTERVAL_METHODS = {
    "dropout": IntervalMethod(
        "Monte Carlo dropout interval",
        "It assumes that dropout's scatter shows the network's doubt, and errors like those in "
        "training.",
    ),
    "ensemble": IntervalMethod(
        "deep ensemble interval",
        "It assumes that the members' scatter shows the network's doubt, and errors like those in "
        "training.",
    ),
}


class TrainedMember(NamedTuple):
    """The result of training one member, so that its buffers can be freed before the next."""

    layers: DenseLayers
    epoch_count: int
    best_epoch: int
    notes: list[Note]
    curves: list[Figure]


@np.errstate(over="ignore", invalid="ignore")
def fit_network(problem: Problem, settings: NetworkSettings) -> Fit:
    """Train the network or ensemble, and return one fit per target."""
    training_data = TrainingData.from_problem(problem, settings.output)
    notes = _check_training_data(training_data, settings)
    trained_members = _train_members(training_data, settings)
    notes += trained_members[0].notes
    members, curves = [member.layers for member in trained_members], trained_members[0].curves
    best_epoch = max(member.best_epoch for member in trained_members)

    widths = members[0].widths
    parameter_count = count_parameters(widths)
    input_weight_sums = sum(
        np.abs(layers.matrices[0][:-1], dtype=float).mean(axis=1) for layers in members
    )
    facts: dict[str, Cell] = {
        "layers": " → ".join(map(str, widths)),
        "networks": len(members),
        "parameters": parameter_count * len(members),
        "parameters_per_row": parameter_count / len(problem.y),
        "epochs": max(member.epoch_count for member in trained_members),
        "best_epoch": best_epoch,
    }
    input_stds = training_data.training_arrays.inputs[:MAX_CURVE_ROWS, :-1].std(axis=0)
    first_fit, *extra_fits = (
        Fit(
            _build_predictor(training_data, settings, members, target_index),
            INTERVAL_METHODS[settings.uncertainty],
            notes,
            facts,
            curves[target_index : target_index + 1],
            FeatureImportance("First-layer weight", input_weight_sums / len(members) * input_stds),
            # With fewer epochs, a cosine schedule would decay faster and give a different fit.
            resolved_settings={"epochs": best_epoch or int(not training_data.parent_networks)}
            if settings.schedule == "constant"
            else {},
            name_suffix="continued" if training_data.parent_networks else "",
        )
        for target_index in range(len(training_data.problems))
    )
    return dataclasses.replace(first_fit, extra_fits=extra_fits)


def _train_members(training_data: TrainingData, settings: NetworkSettings) -> list[TrainedMember]:
    """Train each ensemble member as a task. Return fewer members if a stop is requested."""
    problem = training_data.problem
    network_count = settings.network_count
    initial_layers = (
        merge_member_outputs(training_data.parent_networks)
        if training_data.parent_networks
        else [None] * network_count
    )

    def train_member(index: int, progress: Progress) -> TrainedMember:
        with np.errstate(over="ignore", invalid="ignore"):  # a diverging fit is caught by its loss
            trainer = MemberTrainer(
                training_data,
                settings,
                problem.create_rng().spawn(network_count)[index],
                initial_layers[index],
            )
            layers, stopping = trainer.train_network(progress), trainer.early_stopping
        curve_count = len(training_data.problems) if problem.needs_curves and not index else 0
        curves = [trainer.build_learning_curve(target_index) for target_index in range(curve_count)]
        notes = _build_training_notes(stopping, settings)
        return TrainedMember(layers, stopping.epoch_count, stopping.best_epoch, notes, curves)

    def estimate_member_cost(_: int) -> Cost:
        total_cost = estimate_cost(problem.shape, settings)
        return Cost(total_cost.memory_bytes, total_cost.seconds / settings.network_count)

    tasks = [
        (f"Network {i + 1} of {network_count}" if network_count > 1 else "", i)
        for i in range(network_count)
    ]
    trained_members = []
    for member in map_tasks(train_member, tasks, estimate_member_cost, problem.progress):
        trained_members.append(member)
        if problem.progress.stop_requested():
            break
    return trained_members


def _check_training_data(training_data: TrainingData, settings: NetworkSettings) -> list[Note]:
    """Validate the network against the data, and return notes on the targets' ranges.

    `estimate_cost` cannot: it has neither the targets' count and range nor the parent networks.
    """
    problems, parents = training_data.problems, training_data.parent_networks
    size.check_network_size(
        settings.get_layer_widths(len(training_data.input_scaling.center), len(problems))
    )
    if not settings.epochs and not parents:
        raise StudioError("A new network needs at least one epoch.", option="epochs")
    fixes = [] if parents else [Fix("Use a linear output", {"settings": {"output": "linear"}})]
    notes = []
    for index, (problem, (center, scale)) in enumerate(
        zip(problems, training_data.target_scalers, strict=True)
    ):
        output = parents[index].members[0].unit_activations[-1][0] if parents else settings.output
        target_label = f"Target {index + 1}" if len(problems) > 1 else "The target"
        if parents and not scale:
            raise StudioError(
                f"{target_label} had one value when this network was trained, so it can learn no "
                "other. Train a new network."
            )
        if output != "linear":
            notes += check_target_range(output, (problem.y - center) / scale, target_label, *fixes)
    return notes


def _build_predictor(
    training_data: TrainingData,
    settings: NetworkSettings,
    members: list[DenseLayers],
    target_index: int,
) -> NetworkPredictor:
    """Return the predictor of one target, with its residual noise and any dropout masks."""
    problem, (center, scale, _) = training_data.problems[target_index], training_data.input_scaling
    single_output_members = tuple(member.select_output(target_index) for member in members)
    network = NetworkPredictor(
        single_output_members,
        center,
        scale,
        *training_data.target_scalers[target_index],
        noise_std=0.0,
    )
    x, y = sample_curve_rows(problem)["Training"]
    network = replace(network, noise_std=float(np.sqrt(np.mean((network.predict(x) - y) ** 2))))
    if settings.uncertainty == "ensemble" or not settings.dropout:
        return network
    draws = problem.create_rng().random((settings.passes, sum(members[0].widths[1:-1])), np.float32)
    dropout_masks = (draws >= settings.dropout).astype(np.uint8)
    return replace(network, dropout=settings.dropout, dropout_masks=dropout_masks)


def _build_training_notes(stopping: EarlyStopping, settings: NetworkSettings) -> list[Note]:
    """Return a note if training diverged, never improved, or was still improving at the end."""
    if stopping.has_diverged:
        text = (
            f"Training diverged in epoch {stopping.epoch_count}, "
            f"so the weights of epoch {stopping.best_epoch} were kept."
        )
        return [
            Note(text, "warning", "Lower the learning rate.", (build_learning_rate_fix(settings),))
        ]
    if stopping.epoch_count and not stopping.best_epoch:
        text = "No epoch did better than the network that training began with, so that was kept."
        return [
            Note(
                text,
                "info",
                "A lower learning rate may help.",
                (build_learning_rate_fix(settings),),
            )
        ]
    if stopping.last_improved_epoch > 0.95 * settings.epochs:
        suggested_epochs = min(2 * settings.epochs, 1000)
        fixes = (
            Fix(f"Allow {suggested_epochs:,} epochs", {"settings": {"epochs": suggested_epochs}}),
        )
        text = "The network was still improving when it ran out of epochs."
        advice = "More epochs or a higher learning rate may help."
        return [Note(text, "info", advice, fixes if suggested_epochs > settings.epochs else ())]
    return []


def estimate_cost(shape: ProblemShape, settings: NetworkSettings) -> Cost:
    """Estimate the memory and time of training. Raise StudioError for an invalid architecture."""
    row_count, column_count = shape
    widths = settings.get_layer_widths(column_count)
    batch_size = max(1, min(settings.batch_size, row_count))
    if len(widths) < 3:
        raise StudioError(
            "A network needs at least one hidden layer. Give a width, such as 32.",
            Fix("Use linear regression", {"model": "linear"}),
            option="hidden",
        )
    if not settings.activations:
        raise StudioError("Name at least one activation to mix.", option="mix")
    notes = [size.check_network_size(widths)]
    if settings.uncertainty == "dropout" and not settings.dropout:
        text = "With a dropout rate of 0 the passes all agree, so every interval has one width."
        ensemble_fix = Fix("Use a deep ensemble", {"settings": {"uncertainty": "ensemble"}})
        notes.append(Note(text, "info", "Raise the rate, or use an ensemble.", (ensemble_fix,)))
    # Scoring the finished network, and the validation rows' float32 copy.
    scoring_bytes = min(
        CHUNK_BYTES, 16 * min(row_count, MAX_CURVE_ROWS) * max(widths)
    ) + row_count * (column_count + 24)
    member_bytes = 4 * settings.network_count * count_parameters(widths)
    return Cost(
        size.estimate_training_bytes(widths, row_count, batch_size) + scoring_bytes + member_bytes,
        settings.network_count
        * settings.epochs
        * 1.15
        * size.estimate_epoch_seconds(widths, row_count, batch_size),
        notes,
        "Use a smaller network or batch, or fewer rows.",
    )


NETWORK = Family(
    "network",
    "Neural network",
    "Layers of simple units that learn curves and interactions. Strong on large tables of "
    "smooth measurements; slower to train, and harder to explain.",
    NetworkSettings,
    fit_network,
    estimate_cost,
    supports_multi_output=True,
)
