"""Display blocks for a monitoring record: a text summary, then plots and tables."""

from collections.abc import Iterator, Sequence

from regstudio.base.formatting import format_count, format_list, format_quoted_list
from regstudio.base.notes import Note
from regstudio.base.views import Block, Cell, Figure, Series, TableView, TextBlock
from regstudio.review.monitoring.drift import DRIFT_SIGNIFICANCE, MIN_DRIFT_SHIFT
from regstudio.review.monitoring.measures import MONITORING_METRICS
from regstudio.review.monitoring.records import (
    ChangeAssessment,
    InputDrift,
    MetricEstimate,
    MonitoringRecord,
    SliceScores,
    TriggerCheck,
)
from regstudio.review.monitoring.triggers import LEARNT_ROWS_TRIGGER

_STATE_LABELS = {
    "fired": "Fired",
    "watch": "Past the limit, within chance",
    "passed": "Passed",
    "not checked": "Not checked",
}
_VERDICT_TEXTS = {
    "better": "is better than the model in use",
    "worse": "is worse than the model in use",
    "unclear": "cannot be told from the model in use on these rows",
}
_PLOTTED_METRICS = ("rmse", "bias", "mean_rank_error", "error_rate", "coverage")
_SMALL_SAMPLE_SIZE = 30


def summarize_triggers(record: MonitoringRecord) -> str:
    """Return a short summary of the trigger states."""
    states = {state: [c for c in record.triggers if c.state == state] for state in _STATE_LABELS}
    if fired := [check for check in states["fired"] if check.name != LEARNT_ROWS_TRIGGER]:
        return f"Revalidate the model: {format_list(map(_describe_trigger, fired))}."
    if record.learnt_rows:
        return "This file cannot show that the model is healthy: it holds training rows."
    if watched := states["watch"]:
        reasons = format_list(map(_describe_trigger, watched))
        return f"No trigger fired, but {reasons}, perhaps by chance."
    if not states["passed"]:
        return "No trigger could be checked. Set limits, or choose a model."
    if _get_loss_name(record) in [check.name for check in states["not checked"]]:
        label = MONITORING_METRICS[_get_loss_name(record)].label
        return f"No trigger fired, but there is no limit for {label}."
    return "No trigger fired."


def build_monitoring_blocks(record: MonitoringRecord, notes: Sequence[Note] = ()) -> list[Block]:
    """Return the display blocks for `record`. The first is the trigger summary."""
    learnt_row_notes = build_learnt_row_notes(record)
    blocks: list[Block] = [
        TextBlock(summarize_triggers(record)),
        TextBlock(_summarize_scores(record)),
        *learnt_row_notes,
        *_generate_warnings(record),
        *(note for note in notes if note not in learnt_row_notes),
    ]
    if record.change:
        blocks += _build_change_blocks(record, record.change)
    blocks.append(_build_trigger_table(record))
    if record.periods:
        blocks += [
            _plot_metric_over_time(record, name)
            for name in _PLOTTED_METRICS
            if name in record.scores
        ]
        blocks.append(
            _build_slice_table("Over time", record.columns["date"], record.periods, record)
        )
    if record.groups:
        blocks.append(
            _build_slice_table("By group", record.columns["group_by"], record.groups, record)
        )
    if record.drift:
        blocks.append(_build_drift_table(record.drift))
    elif record.drift is None:
        text = "Drift was not checked: that needs a model trained here, and its inputs in the file."
        blocks.append(Note(text))
    return blocks


def build_learnt_row_notes(record: MonitoringRecord) -> list[Note]:
    """Return a critical note for the model and for the candidate, if trained on scored rows."""
    counts = [(record.model, record.learnt_rows)]
    counts += [(record.change.candidate, record.change.learnt_rows)] if record.change else []
    return [
        Note(
            f"“{model.name}” was trained on about {row_count:,} of these "
            f"{format_count(record.rows, 'row')}, so its scores are too good.",
            "critical",
            "Use only rows that came later.",
        )
        for model, row_count in counts
        if model and row_count
    ]


def _get_loss_name(record: MonitoringRecord) -> str:
    return next(name for name in MONITORING_METRICS if name in record.scores)


def _describe_trigger(check: TriggerCheck) -> str:
    if check.name == "review_date":
        return f"its review date, {check.limit}, has passed"
    return MONITORING_METRICS[check.name].trigger_message


def _format_with_interval(name: str, score: MetricEstimate) -> str:
    format_value = MONITORING_METRICS[name].format_value
    if score.low is None or score.high is None:
        return format_value(score.value)
    return f"{format_value(score.value)} ({format_value(score.low)} to {format_value(score.high)})"


def _summarize_scores(record: MonitoringRecord) -> str:
    """Return a paragraph with the main scores and the numbers of excluded rows."""
    scores = record.scores
    phrases = [
        MONITORING_METRICS[name].summary_template.format(
            MONITORING_METRICS[name].format_value(scores[name].value)
        )
        for name in MONITORING_METRICS
        if name in scores and MONITORING_METRICS[name].summary_template
    ]
    text = f"On {format_count(record.rows, 'row')} of {record.file.name}, {format_list(phrases)}."
    blank_counts = {"an outcome": record.blank_outcomes, "a prediction": record.blank_predictions}
    if exclusions := [
        f"{format_count(count, 'row')} without {label}"
        for label, count in blank_counts.items()
        if count
    ]:
        text += f" Left out: {format_list(exclusions)}."
    if "coverage" in scores and (unbounded_count := record.rows - scores["coverage"].rows):
        text += f" Coverage leaves out {format_count(unbounded_count, 'row')} without both bounds."
    if record.rows < _SMALL_SAMPLE_SIZE:
        text += " So few rows can show only a large change."
    return text


