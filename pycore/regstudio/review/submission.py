"""Evaluation of a model against its acceptance criteria when it is submitted for review."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from regstudio.base.errors import StudioError
from regstudio.base.notes import Fix
from regstudio.base.settings import get_setting_fields, parse_settings
from regstudio.prediction.approval.acceptance import (
    CRITERION_METRICS,
    GROUP_CRITERION_METRICS,
    AcceptanceEvidence,
    WorstGroup,
)
from regstudio.prediction.approval.history import Approval, SubmissionEvent, get_local_time
from regstudio.prediction.approval.options import AcceptanceCriteria, Purpose
from regstudio.prediction.record import Record

if TYPE_CHECKING:
    from regstudio.review.scored_rows import ScoredRows
    from regstudio.training.outcomes import SplitPredictions


def submit_for_review(
    approval: Approval,
    record: Record,
    outcomes: SplitPredictions | None,
    options: Mapping[str, Any],
) -> Approval:
    """Return `approval` with a new submission event.

    Omitted `options` keep their values from the previous submission. If `outcomes` is None, the
    previous evidence is reused too.
    """
    approval.require_allowed_action("submit")
    previous = approval.latest_submission
    purpose_options = {name: options[name] for name in Purpose.__struct_fields__ if name in options}
    criteria_options = {
        name: value for name, value in options.items() if name not in purpose_options
    }
    purpose = parse_settings(
        Purpose, (asdict(previous.purpose) if previous else {}) | purpose_options
    )
    criteria = parse_settings(
        AcceptanceCriteria, (asdict(previous.criteria) if previous else {}) | criteria_options
    )
    _validate_criteria(criteria, record)
    if not has_test_split(record):
        evidence = AcceptanceEvidence(
            record.metrics.get("test", {}), None, tuple(_list_critical_notes(record))
        )
    elif outcomes:
        evidence = _measure_evidence(criteria, record, outcomes)
    else:
        evidence = _reuse_evidence(criteria, record, previous.evidence if previous else None)
    return approval.append_event(SubmissionEvent(get_local_time(), purpose, criteria, evidence))


def has_test_split(record: Record) -> bool:
    """Return whether the training table has test rows from which to compute more evidence."""
    return "test" in record.metrics and not record.detached


def list_applicable_criteria(record: Record) -> list[str]:
    """Return the names of the criteria for which `record` has test scores."""
    scores = record.metrics.get("test", {})
    criteria = CRITERION_METRICS | (GROUP_CRITERION_METRICS if has_test_split(record) else {})
    names = [name for name, metric in criteria.items() if metric in scores]
    return [*names, *(["group_by"] if GROUP_CRITERION_METRICS.keys() & names else []), "findings"]


def _validate_criteria(criteria: AcceptanceCriteria, record: Record) -> None:
    """Raise StudioError if a criterion is inapplicable or `min_coverage` > `max_coverage`."""
    for field in get_setting_fields(AcceptanceCriteria):
        if getattr(criteria, field.name) is not None and field.name not in list_applicable_criteria(
            record
        ):
            reason = "has no such score" if "test" in record.metrics else "has no test rows"
            raise StudioError(
                f"“{field.label}” cannot be checked, as this model {reason}.", option=field.name
            )
    low, high = criteria.min_coverage, criteria.max_coverage
    if low is not None and high is not None and low > high:
        message = f"The lowest coverage is above the highest: {low:g} > {high:g}."
        raise StudioError(message, option="min_coverage")


def _get_group_metric(criteria: AcceptanceCriteria) -> str | None:
    """Return the metric of the first per-group criterion that is set, or None."""
    return next(
        (
            metric
            for name, metric in GROUP_CRITERION_METRICS.items()
            if getattr(criteria, name) is not None
        ),
        None,
    )


def _list_critical_notes(record: Record) -> list[str]:
    return [note.text for note in record.notes if note.severity == "critical"]


def _measure_evidence(
    criteria: AcceptanceCriteria, record: Record, outcomes: SplitPredictions
) -> AcceptanceEvidence:
    """Compute the worst group and the critical findings on the test rows."""
    from regstudio.review.diagnostics import FINDING_COLLECTORS
    from regstudio.review.scored_rows import ScoredRows

    scored = ScoredRows.from_outcomes(record, outcomes, "test", hides_names=True)
    metric = _get_group_metric(criteria)
    findings = FINDING_COLLECTORS[scored.target_kind.value_kind](scored)
    critical_findings = [note.text for note in findings if note.severity == "critical"]
    worst_group = _find_worst_group(scored, criteria.group_by, metric) if metric else None
    return AcceptanceEvidence(
        record.metrics["test"], worst_group, (*_list_critical_notes(record), *critical_findings)
    )


def _find_worst_group(scored: ScoredRows, column: str | None, metric: str) -> WorstGroup:
    """Return the group of `column` with the worst value of `metric`, without pooling groups."""
    from regstudio.review.groups import compute_group_scores, group_rows

    if not (groups := group_rows(scored, column, max_groups=len(scored))):
        raise StudioError("This table has no category column to group by.", option="group_by")
    table = compute_group_scores(scored, groups)
    worst = table.iloc[table[metric].argmax() if metric == "rmse" else table[metric].argmin()]
    return WorstGroup(groups.name, str(worst.name), int(worst["rows"]), float(worst[metric]))


def _reuse_evidence(
    criteria: AcceptanceCriteria, record: Record, previous: AcceptanceEvidence | None
) -> AcceptanceEvidence:
    """Return the `previous` evidence. Raise StudioError if `criteria` need more than it has."""
    previous = previous or AcceptanceEvidence(record.metrics["test"])
    message_suffix = (
        f"needs the table that this model was trained on, {record.sources['data'].name}."
    )
    group = previous.worst_group
    if _get_group_metric(criteria) and not (group and criteria.group_by in (None, group.column)):
        raise StudioError(f"Finding the worst group {message_suffix}", option="group_by")
    if criteria.findings and previous.critical_findings is None:
        raise StudioError(
            f"Looking for critical findings {message_suffix}",
            Fix("Submit without that check", {"findings": False}),
            option="findings",
        )
    return previous
