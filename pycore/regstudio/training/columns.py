"""Validation of the selected target, weight and feature columns against a table."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

from msgspec.structs import replace

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.notes import Fix, Note
from regstudio.data.column_selection import select_features
from regstudio.data.table import Table
from regstudio.prediction.targets.base import TargetKind
from regstudio.prediction.targets.kinds import TARGET_KINDS
from regstudio.training.inference.outcome_columns import find_outcome_columns
from regstudio.training.option_resolution import build_target_kind_fix
from regstudio.training.recipe import Setup


def check_target(table: Table, target: str, kind: TargetKind) -> None:
    """Raise StudioError unless `target` is a column whose values are valid for `kind`."""
    if not target:
        raise StudioError("Choose a target: the column to predict.", option="target")
    require_columns(table, [target], "target")
    values = table.frame[target].dropna()
    if not len(values):
        raise StudioError(f"The target “{target}” has no values.", option="target")
    if (column_kind := table.kinds[target]) not in kind.column_kinds:
        fixes = [
            build_target_kind_fix(other_kind)
            for other_kind in TARGET_KINDS.values()
            if column_kind in other_kind.column_kinds
        ]
        raise StudioError(
            f"The target “{target}” holds {'dates' if column_kind == 'date' else 'text'}, such as "
            f"“{values.iloc[0]}”, but the kind of target is “{kind.label}”. Choose another "
            f"{'kind of model or another ' if fixes else ''}column.",
            *fixes,
            option="target",
        )
    kind.check_cells(table, target)


def check_target_options(table: Table, setup: Setup) -> None:
    """Raise StudioError if the target or weight columns of `setup` are invalid for `table`."""
    target_options = setup.target_options
    for target in target_options.targets:
        check_target(table, target, setup.target_kind)
    names = [*target_options.targets, *filter(None, [target_options.weights])]
    if duplicates := [name for name in set(names) if names.count(name) > 1]:
        raise StudioError(
            f"Named twice among the targets and weights: {format_quoted_list(duplicates)}."
        )
    if target_options.weights:
        require_columns(table, [target_options.weights], "weights")
        column = table.frame[target_options.weights]
        is_numeric = table.kinds[target_options.weights] == "number"
        if len(invalid_lines := column.index[~(column >= 0)] if is_numeric else column.index):
            raise StudioError(
                f"A row's weight must be a non-negative number, but "
                f"“{target_options.weights}” has none in line {invalid_lines[0]}.",
                option="weights",
            )


def resolve_features(table: Table, setup: Setup) -> tuple[list[str], list[Note]]:
    """Return the validated feature names and the notes from any automatic selection."""
    target_options = setup.target_options
    target, selected_features = target_options.target, target_options.features
    if selected_features is None:
        features, notes = select_default_features(
            table, target_options.targets, list_reserved_columns(setup)
        )
    else:
        require_columns(table, selected_features, "features")
        features, notes = list(dict.fromkeys(selected_features)), []
    if target_features := [name for name in features if name in target_options.targets]:
        other_features = [name for name in features if name not in target_features]
        raise StudioError(
            f"The target “{target_features[0]}” cannot also be a feature.",
            Fix("Leave it out", {"features": other_features}),
            option="features",
        )
    if ignored := [name for name in features if table.kinds[name] == "ignored"]:
        message = (
            f"Set to be ignored, and so not usable as a feature: {format_quoted_list(ignored)}."
        )
        raise StudioError(message, option="features")
    if not features:
        reasons = "".join(f" {note.text}" for note in notes)
        message = f"There is no feature to predict “{target}” from.{reasons}"
        raise StudioError(message, option="features")
    return list(features), [*setup.structure.notes, *notes]


def list_reserved_columns(setup: Setup) -> list[str]:
    """Return the columns that have another role, and so are not automatic features."""
    splitting, structure = setup.splitting, setup.structure
    # As a feature, a column that identifies each row's group would only let a model memorize it.
    is_label = (
        splitting.split_by in ("group", "regime_holdout") and not structure.keeps_group_feature
    )
    roles = setup.target_options.weights, splitting.split_column if is_label else None
    return [*structure.label_columns, *filter(None, roles)]


def select_default_features(
    table: Table, targets: Sequence[str], reserved: Collection[str] = ()
) -> tuple[list[str], list[Note]]:
    """Return the usable columns that do not look like outcomes, and notes on the excluded ones."""
    features, notes = select_features(table, targets, reserved)
    if set(targets) <= set(table.layout.targets):  # the file's header declares its inputs
        return features, notes
    found = {name for target in targets for name in find_outcome_columns(table, target, features)}
    if not (outcomes := [name for name in features if name in found]):
        return features, notes

    def remove_outcomes(fix: Fix) -> Fix:
        return Fix(fix.label, {"features": [n for n in fix.changes["features"] if n not in found]})

    names = format_quoted_list(outcomes)
    question = Note(
        f"Left out {names}: a column that follows from the other inputs, and adds little to them, "
        "is probably another outcome.",
        "warning",
        "Is it known before the target is? Use it only if so.",
        (Fix(f"Use {names}", {"features": features}),),
        outcomes[0] if len(outcomes) == 1 else None,
    )
    notes = [replace(note, fixes=tuple(map(remove_outcomes, note.fixes))) for note in notes]
    return [name for name in features if name not in found], [question, *notes]


def require_columns(table: Table, names: Iterable[str], option: str) -> None:
    """Raise StudioError for `option` if any of `names` is not a column of `table`."""
    names_by_casefold = {name.casefold(): name for name in table.kinds}
    for name in names:
        if name not in table.kinds:
            matches = get_close_matches(name.casefold(), names_by_casefold, 1)
            hint = f"Did you mean “{names_by_casefold[matches[0]]}”? " if matches else ""
            raise StudioError(
                f"{table.name} has no column “{name}”. {hint}"
                f"Its columns are {format_quoted_list(table.kinds, 30)}.",
                option=option,
            )
