"""Resolution of implicit options, such as the target kind, from the table and the models."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_list, format_quoted_list
from regstudio.base.notes import Fix
from regstudio.base.settings import get_setting_fields, validate_setting
from regstudio.data.columns import format_label
from regstudio.data.table import Table
from regstudio.models.family import Family
from regstudio.prediction.options.run import RUN_GROUPS, SETUP_GROUPS, TargetOptions
from regstudio.prediction.targets.base import TargetKind
from regstudio.prediction.targets.kinds import DEFAULT_TARGET_KINDS, TARGET_KINDS


def resolve_options(
    options: Mapping[str, Any], table: Table | None, models: Sequence[str] = ()
) -> dict[str, Any]:
    """Return `options` with inferred values added. Without `table`, assume a numeric target."""
    options = dict(options)
    if isinstance(targets := options.get("target"), list | tuple) and targets:
        options |= {"target": targets[0], "further_targets": targets[1:]}
    if table and options.get("weights") is None:
        options["weights"] = table.layout.weights
    if (class_labels := options.get("levels")) is not None:
        options["levels"] = _normalize_labels(class_labels)
    name = validate_setting(TargetOptions, "target_kind", options.get("target_kind") or "auto")
    kinds_by_model = [get_supported_kinds(model) for model in models]
    if name == "auto":
        target = options.get("target")
        column_kind = table.kinds.get(target, "") if table and isinstance(target, str) else ""
        default_kind = (
            "ordinal"
            if class_labels is not None
            else DEFAULT_TARGET_KINDS.get(column_kind, "number")
        )
        common_kinds = [
            kind.name
            for kind in TARGET_KINDS.values()
            if all(kind in supported_kinds for supported_kinds in kinds_by_model)
        ]
        name = common_kinds[0] if len(common_kinds) == 1 else default_kind
    kind = TARGET_KINDS[name]
    for model, supported_kinds in zip(models, kinds_by_model, strict=True):
        if kind not in supported_kinds:
            raise _build_kind_mismatch_error(model, supported_kinds, kind)
    _reject_unused_options(options, kind)
    return options | {"target_kind": name}


def get_families(kind: TargetKind) -> Mapping[str, Family[Any, Any]]:
    """Return the model families for `kind` by id. They are imported on the first call."""
    from regstudio.models.catalogue import FAMILIES_BY_TARGET_KIND

    return FAMILIES_BY_TARGET_KIND[kind.name]


def get_supported_kinds(model: str) -> list[TargetKind]:
    """Return the target kinds that `model` supports. Raise StudioError if it is unknown."""
    if kinds := [kind for kind in TARGET_KINDS.values() if model in get_families(kind)]:
        return kinds
    available_models = " ".join(
        f"{kind.label}: {', '.join(get_families(kind))}." for kind in TARGET_KINDS.values()
    )
    raise StudioError(f"There is no model “{model}”. {available_models}", option="model")


def build_target_kind_fix(kind: TargetKind) -> Fix:
    return Fix(kind.fix_label, {"target_kind": kind.name, "model": "auto"})


def _normalize_labels(class_labels: Any) -> Any:
    """Format `class_labels` as table labels. TargetOptions rejects a non-list value later."""
    if isinstance(class_labels, set | frozenset):
        raise StudioError("A set has no order. Give the levels as a list.", option="levels")
    if isinstance(class_labels, str) or not isinstance(class_labels, Iterable):
        return class_labels
    return [format_label(label) for label in class_labels]


def _build_kind_mismatch_error(
    model: str, supported_kinds: Sequence[TargetKind], kind: TargetKind
) -> StudioError:
    """Return the error for a `model` that does not support the target kind `kind`."""
    return StudioError(
        f"The model “{model}” supports "
        f"{format_quoted_list(supported.label for supported in supported_kinds)}, but the kind of "
        f"target is “{kind.label}”. The models for that kind are "
        f"{format_list(get_families(kind), 40)}.",
        build_target_kind_fix(kind),
        *(
            Fix(f"Switch to “{supported.label}”", {"target_kind": supported.name, "levels": None})
            for supported in supported_kinds
        ),
        option="model",
    )


def _reject_unused_options(options: Mapping[str, Any], kind: TargetKind) -> None:
    """Raise StudioError if an option that `kind` ignores has a non-default value."""
    for group in (SETUP_GROUPS | RUN_GROUPS).values():
        for field in get_setting_fields(group):
            unused = field.name in kind.unused_options and field.name in options
            if unused and validate_setting(group, field.name, options[field.name]) != field.default:
                raise StudioError(
                    f"{field.label} ({field.name}) would be ignored: it does not apply when the "
                    f"kind of target is “{kind.label}”.",
                    Fix("Leave it out", {field.name: field.default}),
                    option=field.name,
                )
