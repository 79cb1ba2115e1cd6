"""Detection of faults in a regression model. A finding needs significance and a large effect."""

from collections.abc import Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_count, format_number, format_quoted_list
from regstudio.base.notes import Note
from regstudio.data.association import compute_centered_ranks
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.predictors.linear import LinearPredictor
from regstudio.review import recommendations, statistical_tests
from regstudio.review.dependence import to_axis_values
from regstudio.review.feature_effects import rank_features
from regstudio.review.figures import format_percent
from regstudio.review.groups import list_groupings
from regstudio.review.scored_rows import ScoredRows
from regstudio.review.statistical_tests import ONE_SIDED_CRITICAL_Z, SIGNIFICANCE_LEVEL

MIN_EXPLAINED_FRACTION = 0.05  # of the squared error; smaller patterns are not reported
_MAX_COLUMNS = 40
_MAX_PAIRED_COLUMNS = 8
_MAX_CATEGORIES = 12
_POLYNOMIAL_DEGREE = 4
PatternCandidate = tuple[tuple[str, ...], Array]  # column names and basis matrix


class ResidualPattern(NamedTuple):
    """Structure in the residuals that the model could have learned."""

    columns: tuple[str, ...]  # empty for the prediction, two for an interaction
    explained_fraction: float  # of the squared error


def find_strongest_pattern(scored: ScoredRows, residual: Array) -> ResidualPattern | None:
    """Return the strongest pattern that is significant after Bonferroni correction, or None."""
    residual = residual - residual.mean()
    if not residual.any():
        return None
    clusters, inflation = (
        statistical_tests.assign_clusters(scored),
        statistical_tests.compute_variance_inflation(scored),
    )
    # Each family gets half of the significance level, so many pairs cannot mask few main effects.
    significant, ranks = [], _compute_feature_ranks(scored)
    for family in (
        list(_generate_main_effects(scored, ranks)),
        list(_generate_interactions(ranks)),
    ):
        for columns, raw_basis in family:
            basis = raw_basis - raw_basis.mean(axis=0)
            p_value = statistical_tests.run_score_test(basis, residual, clusters, inflation)
            if p_value * 2 * len(family) < statistical_tests.SIGNIFICANCE_LEVEL:
                significant.append(
                    ResidualPattern(columns, statistical_tests.compute_adjusted_r2(basis, residual))
                )
    # Prefer a pattern in named columns: it is more informative than one in the prediction.
    patterns = [
        pattern for pattern in significant if pattern.explained_fraction >= MIN_EXPLAINED_FRACTION
    ]
    return max(patterns, key=lambda p: (bool(p.columns), p.explained_fraction), default=None)


def _generate_main_effects(
    scored: ScoredRows, feature_ranks: dict[str, Array]
) -> Iterator[PatternCandidate]:
    """Yield a basis for the prediction, each feature and each grouping.

    The quadratic term is also yielded alone, as it is the most common pattern and a test with one
    degree of freedom has the most power.
    """
    ranks: dict[tuple[str, ...], Array] = {(): compute_centered_ranks(scored.prediction)}
    ranks |= {(name,): values for name, values in feature_ranks.items()}
    for columns, values in ranks.items():
        basis = legvander(values, _POLYNOMIAL_DEGREE)[:, 1:]
        yield columns, basis
        yield columns, basis[:, 1:2]
    for groups in list_groupings(scored, _MAX_CATEGORIES):
        yield (groups.name,), np.eye(len(groups.labels))[groups.codes]


def _generate_interactions(ranks: dict[str, Array]) -> Iterator[PatternCandidate]:
    """Yield the product of ranks for each pair of the first `_MAX_PAIRED_COLUMNS` features."""
    for (first, a), (second, b) in combinations(islice(ranks.items(), _MAX_PAIRED_COLUMNS), 2):
        yield (first, second), (a * b)[:, None]


def _compute_feature_ranks(scored: ScoredRows) -> dict[str, Array]:
    """Return centred ranks of the most important number and date features; 0 where missing."""
    preprocessor = scored.outcomes.pipeline.preprocessor
    inputs = {column.name: column for column in preprocessor.inputs}
    names = [n for n in rank_features(scored.record, preprocessor) if inputs[n].kind != "category"]
    ranks = {}
    for name in names[:_MAX_COLUMNS]:
        values = to_axis_values(scored.get_column(name), inputs[name])
        ranks[name] = compute_centered_ranks(values)
    return ranks


