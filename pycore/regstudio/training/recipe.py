"""The training configuration, parsed from flat user options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import msgspec

from regstudio.base.errors import StudioError
from regstudio.base.notes import Fix
from regstudio.base.settings import (
    Settings,
    get_active_settings,
    get_setting_fields,
    parse_settings,
    validate_setting,
)
from regstudio.data.table import Table
from regstudio.models.family import Family
from regstudio.prediction.group_effects import to_hashed_label
from regstudio.prediction.novelty.options import NoveltySettings
from regstudio.prediction.options.run import (
    RUN_GROUPS,
    SETUP_GROUPS,
    EvaluationOptions,
    SeedOptions,
    TargetOptions,
)
from regstudio.prediction.options.search import SearchOptions
from regstudio.prediction.options.split import FIXED_SPLIT, SplitOptions
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.targets.base import TargetKind
from regstudio.prediction.targets.kinds import TARGET_KINDS
from regstudio.training.inference.structure import InferredStructure, infer_structure
from regstudio.training.option_resolution import get_families, resolve_options

DEFAULT_MODEL = "auto"


@dataclass(frozen=True)
class Setup:
    """The options that all models in one comparison share."""

    target_options: TargetOptions
    preprocessing: PreprocessingOptions
    splitting: SplitOptions
    seed_options: SeedOptions
    structure: InferredStructure  # empty unless `splitting` was inferred

    @classmethod
    def from_options(
        cls, options: Mapping[str, Any], table: Table | None = None, models: Sequence[str] = ()
    ) -> Setup:
        """Parse `options`. `table` and `models` determine the target kind if it is not set.

        With `table`, an automatic `split_by` is replaced by the inferred structure. Without it,
        `options` are a recorded recipe, whose encodings are never inferred again.
        """
        options, structure = resolve_options(options, table, models), InferredStructure()
        if not table:
            options.setdefault("infer_encodings", False)
        if options.get("split_by") in (None, "auto"):
            if table and not options.get("split_column"):
                target_options = select_group_options(TargetOptions, options)
                structure = infer_structure(table, parse_settings(TargetOptions, target_options))
                if _has_declared_encoding(options, structure):
                    structure = InferredStructure()
            options = _apply_inferred_split(options, structure.options, table)
        if options.get("assign") and not options.get("split"):
            options["split"] = FIXED_SPLIT
        return cls(**_parse_groups(SETUP_GROUPS, options), structure=structure)

    @property
    def target_kind(self) -> TargetKind:
        return TARGET_KINDS[self.target_options.target_kind]

    def to_options(self) -> dict[str, Any]:
        options = _flatten_groups(self, SETUP_GROUPS)
        if self.splitting.split_by == "group":
            options["assign"] = {to_hashed_label(k): v for k, v in self.splitting.assign.items()}
        return options


@dataclass(frozen=True)
class Recipe:
    """Everything except the data that determines a model."""

    setup: Setup
    family: Family[Any, Any]
    settings: Settings
    search: SearchOptions
    evaluation: EvaluationOptions
    novelty: NoveltySettings

    @classmethod
    def from_options(cls, options: Mapping[str, Any], table: Table | None = None) -> Recipe:
        """Parse and validate flat `options`, inferring defaults from `table`."""
        _reject_unknown_options(options)
        model = options.get("model") or choose_default_model(options)
        options = resolve_options(options, table, [model])
        family = get_families(TARGET_KINDS[options["target_kind"]])[model]
        options = get_family_defaults(family) | options
        settings = parse_settings(family.settings, options.get("settings") or {})
        recipe = cls(
            Setup.from_options(options, table),
            family,
            settings,
            **_parse_groups(RUN_GROUPS, options),
        )
        _reject_unsupported_options(recipe)
        return recipe

    @property
    def needs_calibration(self) -> bool:
        return self.setup.target_kind.is_ordered and self.evaluation.interval == "calibrated"

    def to_options(self) -> dict[str, Any]:
        """Return flat options from which `Recipe.from_options` rebuilds this recipe."""
        model = {
            "model": self.family.id,
            "settings": msgspec.to_builtins(get_active_settings(self.settings)),
        }
        return self.setup.to_options() | model | _flatten_groups(self, RUN_GROUPS)


def _has_declared_encoding(options: Mapping[str, Any], structure: InferredStructure) -> bool:
    """Return whether `options` encode the inferred group column, which makes it a feature."""
    encodings = validate_setting(PreprocessingOptions, "encodings", options.get("encodings", {}))
    is_grouped = structure.options["split_by"] == "group"
    return is_grouped and encodings.get(structure.options["split_column"], "plain") != "plain"


def _apply_inferred_split(
    options: dict[str, Any], inferred: dict[str, Any], table: Table | None
) -> dict[str, Any]:
    """Return `options` with the `inferred` split, unless they name the split column."""
    if column := options.get("split_column"):
        is_date = table and table.kinds.get(str(column)) == "date"
        inferred = {"split_by": "time" if is_date else "group"}
    return options | inferred | ({} if inferred["split_by"] == "group" else {"group_effects": True})


def choose_default_model(options: Mapping[str, Any]) -> str:
    """Return "network" for multiple targets, otherwise DEFAULT_MODEL."""
    target = options.get("target")
    is_multi_target = isinstance(target, list | tuple) and len(target) > 1
    return "network" if is_multi_target or options.get("further_targets") else DEFAULT_MODEL


def _reject_unsupported_options(recipe: Recipe) -> None:
    """Raise StudioError if multiple targets or row weights conflict with the family or search."""
    target_options, family = recipe.setup.target_options, recipe.family
    network_fix = Fix("Use a neural network", {"model": "network", "target_kind": "number"})
    if target_options.further_targets and not family.supports_multi_output:
        message = f"Only a neural network predicts several numbers at once, not {family.name}."
        single_target_fix = Fix(
            f"Predict “{target_options.target}” alone",
            {"target": target_options.target, "further_targets": []},
        )
        raise StudioError(message, network_fix, single_target_fix, option="further_targets")
    if target_options.weights and not family.supports_multi_output:
        message = f"{family.name} would ignore the row weights in “{target_options.weights}”."
        unweighted_fix = Fix("Train without them", {"weights": ""})
        raise StudioError(message, network_fix, unweighted_fix, option="weights")
    if target_options.further_targets and recipe.search.search != "manual":
        message = "A search compares scores for one target, and there are several."
        raise StudioError(message, Fix("Do not search", {"search": "manual"}), option="search")


def get_family_defaults(family: Family[Any, Any]) -> dict[str, Any]:
    """Return the option defaults that `family` overrides."""
    return {"scaling": "min_max"} if family.requires_non_negative else {}


def select_group_options(group: type[Settings], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the items of `options` that are fields of `group`."""
    return {
        field.name: options[field.name]
        for field in get_setting_fields(group)
        if field.name in options
    }


def _parse_groups(
    groups: Mapping[str, type[Settings]], options: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        name: parse_settings(group, select_group_options(group, options))
        for name, group in groups.items()
    }


def _flatten_groups(config: object, groups: Mapping[str, type[Settings]]) -> dict[str, Any]:
    """Return the active settings of the `groups` of `config` as one dict of builtin values."""
    values = {
        key: value
        for name in groups
        for key, value in get_active_settings(getattr(config, name)).items()
    }
    return msgspec.to_builtins(values)


def _reject_unknown_options(options: Mapping[str, Any]) -> None:
    """Raise StudioError for an unknown option name, suggesting the closest valid one."""
    groups = (SETUP_GROUPS | RUN_GROUPS).values()
    valid_names = {"model", "settings"} | {
        field.name for group in groups for field in get_setting_fields(group)
    }
    for name in options.keys() - valid_names:
        matches = get_close_matches(name, valid_names, 1)
        hint = f"Did you mean “{matches[0]}”?" if matches else "Model settings go in “settings”."
        raise StudioError(f"There is no option “{name}”. {hint}")
