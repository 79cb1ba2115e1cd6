"""A model's predictions for the rows of a file or a DataFrame."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from regstudio.base.formatting import format_count, format_list
from regstudio.data.matching import MatchedTable, read_inputs
from regstudio.data.options import ReaderOptions
from regstudio.data.reading.sources import TableSource
from regstudio.data.result_writer import encode_results_csv
from regstudio.prediction import score_text
from regstudio.prediction.approval.history import Approval
from regstudio.prediction.options.run import IntervalOptions
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.record import Record
from regstudio.prediction.result_columns import predict_typed_frame


class Answers(NamedTuple):
    r"""Predictions with their input table, as returned by `Model.answer`.

    Attributes
    ----------
    matched : MatchedTable
        The table as it was read, and its columns matched to the model's inputs.
    results : DataFrame
        The columns of `Model.predict`, indexed by line of the file.
    interval : str
        The interval's method and assumptions.
    labels : dict
        The constant columns that `csv` appends, such as "model_id".
    group_summary : str
        For a model with group effects: how many rows belong to a group that training had.

    Examples
    --------
    >>> model.answer(b"x,site\n5,north\n").results["status"].to_dict()
    {2: 'ok'}
    """

    matched: MatchedTable
    results: pd.DataFrame
    interval: str
    labels: dict[str, object]
    group_summary: str = ""

    @property
    def every_row(self) -> pd.DataFrame:
        """`results` plus a row for each malformed line that the reader skipped, in line order."""
        malformed_rows = self.matched.table.malformed_rows
        return _add_malformed_rows(
            self.results, {line: row.reason for line, row in malformed_rows.items()}
        )

    def summary(self) -> str:
        """Count the predicted and the flagged rows.

        Returns
        -------
        str
            The number of rows, and the number with each status other than "ok".

        Examples
        --------
        >>> model.answer(data).summary()
        'Predicted 200 rows. Flagged: none.'
        """
        status_counts = self.every_row["status"].value_counts().drop("ok", errors="ignore")
        flagged = format_list(f"{count:,} {status}" for status, count in status_counts.items())
        text = f"Predicted {format_count(len(self.results), 'row')}. Flagged: {flagged or 'none'}."
        return f"{text} {self.group_summary}".strip()

    def csv(self) -> bytes:
        r"""Serialise the input rows followed by their results.

        Returns
        -------
        bytes
            A CSV file with the input columns as written, `every_row` and `labels`.

        Examples
        --------
        >>> model.answer(b"x,site\n5,north\n").csv()
        b'x,site,prediction,lower,upper,status,reason,...'
        """
        return encode_results_csv(self.matched.table, self.every_row.assign(**self.labels))


def predict_batch(
    pipeline: AnyPipeline,
    record: Record,
    approval: Approval,
    data: TableSource,
    name: str | None,
    reader_options: ReaderOptions,
    columns: Mapping[str, str] | None,
    options: IntervalOptions,
) -> Answers:
    """Read `data`, match its columns to the inputs of `pipeline`, and predict each row."""
    inputs = pipeline.preprocessor.inputs
    kinds = {column.name: column.kind for column in inputs}
    categories = {column.name: column.categories for column in inputs if column.categories}
    matched = read_inputs(
        data,
        kinds | pipeline.optional_columns,
        reader_options,
        columns,
        name,
        categories,
        optional=pipeline.optional_columns,
        conventions=record.habits,
    )
    interval_labels: dict[str, object] = {
        "level": options.level or pipeline.confidence_level,
        "method": score_text.format_interval_name(pipeline, record, options.interval),
    }
    return Answers(
        matched,
        predict_typed_frame(
            pipeline, matched.frame, matched.row_issues, options.level, options.interval
        ),
        score_text.describe_interval(pipeline, record, options.interval, options.level),
        {
            **(interval_labels if pipeline.interval_kinds else {}),
            "model_id": approval.model_id,
            "approval_state": approval.get_state(),
            "review_date": str(approval.review_date or ""),
        },
        _summarize_groups(pipeline, matched.frame),
    )


def _summarize_groups(pipeline: AnyPipeline, frame: pd.DataFrame) -> str:
    """Say which rows get a group's own effect, since a reused label would get it wrongly."""
    if not (isinstance(pipeline, RegressionPipeline) and (effects := pipeline.group_effects)):
        return ""
    if effects.column not in frame:
        return f"Without a column “{effects.column}”, every row counts as from a new one."
    known_count = int(effects.find_groups(frame)[1].sum())
    return f"From a “{effects.column}” that training had, and so with its effect: {known_count:,}."


def _add_malformed_rows(results: pd.DataFrame, reasons: Mapping[int, str]) -> pd.DataFrame:
    """Return `results` with a "not predicted" row for each line number in `reasons`."""
    if not reasons:
        return results
    malformed_rows = pd.DataFrame(
        {"status": "not predicted", "reason": "left out on reading: " + pd.Series(reasons)}
    )
    object_dtypes = {name: object for name in results if results[name].dtype.kind in "ib"}
    return pd.concat([results.astype(object_dtypes), malformed_rows]).sort_index()