def _generate_warnings(record: MonitoringRecord) -> Iterator[Note]:
    """Yield warnings for drifted inputs, and for slices whose loss is significantly too high."""
    if drifted := [drift.input for drift in record.drift or () if drift.drifted]:
        yield Note(
            f"The values of {format_quoted_list(drifted)} have drifted from training.", "warning"
        )
    # The overall loss can be within its limit while that of a group or the latest period is not.
    check = next(check for check in record.triggers if check.name == _get_loss_name(record))
    if not isinstance(limit := check.limit, float) or check.state == "fired":
        return
    for slice_kind, slices in (("group", record.groups), ("latest period,", record.periods[-1:])):
        if names := [s.name for s in slices if (s.scores[check.name].low or 0) > limit]:
            label = MONITORING_METRICS[check.name].label
            yield Note(
                f"{label} is clearly past its limit in the {slice_kind} "
                f"{format_quoted_list(names)}.",
                "warning",
            )


def _build_trigger_table(record: MonitoringRecord) -> TableView:
    rows: list[list[Cell]] = []
    for check in record.triggers:
        if check.name == "review_date":
            label, actual, limit = "Review date", record.date, check.limit
        elif check.name == LEARNT_ROWS_TRIGGER:
            label, actual, limit = "Training rows", f"about {record.learnt_rows:,}", None
        else:
            metric, score = MONITORING_METRICS[check.name], record.scores.get(check.name)
            label, actual = metric.label, _format_with_interval(check.name, score) if score else "–"
            limit = metric.format_value(check.limit) if isinstance(check.limit, float) else None
        rows.append([label, _STATE_LABELS[check.state], actual, limit or "–", check.basis])
    columns = ["Trigger", "Result", "Found (95% interval)", "Limit", "Basis"]
    return TableView("Triggers", columns, rows)


def _plot_metric_over_time(record: MonitoringRecord, name: str) -> Figure:
    """Plot metric `name` by period, with its confidence intervals and limit."""
    periods = [period for period in record.periods if name in period.scores]
    scores, label = [period.scores[name] for period in periods], MONITORING_METRICS[name].label
    starts: list[Cell] = [period.start for period in periods]
    values: list[float | None] = [score.value for score in scores]
    bounds = [score.low for score in scores], [score.high for score in scores]
    series = [Series(label, "points", starts, values, *bounds, [period.name for period in periods])]
    caption = "Each period at its first day, with a 95% interval."
    limit = next((check.limit for check in record.triggers if check.name == name), None)
    if isinstance(limit, float):
        for y in (limit, -limit) if name == "bias" else (limit,):
            series.append(Series("Limit", "guide", starts[:1] + starts[-1:], [y, y]))
        caption += " Dashes mark the limit."
    return Figure(
        f"{label} over time", record.columns["date"], label, tuple(series), caption, "date"
    )


def _build_slice_table(
    title: str, column: str, slices: list[SliceScores], record: MonitoringRecord
) -> TableView:
    """Return a table with one row per slice and one column per metric."""

    def format_score(name: str, score: MetricEstimate | None) -> Cell:
        if score is None:
            return None
        return (
            MONITORING_METRICS[name].format_value(score.value)
            if MONITORING_METRICS[name].aggregation == "share"
            else score.value
        )

    names = [name for name in MONITORING_METRICS if name in record.scores]
    rows: list[list[Cell]] = [
        [
            data_slice.name,
            data_slice.rows,
            *(format_score(name, data_slice.scores.get(name)) for name in names),
        ]
        for data_slice in slices
    ]
    return TableView(
        title, [column, "Rows", *(MONITORING_METRICS[name].label for name in names)], rows
    )


def _build_drift_table(drifts: list[InputDrift]) -> TableView:
    rows: list[list[Cell]] = [
        [
            drift.input,
            "Drifted" if drift.drifted else "No clear change",
            drift.what,
            f"{drift.training:.0%}",
            f"{drift.now:.0%}",
        ]
        for drift in drifts
    ]
    caption = (
        f"An input has drifted if a share of its rows moved by {MIN_DRIFT_SHIFT * 100:g} points or "
        f"more, and beyond chance. Without drift, under {DRIFT_SIGNIFICANCE:.0%} of files show any."
    )
    columns = ["Input", "Result", "Rows that are", "In training", "Now"]
    return TableView("Drift of the inputs", columns, rows, caption)


def _build_change_blocks(record: MonitoringRecord, change: ChangeAssessment) -> list[Block]:
    """Return the verdict on the candidate, and a table of the paired differences."""
    loss_name = _get_loss_name(record)
    text = (
        f"“{change.candidate.name}” {_VERDICT_TEXTS[change.verdict]}: "
        f"{MONITORING_METRICS[loss_name].label} changes by "
        f"{_format_with_interval(loss_name, change.differences[loss_name])}."
    )
    rows: list[list[Cell]] = [
        [
            metric.label,
            metric.format_value(record.scores[name].value),
            metric.format_value(change.scores[name].value),
            _format_with_interval(name, change.differences[name]),
        ]
        for name, metric in MONITORING_METRICS.items()
        if name in change.differences
    ]
    columns = ["Score", "In use", "Candidate", "Difference (95% interval)"]
    caption = "Both on the same rows. That is fair only if neither model was trained on them."
    return [
        TextBlock(" ".join([text, *change.alterations]), "Change assessment"),
        TableView("Candidate against the model in use", columns, rows, caption),
    ]
