"""Inference of each feature's encoding from the training rows, as options with their evidence."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_count
from regstudio.base.notes import Fix, Note
from regstudio.base.splitmix import sample_indices
from regstudio.data.columns import to_numbers
from regstudio.data.options import ColumnKind
from regstudio.prediction.preprocessing.options import DEFAULT_MAX_LEVELS, PreprocessingOptions
from regstudio.training.inference import number_encodings
from regstudio.training.inference.label_columns import count_sentences
from regstudio.training.inference.number_encodings import MIN_ROWS, Finding, NumberColumn
from regstudio.training.inference.probe import Probe, ProbeFit

_MAX_ROWS = 2_000
_MAX_TESTED_COLUMNS = 12  # each costs a fit of the probe
_MAX_PROBED_COLUMNS = 40
_MIN_MISSING_ROWS = 3
_MISSING_SIGNIFICANCE_LEVEL = 0.01  # shared among the columns with missing values
_MAX_CODE_INDICATORS = 10  # trees and kernels learn little from many sparse indicators


def infer_encodings(
    frame: pd.DataFrame,
    kinds: Mapping[str, ColumnKind],
    y: Array,
    clusters: Array,
    options: PreprocessingOptions,
    split_column: str | None = None,
    allows_effects: bool = True,
) -> tuple[PreprocessingOptions, list[Note]]:
    """Return `options` with an entry for each feature that needs one, and a note for each.

    `frame`, `y` and `clusters` hold the training rows. Entries that `options` has are retained, and
    `split_column` stays plain. `allows_effects` is False if `y` is only part of the target.
    """
    names = [name for name in kinds if name not in options.encodings and name != split_column]
    uses_categories = options.categories != "exclude"
    findings = {
        name: Finding("text", f"is text: its {count:,} different values combine the same words.")
        for name in names
        if uses_categories and kinds[name] == "category" and (count := count_sentences(frame[name]))
    }
    rows = sample_indices(len(frame), _MAX_ROWS)
    indicators: dict[str, Note] = {}
    if len(rows) >= MIN_ROWS and np.ptp(y[rows]) > 0:
        probe = _create_probe(frame.take(rows), kinds, y[rows])
        numbers = [name for name, kind in probe.feature_kinds.items() if kind == "number"]
        fit = _fit_imputed(probe, numbers)
        columns = [NumberColumn(name, probe, clusters[rows]) for name in numbers if name in names]
        findings |= _test_number_columns(columns, fit, uses_categories)
        encodings = {name: finding.encoding for name, finding in findings.items()}
        candidates = [
            name
            for name in numbers
            if name not in options.missing_indicators
            and (encodings | options.encodings).get(name) not in ("category", "effects")
        ]
        indicators = dict(_iter_informative_gaps(probe, fit, candidates))

    # A cap on levels that the user has set asks for pooling.
    uses_indicators = options.categories in ("reference", "one_hot")
    if allows_effects and uses_indicators and options.max_levels == DEFAULT_MAX_LEVELS:
        findings |= _choose_level_effects(frame, {name: kinds[name] for name in names}, findings)
    findings = {name: findings[name] for name in names if name in findings}
    inferred = replace(
        options,
        encodings={name: finding.encoding for name, finding in findings.items()}
        | options.encodings,
        missing_indicators=dict.fromkeys(indicators, True) | options.missing_indicators,
    )
    notes = [_describe_finding(name, kinds[name], finding) for name, finding in findings.items()]
    return inferred, [*notes, *indicators.values()]


def _choose_level_effects(
    frame: pd.DataFrame, kinds: Mapping[str, ColumnKind], findings: Mapping[str, Finding]
) -> dict[str, Finding]:
    """Return a finding for each category or code column with too many levels for indicators."""
    effects = {}
    for name, kind in kinds.items():
        if finding := findings.get(name):
            if finding.encoding == "category" and frame[name].nunique() > _MAX_CODE_INDICATORS:
                effects[name] = finding._replace(encoding="effects")
        elif kind == "category" and (count := frame[name].nunique()) > DEFAULT_MAX_LEVELS:
            evidence = (
                f"has {count:,} levels, so it is one term: each level's effect on the target, "
                "shrunken where it has few rows."
            )
            effects[name] = Finding("effects", evidence)
    return effects


def _create_probe(frame: pd.DataFrame, kinds: Mapping[str, ColumnKind], y: Array) -> Probe:
    """Return a probe of the features, in descending order of their rank correlation with `y`."""
    numbers = [name for name, kind in kinds.items() if kind == "number"]
    ranks = frame[numbers].rank(pct=True).fillna(0.5).to_numpy() - 0.5
    target_ranks = pd.Series(y).rank().to_numpy()
    order = np.argsort(-abs((target_ranks - target_ranks.mean()) @ ranks).round(6), kind="stable")
    names = [numbers[index] for index in order[:_MAX_PROBED_COLUMNS]]
    names += [name for name, kind in kinds.items() if kind != "number"][:_MAX_PROBED_COLUMNS]
    return Probe(frame[names], y, {name: kinds[name] for name in names})


def _fit_imputed(probe: Probe, numbers: list[str]) -> ProbeFit:
    """Fit every feature with its missing values imputed, so that the fit has no indicators."""
    frame = probe.frame
    medians = {name: frame[name].median() for name in numbers if frame[name].count()}
    return Probe(frame.fillna(medians), probe.y, probe.feature_kinds).fit(np.arange(len(frame)))


def _test_number_columns(
    columns: list[NumberColumn], fit: ProbeFit, allows_codes: bool
) -> dict[str, Finding]:
    """Return the finding for each of `columns` that has one. `fit` is that of every feature."""
    candidates = (
        (column, may_be_codes)
        for column in columns
        if len(column.rows) >= MIN_ROWS
        and (
            (may_be_codes := allows_codes and column.may_be_codes(fit))
            or column.spans_decades()
            or column.list_periods()
        )
    )
    return {
        column.name: finding
        for column, may_be_codes in islice(candidates, _MAX_TESTED_COLUMNS)
        if (
            finding := (number_encodings.detect_codes(column) if may_be_codes else None)
            or number_encodings.detect_cycle(column)
            or number_encodings.detect_log_scale(column)
        )
    }


def _iter_informative_gaps(
    probe: Probe, fit: ProbeFit, names: list[str]
) -> Iterator[tuple[str, Note]]:
    """Yield the name and the note of each column whose missing values explain residuals."""
    masks = {name: np.isnan(to_numbers(probe.frame[name])) for name in names}
    masks = {
        name: mask
        for name, mask in masks.items()
        if _MIN_MISSING_ROWS <= mask.sum() <= len(mask) - _MIN_MISSING_ROWS
    }
    for name, mask in masks.items():
        dependence = fit.measure_explained_variance(mask[:, None] / np.sqrt(mask.sum()))
        if dependence.p_value * len(masks) < _MISSING_SIGNIFICANCE_LEVEL:
            text = (
                f"Whether “{name}” is missing is an input: it explains "
                f"{dependence.correlation:.0%} of what the features leave unexplained, in "
                f"{format_count(len(mask), 'row')}."
            )
            fix = Fix("Only fill the gaps", {"missing_indicators": {name: False}})
            yield name, Note(text, fixes=(fix,), column=name)


def _describe_finding(name: str, kind: ColumnKind, finding: Finding) -> Note:
    label = "Use it as a plain number" if kind == "number" else "Use it as a plain category"
    fix = Fix(label, {"encodings": {name: "plain"}})
    return Note(f"“{name}” {finding.evidence}", fixes=(fix,), column=name)
