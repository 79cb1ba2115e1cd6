"""Split keys: the group, regime or time of each row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_quoted_list
from regstudio.base.memory import iter_chunks
from regstudio.base.notes import Fix, Note
from regstudio.base.splitmix import draw_uniform, sample_indices
from regstudio.base.views import Cell, TableView
from regstudio.data.columns import count_codes, normalize_label, to_codes, to_days, to_numbers
from regstudio.data.reading.dates import is_date_like
from regstudio.prediction.options.split import SplitOptions
from regstudio.prediction.preprocessing.categories import MISSING_LABEL
from regstudio.prediction.preprocessing.numbers import NumberEncoder, fit_number_encoder
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.preprocessor import Preprocessor

_MAX_SAMPLE_CELLS = 200_000  # k-means is fitted on a sample of about this many cells
_KMEANS_RESTARTS, _KMEANS_MAX_ITERATIONS = 8, 100


def find_regimes(
    frame: pd.DataFrame, columns: Sequence[str], regime_count: int, seed: int
) -> tuple[Array, TableView]:
    """Cluster the rows into operating regimes by k-means on the standardized `columns`.

    Return each row's label ("Regime 1" is the largest) and the centroids in the columns' units.
    """
    if not columns:
        message = "Finding regimes needs a feature that is a number. Name a regime column instead."
        raise StudioError(message, option="split_column")
    standard_options = PreprocessingOptions(missing_numbers="mean")
    encoders: list[NumberEncoder] = [
        fit_number_encoder(name, frame[name], standard_options) for name in columns
    ]
    standardize = Preprocessor(encoders=tuple(encoders)).transform
    sample_rows = sample_indices(
        len(frame), max(1000, _MAX_SAMPLE_CELLS // (len(columns) + regime_count)), seed
    )
    points = standardize(frame.iloc[sample_rows])
    fits = (
        _run_kmeans(
            points, _initialize_centroids(points, draw_uniform(regime_count, seed, restart))
        )
        for restart in range(_KMEANS_RESTARTS)
    )
    centroids, _ = min(fits, key=lambda fit: fit[1])

    chunks = iter_chunks(len(frame), 8 * (len(columns) + regime_count))
    nearest = np.concatenate(
        [_find_nearest_centroids(standardize(frame.iloc[rows]), centroids) for rows in chunks]
    )
    sizes = np.bincount(nearest, minlength=regime_count)
    order = np.argsort(-sizes, kind="stable")
    names = np.array([f"Regime {index + 1}" for index in np.argsort(order)], dtype=object)
    means = [
        _compute_regime_means(to_numbers(frame[name]), nearest, regime_count) for name in columns
    ]
    rows: list[list[Cell]] = [
        [names[regime], int(sizes[regime]), *(mean[regime] for mean in means)]
        for regime in order
        if sizes[regime]
    ]
    caption = "The mean of each feature in each regime. The target played no part."
    return names[nearest], TableView(
        "Regime centroids", ["Regime", "Rows", *columns], rows, caption
    )


def _initialize_centroids(points: Array, draws: Array) -> Array:
    """Return k-means++ initial centroids, one for each uniform value in `draws`.

    A point's probability is proportional to its squared distance from the nearest earlier centroid.
    """
    centroids: list[Array] = []
    distances = np.ones(len(points))
    for draw in draws:
        if not distances.any():
            distinct_count = len(centroids)
            fixes = (
                [Fix(f"Find {distinct_count} regimes", {"regimes": distinct_count})]
                if distinct_count > 1
                else []
            )
            message = (
                f"The number features have only "
                f"{format_count(distinct_count, 'distinct combination')} of values, "
                f"too few for {len(draws)} regimes."
            )
            raise StudioError(message, *fixes, option="regimes")
        cumulative = np.cumsum(distances)
        centroid = points[np.searchsorted(cumulative, draw * cumulative[-1], side="right")]
        new_distances = ((points - centroid) ** 2).sum(axis=1)
        distances = np.minimum(distances, new_distances) if centroids else new_distances
        centroids.append(centroid)
    return np.array(centroids)


def _run_kmeans(points: Array, centroids: Array) -> tuple[Array, float]:
    """Minimize the inertia, the sum of squared distances to the centroids, by Lloyd's algorithm.

    `points` has shape (n, d) and `centroids` (k, d). Return the final centroids and the inertia.
    """
    for _ in range(_KMEANS_MAX_ITERATIONS):
        nearest = _find_nearest_centroids(points, centroids)
        sizes = np.bincount(nearest, minlength=len(centroids))[:, None]
        sums = np.column_stack(
            [np.bincount(nearest, coordinate, len(centroids)) for coordinate in points.T]
        )
        previous, centroids = centroids, np.where(sizes, sums / np.maximum(sizes, 1), centroids)
        if ((centroids - previous) ** 2).sum() < 1e-4:
            break
    # The inertia is rounded so that platform-dependent rounding errors cannot select the restart.
    return centroids, round(float(((points - centroids[nearest]) ** 2).sum()), 6)


def _find_nearest_centroids(points: Array, centroids: Array) -> Array:
    # Not shared with novelty's k-means: `compute_squared_norms` rounds differently, which
    # breaks ties differently on gridded data and so changes the split.
    return ((centroids**2).sum(axis=1) - 2 * points @ centroids.T).argmin(axis=1)


def _compute_regime_means(values: Array, regimes: Array, regime_count: int) -> list[float | None]:
    """Return the mean of the non-NaN `values` in each regime, or None if it has none."""
    is_present = ~np.isnan(values)
    sums = np.bincount(regimes[is_present], values[is_present], regime_count).tolist()
    sizes = np.bincount(regimes[is_present], minlength=regime_count).tolist()
    return [total / size if size else None for total, size in zip(sums, sizes, strict=True)]


class RowGroups(NamedTuple):
    """The assignment of rows to groups or regimes."""

    codes: Array  # each row's index into `labels`
    labels: list[str]
    notes: tuple[Note, ...]
    centroids: TableView | None


def read_groups(
    frame: pd.DataFrame, split_options: SplitOptions, seed: int, features: Sequence[str]
) -> RowGroups:
    """Return each row's group, read from the split column or computed by k-means."""
    centroids = None
    if split_options.regimes and split_options.split_column is None:
        numeric_features = [name for name in features if frame[name].dtype.kind in "fiu"]
        regime_labels, centroids = find_regimes(
            frame, numeric_features, split_options.regimes, seed
        )
        column = pd.Series(regime_labels, dtype=object)
    else:
        column = _get_split_column(frame, split_options)
    codes, labels = to_codes(column)

    # "Rig A" and "rig a" are merged: as separate groups, they could leak across the parts.
    used_codes = sorted(
        np.flatnonzero(count_codes(codes, len(labels))).tolist(), key=labels.__getitem__
    )
    group_indices: dict[str, int] = {}
    names: list[str] = []
    group_codes = np.zeros(len(labels) + 1, dtype=np.int32)
    for code in used_codes:
        group_codes[code] = index = group_indices.setdefault(
            normalize_label(labels[code]), len(group_indices)
        )
        if index == len(names):
            names.append(labels[code])

    notes = []
    if len(names) < len(used_codes):
        text = f"Values of “{column.name}” that differ only in case or spacing count as one group."
        notes.append(Note(text, column=column.name))
    if missing_count := int((codes < 0).sum()):
        group_codes[-1] = len(names)
        names.append(MISSING_LABEL)
        text = (
            f"“{column.name}” is empty in {format_count(missing_count, 'row')}, "
            f"kept as the group {MISSING_LABEL}."
        )
        advice = "If these rows belong to other groups, fill them in, or the scores may flatter."
        notes.append(Note(text, "warning", advice, column=column.name))
    return RowGroups(group_codes[codes], names, tuple(notes), centroids)


