"""The folds that score a model which is then fitted on every row.

| Table | Validation | Test |
| --- | --- | --- |
| Under MIN_UNITS_FOR_TEST_ROWS rows or groups | every row | every row, in other folds |
| Under MIN_ROWS_FOR_ONE_FIT rows | up to 3 of 5 folds | up to 2 others |
| Larger | a tenth | another tenth, from the same fit |
| In time order | the later blocks, each from all before it | the same |
"""

import math

from regstudio.base.arrays import Array
from regstudio.base.splitmix import sample_indices
from regstudio.training.splitting.schemes import AnySplitter, FoldIndices, TimeSeriesSplitter

MIN_UNITS_FOR_TEST_ROWS, MIN_ROWS_FOR_ONE_FIT = 500, 8_000
# Up to this many units, a fit on 80% of them is so much worse that scores would be pessimistic.
MAX_UNITS_FOR_TEN_FOLDS = 60
MAX_ROWS_FOR_SECOND_PASS = 2_000
SUFFICIENT_VALIDATION_ROWS, SUFFICIENT_TEST_ROWS, MAX_HOLDOUT_ROWS = 1_200, 600, 5_000
_SECOND_PASS_SEED_OFFSET = 2**31


def plan_folds(splitter: AnySplitter, rows: Array, seed: int) -> dict[str, list[FoldIndices]]:
    """Return the (train, holdout) pairs of the validation and test parts."""
    unit_count = splitter.count_units(rows)
    if isinstance(splitter, TimeSeriesSplitter):
        # The first fold needs enough rows to be representative of the final fit.
        block_count = 6 if len(rows) >= 100 else 5
        validation = test = splitter.chain_forward(rows, [10 - block_count, *[1] * block_count])
    elif unit_count < MIN_UNITS_FOR_TEST_ROWS:
        is_small = len(rows) <= MAX_ROWS_FOR_SECOND_PASS
        fold_count = min(
            unit_count, 10 if unit_count <= MAX_UNITS_FOR_TEN_FOLDS and is_small else 5
        )
        validation = test = splitter.make_folds(rows, fold_count, seed)
        if is_small and fold_count < unit_count:
            test = splitter.make_folds(rows, fold_count, seed + _SECOND_PASS_SEED_OFFSET)
    elif len(rows) < MIN_ROWS_FOR_ONE_FIT:
        folds = splitter.make_folds(rows, 5, seed)
        validation = folds[:3][: math.ceil(5 * SUFFICIENT_VALIDATION_ROWS / len(rows))]
        test = folds[3:][: math.ceil(5 * SUFFICIENT_TEST_ROWS / len(rows))]
    else:
        fraction = min(0.1, MAX_HOLDOUT_ROWS / len(rows))
        parts = splitter.assign_parts(rows, (1 - 2 * fraction, fraction, fraction), seed)
        train_rows = rows[parts == 0]
        validation, test = [(train_rows, rows[parts == 1])], [(train_rows, rows[parts == 2])]
    return {"validation": _limit_holdouts(validation), "test": _limit_holdouts(test)}


def _limit_holdouts(folds: list[FoldIndices]) -> list[FoldIndices]:
    """Return `folds` with a sample of their holdout rows, if those are more than a score needs."""
    max_rows = 2 * MAX_HOLDOUT_ROWS // max(len(folds), 2)
    return [(train, holdout[sample_indices(len(holdout), max_rows)]) for train, holdout in folds]
