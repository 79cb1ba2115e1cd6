"""The inference step: how a table's rows depend on each other, as options with their evidence."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from regstudio.base.formatting import format_count, format_quoted_list
from regstudio.base.notes import Fix, Note
from regstudio.data.association import compute_centered_ranks
from regstudio.data.column_selection import select_features, tokenize_name
from regstudio.data.columns import to_codes, to_numbers
from regstudio.data.individuals import may_name_individuals
from regstudio.data.table import Table
from regstudio.prediction.options.run import TargetOptions
from regstudio.training.inference.groups import Groups, infer_column_groups, infer_replicates
from regstudio.training.inference.probe import MAX_PROBE_ROWS, Probe
from regstudio.training.inference.time_order import TimeOrder, infer_time_order
from regstudio.training.splitting.keys import is_row_counter
from regstudio.training.splitting.split import RANDOM_SPLIT_FIX

_MIN_ROWS = 8
_MIN_COUNTER_ROWS = 20
_COUNTER_SIGNIFICANCE_LEVEL, _MAX_COUNTER_CORRELATION = 0.05, 0.8


@dataclass(frozen=True)
class InferredStructure:
    """The inferred split options, the evidence for them, and their effect on automatic features."""

    options: dict[str, Any] = field(default_factory=lambda: {"split_by": "random"})
    notes: tuple[Note, ...] = ()
    label_columns: tuple[str, ...] = ()  # row counters, and labels of groups within the groups
    # Levels and classes have no group effects, so groups other than individuals stay a feature.
    keeps_group_feature: bool = False


# The page asks for the setup in every request.
_cache: WeakKeyDictionary[Table, tuple[TargetOptions, InferredStructure]] = WeakKeyDictionary()


def infer_structure(table: Table, options: TargetOptions) -> InferredStructure:
    """Return the structure of the rows of `table` that matters for predicting `options.target`."""
    if table not in _cache or _cache[table][0] != options:
        probe = _create_probe(table, options)
        _cache[table] = (
            options,
            _infer_from_probe(table, options, probe) if probe else InferredStructure(),
        )
    return _cache[table][1]


def _create_probe(table: Table, options: TargetOptions) -> Probe | None:
    """Return None if there is too little to infer from. Training reports invalid columns later."""
    if not {*options.targets, *(options.features or ())} <= table.kinds.keys():
        return None
    target_kind, frame = table.kinds[options.target], table.frame
    is_usable = frame[options.target].notna()
    if options.drop_duplicates:
        is_usable &= ~frame.duplicated()
    frame = frame if is_usable.all() else frame[is_usable]
    if len(frame) < _MIN_ROWS or target_kind in ("date", "ignored"):
        return None
    if target_kind == "number" and options.target_kind != "class":
        y = to_numbers(frame[options.target])
    else:
        codes = to_codes(frame[options.target])[0]
        y = (codes == np.bincount(codes).argmax()).astype(float)
    features = options.features
    if features is None:
        features = (*select_features(table, options.targets, [options.weights or ""])[0],)
    kinds = {name: table.kinds[name] for name in features if table.kinds[name] != "ignored"}
    return Probe(frame, y, kinds) if kinds and np.ptp(y) > 0 else None


def _infer_from_probe(table: Table, options: TargetOptions, probe: Probe) -> InferredStructure:
    kinds = {
        name: kind
        for name, kind in table.kinds.items()
        if name not in (*options.targets, options.weights)
    }
    counters = [
        name
        for name, kind in probe.feature_kinds.items()
        if kind == "number" and options.features is None and is_row_counter(probe.frame[name])
    ]
    # A column that the user names as a feature is a factor, and not a label of groups.
    label_kinds = {
        name: kind for name, kind in kinds.items() if name not in (options.features or ())
    }
    groups = infer_column_groups(probe, label_kinds) or infer_replicates(probe)
    if order := infer_time_order(probe, kinds, groups, options.target_kind == "number"):
        return InferredStructure(
            {"split_by": "time", "split_column": order.column}
            if order.column
            else {"split_by": "row_order"},
            (_describe_time_order(order),),
        )
    if len(counters) + bool(groups and groups.column) >= len(probe.feature_kinds):
        counters = []
    if not groups:
        counters = [name for name in counters if _has_no_effect(probe, name)]
    notes = _describe_counters(counters, probe, groups)
    if not groups:
        return InferredStructure(notes=notes, label_columns=tuple(counters))
    return InferredStructure(
        {"split_by": "group", "split_column": groups.column}
        if groups.column
        else {"split_by": "repeats"},
        (_describe_groups(groups), *notes),
        (*counters, *groups.inner_columns),
        options.target_kind != "number"
        and kinds.get(column := groups.column or "") == "category"
        and not may_name_individuals(tokenize_name(column), probe.frame[column]),
    )


def _has_no_effect(probe: Probe, name: str) -> bool:
    """Return whether the counter `name` is in file order and unrelated to the target."""
    values = to_numbers(probe.frame[name])
    if len(values) < _MIN_COUNTER_ROWS or values[0] > 1 or (np.diff(values) < 0).any():
        return False
    rows = np.arange(0, len(values), -(-len(values) // MAX_PROBE_ROWS))
    ranks = compute_centered_ranks(values[rows])
    terms = np.polynomial.legendre.legvander(ranks, 4)[:, 1:] / len(rows) ** 0.5
    # Other features may be functions of it, such as its powers, and would then hide its effect.
    others = (
        compute_centered_ranks(to_numbers(probe.frame[other])[rows])
        for other, kind in probe.feature_kinds.items()
        if kind == "number" and other != name
    )
    if any(abs(other @ ranks) > _MAX_COUNTER_CORRELATION * ranks @ ranks for other in others):
        return False
    dependence = probe.fit(rows, (name,)).measure_explained_variance(terms)
    return dependence.p_value > _COUNTER_SIGNIFICANCE_LEVEL


def _describe_groups(groups: Groups) -> Note:
    evidence = f"(errors correlate {groups.dependence.correlation:.2f} within them)"
    if groups.column:
        text = (
            f"The rows come in {groups.group_count:,} groups by “{groups.column}” {evidence}, "
            "so whole groups are held out."
        )
        if groups.inner_columns:
            text += f" Left out {format_quoted_list(groups.inner_columns)}, which subdivides them."
    else:
        text = (
            f"The {format_count(len(groups.codes), 'row')} repeat {groups.group_count:,} sets of "
            f"feature values {evidence}, so repeats are held out together."
        )
    return Note(text, fixes=(RANDOM_SPLIT_FIX,), column=groups.column)


def _describe_time_order(order: TimeOrder) -> Note:
    axis = f"along “{order.column}”" if order.column else "from row to row"
    text = (
        f"The target drifts {axis}, beyond what the other columns explain, so later rows are "
        "held out and predicted from earlier ones."
    )
    return Note(text, fixes=(RANDOM_SPLIT_FIX,), column=order.column)


def _describe_counters(names: list[str], probe: Probe, groups: Groups | None) -> tuple[Note, ...]:
    features = [name for name in probe.feature_kinds if not groups or name != groups.column]
    fix = Fix(f"Use {format_quoted_list(names, 3)} anyway", {"features": features})
    text = f"Left out {format_quoted_list(names)}: it only numbers the rows."
    return (Note(text, fixes=(fix,), column=names[0]),) if names else ()
