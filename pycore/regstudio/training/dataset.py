"""The dataset that models share: usable rows, features and a fixed split."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count
from regstudio.base.memory import CHUNK_BYTES
from regstudio.base.notes import Note
from regstudio.data.conventions import ColumnConvention, detect_conventions
from regstudio.data.matching import read_matching_table
from regstudio.data.options import DEFAULT_READER_OPTIONS, ColumnKind
from regstudio.data.reading import TableSource
from regstudio.data.table import Table, restore_source_index
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.metrics import Scores
from regstudio.prediction.options.split import FIXED_SPLIT, SplitOptions
from regstudio.prediction.preprocessing.fitting import find_usable_rows
from regstudio.prediction.preprocessing.labels import Labels
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.target_fitting import (
    check_target_range,
    fit_target_transform,
)
from regstudio.prediction.record import SourceTable
from regstudio.prediction.targets.base import TargetKind
from regstudio.training.columns import check_target_options, resolve_features
from regstudio.training.data_checks import check_training_data, require_learnable_targets
from regstudio.training.encoded_columns import check_encodings, convert_columns
from regstudio.training.inference.encodings import infer_encodings
from regstudio.training.recipe import Setup
from regstudio.training.splitting.split import RANDOM_SPLIT_FIX, DataSplit, split_rows

_ENTRY_OVERHEAD_BYTES = 100_000  # added per cache entry, because only arrays report `nbytes`


class FoldCache:
    """A cache of the fold preprocessors and matrices that the models of one dataset share.

    Its capacity is CHUNK_BYTES, so the matrices of a large table are not cached.
    """

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._free_bytes = CHUNK_BYTES

    def get[T](self, key: tuple[Hashable, ...], compute_value: Callable[[], T]) -> T:
        """Return the value cached for `key`, or compute it and cache it if it fits."""
        if key in self._values:
            return self._values[key]
        value = compute_value()
        key_bytes = sum(len(part) for part in key if isinstance(part, bytes))
        size = key_bytes + getattr(value, "nbytes", 0) + _ENTRY_OVERHEAD_BYTES
        if size <= self._free_bytes:
            self._values[key] = value
            self._free_bytes -= size
        return value

    def __reduce__(self) -> tuple[type[FoldCache], tuple[()]]:
        """Pickle as an empty cache, so that no entries are sent to another process."""
        return FoldCache, ()


MIN_TRAINING_ROWS = 3
# Maps "validation" or "test" to the source and name of a separate file for that part.
PartFiles = Mapping[str, tuple[TableSource, str | None]]


@dataclass(frozen=True, eq=False)
class SplitDataset:
    """The usable rows of a table, with their features, targets and split."""

    setup: Setup
    frame: pd.DataFrame  # the usable rows, indexed by their line in the file
    feature_kinds: dict[str, ColumnKind]
    split: DataSplit
    sources: dict[str, SourceTable]
    notes: tuple[Note, ...]
    labels: Labels | None = None  # for an ordinal or categorical target
    conventions: dict[str, ColumnConvention] = field(default_factory=dict)
    parent_model: FittedModel | None = None  # the network to warm-start from
    is_parent_training_data: bool = False
    source_indexes: dict[str, pd.Index | None] = field(default_factory=dict)  # keyed as `sources`
    # The preprocessing options that inference has resolved, as a recipe records them.
    encoding_options: dict[str, Any] = field(default_factory=dict)

    @property
    def resolved_options(self) -> dict[str, Any]:
        """The options that replace automatic ones in a recorded recipe."""
        return self.encoding_options | {"features": list(self.feature_kinds)}

    @cached_property
    def preprocessing(self) -> PreprocessingOptions:
        return msgspec.structs.replace(self.setup.preprocessing, **self.encoding_options)

    @property
    def target_kind(self) -> TargetKind:
        return self.setup.target_kind

    @property
    def class_labels(self) -> tuple[str, ...]:
        return self.labels.names if self.labels else ()

    @cached_property
    def y(self) -> Array:
        """The target values, or each row's class index if the target has labels."""
        column = self.frame[self.setup.target_options.target]
        return (
            self.labels.encode_ranks(column).astype(np.int32)
            if self.labels
            else column.to_numpy(float)
        )

    @cached_property
    def parts(self) -> dict[str, Array]:
        """The row indices of each non-empty part."""
        return {name: rows for name, rows in self.split.parts.items() if len(rows)}

    @property
    def output_datasets(self) -> list[SplitDataset]:
        options = self.setup.target_options
        return [*map(self.select_target, options.targets)] if options.further_targets else [self]

    def select_target(self, target: str) -> SplitDataset:
        """Return a dataset with the same rows and split, and `target` as its only target."""
        options = msgspec.structs.replace(
            self.setup.target_options, target=target, further_targets=()
        )
        return replace(self, setup=replace(self.setup, target_options=options))

    def get_sample_weight(self, rows: Array) -> Array | None:
        """Return the weights of `rows`, scaled to mean 1. Part file rows have equal weights."""
        if not (column := self.setup.target_options.weights):
            return None
        weights = self.frame[column].take(rows).fillna(1).to_numpy(float)
        return weights / weights.mean()

    def compute_numeric_target(self, rows: Array) -> Array:
        """Return the transformed target, the ranks of levels, or 1 for the modal class."""
        y = self.y[rows]
        if not self.labels:
            return fit_target_transform(y, self.setup.target_options.transform).transform(y)
        return (y if self.target_kind.is_ordered else y == np.bincount(y).argmax()).astype(float)

    def get_target_series(self) -> pd.Series:
        """Return the target column, as a Categorical in label order if the target has labels."""
        values = (
            pd.Categorical.from_codes(self.y, pd.Index(self.class_labels))
            if self.labels
            else self.y
        )
        return pd.Series(values, name=self.setup.target_options.target)

    def score_predictions(self, rows: Array, predictions: Sequence[Any]) -> Scores:
        """Return the point scores for `rows`. `predictions` is a sequence of batches."""
        return self.target_kind.score_predictions(self.y[rows], predictions, len(self.class_labels))

    def restore_index(self, frame: pd.DataFrame, part: str) -> pd.DataFrame:
        """Return `frame`, indexed by lines of `part`, with the index of a source DataFrame."""
        return restore_source_index(
            frame, self.source_indexes.get(part, self.source_indexes["data"])
        )

    def get_inputs(self, rows: Array) -> pd.DataFrame:
        return self._feature_frame.take(rows)

    @cached_property
    def _feature_frame(self) -> pd.DataFrame:
        return self.frame[list(self.feature_kinds)]

    @cached_property
    def fold_cache(self) -> FoldCache:
        return FoldCache()