MIN_FINDING_ROWS = 15
_MAX_ROWS = 5_000  # enough to detect any effect that is large enough to report
_MIN_GROUP_ROWS = 5
_OVERFITTING_RATIO = 1.2  # minimum ratio of held-out to training error
_ERROR_RATIO_THRESHOLD = 1.5  # minimum ratio of the mean errors of two sets of rows
_BIAS_THRESHOLD = 0.3  # as a fraction of the RMSE
_COVERAGE_TOLERANCE = 0.02  # allowed shortfall from the confidence level
_ROUNDING_TOLERANCE = 1e-9  # relative to the target; smaller residuals are rounding error


def collect_findings(scored: ScoredRows) -> list[Note]:
    """Return the findings, most severe first.

    Training errors are optimistic, so validation rows, if any, replace training rows.
    """
    if scored.part == "train":
        scored = ScoredRows.from_outcomes(scored.record, scored.outcomes)
    scored = scored.sample_rows(_MAX_ROWS)
    if len(scored) < MIN_FINDING_ROWS:
        return [Note(f"With {scored.row_count_text}, there is too little to look for faults in.")]
    notes, checks = (
        [],
        [
            _detect_no_skill,
            _detect_overfitting,
            _detect_residual_pattern,
            _detect_bias,
            _detect_heteroscedasticity,
            _detect_high_error_group,
            detect_low_coverage,
        ],
    )
    if scored.part == "train":
        notes.append(recommendations.NO_VALIDATION_NOTE)
        # Only a linear model's training residuals are representative of out-of-sample residuals.
        is_linear = isinstance(scored.outcomes.pipeline.predictor, LinearPredictor)
        checks = (
            [
                _detect_no_skill,
                _detect_residual_pattern,
                _detect_heteroscedasticity,
                _detect_high_error_group,
            ]
            if is_linear
            else []
        )
    if abs(scored.residuals).max() > _ROUNDING_TOLERANCE * abs(scored.actual).max():
        notes += [note for check in checks for note in check(scored)]
    severities = ("critical", "warning", "info")
    return sorted(notes, key=lambda note: severities.index(note.severity)) or [
        Note(
            f"No fault stands out from chance on {scored.row_count_text}: no overfitting, "
            "missed pattern, bias, uneven spread or badly served group."
        )
    ]


def _detect_no_skill(scored: ScoredRows) -> Iterator[Note]:
    """Yield a note unless the model is significantly better than the training mean."""
    baseline_residuals = scored.actual - _predict_training_mean(scored)
    gain = baseline_residuals**2 - scored.residuals**2
    clusters = statistical_tests.assign_clusters(scored)
    margin = ONE_SIDED_CRITICAL_Z * statistical_tests.compute_standard_error(gain, clusters)
    # A few outliers can mask a clear gain in squared error, but not in absolute error.
    absolute_gain = abs(baseline_residuals) - abs(scored.residuals)
    has_absolute_gain = (
        absolute_gain.mean()
        > ONE_SIDED_CRITICAL_Z * statistical_tests.compute_standard_error(absolute_gain, clusters)
    )
    if gain.mean() > 0 and (gain.mean() > margin or has_absolute_gain):
        return
    scores_text = (
        f"on {scored.row_count_text} its RMSE is "
        f"{format_number(_compute_rms(scored.residuals), 3)}, and that of always predicting "
        f"the training mean is {format_number(_compute_rms(baseline_residuals), 3)}"
    )
    if gain.mean() > 0.1 * np.mean(baseline_residuals**2) or has_absolute_gain:
        text = f"It is too soon to tell whether the model beats the mean: {scores_text}."
        yield Note(text, advice="More rows would settle it.")
    else:
        yield recommendations.build_no_skill_note(
            f"The model is no better than the mean: {scores_text}.", scored
        )


def _predict_training_mean(scored: ScoredRows) -> Array:
    """Return for each row the mean target of the rows that its prediction was learnt from."""
    dataset = scored.outcomes.dataset
    means = np.full(len(dataset.y), dataset.y[dataset.parts["train"]].mean())
    for train_rows, holdout_rows in dataset.split.folds.get(scored.part, ()):
        means[holdout_rows] = dataset.y[train_rows].mean()
    return means[scored.row_indices]


