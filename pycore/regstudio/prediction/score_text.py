"""Descriptions of a model's scores and intervals, shared by the page and the command line."""

import math
from typing import NamedTuple

from regstudio.base.formatting import format_count
from regstudio.prediction.conformal import CalibrationSource, compute_min_calibration_rows
from regstudio.prediction.pipeline.regression import IntervalKind
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.record import Record
from regstudio.prediction.targets.kinds import get_target_kind

_ROW_NAMES = {"train": "training row", "validation": "validation row", "test": "test row"}
_CALIBRATION_TEXTS: dict[CalibrationSource, str] = {
    "holdout": "{interval}, corrected by conformal prediction on {rows:,} training rows set aside.",
    "validation": "{interval}, corrected by conformal prediction on {rows:,} validation rows.",
    "cross_validation": (
        "{interval}, corrected by conformal prediction on {rows:,} training rows, each predicted "
        "by a fit without it."
    ),
    "leave_one_out": (
        "{interval}, corrected by conformal prediction on {rows:,} training rows, each left out "
        "in turn."
    ),
    "file": "{interval}, corrected by conformal prediction on {rows:,} rows of {file.name}.",
}
_FILE_ASSUMPTION = "It assumes only that new rows are like those, and holds on average over rows."
_PARAMETRIC_TEXT = (
    "{interval}, scaled to the errors of {rows:,} held-out rows. {reason} too few for a conformal "
    "rank at this level, so it uses Student's t and assumes roughly normal errors."
)


class _SplitWording(NamedTuple):
    assumption: str = "new rows are like the training rows"
    holdout: str = "each predicted by a fit without it"


_TIME_WORDING = _SplitWording(
    "the next period is like those before it", "each predicted from earlier rows"
)
_SPLIT_WORDINGS = {
    "repeats": _SplitWording(holdout="each predicted by a fit without its repeats"),
    "group": _SplitWording(
        "new sources are like the training sources", "each predicted as from a new “{column}”"
    ),
    "regime_holdout": _SplitWording(
        "new regimes are like the training regimes", "each predicted by a fit without its regime"
    ),
    "time": _TIME_WORDING,
    "row_order": _TIME_WORDING,
}


def _get_split_wording(record: Record) -> _SplitWording:
    return _SPLIT_WORDINGS.get(record.recipe["split_by"], _SplitWording())


def is_cross_validated(record: Record) -> bool:
    """Return whether folds give the validation and test scores of a fit on every row."""
    has_part_files = record.sources.keys() != {"data"}
    return record.recipe.get("split", ()) is None and not (has_part_files or record.detached)


def format_headline(record: Record, part: str) -> str:
    return get_target_kind(record).format_headline(record, part)


def format_evidence(record: Record, part: str) -> str:
    """Describe the row count and any interval coverage of `part`."""
    scores = record.metrics[part]
    text = f"Measured on {format_count(int(scores['rows'] or 0), _ROW_NAMES[part])}"
    column = record.recipe.get("split_column")
    if part == "train":
        text += ", which flatter a model"
    elif is_cross_validated(record):
        text += f", {_get_split_wording(record).holdout.format(column=column)}"
    coverage, low, high = map(scores.get, ("coverage", "coverage_low", "coverage_high"))
    sentences = [f"{text}."]
    if coverage is not None:
        template = get_target_kind(record).coverage_template
        sentences.append(template.format(coverage=coverage, low=low, high=high))
    if part != "train" and "known_groups" in record.metrics:
        headline = format_headline(record, "known_groups")
        sentences.append(f"For a “{column}” that training had: {headline[0].lower()}{headline[1:]}")
    return " ".join(sentences)


def format_summary(record: Record) -> str:
    """Return a one-line summary of the scores. It uses test scores only if there are no others."""
    if not record.detached:
        return format_headline(record, "validation" if "validation" in record.metrics else "train")
    prefix = f"Imported from {record.imported_from}. " if record.imported_from else ""
    if not (file := record.sources.get("calibration")):
        return f"{prefix}It has no bounds and no scores."
    return (
        f"{prefix}{format_headline(record, 'test')} "
        f"From {format_count(file.rows, 'row')} of {file.name}."
    )


def _is_uncalibrated_import(record: Record) -> bool:
    return bool(record.imported_from) and "calibration" not in record.sources


def format_interval_name(
    pipeline: AnyPipeline, record: Record, kind: IntervalKind | None = None
) -> str:
    """Return the display name of interval `kind`, by default the pipeline's first."""
    if not pipeline.interval_kinds:
        return "none"
    if _is_uncalibrated_import(record):
        return "none: imported, not calibrated"
    kind = kind or pipeline.interval_kinds[0]
    return "confidence interval for the mean" if kind == "mean" else f"{kind} {record.own_interval}"


def describe_interval(
    pipeline: AnyPipeline,
    record: Record,
    kind: IntervalKind | None = None,
    confidence_level: float | None = None,
) -> str:
    """Describe the interval's method and assumptions, and any order of the classes."""
    if _is_uncalibrated_import(record):
        return (
            f"No bounds: the intervals, scores and approval of a model from {record.imported_from} "
            "are not taken on trust. Calibrate it on labelled rows that it has not seen."
        )
    calibration = pipeline.calibration
    confidence_level = confidence_level or pipeline.confidence_level
    target_note = get_target_kind(record).describe_predictions(pipeline)
    if not (confidence_level and pipeline.interval_kinds):
        return target_note
    text = f"{confidence_level * 100:g}% {format_interval_name(pipeline, record, kind)}"
    if not calibration or kind not in (None, "calibrated"):
        text += f". {record.own_assumption}"
    elif math.isnan(calibration.compute_multiplier(confidence_level)):
        text = (
            f"No bounds: a true {confidence_level * 100:g}% interval needs "
            f"{compute_min_calibration_rows(confidence_level)} rows to calibrate on, "
            f"and this model had {len(calibration.scores)}."
        )
    else:
        template, assumption = _CALIBRATION_TEXTS[calibration.source], _FILE_ASSUMPTION
        if not record.detached:
            assumption = (
                f"It assumes only that {_get_split_wording(record).assumption}, and holds on "
                "average over rows."
            )
        row_count, reason = len(calibration.scores), "Those are"
        if not calibration.is_conformal(confidence_level):
            template, assumption = _PARAMETRIC_TEXT, assumption.replace("only that", "also that")
            if (count := round(calibration.effective_count or row_count)) < row_count:
                reason = f"Those are worth {count:,} independent rows,"
        file = record.sources.get("calibration")
        text = template.format(interval=text, rows=row_count, file=file, reason=reason)
        text = f"{text} {assumption}"
    return f"{text} {target_note}".strip()