def build_training_dataset(
    table: Table, setup: Setup, part_files: PartFiles | None = None
) -> SplitDataset:
    """Build the dataset of a new model. Raise StudioError if a target cannot be learnt."""
    dataset = build_dataset(table, setup, part_files)
    require_learnable_targets(table, setup.target_options, dataset.frame[: dataset.split.row_count])
    return dataset


def build_dataset(table: Table, setup: Setup, part_files: PartFiles | None = None) -> SplitDataset:
    """Validate `table` against `setup`, drop unusable rows, split it and append `part_files`."""
    target, part_files = setup.target_options.target, part_files or {}
    targets = setup.target_options.targets
    check_target_options(table, setup)
    check_encodings(table, setup.preprocessing)
    features, notes = resolve_features(table, setup)
    notes += check_training_data(table, target, features, setup.target_options)
    split_options = _exclude_file_parts(setup.splitting, part_files)
    table.require_unambiguous(
        [
            *targets,
            *features,
            *filter(None, [split_options.split_column, setup.target_options.weights]),
        ]
    )
    kinds = {name: table.kinds[name] for name in features}

    frame = _drop_unusable_rows(table.frame, table.name, kinds, setup, notes)
    _require_rows(len(frame), table)
    labels = setup.target_kind.build_labels(frame[target], setup.target_options)
    strata = labels.encode_ranks(frame[target]).astype(np.int32) if labels else None
    split = split_rows(frame, split_options, setup.seed_options.seed, features, strata)
    _require_rows(len(split.parts["train"]), table)
    if split.folds:
        split = _remove_unusable_folds(split, strata, table)
    defaults, options = map(msgspec.to_builtins, (DEFAULT_READER_OPTIONS, table.reading))
    reading = {name: value for name, value in options.items() if value != defaults[name]}
    reading = msgspec.json.decode(msgspec.json.encode(reading))  # as a package gives it back
    sources = {"data": SourceTable(table.name, table.fingerprint, len(table.frame), reading)}
    source_indexes = {"data": table.source_index}
    conventions = detect_conventions(table, [*features, *targets])
    for part, (source, name) in part_files.items():
        matched = read_matching_table(table, source, name, [*features, *targets])
        notes += [
            msgspec.structs.replace(note, text=f"{matched.table.name}: {note.text}", fixes=())
            for note in matched.table.notes
            if note.severity != "info" and note.column in (None, *matched.column_mapping.values())
        ]
        setup.target_kind.check_cells(matched.table, matched.column_mapping[target])
        part_frame = _drop_unusable_rows(matched.frame, matched.table.name, kinds, setup, notes)
        if not len(part_frame):
            raise StudioError(f"{matched.table.name} has no row with a value for “{target}”.")
        sources[part] = SourceTable(
            matched.table.name, matched.table.fingerprint, len(matched.frame)
        )
        source_indexes[part] = matched.table.source_index
        split = _append_part(split, part, len(frame), len(part_frame), matched.table.name)
        train_frame = frame.take(split.parts["train"])
        notes += _build_overlap_notes(train_frame, part_frame, matched.table.name)
        frame = pd.concat([frame, part_frame])
        frame = frame.astype(
            {feature: "category" for feature, kind in kinds.items() if kind == "category"}
        )
        labels = setup.target_kind.build_labels(frame[target], setup.target_options)
    notes += [Note(labels.format_order(), column=target)] if labels else []
    dataset = SplitDataset(
        setup,
        frame,
        kinds,
        split,
        sources,
        (*notes, *split.notes),
        labels,
        conventions,
        source_indexes=source_indexes,
    )
    return _resolve_encodings(dataset)


