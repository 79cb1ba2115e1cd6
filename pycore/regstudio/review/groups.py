"""Grouping of rows by source, regime or category, and per-group scores."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.data.column_selection import tokenize_name
from regstudio.data.columns import to_codes
from regstudio.data.individuals import assign_pseudonyms, may_name_individuals
from regstudio.prediction.preprocessing.categories import MISSING_LABEL
from regstudio.review.scored_rows import ScoredRows
from regstudio.training.dataset import SplitDataset

MAX_GROUPS = 30
_MAX_GROUPINGS = 12
_POOLED_GROUP_LABEL = "(all smaller groups)"


class Grouping(NamedTuple):
    name: str
    codes: Array  # each row's index into `labels`
    labels: list[str]  # the largest group first

    def build_masks(self) -> dict[str, Array]:
        return {label: self.codes == code for code, label in enumerate(self.labels)}


def list_group_columns(dataset: SplitDataset) -> list[str]:
    """Return the valid values of `group_by`: the split's groups, then the categorical columns.

    Columns with 2 to `MAX_GROUPS` categories precede the others.
    """
    category_counts = {
        str(name): len(dtype.categories)
        for name, dtype in dataset.frame.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype) and name != dataset.setup.target_options.target
    }
    columns = sorted(category_counts, key=lambda name: not 2 <= category_counts[name] <= MAX_GROUPS)
    return list(dict.fromkeys([*filter(None, [_get_split_group_name(dataset)]), *columns]))


def group_rows(
    scored: ScoredRows, name: str | None = None, max_groups: int = MAX_GROUPS
) -> Grouping | None:
    """Group the rows by column `name`. Return None if the table has no column to group by.

    All but the `max_groups` largest groups are pooled into one.
    """
    choices = list_group_columns(scored.outcomes.dataset)
    if name and name not in choices:
        hint = (
            f"Choose from {format_quoted_list(choices, 30)}." if choices else "This table has none."
        )
        raise StudioError(f"“{name}” is not a category column. {hint}", option="group_by")
    return _build_grouping(scored, name or choices[0], max_groups) if choices else None


def _build_grouping(scored: ScoredRows, name: str, max_groups: int) -> Grouping:
    """Encode column `name` in descending order of group size, pooling beyond `max_groups`."""
    dataset = scored.outcomes.dataset
    is_split_group = name == _get_split_group_name(dataset)
    column = pd.Series(dataset.split.groups) if is_split_group else dataset.frame[name]
    codes, labels = to_codes(column.take(scored.row_indices))
    if (
        scored.hides_names
        and name not in dataset.feature_kinds
        and (
            (is_split_group and dataset.setup.splitting.split_by == "group")
            or may_name_individuals(tokenize_name(name), column)
        )
    ):
        pseudonyms = assign_pseudonyms(column)
        labels = [pseudonyms.get(label, "") for label in labels]  # an unused label has none
    codes, labels = np.where(codes < 0, len(labels), codes), [*labels, MISSING_LABEL]
    sizes = np.bincount(codes)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    new_codes = np.full(len(sizes), max_groups)
    new_codes[order[:max_groups]] = np.arange(len(order[:max_groups]))
    names = [labels[code] for code in order[:max_groups]] + [_POOLED_GROUP_LABEL] * (
        len(order) > max_groups
    )
    return Grouping(name, new_codes[codes], names)


def list_groupings(scored: ScoredRows, max_groups: int = MAX_GROUPS) -> list[Grouping]:
    """Return the groupings by the first `_MAX_GROUPINGS` group columns."""
    names = list_group_columns(scored.outcomes.dataset)[:_MAX_GROUPINGS]
    return [_build_grouping(scored, name, max_groups) for name in names]


def compute_group_scores(scored: ScoredRows, groups: Grouping) -> pd.DataFrame:
    """Return every metric for each group, in descending order of the primary loss."""
    loss = scored.target_kind.primary_loss
    order = np.argsort(groups.codes, kind="stable")
    group_indices = np.split(order, np.cumsum(np.bincount(groups.codes))[:-1])
    scores = [scored.select_rows(indices).compute_scores() for indices in group_indices]
    table = pd.DataFrame(scores, pd.Index(groups.labels, name=groups.name), dtype=float)
    return table.astype({"rows": int}).sort_values(loss, ascending=False, kind="stable")


def _get_split_group_name(dataset: SplitDataset) -> str | None:
    return (
        None if dataset.split.groups is None else dataset.setup.splitting.split_column or "Regime"
    )
