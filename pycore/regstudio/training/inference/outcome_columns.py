"""Detection of input columns that behave like further outcomes of the same experiment.

Such a column predicts the target better than any real input, but is unknown when a prediction is
needed. It follows from several other inputs together, and adds little to them.
"""

from collections.abc import Sequence

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.splitmix import sample_indices
from regstudio.data.association import to_numeric_array
from regstudio.data.column_selection import tokenize_name
from regstudio.data.table import Table

_MIN_ROWS, _MAX_ROWS = 15, 200
_MAX_OUTCOMES, _MAX_INPUTS = 3, 20
_MIN_DISTINCT_VALUES = 10
# An error is a mean squared error divided by the variance: 1 − R².
_MAX_DRIVER_ERROR = 0.4  # of the target, from the column alone
_MAX_OUTCOME_ERROR = 0.15  # of the column, from the inputs
_MIN_PROXY_ERROR = 0.05  # of the column, from one quantity; below it, each determines the other
_MAX_FORMULA_ERROR = 5e-4  # a column that is fitted this well was computed from the inputs
# Limits on two ratios of errors, without and with support from the column's name or position.
_MAX_JOINT_RATIO = (0.3, 0.5)  # of the column: from all inputs, over from one quantity
_MAX_LOSS_RATIO = (1.1, 2.0)  # of the target: without the columns, over with them
_PENALTIES = np.logspace(-5, 1, 7)


def find_outcome_columns(table: Table, target: str, features: Sequence[str]) -> list[str]:
    """Return the `features` that would be the main drivers of `target`, but look like outcomes."""
    names = [name for name in features if table.kinds[name] in ("number", "date", "category")]
    if table.kinds[target] != "number" or len(names) < 3:
        return []
    rows = np.flatnonzero(table.frame[target].notna())
    if len(rows) < _MIN_ROWS:
        return []
    sample = table.frame.take(rows[sample_indices(len(rows), _MAX_ROWS)])
    raw = np.column_stack([to_numeric_array(sample[name], table.kinds[name]) for name in names])
    is_category = np.array([table.kinds[name] == "category" for name in names])
    x, y = _standardize_columns(raw), _standardize_columns(sample[[target]].to_numpy(float))[:, 0]
    single_errors = _compute_single_errors(x, is_category, y)
    order = np.argsort(single_errors, kind="stable")[:_MAX_INPUTS]

    def is_driver(index: int) -> bool:
        return (
            table.kinds[names[index]] == "number"
            and single_errors[index] <= _MAX_DRIVER_ERROR
            and len(np.unique(x[:, index])) >= _MIN_DISTINCT_VALUES
        )

    # Outcomes predict each other, so the largest set of leading columns is tested first.
    for count in range(min(_MAX_OUTCOMES, len(order) - 2), 0, -1):
        outcomes, inputs = order[:count], order[count:]
        if not all(map(is_driver, outcomes)):
            continue
        input_names = [names[index] for index in inputs]
        has_hint = all(_has_outcome_hint(table, target, names[i], input_names) for i in outcomes)
        *errors, error_without = _compute_loo_errors(
            x[:, inputs], is_category[inputs], np.column_stack([x[:, outcomes], y])
        )
        if not all(
            _is_joint_effect(x[:, inputs], is_category[inputs], x[:, index], error, has_hint)
            and not _is_formula(raw[:, inputs[~is_category[inputs]]], raw[:, index])
            for index, error in zip(outcomes, errors, strict=True)
        ):
            continue
        (error_with,) = _compute_loo_errors(x[:, order], is_category[order], y[:, None])
        if error_without <= _MAX_LOSS_RATIO[has_hint] * min(error_with, single_errors[order[0]]):
            return [names[index] for index in sorted(outcomes)]
    return []


def _standardize_columns(values: Array) -> Array:
    """Return the columns of `values` with mean 0 and variance 1. Missing values become 0."""
    is_present = ~np.isnan(values)
    values = np.where(is_present, values, 0)
    values = values / np.maximum(abs(values).max(axis=0), 1e-300)  # keeps the squares finite
    centered = (values - values.sum(axis=0) / np.maximum(is_present.sum(axis=0), 1)) * is_present
    return centered / np.maximum(centered.std(axis=0), 1e-12)