def _resolve_encodings(dataset: SplitDataset) -> SplitDataset:
    """Return `dataset` with the encodings that its training rows support, and columns to match.

    A split that holds out no row asks for the textbook fit, so nothing is inferred for it.
    """
    setup, rows, notes = dataset.setup, dataset.parts["train"], list(dataset.notes)
    options = setup.preprocessing
    if options.infer_encodings and len(dataset.split.scored_parts) > 1:
        has_one_score = dataset.target_kind.is_ordered or len(dataset.class_labels) == 2
        options, encoding_notes = infer_encodings(
            dataset.get_inputs(rows),
            dataset.feature_kinds,
            dataset.compute_numeric_target(rows),
            dataset.split.assign_clusters(rows),
            options,
            setup.splitting.split_column,
            has_one_score and not setup.target_options.further_targets,
        )
        notes += encoding_notes
    frame, kinds = convert_columns(dataset.frame, dataset.feature_kinds, options)
    resolved = {
        "infer_encodings": False,
        "encodings": options.encodings,
        "missing_indicators": options.missing_indicators,
    }
    return replace(
        dataset, frame=frame, feature_kinds=kinds, notes=tuple(notes), encoding_options=resolved
    )


def _drop_unusable_rows(
    frame: pd.DataFrame, name: str, kinds: dict[str, ColumnKind], setup: Setup, notes: list[Note]
) -> pd.DataFrame:
    """Return `frame` without its unusable rows, and append the reasons to `notes`."""
    targets = setup.target_options.targets
    reasons = {f"no value for “{target}”": frame[target].isna().to_numpy() for target in targets}
    if setup.target_options.weights in frame:
        reasons["a weight of 0"] = frame[setup.target_options.weights].to_numpy() == 0
    if setup.target_options.drop_duplicates:
        reasons["the same as an earlier row"] = frame.duplicated().to_numpy()
    is_usable = np.ones(len(frame), bool)
    for reason, is_unusable in reasons.items():
        if drop_count := int((is_unusable & is_usable).sum()):
            notes.append(Note(f"Left out {format_count(drop_count, 'row')} of {name}: {reason}."))
        is_usable &= ~is_unusable
    frame = frame if is_usable.all() else frame[is_usable]
    is_complete, exclusion_notes = find_usable_rows(frame[list(kinds)], kinds, setup.preprocessing)
    notes.extend(exclusion_notes)
    frame = frame if is_complete.all() else frame[is_complete]
    for target in targets:
        check_target_range(
            frame[target].to_numpy(), setup.target_options.transform, frame.index.to_numpy()
        )
    return frame