def is_row_counter(column: pd.Series) -> bool:
    """Return whether `column` holds distinct, nearly consecutive integers, in any order."""
    values = to_numbers(column)
    is_dense = len(values) - 1 <= np.ptp(values) <= 1.1 * len(values)
    return bool(is_dense and not (values % 1).any() and column.is_unique)


def list_replicate_columns(frame: pd.DataFrame, features: Sequence[str]) -> list[str]:
    """Return the `features` in which repeats agree: all but row counters and timestamps."""

    def differs_in_repeats(column: pd.Series) -> bool:
        if column.dtype.kind == "M":
            return column.is_unique
        is_rising = column.dtype.kind == "f" and column.is_monotonic_increasing and column.is_unique
        return is_rising or (column.dtype.kind == "f" and is_row_counter(column))

    return [name for name in features if not differs_in_repeats(frame[name])] or list(features)


def encode_replicates(frame: pd.DataFrame, columns: Sequence[str]) -> Array:
    """Return a code for each distinct combination of `columns`, in order of first appearance."""
    return pd.factorize(pd.util.hash_pandas_object(frame[list(columns)], index=False).to_numpy())[0]


def read_times(
    frame: pd.DataFrame, split_options: SplitOptions
) -> tuple[Array, Array, tuple[Note, ...]]:
    """Return each row's time, a mask of the rows that have one, and a note on the others."""
    if split_options.split_by == "row_order":
        return np.arange(len(frame), dtype=float), np.ones(len(frame), bool), ()
    column = _get_split_column(frame, split_options)
    name = column.name
    if column.dtype.kind in "Mfiu":
        times = to_days(column) if column.dtype.kind == "M" else to_numbers(column)
        has_time = ~np.isnan(times)
    else:
        has_dates = any(is_date_like(str(cell)) for cell in column.dropna().unique()[:100])
        raise StudioError(
            f"A split by time needs dates or numbers, and “{name}” was read as neither.",
            *([Fix(f"Read “{name}” as dates", {"kinds": {name: "date"}})] if has_dates else []),
            option="split_column",
        )
    if has_time.all():
        return times, has_time, ()
    text = (
        f"Left out {format_count(int((~has_time).sum()), 'row')} with no time in “{name}”"
        f"{'' if split_options.split else ' from the scores'}: "
        "they could be later than the test rows."
    )
    return times, has_time, (Note(text, "warning", column=name),)


def _get_split_column(frame: pd.DataFrame, split_options: SplitOptions) -> pd.Series:
    """Return the split column. Raise StudioError if it is unset or not in `frame`."""
    name = split_options.split_column
    if name is None:
        raise _build_missing_column_error(frame, split_options)
    if name not in frame.columns:
        message = (
            f"There is no column “{name}” to split by. "
            f"There are {format_quoted_list(frame.columns)}."
        )
        raise StudioError(message, option="split_column")
    return frame[name]


def _build_missing_column_error(frame: pd.DataFrame, split_options: SplitOptions) -> StudioError:
    """Return the error for an unset `split_column`, with candidate columns as fixes."""
    key_name = {"time": "time", "group": "source"}.get(split_options.split_by, "regime")
    dtype = "datetime" if key_name == "time" else "category"
    candidate_columns = frame.select_dtypes(dtype).columns[:3]
    fixes = [Fix(f"Split by “{name}”", {"split_column": name}) for name in candidate_columns]
    if key_name == "regime":
        fixes.append(Fix("Find 5 regimes", {"regimes": 5}))
    message = f"Choose the column that gives each row's {key_name}."
    return StudioError(message, *fixes, option="split_column")
