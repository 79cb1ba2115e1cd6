"""Data quality checks that report problems in a table and suggest fixes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_list, format_quoted_list
from regstudio.base.notes import Fix, Note
from regstudio.base.splitmix import draw_permutation, sample_indices
from regstudio.data.association import compute_association, to_numeric_array
from regstudio.data.column_selection import (
    find_exclusion_reason,
    has_identifier_name,
    is_target_copy,
)
from regstudio.data.columns import (
    count_codes,
    format_label,
    is_constant,
    normalize_label,
    to_codes,
    to_numbers,
)
from regstudio.data.reading.sources import build_index_notes
from regstudio.data.table import ColumnFormat, Table
from regstudio.prediction.options.run import TargetOptions
from regstudio.prediction.preprocessing.options import DEFAULT_MAX_LEVELS
from regstudio.training.inference.label_columns import count_sentences
from regstudio.training.inference.placeholders import find_placeholders

_SAMPLE_SIZE = 3000
_LEAKAGE_THRESHOLD = 0.99
_CRITICAL_ROW_COUNT = 10
_DEFAULT_TARGET_OPTIONS = TargetOptions()
_DEFECT_MESSAGES = {
    "ignored": "is set to be ignored",
    "empty": "has no values",
    "constant": "has the same value in every row",
    "identifier": "looks like an identifier",
}


@dataclass(frozen=True, eq=False)
class _ColumnSelection:
    """The table and features under inspection."""

    table: Table
    features: Sequence[str]
    sample_frame: pd.DataFrame  # a sample of the rows, shuffled

    def build_removal_fixes(self, name: str) -> tuple[Fix, ...]:
        other_features = [feature for feature in self.features if feature != name]
        return (Fix(f"Leave out “{name}”", {"features": other_features}),) if other_features else ()

    def get_sample_values(self, name: str) -> Array:
        return to_numeric_array(self.sample_frame[name], self.table.kinds[name])


def check_data_quality(
    table: Table,
    target: str | None,
    features: Sequence[str],
    options: TargetOptions = _DEFAULT_TARGET_OPTIONS,
) -> list[Note]:
    """Return the notes of `check_training_data` and all lesser ones, most severe first.

    If `target` is None, the checks that need a target are skipped.
    """
    selection = _build_selection(table, features)
    notes = [
        *check_training_data(table, target, features, options),
        *_check_row_count(table, target, len(features)),
        *_check_duplicate_rows(table.frame),
    ]
    for name in features:
        if reason := find_exclusion_reason(table, name):
            advice = "It cannot help to predict new rows."
            text = f"“{name}” {_DEFECT_MESSAGES[reason]}."
            notes.append(Note(text, "warning", advice, selection.build_removal_fixes(name), name))
            continue
        notes += _check_missing_rate(selection, name)
        if table.kinds[name] == "category":
            notes += _check_categories(selection, name)
        elif table.kinds[name] == "number":
            notes += _check_numeric_identifier(selection, name)
    if target:
        notes += _check_target_distribution(table, target)
    return sorted(notes, key=lambda note: ("critical", "warning", "info").index(note.severity))


def check_training_data(
    table: Table,
    target: str | None,
    features: Sequence[str],
    options: TargetOptions = _DEFAULT_TARGET_OPTIONS,
) -> list[Note]:
    """Return the notes that a trained model keeps. They include every critical one."""
    notes = build_index_notes(table.source_index)
    if (row_count := _count_usable_rows(table, target)) < _CRITICAL_ROW_COUNT:
        advice = "Scores and bounds are very rough. Add rows before you rely on a model."
        notes.append(Note(_format_row_count(row_count), "critical", advice))
    selection = _build_selection(table, features)
    usable_features = [name for name in features if not find_exclusion_reason(table, name)]
    for name in (target, *options.further_targets) if target else ():
        notes += _check_target_values(table, name, table.frame[name], options)
        notes += _check_leakage(selection, name, usable_features)
    for name in usable_features:
        notes += _check_input_placeholders(table, name)
    return notes


def require_learnable_targets(table: Table, options: TargetOptions, rows: pd.DataFrame) -> None:
    """Raise StudioError if a target has a placeholder, or is constant in the usable `rows`.

    Call this before training, but not to reopen a saved model.
    """
    for name in options.targets:
        for note in _check_target_values(table, name, rows[name], options):
            raise StudioError(str(note), *note.fixes, option="target")


def _build_selection(table: Table, features: Sequence[str]) -> _ColumnSelection:
    rows = sample_indices(len(table.frame), _SAMPLE_SIZE)
    return _ColumnSelection(table, features, table.frame.take(rows[draw_permutation(len(rows), 0)]))


def _count_usable_rows(table: Table, target: str | None) -> int:
    return int(table.frame[target].count()) if target else len(table.frame)


def _format_row_count(row_count: int) -> str:
    return f"Only {format_count(row_count, 'row')} can be used."


def _check_row_count(table: Table, target: str | None, feature_count: int) -> Iterator[Note]:
    """Yield a warning if there are few rows, in total or per feature, but not critically few."""
    row_count = _count_usable_rows(table, target)
    if _CRITICAL_ROW_COUNT <= row_count < 50:
        advice = "Scores and intervals will be rough. Prefer a linear model, or add rows."
        yield Note(_format_row_count(row_count), "warning", advice)
    elif 50 <= row_count < 5 * feature_count:
        advice = "Models can fit noise. Prefer ridge or elastic net, or use fewer features."
        yield Note(
            f"There are only {row_count:,} rows for {feature_count:,} features.", "warning", advice
        )


def _check_duplicate_rows(frame: pd.DataFrame) -> Iterator[Note]:
    """Yield a note on duplicate rows.

    A sample would miss most pairs, so every row is hashed and only equal hashes are compared.
    """
    hashes = np.zeros(len(frame), dtype=np.uint64)
    for _, column in frame.select_dtypes("number").items():
        bits = np.nan_to_num(to_numbers(column) + 0.0).view(np.uint64)  # + 0.0 turns −0 into 0
        hashes = (hashes ^ bits ^ (hashes >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
    is_duplicate = frame[pd.Index(hashes).duplicated(keep=False)].duplicated()
    if duplicate_count := int(is_duplicate.sum()):
        lines = format_list(is_duplicate.index[is_duplicate], 3)
        yield Note(
            f"{format_count(duplicate_count, 'row repeats', 'rows repeat')} an earlier row "
            f"in every column ({'line' if duplicate_count == 1 else 'lines'} {lines}).",
            "warning" if duplicate_count > len(frame) / 100 else "info",
            "Copies on both sides of the split flatter the scores. Keep them only if they are "
            "separate measurements.",
            (Fix("Drop duplicate rows", {"drop_duplicates": True}),),
        )


def _check_missing_rate(selection: _ColumnSelection, name: str) -> Iterator[Note]:
    """Yield a note if column `name` is missing in at least 20% of the rows."""
    missing_rate = float(selection.table.frame[name].array.isna().mean())
    if missing_rate >= 0.2:
        yield Note(
            f"“{name}” is missing in {missing_rate:.0%} of the rows.",
            "warning" if missing_rate >= 0.4 else "info",
            "A model learns little from the values that stand in for them.",
            selection.build_removal_fixes(name),
            name,
        )


def _check_categories(selection: _ColumnSelection, name: str) -> Iterator[Note]:
    """Yield notes on high cardinality and on labels that differ only in case or spacing."""
    codes, labels = to_codes(selection.table.frame[name])
    categories = [labels[code] for code in np.flatnonzero(count_codes(codes, len(labels)))]
    # More levels than `max_levels` are encoded by their effects, and sentences as text.
    has_sparse_levels = max(10, len(codes) / 5) < len(categories) <= DEFAULT_MAX_LEVELS
    if has_sparse_levels and not count_sentences(selection.table.frame[name]):
        effects_fix = Fix("Use each level's shrunken effect", {"encodings": {name: "effects"}})
        yield Note(
            f"“{name}” has {len(categories):,} levels in {len(codes):,} rows.",
            "warning",
            "An indicator for a level with few rows invites overfitting.",
            (effects_fix, *selection.build_removal_fixes(name)),
            name,
        )
    label_counts = Counter(map(normalize_label, categories))
    if variants := sorted(
        (category for category in categories if label_counts[normalize_label(category)] > 1),
        key=normalize_label,
    ):
        text = (
            f"“{name}” has levels that differ only in case or spacing: "
            f"{format_quoted_list(variants, 6)}."
        )
        advice = "They count as different levels. If they mean the same, correct the file."
        yield Note(text, "warning", advice, column=name)


def _check_numeric_identifier(selection: _ColumnSelection, name: str) -> Iterator[Note]:
    """Yield a note for a possible identifier that is too uncertain to exclude automatically."""
    values = to_numbers(selection.table.frame[name])
    if len(values) >= 20 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        advice = "If it is a row number and not a measurement, leave it out."
        yield Note(
            f"“{name}” counts up by one.",
            "warning",
            advice,
            selection.build_removal_fixes(name),
            name,
        )
    elif has_identifier_name(name) and not (values != np.floor(values))[~np.isnan(values)].any():
        group_split = {"split_by": "group", "split_column": name, "regimes": None}
        yield Note(
            f"“{name}” holds numbers, but its name suggests a label that rows share.",
            "warning",
            "If new rows will come from new sources, keep each source in one part of the split.",
            (
                *(
                    Fix(f"Split by “{name}”", group_split | fix.changes)
                    for fix in selection.build_removal_fixes(name)
                ),
                Fix("Treat it as a category", {"kinds": {name: "category"}}),
            ),
            name,
        )


def _check_input_placeholders(table: Table, name: str) -> Iterator[Note]:
    """Yield a warning if the input `name` has values that look like missing-value codes."""
    if table.kinds[name] == "number" and (
        placeholders := find_placeholders(to_numbers(table.frame[name]))
    ):
        text, fix = _describe_placeholders(table, name, placeholders)
        advice = "If that means “no reading”, it will distort the model."
        yield Note(text, "warning", advice, (fix,), name)


def _describe_placeholders(table: Table, name: str, placeholders: list[float]) -> tuple[str, Fix]:
    """Return a sentence on the `placeholders` of column `name`, and a fix that masks them."""
    labels = [format_label(value) for value in placeholders]
    count_text = format_count(int(table.frame[name].isin(placeholders).sum()), "row")
    existing_markers = table.layout.columns.get(name, ColumnFormat()).missing
    markers = {name: "|".join([*existing_markers, *labels])}
    return (
        f"“{name}” is {' or '.join(labels)} in {count_text}, far from its other values.",
        Fix(f"Read {format_list(labels)} as missing", {"missing_in": markers}),
    )


def _check_target_values(
    table: Table, name: str, usable_values: pd.Series, options: TargetOptions
) -> Iterator[Note]:
    """Yield a critical note if the target `name` is empty or constant, or has a placeholder."""
    values, is_numeric = usable_values.dropna(), table.kinds[name] == "number"
    if not len(values) or (
        is_constant(values.min(), values.max()) if is_numeric else values.nunique() == 1
    ):
        defect = "the same value in every usable row" if len(values) else "no values"
        text = f"The target “{name}” has {defect}."
        yield Note(text, "critical", "There is nothing to learn. Choose another.", column=name)
    elif is_numeric and options.target_kind != "class":  # any number can name a class
        suspects = find_placeholders(to_numbers(table.frame[name]))
        if placeholders := [value for value in suspects if value not in options.real_values]:
            text, missing_fix = _describe_placeholders(table, name, placeholders)
            real_fix = Fix(
                "It is a real value" if len(placeholders) == 1 else "They are real values",
                {"real_values": [*options.real_values, *placeholders]},
            )
            advice = "Does that mean “no reading”? A model would learn it as a result."
            yield Note(f"The target {text}", "critical", advice, (missing_fix, real_fix), name)


def _check_target_distribution(table: Table, name: str) -> Iterator[Note]:
    """Yield notes on missing or right-skewed target values."""
    if not table.frame[name].count():
        return
    if missing_count := int(table.frame[name].isna().sum()):
        yield Note(
            f"The target “{name}” is missing in {format_count(missing_count, 'row')}.",
            "warning" if missing_count > len(table.frame) / 20 else "info",
            "Such rows are left out of training and scoring.",
            column=name,
        )
    if table.kinds[name] != "number":
        return
    minimum, median, upper_quantile = np.nanquantile(to_numbers(table.frame[name]), [0, 0.5, 0.95])
    if minimum > 0 and upper_quantile > 5 * median:
        yield Note(
            f"The target “{name}” has a long tail of large values.",
            advice="If errors grow with the target, a logarithm often fits better.",
            fixes=(Fix("Model its logarithm", {"transform": "log"}),),
            column=name,
        )


def _check_leakage(
    selection: _ColumnSelection, target: str, features: Sequence[str]
) -> Iterator[Note]:
    """Yield a note for each feature that copies or nearly determines `target`."""
    kinds = selection.table.kinds
    ordered = ("number", "date")
    y = selection.get_sample_values(target)
    advice = "Unless it is known before the target is, leave it out: the scores would be false."
    for name in features:
        x = selection.get_sample_values(name)
        if is_target_copy(selection.table, name, target):
            text = f"“{name}” is a copy of the target."
            yield Note(text, "critical", advice, selection.build_removal_fixes(name), name)
        elif len(selection.features) > 1:  # a sole feature is expected to determine the target
            score = compute_association(x, y, kinds[name] in ordered, kinds[target] in ordered)
            if score >= _LEAKAGE_THRESHOLD:
                text = f"“{name}” alone nearly determines the target."
                yield Note(text, "warning", advice, selection.build_removal_fixes(name), name)