def _build_overlap_notes(
    train_frame: pd.DataFrame, part_frame: pd.DataFrame, name: str
) -> list[Note]:
    """Return a note if a part file repeats training rows well above their duplicate rate."""
    train_hashes, part_hashes = (
        pd.util.hash_pandas_object(rows[part_frame.columns], index=False)
        for rows in (train_frame, part_frame)
    )
    is_repeated = part_hashes.isin(train_hashes)
    if is_repeated.mean() <= train_hashes.duplicated(keep=False).mean() + 0.1:
        return []
    text = (
        f"{name} repeats training rows in {is_repeated.sum():,} of its "
        f"{format_count(len(part_frame), 'row')}."
    )
    return [Note(text, "critical", "Its scores are too good: use rows that training lacks.")]


def _require_rows(row_count: int, table: Table) -> None:
    """Raise StudioError if `row_count` is below MIN_TRAINING_ROWS."""
    if row_count < MIN_TRAINING_ROWS:
        raise StudioError(
            f"Too few rows: of the {format_count(len(table.frame), 'row')} in {table.name}, "
            f"{row_count} would be left to train on, and a model needs "
            f"at least {MIN_TRAINING_ROWS}.",
            option="split",
        )


def _remove_unusable_folds(split: DataSplit, strata: Array | None, table: Table) -> DataSplit:
    """Return `split` without the folds that have too few rows or only one class to learn from."""
    _require_rows(min(len(split.parts["train"]) - 2, len(split.folds["test"][-1][0])), table)
    folds = {
        part: [
            (train_rows, holdout_rows)
            for train_rows, holdout_rows in pairs
            if len(train_rows) >= MIN_TRAINING_ROWS
            and (strata is None or np.ptp(strata[train_rows]))
        ]
        for part, pairs in split.folds.items()
    }
    if not all(folds.values()):
        raise StudioError(
            "With this split, no fold has rows of two levels to learn from.",
            RANDOM_SPLIT_FIX,
            option="split_by",
        )
    # Both parts must hold out the same rows, unless they share none.
    is_uneven = any(len(folds[part]) < len(split.folds[part]) for part in folds)
    if is_uneven and not split.has_separate_test_rows:
        folds["test"] = folds["validation"]
    usable_split = replace(split, folds=folds)
    omitted_rows = np.setdiff1d(split.scored_parts["test"], usable_split.scored_parts["test"])
    if strata is None or set(strata[omitted_rows]) <= set(
        strata[usable_split.scored_parts["test"]]
    ):
        return usable_split
    note = Note(
        f"The scores leave out {format_count(len(omitted_rows), 'row')}, with all rows of one "
        "class: held out together, they leave nothing to learn that class from.",
        "critical",
        "So the scores say nothing about that class. Add rows of it from other groups or times.",
    )
    return replace(usable_split, notes=(*split.notes, note))


def _exclude_file_parts(split_options: SplitOptions, part_files: PartFiles) -> SplitOptions:
    """Return the options with the share of each part in `part_files` moved to training."""
    _, validation, test = split_options.split or FIXED_SPLIT
    if "validation" not in part_files and "test" not in part_files:
        return split_options
    validation *= int("validation" not in part_files)
    test *= int("test" not in part_files)
    return msgspec.structs.replace(split_options, split=(100 - validation - test, validation, test))


def _append_part(split: DataSplit, part: str, start: int, row_count: int, name: str) -> DataSplit:
    groups = (
        None if split.groups is None else np.append(split.groups, np.full(row_count, name, object))
    )
    return replace(
        split, parts=split.parts | {part: np.arange(start, start + row_count)}, groups=groups
    )
