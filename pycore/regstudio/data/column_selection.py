"""Default selection of the target and feature columns."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_quoted_list
from regstudio.base.notes import Fix, Note
from regstudio.base.splitmix import sample_indices
from regstudio.data.columns import count_codes, is_constant, to_numbers
from regstudio.data.individuals import has_individual_name, names_individuals
from regstudio.data.table import Table

ExclusionReason = Literal["ignored", "empty", "constant", "identifier", "copy", "individuals"]
_EXCLUSION_MESSAGES: dict[ExclusionReason, str] = {
    "copy": "a copy of the target would make the scores false",
    "identifier": "identifiers say nothing about new rows",
    "individuals": "the model's file would hold the names of individuals",
    "constant": "the value is the same in every row",
    "empty": "there are no values",
    "ignored": "set to be ignored",
}
IDENTIFIER_THRESHOLD = 0.9  # minimum distinct fraction; below 1, as duplicate rows repeat an ID

_NAME_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#")
# A name that ends in one of these tokens marks an identifier, even if it is not consecutive.
_ID_TOKENS = frozenset(
    {"id", "uid", "uuid", "rowid", "rownames", "rowname", "idx", "key", "serial"}
)
# A name of only these tokens is a row counter: "Sample no.", but not "cetane no." or "heat index".
_COUNTER_TOKENS = _ID_TOKENS | {
    *("#", "no", "nr", "num", "number", "index", "code", "row", "line", "seq", "sl", "sr"),
    *("obs", "observation", "record", "entry", "case", "item", "instance", "instant", "order"),
    *("sample", "specimen", "subject", "patient", "participant", "run", "trial", "test"),
    *("experiment", "mix", "part", "batch", "lot"),
}
# The placeholder names that the reader and pandas assign to a blank header.
_BLANK_HEADER = re.compile(r"(column|unnamed:)? ?\d*", re.IGNORECASE)
_TARGET_TOKENS = frozenset({"target", "y", "label", "outcome", "response", "output", "result"})
_LIKELY_TARGET_TOKENS = frozenset({"price", "strength", "yield"})


def select_features(
    table: Table, target: str | Sequence[str], reserved: Collection[str] = ()
) -> tuple[list[str], list[Note]]:
    """Return the default features, and notes on the excluded columns.

    Omits `target`, the `reserved` columns (such as a split column) and any with an ExclusionReason.
    """
    targets = [target] if isinstance(target, str) else target
    if set(targets) <= set(table.layout.targets):  # the file's header declares its inputs
        reserved = [*reserved, *table.layout.targets, table.layout.weights or ""]
    exclusions: dict[str, ExclusionReason | None] = {
        name: "copy"
        if any(is_target_copy(table, name, t) for t in targets)
        else find_exclusion_reason(table, name) or _find_privacy_exclusion(table, name)
        for name in table.frame.columns
        if name not in (*targets, *reserved)
    }
    features = [name for name, reason in exclusions.items() if reason is None]
    notes = []
    for excluded_as, message in _EXCLUSION_MESSAGES.items():
        if names := [name for name, reason in exclusions.items() if reason == excluded_as]:
            columns = [name for name, reason in exclusions.items() if reason in (None, excluded_as)]
            fix = Fix(f"Use {format_quoted_list(names, 3)} anyway", {"features": columns})
            notes.append(
                Note(
                    f"Left out {format_quoted_list(names)}: {message}.",
                    fixes=(fix,) if excluded_as in ("identifier", "individuals") else (),
                    column=names[0] if len(names) == 1 else None,
                )
            )
    return features, notes


def suggest_target(table: Table) -> str | None:
    """Return a usable column with a target-like name, or else the last one, preferring numbers."""
    if declared := [name for name in table.layout.targets if name in table.kinds]:
        return declared[0]
    names = [
        name
        for name in reversed(table.frame.columns)
        if table.kinds[name] in ("number", "category")
    ]
    # If columns "x" and "z" exist, "y" is a coordinate rather than a target.
    has_coordinates = {"x", "z"} <= {name.lower() for name in names}

    def get_rank(name: str) -> int:
        tokens = set(tokenize_name(name))
        if tokens & (_TARGET_TOKENS - {"y"}) or (name.lower() == "y" and not has_coordinates):
            return 0
        if tokens & _LIKELY_TARGET_TOKENS:
            return 1
        return 2 if table.kinds[name] == "number" else 3

    return next(
        (
            name
            for name in sorted(names, key=get_rank)
            if find_exclusion_reason(table, name) is None
        ),
        None,
    )


def find_exclusion_reason(table: Table, name: str) -> ExclusionReason | None:
    """Return the reason to exclude column `name` from the features, or None if it is usable."""
    kind, column = table.kinds[name], table.frame[name]
    if kind == "ignored":
        return "ignored"
    if kind == "number":
        return _find_numeric_exclusion(name, column, len(table.kinds))
    codes = column.array.codes if kind == "category" else column.array.factorize()[0]
    counts = count_codes(codes, 0)
    value_count, distinct_count = int(counts.sum()), np.count_nonzero(counts)
    if not value_count:
        return "empty"
    # One label plus missing values, as in a checkbox column, counts as two categories.
    if distinct_count == 1 and (kind == "date" or value_count == len(column)):
        return "constant"
    if kind == "date" or distinct_count < max(5, IDENTIFIER_THRESHOLD * value_count):
        return None
    is_identifier = (
        kind == "category" or has_identifier_name(name) or _has_short_texts(column.dropna())
    )
    return "identifier" if is_identifier else None


def _find_privacy_exclusion(table: Table, name: str) -> ExclusionReason | None:
    has_labels = table.kinds[name] in ("category", "text")
    is_private = has_labels and names_individuals(tokenize_name(name), table.frame[name])
    return "individuals" if is_private else None


def is_target_copy(table: Table, name: str, target: str) -> bool:
    """Return whether column `name` equals `target` wherever both are present (3+ rows)."""
    if table.kinds[name] != table.kinds[target]:
        return False
    first, second = table.frame[name].array, table.frame[target].array
    # Comparing the first 50 rows rejects most pairs early.
    for row_slice in (slice(50), slice(None)):
        left, right = np.asarray(first[row_slice]), np.asarray(second[row_slice])
        both_present = pd.notna(left) & pd.notna(right)
        if (left[both_present] != right[both_present]).any():
            return False
    return bool(both_present.sum() >= 3)


def _find_numeric_exclusion(
    name: str, column: pd.Series, column_count: int
) -> ExclusionReason | None:
    """Return the reason to exclude a numeric column, or None if it is usable."""
    values = to_numbers(column)
    values = values[~np.isnan(values)]
    if not len(values):
        return "empty"
    if is_constant(values.min(), values.max()):
        return "constant"
    return "identifier" if _is_numeric_identifier(name, values, column_count) else None


def _is_numeric_identifier(name: str, values: Array, column_count: int) -> bool:
    """Return whether `values` are row identifiers. Uniqueness needs an ID-like `name` too."""
    tokens = tokenize_name(name)
    is_blank = _BLANK_HEADER.fullmatch(name)
    is_counter = bool(tokens) and _COUNTER_TOKENS.issuperset(tokens)
    if (
        not (is_blank or is_counter or has_identifier_name(name))
        or (values != np.floor(values)).any()
    ):
        return False
    unique_values = np.unique(values)
    if len(unique_values) < max(3, IDENTIFIER_THRESHOLD * len(values)):
        return False
    if has_identifier_name(name) or (is_counter and len(tokens) > 1):
        return True
    # "Column 1", "Test 2" and "Index" can be measurements, so also require counter-like values.
    is_consecutive = np.mean(np.diff(unique_values) == 1) >= IDENTIFIER_THRESHOLD
    is_sorted = name.isalpha() and (np.diff(values) >= 0).all()
    return bool(column_count > 2 and (is_consecutive or is_sorted))


def tokenize_name(name: str) -> list[str]:
    """Split a name such as "sampleID", "Sample no." or "sample_id" into lowercase tokens."""
    return [token.lower() for token in _NAME_TOKEN.findall(name)]


def has_identifier_name(name: str) -> bool:
    return not _ID_TOKENS.isdisjoint(tokenize_name(name)[-1:])


def has_label_name(name: str) -> bool:
    """Return whether `name` is that of an identifier or a counter, such as "Batch no."."""
    tokens = tokenize_name(name)
    is_label = bool(tokens) and (_COUNTER_TOKENS.issuperset(tokens) or has_individual_name(tokens))
    return has_identifier_name(name) or (is_label and not re.search(r"\d", name))


def _has_short_texts(texts: pd.Series) -> bool:
    """Return whether the median word count is below 3, as for codes and names but not free text."""
    return bool(
        np.median([len(text.split()) for text in texts.iloc[sample_indices(len(texts), 200)]]) < 3
    )
