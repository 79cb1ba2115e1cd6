"""Continued training of a saved network, which fixes most options of the new model."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd
from msgspec import to_builtins
from msgspec.structs import replace

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_list, format_quoted_list
from regstudio.base.notes import Fix
from regstudio.base.settings import Settings, get_setting_fields
from regstudio.data.conventions import ColumnConvention, require_same_units
from regstudio.data.table import Table
from regstudio.models.solvers.network.size import check_network_size
from regstudio.models.solvers.network.weights import OutputActivation
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.options.run import SeedOptions
from regstudio.prediction.options.search import SearchOptions
from regstudio.prediction.options.split import SplitOptions
from regstudio.prediction.predictors.network import DenseLayers, NetworkPredictor
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.record import ParentModel, SourceTable
from regstudio.training.columns import require_columns
from regstudio.training.encoded_columns import get_encoded_kind
from regstudio.training.recipe import Recipe

_ARCHITECTURE_SETTINGS = (
    "hidden",
    "activation",
    "mix",
    "output",
    "density",
    "uncertainty",
    "members",
)
# A weight of 0 counts as pruned, and is never trained. This one changes no prediction.
_NEGLIGIBLE_WEIGHT = 1e-20
_FIXED_OPTION_MESSAGE = "A network that is trained further keeps its own"
_FIXED_SPLIT_MESSAGE = (
    "The network was trained on this table, so its test rows must not change. It keeps its own"
)


def _list_field_names(*groups: type[Settings]) -> list[str]:
    return [field.name for group in groups for field in get_setting_fields(group)]


def build_warm_start_recipe(
    parent: FittedModel, overrides: Mapping[str, Any], table: Table
) -> Recipe:
    """Return the recipe of `parent` with `overrides`, rejecting any that invalidate its weights."""
    network = parent.pipeline.predictor
    if not isinstance(network, NetworkPredictor):
        raise StudioError(
            f"Only a neural network for numbers can be trained further, not {parent.record.name}."
        )
    parent_options = {
        key: value
        for key, value in parent.record.recipe.items()
        if key not in [*_list_field_names(SearchOptions), "folds"]
    }
    parent_options |= {"model": "network", "target": parent.targets, "features": parent.features}
    parent_options.setdefault("settings", _infer_network_settings(network.members[0]))
    parent_options.pop("further_targets", None)
    parent_options["infer_encodings"] = False
    overrides = {name: value for name, value in overrides.items() if value is not None}
    overrides["settings"] = parent_options["settings"] | dict(overrides.get("settings", {}))
    parent_recipe, recipe = (
        Recipe.from_options(parent_options, table),
        Recipe.from_options(parent_options | overrides, table),
    )

    fixed_options = ["model", "target", "further_targets", "features", "transform", "search"]
    _require_unchanged_options(
        parent_recipe.to_options(),
        recipe.to_options(),
        [*fixed_options, *_list_field_names(PreprocessingOptions)],
        _FIXED_OPTION_MESSAGE,
    )
    _require_unchanged_options(
        to_builtins(parent_recipe.settings),
        to_builtins(recipe.settings),
        _ARCHITECTURE_SETTINGS,
        _FIXED_OPTION_MESSAGE,
    )
    if was_trained_on(parent, table.fingerprint):
        _require_unchanged_options(
            parent_recipe.to_options(),
            recipe.to_options(),
            [*_list_field_names(SplitOptions, SeedOptions), "folds"],
            _FIXED_SPLIT_MESSAGE,
        )
    _require_inputs(parent, table)
    return recipe


def _infer_network_settings(layers: DenseLayers) -> dict[str, Any]:
    """Return the settings that best describe `layers`.

    They may be approximate: training reads each unit's activation from `layers`.
    """
    settings: dict[str, Any] = {"hidden": layers.widths[1:-1], "dropout": 0}
    if activations := sorted({name for layer in layers.unit_activations[:-1] for name in layer}):
        settings |= (
            {"activation": "mix", "mix": activations}
            if activations[1:]
            else {"activation": activations[0]}
        )
    if (output := layers.unit_activations[-1][0]) in get_args(OutputActivation):
        settings["output"] = output
    return settings


def _require_unchanged_options(
    old_options: Mapping[str, Any],
    new_options: Mapping[str, Any],
    names: Iterable[str],
    message_prefix: str,
) -> None:
    """Raise StudioError if any of `names` differs between `old_options` and `new_options`."""
    if changed := [name for name in names if old_options.get(name) != new_options.get(name)]:
        raise StudioError(
            f"{message_prefix} {format_quoted_list(changed)}. Omit the changed options.",
            option=changed[0],
        )


def _require_inputs(parent: FittedModel, table: Table) -> None:
    """Raise StudioError unless `table` has the features, column kinds and units of `parent`."""
    require_columns(table, parent.features, "features")
    encodings = parent.record.recipe.get("encodings", {})
    if kinds := {
        column.name: column.kind
        for column in parent.pipeline.preprocessor.inputs
        if get_encoded_kind(table.kinds[column.name], encodings.get(column.name)) != column.kind
    }:
        raise StudioError(
            f"{format_quoted_list(kinds)} in {table.name} is not of the kind that the network "
            "was trained on.",
            Fix("Read it as the network does", {"kinds": kinds}),
            option="kinds",
        )
    conventions = parent.record.habits
    require_same_units(
        table,
        {
            name: conventions.get(name, ColumnConvention())
            for name in [*parent.features, *parent.targets]
        },
    )


def was_trained_on(parent: FittedModel, fingerprint: str) -> bool:
    return any(ancestor.table == fingerprint for ancestor in get_lineage(parent))


def require_same_parts(parent: FittedModel, sources: Mapping[str, SourceTable]) -> None:
    """Raise StudioError unless the same parts as for `parent` come from separate files.

    On the parent's table, adding or removing a part file would change the training rows.
    """
    if parts := (parent.record.sources.keys() ^ sources.keys()) & {"validation", "test"}:
        raise StudioError(
            f"{_FIXED_SPLIT_MESSAGE} choice of a {format_list(sorted(parts))} file, or of none."
        )


def get_lineage(parent: FittedModel) -> tuple[ParentModel, ...]:
    """Return `parent` followed by its ancestors."""
    record = parent.record
    return (
        ParentModel(
            parent.id,
            record.name,
            record.sources["data"].fingerprint,
            record.recipe.get("settings", {}),
        ),
        *record.parents,
    )


def widen_network(
    network: NetworkPredictor, original: Preprocessor, extended: Preprocessor
) -> NetworkPredictor:
    """Return `network` with an input for each indicator that `extended` adds to `original`.

    The new weights give a new category the prediction that it had as an unseen one.
    """
    if len(extended.terms) == len(original.terms):
        return network
    check_network_size([len(extended.terms), *network.members[0].widths[1:]])
    positions, shifts, end = [], [], 0
    for old_encoder, new_encoder in zip(original.encoders, extended.encoders, strict=True):
        old_width, new_width = len(old_encoder.list_terms()), len(new_encoder.list_terms())
        start, end = end, end + old_width
        if added_count := new_width - old_width:
            # The categories of the added slots directly follow those of the parent.
            added = new_encoder.input.categories[len(old_encoder.input.categories) :][:added_count]
            old_x, new_x = np.zeros((added_count, old_width)), np.zeros((added_count, new_width))
            old_encoder.encode_column(pd.Series(added, dtype=object), old_x)
            new_encoder.encode_column(pd.Series(added, dtype=object), new_x)
            shift = np.zeros((added_count, len(original.terms)))
            shift[:, start:end] = old_x - new_x[:, :old_width]
            shifts.append(shift / network.scale)
            positions += [end] * added_count

    def widen_member(member: DenseLayers) -> DenseLayers:
        first_matrix, *other_matrices = member.matrices
        weights = np.vstack(shifts) @ first_matrix[:-1]
        weights[abs(weights) < _NEGLIGIBLE_WEIGHT] = _NEGLIGIBLE_WEIGHT
        first_matrix = np.insert(first_matrix, positions, weights, axis=0)
        return DenseLayers((first_matrix, *other_matrices), member.activation)

    return replace(
        network,
        members=tuple(map(widen_member, network.members)),
        center=np.insert(network.center, positions, 0.0),
        scale=np.insert(network.scale, positions, 1.0),
    )
