"""Evaluation of acceptance criteria against a model's test scores."""

from typing import Literal, NamedTuple

from msgspec import Struct

from regstudio.base.settings import get_setting_fields
from regstudio.prediction.approval.options import AcceptanceCriteria

AcceptanceResult = Literal["passed", "failed", "not evaluated"]
# The score that each criterion bounds.
CRITERION_METRICS = {
    "max_rmse": "rmse",
    "min_r2": "r2",
    "min_accuracy": "accuracy",
    "min_coverage": "coverage",
    "max_coverage": "coverage",
}
GROUP_CRITERION_METRICS = {"max_group_rmse": "rmse", "min_group_accuracy": "accuracy"}
# A wide enough interval reaches any coverage, so coverage alone does not measure accuracy.
_NON_PERFORMANCE_CRITERIA = ("min_coverage", "max_coverage", "findings")


class WorstGroup(Struct, frozen=True, forbid_unknown_fields=True, rename={"row_count": "rows"}):
    column: str
    label: str
    row_count: int
    score: float  # RMSE for a number, accuracy for labels


class AcceptanceEvidence(
    Struct, frozen=True, forbid_unknown_fields=True, rename={"critical_findings": "critical"}
):
    """Test results, packaged so that a reviewer needs no table. None means not evaluated."""

    scores: dict[str, int | float | None]  # on the test rows
    worst_group: WorstGroup | None = None
    critical_findings: tuple[str, ...] | None = None


class CriterionCheck(NamedTuple):
    """One criterion's limit and the measured value."""

    name: str
    label: str
    limit: float
    actual: float | None  # None if it could not be measured, which fails the check
    detail: str = ""

    @property
    def has_passed(self) -> bool:
        if self.actual is None:
            return False
        return (
            self.actual >= self.limit if self.name.startswith("min") else self.actual <= self.limit
        )


def evaluate_criteria(
    criteria: AcceptanceCriteria, evidence: AcceptanceEvidence
) -> list[CriterionCheck]:
    """Return a check against `evidence` for each criterion that is set."""
    checks, group = [], evidence.worst_group
    for field in get_setting_fields(AcceptanceCriteria):
        name, limit = field.name, getattr(criteria, field.name)
        if name in CRITERION_METRICS and limit is not None:
            checks.append(
                CriterionCheck(
                    name, field.label, limit, evidence.scores.get(CRITERION_METRICS[name])
                )
            )
        elif name in GROUP_CRITERION_METRICS and limit is not None:
            detail = (
                f"“{group.column}” is “{group.label}” (rows: {group.row_count:,})" if group else ""
            )
            checks.append(
                CriterionCheck(name, field.label, limit, group.score if group else None, detail)
            )
    if criteria.findings:
        finding_count = (
            None if evidence.critical_findings is None else len(evidence.critical_findings)
        )
        checks.append(
            CriterionCheck(
                "findings",
                "Critical findings",
                0,
                finding_count,
                " ".join(evidence.critical_findings or ()),
            )
        )
    return checks


def aggregate_checks(checks: list[CriterionCheck]) -> AcceptanceResult:
    """Return the overall result. Passing requires at least one performance criterion."""
    if not all(check.has_passed for check in checks):
        return "failed"
    return (
        "passed"
        if any(c.name not in _NON_PERFORMANCE_CRITERIA for c in checks)
        else "not evaluated"
    )
