"""Diagnostics that differ for numbers and categories, keyed by `TargetKind.value_kind`."""

from regstudio.review import dependence, error_analysis, findings
from regstudio.review.categorical import confusion, curves
from regstudio.review.categorical import findings as categorical_findings

FINDING_COLLECTORS = {
    "number": findings.collect_findings,
    "category": categorical_findings.collect_findings,
}
WORST_ROW_FINDERS = {
    "number": error_analysis.find_worst_rows,
    "category": confusion.find_worst_rows,
}
DEPENDENCE_FUNCTIONS = {
    "number": dependence.compute_partial_dependence,
    "category": curves.compute_partial_dependence,
}
