"""Grouping of number inputs that are nearly copies of each other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regstudio.prediction.preprocessing.encoder import InputColumn

MIN_CORRELATION = 0.95
_MIN_ROWS = 10  # fewer independent values often correlate that much
_MAX_COLUMNS = 2_000


def group_near_copies(frame: pd.DataFrame, inputs: Sequence[InputColumn]) -> list[list[str]]:
    """Partition the names of `inputs`, so that the ranks of each pair in a group correlate highly.

    Groups and their members are in the order of `inputs`.
    """
    numbers = [column.name for column in inputs if column.kind == "number"][:_MAX_COLUMNS]
    ranks = frame[numbers].rank().to_numpy(float)
    is_present = (~np.isnan(ranks)).astype(float)
    counts = is_present.sum(axis=0)
    scores = np.nan_to_num((ranks - (counts + 1) / 2) / np.maximum(counts, 1))
    # Each pair is compared in the rows that have both values.
    squares = (scores**2).T @ is_present
    correlations = abs(scores.T @ scores) / np.maximum(np.sqrt(squares * squares.T), 1e-300)
    shared_counts = is_present.T @ is_present
    is_copy = (correlations >= MIN_CORRELATION) & (shared_counts >= max(_MIN_ROWS, len(frame) / 2))

    leaders = np.arange(len(numbers))
    for index in range(len(numbers)):
        for leader in np.unique(leaders[:index][is_copy[index, :index]]):
            if is_copy[index, leaders == leader].all():
                leaders[index] = leader
                break
    leader_names = {name: numbers[leader] for name, leader in zip(numbers, leaders, strict=True)}
    groups: dict[str, list[str]] = {}
    for column in inputs:
        groups.setdefault(leader_names.get(column.name, column.name), []).append(column.name)
    return list(groups.values())