def _compute_single_errors(x: Array, is_category: Array, y: Array) -> Array:
    """Return the error of `y` from each column of `x` alone: by a line, or by category means."""
    errors = 1 - (y @ x / len(y)) ** 2
    for index in np.flatnonzero(is_category):
        _, codes, counts = np.unique(x[:, index], return_inverse=True, return_counts=True)
        residuals = y - (np.bincount(codes, y) / counts)[codes]
        residual_dof = len(y) - len(counts)
        errors[index] = residuals @ residuals / residual_dof if residual_dof else 1
    return errors


def _is_joint_effect(
    x: Array, is_category: Array, column: Array, error: float, has_hint: bool
) -> bool:
    """Return whether `column`, with `error` from all of `x`, needs several quantities of `x`."""
    if error > _MAX_OUTCOME_ERROR:
        return False
    proxy_error = _compute_proxy_error(x, is_category, column)
    return proxy_error >= max(_MIN_PROXY_ERROR, error / _MAX_JOINT_RATIO[has_hint])


def _compute_proxy_error(x: Array, is_category: Array, column: Array) -> float:
    """Return the error of `column` from one quantity, as if it were one more sensor for that.

    The quantity is the best column of `x`, or its mean with the columns that correlate with it.
    """
    errors = _compute_single_errors(x, is_category, column)
    correlations = x[:, errors.argmin()] @ x / len(x)
    consensus = x @ (np.sign(correlations) * (correlations**2 > 0.35))
    quantities = (x[:, errors.argmin()], _standardize_columns(consensus[:, None])[:, 0])
    # A cubic allows for sensors with different response curves.
    curve_errors = (_compute_fit_error(np.vander(values, 4), column) for values in quantities)
    return min(float(errors.min()), *curve_errors)


def _compute_fit_error(design: Array, y: Array) -> float:
    """Return the error of a least-squares fit of the standardised `y`, adjusted for its rank."""
    coefficients, _, rank, _ = np.linalg.lstsq(design, y)
    residuals = y - design @ coefficients
    return float(residuals @ residuals / (len(y) - rank)) if rank < len(y) else 1.0


def _is_formula(inputs: Array, column: Array) -> bool:
    """Return whether `column` is a weighted sum, a product of powers or a mixture's balance."""
    values = np.column_stack([inputs, column])[~np.isnan(column)]
    logarithms = np.log(np.where(values > 0, values, np.nan))
    return _is_balance(values) or any(
        scaled[:, -1].any()
        and _compute_fit_error(scaled[:, :-1], scaled[:, -1]) < _MAX_FORMULA_ERROR
        for scaled in map(_standardize_columns, (values, logarithms))
    )


def _is_balance(values: Array) -> bool:
    """Return whether the last column and some others have a nearly fixed total, as in a mixture."""
    scaled = _standardize_columns(values)
    slopes = np.linalg.lstsq(scaled[:, :-1], scaled[:, -1])[0]
    totals = np.nansum(values[:, np.append(slopes < -0.1, True)], axis=1)
    return bool(totals.std() < 0.3 * np.nanstd(values[:, -1]))


def _compute_loo_errors(x: Array, is_category: Array, targets: Array) -> Array:
    """Return the leave-one-out error of kernel ridge regression for each column of `targets`."""
    numbers = x[:, ~is_category]
    kernel, total_distances = 1 + numbers @ numbers.T, np.zeros((len(x), len(x)))
    for column, is_label in zip(x.T, is_category, strict=True):
        differences = column[:, None] - column
        distances = 2.0 * (differences != 0) if is_label else differences**2
        total_distances += distances
        kernel += 0.1 / (1 + distances)  # a curve for each input
    kernel += np.exp(-total_distances / (4 * x.shape[1]))  # interactions
    eigenvalues, vectors = np.linalg.eigh(kernel)
    projected, errors = vectors.T @ targets, []
    for penalty in _PENALTIES:
        inverse = 1 / (np.maximum(eigenvalues, 0) + penalty)
        residuals = vectors @ (inverse[:, None] * projected) / (vectors**2 @ inverse)[:, None]
        errors.append((residuals**2).mean(axis=0))
    return np.min(errors, axis=0)


def _has_outcome_hint(table: Table, target: str, name: str, inputs: Sequence[str]) -> bool:
    """Return whether `name` alone shares a word with `target`, or follows it and all `inputs`."""
    input_tokens = {token for input_name in inputs for token in tokenize_name(input_name)}
    if set(tokenize_name(name)) & set(tokenize_name(target)) - input_tokens:
        return True
    get_index = list(table.kinds).index
    return max(map(get_index, inputs)) < get_index(target) < get_index(name)
