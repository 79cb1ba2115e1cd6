"""The serialisable result of one monitoring run. It contains no data rows."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec
import pandas as pd
from msgspec import Struct

from regstudio.data.csv_writer import to_csv
from regstudio.prediction.record import SourceTable


class MetricEstimate(Struct, frozen=True):
    """A metric's value and 95% confidence interval. The bounds are None for too few rows."""

    value: float
    low: float | None
    high: float | None
    rows: int


MetricEstimates = dict[str, MetricEstimate]
TriggerState = Literal["fired", "watch", "passed", "not checked"]


class TriggerCheck(Struct, frozen=True):
    """The result of one trigger. "watch" means past the limit, but not significantly."""

    name: str
    state: TriggerState
    limit: float | str | None
    basis: str  # how `limit` was derived


class SliceScores(Struct, frozen=True):
    """The scores of one group or period."""

    name: str
    rows: int
    scores: MetricEstimates
    start: str | None = None  # the first day, if the slice is a period


class InputDrift(Struct, frozen=True):
    """The result of the drift test for one input."""

    input: str
    what: str  # the label of the bin whose proportion changed most
    training: float
    now: float
    p_value: float  # Bonferroni-adjusted for all tests on the file
    drifted: bool


class ModelIdentity(Struct, frozen=True):
    id: str
    name: str


class ChangeAssessment(Struct, frozen=True):
    """A paired comparison of a candidate with the current model."""

    candidate: ModelIdentity
    verdict: Literal["better", "worse", "unclear"]
    scores: MetricEstimates
    differences: MetricEstimates  # candidate minus current model
    alterations: list[str]
    learnt_rows: int = 0  # the estimated number of rows that the candidate was trained on


class MonitoringRecord(Struct, frozen=True, kw_only=True, tag_field="kind", tag="monitoring"):
    """The scores, triggers, breakdowns and drift tests of one monitoring run."""

    format: int = 1
    date: str
    model: ModelIdentity | None  # None if the file's predictions were scored without a model
    file: SourceTable
    columns: dict[str, str]
    rows: int  # the number of scored rows
    blank_outcomes: int
    blank_predictions: int
    level: float | None
    scores: MetricEstimates
    triggers: list[TriggerCheck]
    groups: list[SliceScores]
    periods: list[SliceScores]
    drift: list[InputDrift] | None
    change: ChangeAssessment | None
    learnt_rows: int = 0  # the estimated number of rows that the model was trained on


_CSV_COLUMNS = ["section", "item", "measure", "value", "low", "high", "rows", "against", "result"]


def encode_json_records(records: list[MonitoringRecord]) -> bytes:
    """Return `records` as JSON: an object for one record, and an array otherwise."""
    return (
        msgspec.json.format(msgspec.json.encode(records[0] if len(records) == 1 else records))
        + b"\n"
    )


def encode_csv_records(records: Iterable[MonitoringRecord]) -> bytes:
    """Return `records` as long-format CSV, so that the files of several runs can be joined."""
    rows = [
        {"date": r.date, "file": r.file.name, "model_id": r.model and r.model.id} | row
        for r in records
        for row in _generate_csv_rows(r)
    ]
    return to_csv(pd.DataFrame(rows, columns=["date", "file", "model_id", *_CSV_COLUMNS]))


def _generate_csv_rows(record: MonitoringRecord) -> Iterator[dict[str, object]]:
    """Yield one CSV row for each count, score, trigger and drift test in `record`."""

    def build_row(section: str, item: str, measure: str, **fields: object) -> dict[str, object]:
        return {"section": section, "item": item, "measure": measure, **fields}

    def to_fields(score: MetricEstimate | None) -> dict[str, object]:
        return msgspec.structs.asdict(score) if score else {}

    yield build_row("left out", "", "blank_outcomes", value=record.blank_outcomes)
    yield build_row("left out", "", "blank_predictions", value=record.blank_predictions)
    if record.learnt_rows:
        yield build_row("overall", "", "learnt_rows", value=record.learnt_rows)
    sections = [("overall", "", record.scores)]
    sections += [("group", group.name, group.scores) for group in record.groups]
    sections += [("period", period.name, period.scores) for period in record.periods]
    if change := record.change:
        yield build_row("candidate", change.candidate.id, "verdict", result=change.verdict)
        sections.append(("candidate", change.candidate.id, change.scores))
        sections.append(("difference", change.candidate.id, change.differences))
    for section, item, scores in sections:
        yield from (
            build_row(section, item, name, **to_fields(score)) for name, score in scores.items()
        )
    for check in record.triggers:
        estimate = to_fields(record.scores.get(check.name))
        yield build_row(
            "trigger", "", check.name, against=check.limit, result=check.state, **estimate
        )
    for drift in record.drift or ():
        result = "drifted" if drift.drifted else "no clear change"
        yield build_row(
            "drift", drift.input, drift.what, value=drift.now, against=drift.training, result=result
        )
