"""A table of new outcomes, with predictions that are read from the file or made by a model."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.notes import Note
from regstudio.data.conventions import ColumnConvention, require_same_units
from regstudio.data.matching import MissingColumnsError
from regstudio.data.options import ColumnKind, ReaderOptions
from regstudio.data.reading.cells import RawCells
from regstudio.data.reading.table_builder import build_table
from regstudio.data.table import Table
from regstudio.prediction.batch_prediction import Answers
from regstudio.prediction.conformal import MAX_LEVEL, MIN_LEVEL
from regstudio.prediction.fitted_model import FittedModel, get_source_id
from regstudio.prediction.pipeline.categorical import PROBABILITY_PREFIX
from regstudio.prediction.row_sketch import estimate_learnt_rows
from regstudio.review.monitoring.measures import MonitoredTarget
from regstudio.review.monitoring.options import ColumnRoles

MAX_GROUPS = 30
# Column names by priority: this package's and Local Regression Studio's, then other common ones.
_ROLE_NAMES = {
    "outcome": "actual outcome measured observed actualvalue measuredvalue truth ytrue target y",
    "prediction": "prediction predicted predictedvalue ypred yhat forecast estimate",
    "lower": "lowerbound lower predictionlower lowerlimit",
    "upper": "upperbound upper predictionupper upperlimit",
    "status": "applicabilitystatus status applicability",
    "level": "intervallevel level",
    "model_id": "modelid packageid",
    "review_date": "reviewdate",
}
_GROUP_NAMES = "group source site batch regime"
_DATE_NAMES = "date timestamp datetime time"
_OTHER_RESULT_NAMES = (
    "reason method approval approvalstate approvalstatus uncertaintymethod applicabilitynotes "
    "integrityverified"
)
_INPUT_PREFIX = "input_"  # Local Regression Studio's prefix for exported input columns


def match_roles_by_name(
    names: Sequence[str], roles: ColumnRoles, target: str, inputs: Sequence[str]
) -> dict[str, str]:
    """Map each role to its column, if any. A column in `inputs` is used only if requested."""
    requested = msgspec.structs.asdict(roles)
    del requested["period"]
    for role, column in requested.items():
        if column and column not in names:
            message = f"The file has no column “{column}”. It has {format_quoted_list(names, 20)}."
            raise StudioError(message, option=role)
    role_columns = {role: column for role, column in requested.items() if column}
    for role, aliases in _ROLE_NAMES.items():
        keys = aliases.split()
        if role == "outcome" and (target_key := _normalize_name(target)):
            keys = [target_key, *(key + target_key for key in keys[:4]), *keys]
        assigned = {
            *inputs,
            *(column for other_role, column in role_columns.items() if other_role != "group_by"),
        }
        unassigned = [name for name in names if name not in assigned]
        if requested.get(role) is None and (column := _find_column(keys, unassigned)):
            role_columns[role] = column
    if "outcome" in role_columns and role_columns["outcome"] == role_columns.get("prediction"):
        message = "The outcome and the prediction need a column each."
        raise StudioError(f"{message} Both are “{role_columns['outcome']}”.", option="outcome")
    return role_columns


def match_roles_by_kind(
    table: Table, roles: ColumnRoles, role_columns: dict[str, str]
) -> dict[str, str]:
    """Infer the "date" and "group_by" columns from their kinds, where `roles` has None."""
    unassigned = list_unassigned_columns(table.kinds, [*role_columns.values(), *table.questions])
    date_columns = [name for name in unassigned if table.kinds[name] == "date"]
    group_columns = [
        name
        for name in unassigned
        if table.kinds[name] == "category" or _normalize_name(name) in _GROUP_NAMES.split()
        if 2 <= table.frame[name].nunique() <= min(MAX_GROUPS, len(table.frame) / 2)
    ]
    candidates = {"date": (date_columns, _DATE_NAMES), "group_by": (group_columns, _GROUP_NAMES)}
    return {
        role: _find_column(aliases.split(), columns) or columns[0]
        for role, (columns, aliases) in candidates.items()
        if columns and getattr(roles, role) is None
    }


def list_unassigned_columns(names: Iterable[str], assigned: Collection[str]) -> list[str]:
    """Return the `names` that are neither in `assigned` nor known result columns."""
    return [
        x
        for x in names
        if x not in assigned and _normalize_name(x) not in _OTHER_RESULT_NAMES.split()
    ]


def find_prefixed_inputs(names: Sequence[str], inputs: Sequence[str]) -> dict[str, str]:
    """Map each input that is absent from `names` to its prefixed column, if there is one."""
    return {x: _INPUT_PREFIX + x for x in inputs if x not in names and _INPUT_PREFIX + x in names}


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _find_column(keys: Sequence[str], names: Sequence[str]) -> str | None:
    """Return the column that matches the earliest of `keys`, or its last numbered duplicate.

    Result columns follow the user's columns, and get a suffix such as " (2)" on a name collision.
    """
    for key in keys:
        if match := next((name for name in names if _normalize_name(name) == key), None):
            duplicate_pattern = re.compile(re.escape(match) + r"( \(\d+\))?")
            return [name for name in names if duplicate_pattern.fullmatch(name)][-1]
    return None


_ROLE_KINDS: dict[str, ColumnKind] = {
    "date": "date",
    "status": "category",
    "model_id": "category",
}
_VALUE_ROLES = ("prediction", "lower", "upper")  # parsed with the target's column kind
_RESULT_ROLES = (*_VALUE_ROLES, "status", "level", "model_id")
# Each tuple lists this package's statuses, then Local Regression Studio's.
_UNFLAGGED_STATUSES = ("ok", "within-domain", "near-boundary")
_FLAGGED_STATUSES = (
    *("imputed", "outside range", "unseen category", "bad cell", "not predicted"),
    *("unusual combination", "unknown words", "curves cross", "warning", "outside-domain"),
)


@dataclass(frozen=True, eq=False)
class OutcomeTable:
    """A parsed table of outcomes, with its column roles and predictions."""

    table: Table
    target: MonitoredTarget
    role_columns: dict[str, str]  # role -> column name
    results: pd.DataFrame  # "prediction" and, where known, "lower", "upper" and "flagged"
    confidence_level: float | None
    inputs: pd.DataFrame | None = None
    notes: tuple[Note, ...] = ()

    def get_column(self, role: str) -> pd.Series:
        return self.table.frame[self.role_columns[role]]

    def list_distinct_values(self, role: str) -> list[str]:
        """Return the sorted distinct values of the column for `role`, or [] if it has no column."""
        values = self.get_column(role).dropna().unique() if role in self.role_columns else ()
        return sorted(map(str, values))

    def count_learnt_rows(self, model: FittedModel, inputs: pd.DataFrame | None) -> int:
        """Estimate how many rows with an outcome `model` was fitted on. `inputs` are its inputs."""
        record, outcomes = model.record, self.get_column("outcome").dropna()
        if self.table.fingerprint == record.sources["data"].fingerprint:
            return min(record.fitted_rows or len(outcomes), len(outcomes))
        if record.row_sketch and inputs is not None:
            rows = inputs.loc[outcomes.index, model.features]
            if row_count := estimate_learnt_rows(record.row_sketch, rows, outcomes):
                return row_count
        is_parent_table = any(parent.table == self.table.fingerprint for parent in record.parents)
        return len(outcomes) if is_parent_table else 0


@dataclass(frozen=True, eq=False)
class OutcomeReader:
    """Builds an `OutcomeTable` from the raw cells of a file."""

    raw_cells: RawCells
    read_options: ReaderOptions
    roles: ColumnRoles
    column_mapping: Mapping[str, str]  # feature name -> column name, where they differ

    def read_outcomes(self, model: FittedModel | None, target: str) -> OutcomeTable:
        """Predict with `model` if the file has its inputs; otherwise read recorded predictions."""
        inputs = model.features if model else []
        role_columns = match_roles_by_name(self.raw_cells.column_names, self.roles, target, inputs)
        self._require_role(role_columns, "outcome", "what was measured")
        if model is None:
            self._require_role(
                role_columns, "prediction", "predictions", ", or give a model to predict with"
            )
            return self._read_recorded_predictions(role_columns, None)
        try:
            return self._read_and_predict(model, role_columns)
        except MissingColumnsError:
            if "prediction" not in role_columns:
                raise
        outcomes = self._read_recorded_predictions(role_columns, MonitoredTarget.from_model(model))
        own_ids = (get_source_id(model), model.id)
        if other_ids := [x for x in outcomes.list_distinct_values("model_id") if x not in own_ids]:
            raise StudioError(
                f"The predictions in “{self.raw_cells.name}” are from the model "
                f"{format_quoted_list(other_ids, 3)}, not from {own_ids[0]}. "
                "Choose that model, or none."
            )
        return outcomes

    def predict_rows(self, model: FittedModel, role_columns: Mapping[str, str]) -> Answers:
        """Predict every row of the file with `model`."""
        mapping = find_prefixed_inputs(self.raw_cells.column_names, model.features)
        names = {*model.features, *model.pipeline.optional_columns}
        mapping |= {name: column for name, column in self.column_mapping.items() if name in names}
        options: dict[str, Any] = msgspec.structs.asdict(
            self._build_read_options(role_columns, MonitoredTarget.from_model(model))
        )
        return model.answer(self.raw_cells, columns=mapping, allow_withdrawn=True, **options)

    def _read_and_predict(self, model: FittedModel, role_columns: dict[str, str]) -> OutcomeTable:
        """Build the table with new predictions from `model`, ignoring recorded result columns."""
        predictions = self.predict_rows(
            model, {r: c for r, c in role_columns.items() if r not in _RESULT_ROLES}
        )
        table, notes = predictions.matched.table, list[Note]()
        if role_columns["outcome"] in predictions.matched.column_mapping.values():
            message = f"“{role_columns['outcome']}” is an input of this model"
            raise StudioError(f"{message}, so it cannot be the outcome.", option="outcome")
        convention = model.record.habits.get(model.record.target, ColumnConvention())
        require_same_units(table, {role_columns["outcome"]: convention})
        if "prediction" in role_columns:
            text = f"The model predicted afresh, so “{role_columns['prediction']}” was not used."
            notes.append(Note(text, advice="To score that column instead, choose no model."))
        retained = {
            role: column for role, column in role_columns.items() if role not in _RESULT_ROLES
        }
        retained = self._resolve_roles(table, retained, role_columns)
        results, confidence_level = add_flag_column(predictions), model.pipeline.confidence_level
        inputs, target = predictions.matched.frame, MonitoredTarget.from_model(model)
        return OutcomeTable(
            table, target, retained, results, confidence_level, inputs, tuple(notes)
        )

    def _read_recorded_predictions(
        self, role_columns: dict[str, str], target: MonitoredTarget | None
    ) -> OutcomeTable:
        """Build the table from the file's result columns. Infer `target` if it is None."""
        if target is None:
            raw_frame = build_table(self.raw_cells, self.read_options, {}, {}).frame
            target = MonitoredTarget.from_prediction_column(
                [*raw_frame], raw_frame[role_columns["prediction"]], "lower" in role_columns
            )
        table = build_table(self.raw_cells, self._build_read_options(role_columns, target), {}, {})
        role_columns = self._resolve_roles(table, role_columns, role_columns)
        frame = table.frame
        results = pd.DataFrame(
            {role: frame[role_columns[role]] for role in _VALUE_ROLES if role in role_columns}
        )
        for name in (PROBABILITY_PREFIX + label for label in target.labels):
            if table.kinds.get(name) == "number":
                results[name] = frame[name]
        if "status" in role_columns:
            status = frame[role_columns["status"]].astype("str").str.casefold()
            if (
                self.roles.status
                or status.dropna().isin(_UNFLAGGED_STATUSES + _FLAGGED_STATUSES).all()
            ):
                results["flagged"] = (
                    (~status.isin(_UNFLAGGED_STATUSES)).astype(float).where(status.notna())
                )
            else:  # an unrelated column with the same name
                del role_columns["status"]
        return OutcomeTable(
            table,
            target,
            role_columns,
            results,
            _infer_confidence_level(table, role_columns.get("level")),
        )

    def _build_read_options(
        self, role_columns: Mapping[str, str], target: MonitoredTarget
    ) -> ReaderOptions:
        """Return `read_options` with the column kinds that `role_columns` imply."""
        role_kinds = _ROLE_KINDS | dict.fromkeys(("outcome", *_VALUE_ROLES), target.kind.value_kind)
        kinds = {
            column: role_kinds[role] for role, column in role_columns.items() if role in role_kinds
        }
        return msgspec.structs.replace(self.read_options, kinds=self.read_options.kinds | kinds)

    def _resolve_roles(
        self, table: Table, role_columns: dict[str, str], assigned: dict[str, str]
    ) -> dict[str, str]:
        """Validate `role_columns` against `table`, and add the inferred date and group columns."""
        role_columns = {
            role: column for role, column in role_columns.items() if column in table.kinds
        }
        table.require_unambiguous(role_columns.values())
        if "date" in role_columns and table.kinds[role_columns["date"]] != "date":
            raise StudioError(f"“{role_columns['date']}” does not hold dates.", option="date")
        return role_columns | match_roles_by_kind(table, self.roles, assigned)

    def _require_role(
        self, role_columns: Mapping[str, str], role: str, description: str, alternative: str = ""
    ) -> None:
        """Raise StudioError if `role` has no column."""
        if role not in role_columns:
            unassigned = list_unassigned_columns(self.raw_cells.column_names, role_columns.values())
            raise StudioError(
                f"Which column of “{self.raw_cells.name}” holds {description}? Choose it as "
                f"the {role} from {format_quoted_list(unassigned, 20)}{alternative}.",
                option=role,
            )


def add_flag_column(predictions: Answers) -> pd.DataFrame:
    return predictions.results.assign(flagged=(predictions.results["status"] != "ok").astype(float))


def _infer_confidence_level(table: Table, column: str | None) -> float | None:
    """Return the mean of `column`, which is the expected coverage even if its values differ."""
    if column is None or table.kinds[column] != "number":
        return None
    values = table.frame[column].dropna()
    return (
        round(float(values.mean()), 6)
        if len(values) and values.between(MIN_LEVEL, MAX_LEVEL).all()
        else None
    )
