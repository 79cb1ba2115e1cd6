"""Splitting of a table into training, validation and test parts, as arrays of row indices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_list, format_quoted_list
from regstudio.base.notes import Fix, Note
from regstudio.base.views import TableView
from regstudio.data.columns import normalize_label
from regstudio.prediction.group_effects import to_hashed_label
from regstudio.prediction.options.split import PART_LABELS, PARTS, Part, SplitOptions
from regstudio.training.splitting.fold_plan import plan_folds
from regstudio.training.splitting.keys import (
    RowGroups,
    encode_replicates,
    list_replicate_columns,
    read_groups,
    read_times,
)
from regstudio.training.splitting.schemes import (
    AnySplitter,
    FoldIndices,
    GroupSplitter,
    RandomSplitter,
    StratifiedSplitter,
    TimeSeriesSplitter,
)

RANDOM_SPLIT_FIX = Fix(
    "Split at random", {"split_by": "random", "split_column": None, "regimes": None, "assign": {}}
)
_EVERY_ROW_TRAINS = (100.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class DataSplit:
    """The ascending row indices of each part. A time split omits rows that have no time."""

    parts: dict[str, Array]
    splitter: AnySplitter = field(default_factory=RandomSplitter)
    row_count: int = 0  # the number of rows that were split, excluding appended part files
    groups: Array | None = None  # each row's source or regime
    centroids: TableView | None = None
    notes: tuple[Note, ...] = ()
    # Without fixed percentages every row trains, and these folds give the other parts' scores.
    folds: dict[str, list[FoldIndices]] = field(default_factory=dict)

    @property
    def scored_parts(self) -> dict[str, Array]:
        """The rows of each non-empty part, including those that folds hold out."""
        return {part: rows for part, rows in self.parts.items() if len(rows)} | {
            part: np.sort(np.concatenate([holdout_rows for _, holdout_rows in folds]))
            for part, folds in self.folds.items()
        }

    @property
    def has_separate_test_rows(self) -> bool:
        """Whether the test folds hold out other rows than the validation folds."""
        test_row = self.folds["test"][0][1][0]
        return not any(test_row in holdout_rows for _, holdout_rows in self.folds["validation"])

    def assign_clusters(self, rows: Array) -> Array:
        """Return a code for each of `rows`. Rows of one group or time block are not independent."""
        splitter = self._select_splitter(rows)
        if isinstance(splitter, RandomSplitter):
            return np.arange(len(rows))
        clusters = np.unique(splitter.keys[rows], return_inverse=True)[1]
        if isinstance(splitter, TimeSeriesSplitter):
            return clusters // max(1, round(clusters.max() ** 0.5 / 2))
        return clusters

    @property
    def is_exchangeable(self) -> bool:
        """Whether a held-out row is exchangeable with a new one, as leave-one-out assumes."""
        return isinstance(self.splitter, RandomSplitter)

    def count_units(self, rows: Array) -> int:
        """Return the number of rows, groups or times in `rows`. Folds and holdouts need two."""
        return self._select_splitter(rows).count_units(rows)

    def make_folds(self, rows: Array, k: int, seed: int) -> list[FoldIndices]:
        """Return `k` (train, holdout) row pairs, or fewer if there are too few units."""
        splitter = self._select_splitter(rows)
        return splitter.make_folds(rows, min(k, self.require_two_units(rows)), seed)

    def split_holdout(self, rows: Array, fraction: float, seed: int) -> FoldIndices:
        """Return non-empty (train, holdout) rows, holding out about `fraction` of `rows`."""
        self.require_two_units(rows)
        is_holdout = (
            self._select_splitter(rows).assign_parts(rows, (1 - fraction, fraction), seed) == 1
        )
        return rows[~is_holdout], rows[is_holdout]

    def require_two_units(self, rows: Array) -> int:
        """Return the number of units in `rows`. Raise StudioError if it is below 2."""
        if (unit_count := self.count_units(rows)) >= 2:
            return unit_count
        splitter = self._select_splitter(rows)
        original_parts = [part[part < self.row_count] for part in self.parts.values()]
        original_rows = np.concatenate(original_parts)
        raise StudioError(
            f"Intervals and cross-validation need at least two {splitter.unit_name}s among the "
            f"training rows, and this split leaves {unit_count}. "
            "Add data, or split it differently.",
            *_suggest_split_fixes(splitter, splitter.count_units(original_rows)),
            option="split",
        )

    def _select_splitter(self, rows: Array) -> AnySplitter:
        """Return the splitter for `rows`: random if any is from a part file, which has no keys."""
        return self.splitter if rows.max(initial=0) < self.row_count else RandomSplitter()


def split_rows(
    frame: pd.DataFrame,
    split_options: SplitOptions,
    seed: int,
    features: Sequence[str] = (),
    strata: Array | None = None,
) -> DataSplit:
    """Split the rows of `frame` as `split_options` specifies.

    `features` are the columns available for clustering into regimes. With `strata`, one code per
    row, a random split and its folds preserve the proportion of each code.
    """
    split = _split_into_parts(frame, split_options, seed, features, strata)
    if split_options.split:
        return split
    rows = split.parts["train"]
    split.require_two_units(rows)
    return replace(
        split,
        parts=split.parts | {"train": np.arange(len(frame))},
        folds=plan_folds(split.splitter, rows, seed),
    )


def _split_into_parts(
    frame: pd.DataFrame,
    split_options: SplitOptions,
    seed: int,
    features: Sequence[str],
    strata: Array | None,
) -> DataSplit:
    rows, percentages = np.arange(len(frame)), split_options.split or _EVERY_ROW_TRAINS
    shares = {part: share for part, share in zip(PARTS, percentages, strict=True) if share}
    if split_options.split_by == "repeats":
        repeats = GroupSplitter(encode_replicates(frame, list_replicate_columns(frame, features)))
        return DataSplit(_divide_rows(repeats, rows, shares, seed), repeats, len(frame))
    if split_options.split_by in ("auto", "random"):
        random_splitter = RandomSplitter() if strata is None else StratifiedSplitter(strata)
        return DataSplit(
            _divide_rows(random_splitter, rows, shares, seed), random_splitter, len(frame)
        )
    if split_options.split_by in ("time", "row_order"):
        times, has_time, notes = read_times(frame, split_options)
        time_splitter = TimeSeriesSplitter(times)
        parts = _divide_rows(time_splitter, rows[has_time], shares, seed)
        return DataSplit(
            parts, time_splitter, len(frame), notes=(*notes, *_build_part_size_notes(parts, shares))
        )

    groups = read_groups(frame, split_options, seed, features)
    notes = groups.notes
    splitter: AnySplitter
    if split_options.split_by == "regime":
        splitter = StratifiedSplitter(groups.codes)
        parts = _divide_rows(splitter, rows, shares, seed)
    else:
        splitter = GroupSplitter(groups.codes)
        parts = _divide_groups(splitter, groups, split_options.assign, shares, seed)
        notes += _build_group_count_notes(splitter, parts)
        notes += () if split_options.assign else _build_part_size_notes(parts, shares)
    labels = np.array(groups.labels, dtype=object)[groups.codes]
    return DataSplit(parts, splitter, len(frame), labels, groups.centroids, notes)


def _divide_rows(
    splitter: AnySplitter, rows: Array, shares: Mapping[Part, float], seed: int
) -> dict[str, Array]:
    """Return the rows of each part. Raise StudioError if there are fewer units than parts."""
    unit_count = splitter.count_units(rows)
    if unit_count < len(shares):
        fixes = _suggest_split_fixes(splitter, unit_count)
        message = (
            f"{format_count(unit_count, splitter.unit_name)} cannot fill "
            f"{format_count(len(shares), 'part')}."
        )
        raise StudioError(f"{message} Add data, or split it differently.", *fixes, option="split")
    part_indices = splitter.assign_parts(rows, list(shares.values()), seed)
    parts = {part: rows[part_indices == index] for index, part in enumerate(shares)}
    return {part: parts.get(part, rows[:0]) for part in PARTS}


def _suggest_split_fixes(splitter: AnySplitter, unit_count: int) -> list[Fix]:
    """Return fixes for a table of `unit_count` units. Calibration folds need two for training."""
    fixes = []
    if unit_count > 2:
        fixes.append(Fix("Do without validation rows", {"split": [70, 0, 30]}))
    if unit_count > 1:
        fixes.append(Fix("Train on every row", {"split": [100, 0, 0]}))
    return fixes if isinstance(splitter, RandomSplitter) else [*fixes, RANDOM_SPLIT_FIX]


def _divide_groups(
    splitter: GroupSplitter,
    groups: RowGroups,
    assign: Mapping[str, Part],
    shares: Mapping[Part, float],
    seed: int,
) -> dict[str, Array]:
    """Return the rows of each part, respecting the explicit assignments in `assign`.

    A validation or test part that is named in `assign` receives no unassigned groups.
    """
    rows = np.arange(len(groups.codes))
    if not assign:
        return _divide_rows(splitter, rows, shares, seed)
    group_parts = np.full(len(groups.labels), -1)
    for label, part in assign.items():
        if part not in shares:
            message = f"“{label}” is assigned to the {part} part, whose share of the split is zero."
            raise StudioError(f"{message} Give that part a share.", option="assign")
        group_parts[_find_group(label, groups.labels)] = PARTS.index(part)
    part_indices = group_parts[groups.codes]
    unassigned_rows = rows[part_indices < 0]
    empty_parts = [part for part in shares if part not in assign.values()]
    unit_count = splitter.count_units(unassigned_rows)
    if unit_count < len(empty_parts):
        raise _build_empty_part_error(empty_parts[unit_count:], shares)
    if unit_count:
        open_shares = {part: shares[part] for part in empty_parts}
        if "train" not in empty_parts and unit_count > len(empty_parts):
            # Rows assigned to "train" count toward its share.
            remaining_share = shares["train"] - 100 * float(np.mean(part_indices == 0))
            open_shares["train"] = max(remaining_share, 1e-9)
        for name, part_rows in _divide_rows(splitter, unassigned_rows, open_shares, seed).items():
            part_indices[part_rows] = PARTS.index(name)
    return {part: rows[part_indices == index] for index, part in enumerate(PARTS)}


def _find_group(label: str, labels: list[str]) -> int:
    """Return the index of `label` in `labels`, falling back to a unique normalized match."""
    if label in labels:
        return labels.index(label)
    matches = [
        index
        for index, candidate in enumerate(labels)
        if normalize_label(candidate) == normalize_label(label)
        or to_hashed_label(candidate) == label
    ]
    if len(matches) != 1:
        message = (
            f"There is no source or regime “{label}” to assign. "
            f"There are {format_quoted_list(labels)}."
        )
        raise StudioError(message, option="assign")
    return matches[0]


def _build_empty_part_error(parts: Sequence[Part], shares: Mapping[Part, float]) -> StudioError:
    """Return the error for `parts` that would receive no group."""
    fixes = []
    if "train" not in parts:
        holdout_shares = [0 if part in parts else shares.get(part, 0) for part in PARTS[1:]]
        fixes.append(
            Fix(
                f"Do without {format_list(parts)} rows",
                {"split": [100 - sum(holdout_shares), *holdout_shares]},
            )
        )
    names = format_list(PART_LABELS[part].lower() for part in parts)
    message = f"No source or regime is left for {names}. Assign one, or leave more unassigned."
    return StudioError(message, *fixes, option="assign")


def _build_part_size_notes(
    parts: Mapping[str, Array], shares: Mapping[Part, float]
) -> tuple[Note, ...]:
    """Return a note if a part differs from its share by more than 5 percentage points."""
    row_count = sum(map(len, parts.values()))
    actual_shares = {part: 100 * len(parts[part]) / row_count for part in PARTS}
    if all(abs(actual_shares[part] - share) <= 5 for part, share in shares.items()):
        return ()
    sizes = " / ".join(f"{share:.0f}" for share in actual_shares.values())
    return (Note(f"The split is {sizes}, as rows that belong together stay in one part."),)


def _build_group_count_notes(
    splitter: GroupSplitter, parts: Mapping[str, Array]
) -> tuple[Note, ...]:
    """Return a note if the test part has only one or two groups."""
    test_group_count = splitter.count_units(parts["test"])
    if not 0 < test_group_count < 3:
        return ()
    text = f"The test rows come from only {format_count(test_group_count, 'group')}."
    return (Note(text, advice="Others may score differently: cross-validation shows how much."),)
