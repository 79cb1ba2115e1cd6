"""Advice and fixes for each finding, based on the model and its training options."""

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.notes import Fix, Note
from regstudio.prediction.predictors.linear import LinearPredictor
from regstudio.prediction.record import Record
from regstudio.review.scored_rows import ScoredRows

NO_VALIDATION_NOTE = Note(
    "There are no validation rows, so overfitting cannot be seen here.",
    advice="Hold some rows out, or cross-validate.",
    fixes=(Fix("Cross-validate with 5 folds", {"folds": 5}),),
)
_FOREST_FIX = Fix("Use a random forest", {"model": "forest"})
_BOOSTING_FIX = Fix("Use gradient-boosted trees", {"model": "boosting"})
# These families fit the training rows closely by design, which alone is not overfitting.
_LOW_BIAS_FAMILIES = ("forest", "boosting", "adaboost", "knn", "svm", "gp", "auto")


def is_low_bias_family(record: Record) -> bool:
    return record.recipe["model"] in _LOW_BIAS_FAMILIES


def build_no_skill_note(text: str, scored: ScoredRows) -> Note:
    """Return a critical note for a model that is no better than the baseline."""
    advice = "The features may not hold the answer: look for others that bear on the target."
    if _is_linear(scored):
        advice += " Or the relationship may not be a straight line."
    return Note(text, "critical", advice, (_BOOSTING_FIX,) if _is_linear(scored) else ())


def build_overfitting_note(text: str, scored: ScoredRows) -> Note:
    """Return a warning with fixes that regularise the model."""
    settings, model = scored.record.recipe["settings"], scored.record.recipe["model"]
    advice, fixes = "Use a simpler model, fewer features or more rows.", []
    if not scored.outcomes.dataset.split.is_exchangeable:
        advice += " With this split, the gap may also mean that the held-out rows are different."
    for name, noun in (("min_leaf", "rows to a leaf"), ("neighbours", "neighbours")):
        if name in settings and (new_value := max(5, 2 * settings[name])) <= 50:
            fixes.append(Fix(f"Use {new_value} {noun}", {"settings": {name: new_value}}))
    if model == "tree":
        fixes.append(_FOREST_FIX)
    elif _is_linear(scored) and model != "elastic_net":
        fixes.append(Fix("Use an elastic net", {"model": "elastic_net"}))
    return Note(text, "warning", advice, tuple(fixes))


def build_pattern_note(text: str, scored: ScoredRows, columns: tuple[str, ...]) -> Note:
    """Return a warning with a fix that adds the missing feature or more model capacity."""
    column, settings = next(iter(columns), None), scored.record.recipe["settings"]
    advice, fixes = "Use a more flexible model, or tune this one.", []
    if column and _is_candidate_feature(scored, column):
        advice, fixes = (
            "The model does not use that column.",
            [_build_add_feature_fix(scored, column)],
        )
    elif _is_linear(scored):
        advice = "A weighted sum cannot follow curves or interactions. Use a model that can."
        fixes = [_BOOSTING_FIX]
    elif "depth" in settings and (new_depth := settings["depth"] + 2) <= 12:
        fixes = [Fix(f"Use a depth of {new_depth}", {"settings": {"depth": new_depth}})]
    return Note(text, "warning", advice, tuple(fixes), column)


def build_variance_note(
    text: str, scored: ScoredRows, is_increasing: bool, is_followed: bool
) -> Note:
    """Return a note on heteroscedasticity, with any transform or family that would help."""
    dataset, transform = scored.outcomes.dataset, scored.transform.name
    fixes = []
    if is_increasing and transform == "none":
        is_positive = dataset.y[dataset.parts["train"]].min() > 0 and scored.actual.min() > 0
        label, name = ("the logarithm", "log") if is_positive else ("Yeo–Johnson", "yeo_johnson")
        fixes.append(Fix(f"Use {label} of the target", {"transform": name}))
    elif not is_increasing and transform != "none":
        fixes.append(Fix("Use no transform", {"transform": "none"}))
    if is_followed and (not fixes or scored.record.recipe["model"] == "auto"):
        return Note(f"{text} Its intervals follow this.")
    if is_followed:
        advice = "Its intervals follow this, but another target transform may fit better."
        return Note(text, "warning", advice, tuple(fixes))
    if _is_linear(scored) and scored.record.recipe["model"] != "quantile":
        fixes.append(Fix("Use quantile regression", {"model": "quantile"}))
    advice = (
        "Intervals will be too wide at one end and too narrow at the other. Try another target "
        "transform, or a model whose intervals vary by row."
    )
    return Note(text, "warning", advice, tuple(fixes))


def build_group_note(text: str, scored: ScoredRows, column: str, residual: Array) -> Note:
    """Return a warning about a high-error group of `column`, whose residuals are `residual`."""
    if abs(np.sign(residual).mean()) > 0.6:
        text += f" Their predictions are mostly too {'low' if np.median(residual) > 0 else 'high'}."
    advice = "Check those rows for mistakes, add more like them, or give them a model of their own."
    fixes = (
        (_build_add_feature_fix(scored, column),) if _is_candidate_feature(scored, column) else ()
    )
    return Note(text, "warning", advice, fixes, column)


def build_coverage_note(text: str, is_calibrated: bool) -> Note:
    """Return a low-coverage warning that suggests calibration unless `is_calibrated`."""
    if is_calibrated:
        advice = "These rows may differ from the training rows. Train on rows more like them."
        return Note(text, "warning", advice)
    fix = Fix("Calibrate the intervals", {"interval": "calibrated"})
    return Note(text, "warning", "The model's own interval is too narrow.", (fix,))


def _is_linear(scored: ScoredRows) -> bool:
    return isinstance(scored.outcomes.pipeline.predictor, LinearPredictor)


def _is_candidate_feature(scored: ScoredRows, column: str) -> bool:
    """Return whether `column` could be added as a feature. The split column would be memorised."""
    dataset = scored.outcomes.dataset
    splitting = dataset.setup.splitting
    is_split_column = splitting.split_by != "regime" and column == splitting.split_column
    return column in dataset.frame and column not in dataset.feature_kinds and not is_split_column


def _build_add_feature_fix(scored: ScoredRows, column: str) -> Fix:
    return Fix(
        f"Use “{column}” as a feature",
        {"features": [*scored.outcomes.dataset.feature_kinds, column]},
    )
