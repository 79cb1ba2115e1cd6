"""Columns whose values name individuals, and the pseudonyms that replace those in saved files."""

from collections.abc import Iterable

import pandas as pd

from regstudio.data.columns import to_codes

_INDIVIDUAL_TOKENS = frozenset(
    {
        *("patient", "subject", "participant", "person", "individual", "respondent", "donor"),
        *("customer", "client", "user", "member", "account", "employee", "student", "pupil"),
        *("specimen", "sample", "animal", "surname", "email", "operator", "inspector"),
    }
)
_LABEL_TOKENS = frozenset(
    {"id", "uid", "uuid", "name", "full", "last", "no", "nr", "number", "code"}
    | {"ref", "label", "first"}
)
# Fewer labels may be those of a factor, such as school subjects or kinds of sample.
MIN_INDIVIDUALS = 10
_PERSONAL_TOKENS = frozenset({"patient", "participant", "person", "customer", "employee", "donor"})
_MIN_PERSONS = 4
_MAX_ROWS_PER_INDIVIDUAL = 10


def has_individual_name(tokens: Iterable[str]) -> bool:
    """Return whether a column name's `tokens` are like "patient", "customer id" or "name"."""
    tokens = {token.removesuffix("s") for token in tokens}
    nouns = tokens - _LABEL_TOKENS
    return nouns <= _INDIVIDUAL_TOKENS and bool(nouns or tokens & {"id", "name"})


def names_individuals(tokens: Iterable[str], column: pd.Series) -> bool:
    """Return whether the column's name `tokens` and its number of labels show individuals."""
    tokens = [token.removesuffix("s") for token in tokens]
    min_count = MIN_INDIVIDUALS if _PERSONAL_TOKENS.isdisjoint(tokens) else _MIN_PERSONS
    return has_individual_name(tokens) and column.nunique() >= min_count


def may_name_individuals(tokens: Iterable[str], column: pd.Series) -> bool:
    """Return whether the column's name `tokens`, or its many small groups, suggest individuals."""
    label_count = column.nunique()
    return has_individual_name(tokens) or (
        label_count >= MIN_INDIVIDUALS and column.count() <= _MAX_ROWS_PER_INDIVIDUAL * label_count
    )


def assign_pseudonyms(column: pd.Series) -> dict[str, str]:
    """Return "group 1", "group 2", … for the labels of `column`, in order of first appearance."""
    codes, labels = to_codes(column)
    ordered_codes = pd.unique(codes[codes >= 0])
    return {labels[code]: f"group {number}" for number, code in enumerate(ordered_codes, 1)}