def _detect_overfitting(scored: ScoredRows) -> Iterator[Note]:
    """Yield a note if held-out errors significantly exceed `_OVERFITTING_RATIO` × training's."""
    training = ScoredRows.from_outcomes(scored.record, scored.outcomes, "train")
    train_residuals, pipeline = training.residuals, scored.outcomes.pipeline
    if isinstance(pipeline, RegressionPipeline) and (
        pipeline.group_effects or pipeline.level_shift
    ):
        # These offsets are not part of the fit whose error is in question.
        inputs = scored.outcomes.dataset.get_inputs(training.row_indices)
        train_residuals = training.actual - pipeline.predict_points(inputs)
    # Use absolute errors, as a few outliers would dominate squared errors.
    # Subtract the median, as a constant offset is bias rather than overfitting.
    holdout_errors, train_errors = (
        abs(errors - np.median(errors)) for errors in (scored.residuals, train_residuals)
    )
    train_errors *= _OVERFITTING_RATIO
    standard_error = np.hypot(
        statistical_tests.compute_standard_error(
            holdout_errors, statistical_tests.assign_clusters(scored)
        ),
        statistical_tests.compute_standard_error(
            train_errors, statistical_tests.assign_clusters(training)
        ),
    )
    if holdout_errors.mean() - train_errors.mean() <= ONE_SIDED_CRITICAL_Z * standard_error:
        return
    gap_text = (
        f"off by {format_number(abs(train_residuals).mean(), 3)} on its training rows, but by "
        f"{format_number(abs(scored.residuals).mean(), 3)} on {scored.row_count_text}"
    )
    if recommendations.is_low_bias_family(scored.record) and not _has_excess_variance(scored):
        text = f"The model is typically {gap_text}. Such a gap is usual for this kind of model."
        yield Note(text, advice="Judge it by the second figure.")
    else:
        verb = "is" if scored.outcomes.dataset.split.is_exchangeable else "may be"
        text = f"The model {verb} overfitting: it is typically {gap_text}."
        yield recommendations.build_overfitting_note(text, scored)


def _has_excess_variance(scored: ScoredRows) -> bool:
    """Return whether shrinking the predictions towards their mean would reduce the error."""
    prediction, residual = _center_values(scored.prediction), _center_values(scored.residuals)
    p_value = statistical_tests.run_score_test(
        prediction[:, None], residual, np.arange(len(scored))
    )
    return bool(
        prediction @ residual < -0.1 * prediction @ prediction and p_value < 2 * SIGNIFICANCE_LEVEL
    )


def _detect_residual_pattern(scored: ScoredRows) -> Iterator[Note]:
    """Yield an underfitting note for the strongest pattern in the residuals, if any."""
    pattern = find_strongest_pattern(scored, _compute_transformed_residuals(scored))
    # Excess variance also correlates residuals with predictions, but it is not underfitting.
    if pattern and (pattern.columns or not _has_excess_variance(scored)):
        columns_text = format_quoted_list(pattern.columns) or "the prediction"
        text = (
            f"The model is underfitting: its errors follow {columns_text}"
            f"{' together' if len(pattern.columns) > 1 else ''}. That pattern is about "
            f"{pattern.explained_fraction:.0%} of the squared error on {scored.row_count_text}."
        )
        yield recommendations.build_pattern_note(text, scored, pattern.columns)


def _detect_bias(scored: ScoredRows) -> Iterator[Note]:
    """Yield a note if the mean and the median residual are both significantly nonzero."""
    if scored.record.recipe["settings"].get("quantile", 0.5) != 0.5:
        return  # a quantile other than the median is biased by design
    residual, clusters = (
        _compute_transformed_residuals(scored),
        statistical_tests.assign_clusters(scored),
    )
    # A model may fit the mean or the median, which differ under skew, so require bias in both.
    signals, ones = (residual, np.sign(residual)), np.ones((len(scored), 1))
    p_value = max(
        statistical_tests.run_score_test(
            ones, signal, clusters, statistical_tests.compute_variance_inflation(scored)
        )
        for signal in signals
    )
    bias = scored.residuals.mean()
    signs_agree = all(signal.sum() * bias > 0 for signal in signals)
    if (
        signs_agree
        and p_value < SIGNIFICANCE_LEVEL
        and abs(bias) > _BIAS_THRESHOLD * _compute_rms(scored.residuals)
    ):
        yield Note(
            f"Predictions are too {'low' if bias > 0 else 'high'}, by "
            f"{format_number(abs(bias), 3)} on average over {scored.row_count_text}.",
            "warning",
            "These rows may differ from the training rows. Add rows like them to training, or a "
            "feature that tells what changed.",
        )


def _detect_heteroscedasticity(scored: ScoredRows) -> Iterator[Note]:
    """Yield a note if the absolute error grows or shrinks with the prediction."""
    absolute_errors = abs(_compute_transformed_residuals(scored))
    if not (trend := _compute_magnitude_trend(scored, absolute_errors)):
        return
    ranks = compute_centered_ranks(scored.prediction)
    low, high = (
        format_number(abs(scored.residuals[tercile]).mean(), 3)
        for tercile in _select_outer_terciles(ranks)
    )
    prefix = "" if scored.transform.name == "none" else "On the transformed scale, "
    text = (
        f"{prefix}{'errors' if prefix else 'Errors'} {'grow' if trend > 0 else 'shrink'} as the "
        f"prediction rises. The model is typically off by {low} for the lowest third of "
        f"{scored.row_count_text}, and by {high} for the highest."
    )
    is_followed = (
        scored.has_bounds
        and _compute_magnitude_trend(scored, _normalize_residuals(scored)) != trend
    )
    yield recommendations.build_variance_note(text, scored, trend > 0, is_followed)


