"""Detection of faults in a classifier. A finding needs significance and a large effect."""

from collections.abc import Iterator

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_number, format_quoted_list
from regstudio.base.notes import Note
from regstudio.prediction.metrics import METRIC_LABELS
from regstudio.review import recommendations, statistical_tests
from regstudio.review.categorical.confusion import build_confusion_frame
from regstudio.review.categorical.probabilities import compute_confidence
from regstudio.review.findings import MIN_FINDING_ROWS, detect_low_coverage
from regstudio.review.scored_rows import ScoredRows
from regstudio.review.statistical_tests import ONE_SIDED_CRITICAL_Z

_GAP_THRESHOLD = 0.1  # minimum difference in mean error, or between confidence and accuracy
_MIN_CLASS_ROWS = 5


def collect_findings(scored: ScoredRows) -> list[Note]:
    """Return the findings, most severe first.

    Training errors are optimistic, so validation rows, if any, replace training rows.
    """
    if scored.part == "train":
        scored = ScoredRows.from_outcomes(scored.record, scored.outcomes)
    if len(scored) < MIN_FINDING_ROWS:
        return [Note(f"With {scored.row_count_text}, there is too little to look for faults in.")]
    if scored.part == "train":
        return [*_detect_unpredicted_classes(scored), recommendations.NO_VALIDATION_NOTE]
    checks = (
        _detect_no_skill,
        _detect_miscalibration,
        detect_low_coverage,
        _detect_overfitting,
        _detect_unpredicted_classes,
    )
    return [note for check in checks for note in check(scored)] or [
        Note(
            f"No fault stands out from chance on {scored.row_count_text}: no overfitting, false "
            "confidence or neglected level."
        )
    ]


def _detect_no_skill(scored: ScoredRows) -> Iterator[Note]:
    """Yield a critical note unless a loss is at least 2% below the baseline's."""
    kind = scored.target_kind
    scores, baseline = scored.compute_scores(), scored.outcomes.compute_baseline_scores(scored.part)
    # Check every loss: probabilities can be useful even if the majority class is always predicted.
    pairs = [(scores[name], baseline[name]) for name in kind.loss_metrics]
    if any(
        loss is not None and loss < 0.98 * (baseline_loss or 0) for loss, baseline_loss in pairs
    ):
        return
    yield Note(
        f"The model is no better than a guess on {scored.row_count_text}. "
        f"{METRIC_LABELS[kind.primary_loss]}: {format_number(scores[kind.primary_loss] or 0, 3)}, "
        f"against {format_number(baseline[kind.primary_loss] or 0, 3)} for “{kind.baseline_name}”.",
        "critical",
        "The features may not hold the answer: look for others, or try another model.",
    )


def _detect_miscalibration(scored: ScoredRows) -> Iterator[Note]:
    """Yield a note if mean confidence differs significantly from accuracy."""
    if scored.estimate.probabilities is None:
        return
    confidence, is_correct = compute_confidence(scored)
    gap = float((confidence - is_correct).mean())
    if abs(gap) > max(
        _GAP_THRESHOLD,
        ONE_SIDED_CRITICAL_Z
        * statistical_tests.compute_standard_error(
            confidence - is_correct, statistical_tests.assign_clusters(scored)
        ),
    ):
        yield Note(
            f"The model is too {'sure' if gap > 0 else 'unsure'}: it gives its predictions "
            f"{confidence.mean():.0%} on average, and {is_correct.mean():.0%} are right "
            f"on {scored.row_count_text}.",
            "warning",
            "Do not take its probabilities at face value. Try the automatic model.",
        )


def _detect_overfitting(scored: ScoredRows) -> Iterator[Note]:
    """Yield a note if the held-out error is significantly above the training error."""
    training = ScoredRows.from_outcomes(scored.record, scored.outcomes, "train")
    holdout_errors, train_errors = _compute_row_errors(scored), _compute_row_errors(training)
    standard_error = np.hypot(
        statistical_tests.compute_standard_error(
            holdout_errors, statistical_tests.assign_clusters(scored)
        ),
        statistical_tests.compute_standard_error(
            train_errors, statistical_tests.assign_clusters(training)
        ),
    )
    if holdout_errors.mean() - train_errors.mean() <= max(
        _GAP_THRESHOLD, ONE_SIDED_CRITICAL_Z * standard_error
    ):
        return
    gap_text = (
        f"{METRIC_LABELS[scored.target_kind.primary_loss]}: "
        f"{format_number(train_errors.mean(), 3)} on the training rows, but "
        f"{format_number(holdout_errors.mean(), 3)} on {scored.row_count_text}."
    )
    if recommendations.is_low_bias_family(scored.record):
        text = f"{gap_text} Such a gap is usual for this kind of model."
        yield Note(text, advice="Judge it by the second figure.")
    else:
        yield recommendations.build_overfitting_note(
            f"The model is overfitting. {gap_text}", scored
        )


def _detect_unpredicted_classes(scored: ScoredRows) -> Iterator[Note]:
    """Yield a note on classes with `_MIN_CLASS_ROWS` or more rows that are never predicted."""
    counts = build_confusion_frame(scored)
    unpredicted = counts.index[
        (counts.sum(axis=1) >= _MIN_CLASS_ROWS) & (counts.sum() == 0).to_numpy()
    ]
    if len(unpredicted):
        yield Note(
            f"On {scored.row_count_text}, the model never predicts "
            f"{format_quoted_list(unpredicted)}.",
            advice="A rare level is seldom the best guess. If it matters, watch its probability "
            "or add rows of it.",
        )


def _compute_row_errors(scored: ScoredRows) -> Array:
    return scored.target_kind.compute_row_errors(scored.actual, scored.prediction)