def _compute_magnitude_trend(scored: ScoredRows, absolute_errors: Array) -> int:
    """Return 1 if `absolute_errors` grow with the prediction, −1 if they shrink, otherwise 0."""
    ranks, clusters = (
        compute_centered_ranks(scored.prediction),
        statistical_tests.assign_clusters(scored),
    )
    if (
        statistical_tests.run_score_test(
            ranks[:, None], compute_centered_ranks(absolute_errors), clusters
        )
        >= SIGNIFICANCE_LEVEL
    ):
        return 0
    low, high = (absolute_errors[tercile].mean() for tercile in _select_outer_terciles(ranks))
    return int(high > _ERROR_RATIO_THRESHOLD * low) - int(low > _ERROR_RATIO_THRESHOLD * high)


def _select_outer_terciles(ranks: Array) -> tuple[Array, Array]:
    low, high = np.quantile(ranks, [1 / 3, 2 / 3])
    return ranks <= low, ranks >= high


def _detect_high_error_group(scored: ScoredRows) -> Iterator[Note]:
    """Yield a note for the group whose errors most significantly exceed the other rows'.

    The rank-sum test uses the transformed scale, because under a target transform larger values are
    expected to have larger errors.
    """
    absolute_errors = abs(scored.residuals)
    ranks, tests = (
        compute_centered_ranks(abs(_compute_transformed_residuals(scored))),
        [],
    )
    rank_std = ranks.std(ddof=1)
    splitting = scored.outcomes.dataset.setup.splitting
    for groups in list_groupings(scored):
        if splitting.split_by == "group" and groups.name == splitting.split_column:
            continue  # new groups are expected to differ, and the bounds allow for that
        for label, mask in groups.build_masks().items():
            group_size, other_size = int(mask.sum()), int((~mask).sum())
            if min(group_size, other_size) >= _MIN_GROUP_ROWS and rank_std:
                standard_error = rank_std * np.sqrt(group_size * other_size / len(mask))
                tests.append(
                    (
                        statistical_tests.compute_normal_tail(ranks[mask].sum() / standard_error),
                        groups.name,
                        label,
                        mask,
                    )
                )
    for p_value, name, label, mask in sorted(tests, key=lambda test: test[0]):
        group_error, other_error = absolute_errors[mask].mean(), absolute_errors[~mask].mean()
        if (
            p_value * len(tests) < SIGNIFICANCE_LEVEL
            and group_error > _ERROR_RATIO_THRESHOLD * other_error
        ):
            text = (
                f"Rows where “{name}” is “{label}” are served badly: typically off by "
                f"{format_number(group_error, 3)} ({format_count(int(mask.sum()), 'row')}), "
                f"against {format_number(other_error, 3)} for the rest."
            )
            yield recommendations.build_group_note(text, scored, name, scored.residuals[mask])
            return


def detect_low_coverage(scored: ScoredRows) -> Iterator[Note]:
    """Yield a note if coverage is significantly below the confidence level."""
    pipeline, miss_count = scored.outcomes.pipeline, int(scored.is_outside_interval.sum())
    coverage = 1 - miss_count / len(scored)
    if coverage > scored.confidence_level - _COVERAGE_TOLERANCE:
        return
    calibration = pipeline.calibration
    calibration_size = (
        (calibration.effective_count or len(calibration.scores)) if calibration else None
    )
    if (
        statistical_tests.compute_coverage_p_value(
            miss_count, len(scored), scored.confidence_level, calibration_size
        )
        < SIGNIFICANCE_LEVEL
    ):
        text = (
            f"The {format_percent(scored.confidence_level)} intervals hold only {coverage:.0%} of "
            f"{scored.row_count_text}."
        )
        yield recommendations.build_coverage_note(text, is_calibrated=calibration_size is not None)


def _compute_transformed_residuals(scored: ScoredRows) -> Array:
    transform = scored.transform.transform
    return transform(scored.actual) - transform(scored.prediction)


def _normalize_residuals(scored: ScoredRows) -> Array:
    """Divide each residual by the signed distance from the prediction to the bound on its side."""
    half_width = np.where(scored.residuals > 0, scored.upper, scored.lower) - scored.prediction
    return np.divide(scored.residuals, half_width, out=np.zeros(len(scored)), where=half_width != 0)


def _center_values(values: Array) -> Array:
    return values - values.mean()


def _compute_rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
