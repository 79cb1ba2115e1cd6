"""A model together with the rows that it was trained and scored on."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Unpack

import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.notes import Note
from regstudio.base.option_types import SubmitOptions
from regstudio.base.settings import parse_settings
from regstudio.base.views import Block
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import TableSource, parse_table
from regstudio.data.table import Table
from regstudio.interfaces.api.model import Model
from regstudio.prediction.metrics import Scores
from regstudio.prediction.record import SourceTable
from regstudio.review import coverage, diagnostics, error_analysis, groups, importance, sections
from regstudio.review.categorical.confusion import build_confusion_frame
from regstudio.review.perturbation_budget import TIME_BUDGET_SECONDS
from regstudio.review.scored_rows import ScoredRows
from regstudio.training.dataset import PartFiles, build_dataset
from regstudio.training.outcomes import SplitPredictions
from regstudio.training.recipe import Setup
from regstudio.training.trainer import TrainingResult, reopen_predictions


@dataclass(frozen=True, eq=False)
class Run:
    """A model together with the rows that it was trained and scored on.

    Get one from `regstudio.train`, `regstudio.compare` or `Run.reopen`.

    Attributes
    ----------
    model : Model
        The trained model.
    outcomes : SplitPredictions
        The scored rows, to pass to `Model.submit` and `Model.report`.

    Examples
    --------
    >>> list(run.metrics)
    ['train', 'validation', 'test']
    """

    model: Model
    outcomes: SplitPredictions
    _runs_by_target: dict[str, Run] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def reopen(
        cls, model: Model, table: Table | TableSource, part_files: PartFiles | None = None
    ) -> Run:
        """Recreate the run of a saved model from its training data.

        Parameters
        ----------
        model : Model
            A model that was trained by this library.
        table : Table, str, path-like, bytes or DataFrame
            The training table. Unless it is a Table, it is read with the recorded options.
        part_files : mapping of str to tuple, optional
            For "validation" and "test", if training had such a file: ``(source, name or None)``.

        Returns
        -------
        Run
            A run with the original split. Its folds are fitted again when they are needed.

        Raises
        ------
        StudioError
            If the data differs from the training data, or the model was imported or recalibrated.

        Examples
        --------
        >>> regstudio.Run.reopen(model, data).predictions().equals(run.predictions())
        True
        """
        if model.record.detached:
            raise StudioError(
                "This model was imported, or calibrated on a file, so its split cannot be "
                "recreated. Leave the table out; to score the model on rows, monitor it."
            )
        sources, part_files = model.record.sources, part_files or {}
        if not isinstance(table, Table):
            table = read_source_table(sources["data"], table)
        _check_fingerprint(sources["data"], table)
        for part in sorted((sources.keys() - {"data"}) ^ part_files.keys()):
            if part in sources:
                raise StudioError(
                    f"This model's {part} rows are in {sources[part].name}. Give that file too."
                )
            raise StudioError(f"This model was trained without a {part} file. Leave it out.")
        dataset = build_dataset(table, Setup.from_options(model.record.recipe), part_files)
        for part, source in dataset.sources.items():
            _check_fingerprint(sources[part], source)
        return cls(model, reopen_predictions(dataset, model))

    def output(self, target: str) -> Run:
        """Return the run for one target of a multi-output network.

        The scores and diagnostics of the whole run are those of its first target.

        Parameters
        ----------
        target : str
            One of `model.targets`.

        Returns
        -------
        Run
            A run with only that target.

        Raises
        ------
        StudioError
            If the model does not predict `target`.

        Examples
        --------
        >>> run.output("y").model.targets
        ['y']
        """
        if target not in self._runs_by_target:
            model, outcomes = self.model.output(target), self.outcomes
            if target != self.model.record.target:
                outcomes = outcomes.select_target(target, model.pipeline)
            self._runs_by_target[target] = Run(model, outcomes)
        return self._runs_by_target[target]

    @property
    def metrics(self) -> dict[str, Scores]:
        """Scores by part: "train", "validation", "test", and any further ones."""
        return self.model.record.metrics

    @property
    def notes(self) -> tuple[Note, ...]:
        """The rows and columns that were excluded, and warnings from the fit."""
        return self.model.record.notes

    def predictions(self, part: str = "test") -> pd.DataFrame:
        """Return the actual and predicted values of one part.

        Parameters
        ----------
        part : {"train", "validation", "test"}, default="test"
            The rows to return. "train" gives at most 5,000, evenly spaced.

        Returns
        -------
        DataFrame
            "actual", "prediction", and any bounds and probabilities, indexed by line of the file
            or by a DataFrame's own index.

        Raises
        ------
        StudioError
            If the split has no such `part`.

        Examples
        --------
        >>> list(run.predictions("test"))
        ['actual', 'prediction', 'lower', 'upper']
        """
        line_numbers = self.outcomes.dataset.frame.index[self._get_scored_rows(part).row_indices]
        frame = pd.DataFrame(self.outcomes.get_result_columns(part), index=line_numbers)
        return self.outcomes.dataset.restore_index(frame, part)

    def findings(self, part: str | None = None) -> list[Note]:
        """Test for faults such as overfitting, bias and uneven spread.

        Parameters
        ----------
        part : {"train", "validation", "test"}, optional
            The rows to use. By default "validation", or "train" if the split has none.

        Returns
        -------
        list of Note
            Each significant fault with advice, or a note that there is none.

        Raises
        ------
        StudioError
            If the split has no such `part`.

        Examples
        --------
        >>> print(*run.findings())
        No fault stands out from chance on 200 validation rows...
        """
        scored_rows = self._get_scored_rows(part)
        return diagnostics.FINDING_COLLECTORS[scored_rows.target_kind.value_kind](scored_rows)

    def importance(
        self, part: str | None = None, seconds: float = TIME_BUDGET_SECONDS
    ) -> pd.DataFrame:
        """Compute the permutation importance of each feature.

        Parameters
        ----------
        part : {"train", "validation", "test"}, optional
            The rows to use. By default "validation", or "train" if the split has none.
        seconds : float, default=2.0
            The approximate time budget. A slow model is evaluated on fewer rows.

        Returns
        -------
        DataFrame
            By feature, largest first: the increase in loss as "importance", its 95% confidence
            limits "lower" and "upper", and the number of "rows" used. Features that are nearly
            copies of each other are shuffled together, and share these values and a "group".

        Raises
        ------
        StudioError
            If the split has no such `part`, or it has too few rows.

        Examples
        --------
        >>> list(run.importance().index)
        ['x', 'site']
        """
        return importance.compute_permutation_importance(self._get_scored_rows(part), seconds)

    def partial_dependence(
        self, feature: str, part: str | None = None, seconds: float = TIME_BUDGET_SECONDS
    ) -> pd.DataFrame:
        """Compute the average prediction as one feature varies.

        Parameters
        ----------
        feature : str
            A number, category or date among `model.features`.
        part : {"train", "validation", "test"}, optional
            The rows to use. By default "validation", or "train" if the split has none.
        seconds : float, default=2.0
            The approximate time budget. A slow model is evaluated on fewer rows.

        Returns
        -------
        DataFrame
            By value of `feature`: the average "prediction", or the probability of each label.

        Raises
        ------
        StudioError
            If `feature` is not such an input, or the split has no such `part`.

        Examples
        --------
        >>> run.partial_dependence("x")["prediction"].is_monotonic_increasing
        True
        """
        scored_rows = self._get_scored_rows(part)
        return diagnostics.DEPENDENCE_FUNCTIONS[scored_rows.target_kind.value_kind](
            scored_rows, feature, seconds
        )

    def by_group(self, column: str | None = None, part: str | None = None) -> pd.DataFrame:
        """Compute every metric for each group of rows.

        Parameters
        ----------
        column : str, optional
            A category column or the split column. By default, the first that is available.
        part : {"train", "validation", "test"}, optional
            The rows to use. By default "validation", or "train" if the split has none.

        Returns
        -------
        DataFrame
            One row for each group, with the largest loss first.

        Raises
        ------
        StudioError
            If `column` cannot group the rows, or the split has no such `part`.

        Examples
        --------
        >>> sorted(run.by_group("site").index)
        ['north', 'south']
        """
        scored_rows = self._get_scored_rows(part)
        if not (grouping := groups.group_rows(scored_rows, column, max_groups=len(scored_rows))):
            raise StudioError("This table has no category column to group by.", option="group_by")
        return groups.compute_group_scores(scored_rows, grouping)

    def coverage(self, part: str | None = None) -> pd.DataFrame:
        """Score the intervals at levels from 50% to 99%.

        Parameters
        ----------
        part : {"train", "validation", "test"}, optional
            The rows to use. By default "validation", or "train" if the split has none.

        Returns
        -------
        DataFrame
            By level: the coverage with its confidence limits, the width and the interval score.

        Raises
        ------
        StudioError
            If the split has no such `part`.

        Examples
        --------
        >>> print(run.coverage().loc[0.5, "coverage"])
        0.51
        """
        return coverage.compute_coverage_curve(self._get_scored_rows(part))

    def confusion(self, part: str | None = None) -> pd.DataFrame:
        """Compute the confusion matrix of a model of ordered levels or classes.

        Parameters
        ----------
        part : {"train", "validation", "test"}, optional
            The rows to use. By default "validation", or "train" if the split has none.

        Returns
        -------
        DataFrame
            Row counts, with the actual label as index and the predicted label as column.

        Raises
        ------
        StudioError
            If the target is a number, or the split has no such `part`.

        Examples
        --------
        >>> list(regstudio.train(graded, "grade", "logistic").confusion())
        ['high', 'low']
        """
        if not self.model.labels:
            raise StudioError("Only ordered levels and classes have a confusion matrix.")
        return build_confusion_frame(self._get_scored_rows(part))

    def worst_rows(
        self, count: int = error_analysis.WORST_ROW_COUNT, part: str | None = None
    ) -> pd.DataFrame:
        """Return the rows with the largest errors.

        Parameters
        ----------
        count : int, default=20
            The maximum number of rows.
        part : {"train", "validation", "test"}, optional
            The rows to use. By default "validation", or "train" if the split has none.

        Returns
        -------
        DataFrame
            Actual and predicted values with the features, worst first, indexed by line of the file
            or by a DataFrame's own index.

        Raises
        ------
        StudioError
            If the split has no such `part`.

        Examples
        --------
        >>> len(run.worst_rows(3))
        3
        """
        scored_rows = self._get_scored_rows(part)
        frame = diagnostics.WORST_ROW_FINDERS[scored_rows.target_kind.value_kind](
            scored_rows, count
        )
        return self.outcomes.dataset.restore_index(frame, scored_rows.part)

    def review(
        self,
        section: str = "fit",
        part: str = "validation",
        feature: str | None = None,
        group_by: str | None = None,
    ) -> list[Block]:
        """Return one section of the page's diagnostics as plain data.

        Parameters
        ----------
        section : str, default="fit"
            A key of `regstudio.review.SECTIONS`. Levels and classes have their own selection from
            `regstudio.review.ALL_SECTIONS`.
        part : {"train", "validation", "test"}, default="validation"
            The rows to use. If the split lacks this part, the training rows.
        feature : str, optional
            The input to plot in the section "feature".
        group_by : str, optional
            A category column that groups the rows.

        Returns
        -------
        list of TextBlock, Note, TableView or Figure
            The section's content, in display order.

        Raises
        ------
        StudioError
            If `section` or `part` is unknown.

        Examples
        --------
        >>> "Figure" in {type(block).__name__ for block in run.review("residuals")}
        True
        """
        return sections.build_section(self.model, self.outcomes, section, part, feature, group_by)

    def submit(self, **options: Unpack[SubmitOptions]) -> Model:
        """Evaluate the model on its test rows, and submit it for review.

        Parameters
        ----------
        **options
            The purpose and the acceptance criteria. Omitted ones keep their last submitted values.

        Returns
        -------
        Model
            The model in the state "under review" or "validation failed".

        Raises
        ------
        StudioError
            If `owner` or `intended_use` is missing, a criterion cannot be checked, or the approval
            state allows no submission.

        Examples
        --------
        >>> run.submit(owner="Lab", intended_use="Trials", max_rmse=0.1).standing.state
        'validation failed'
        """
        return self.model.submit(self.outcomes, **options)

    def report(self, *, show_rows: bool = False) -> bytes:
        """Render the validation report, with plots of this run's rows.

        Parameters
        ----------
        show_rows : bool, default=False
            Whether plots show single rows. By default they show the quartiles of bins of rows.

        Returns
        -------
        bytes
            A self-contained HTML document.

        Raises
        ------
        StudioError
            If the model has several targets.

        Examples
        --------
        >>> b"<svg" in run.report()
        True
        """
        return self.model.report(self.outcomes, show_rows=show_rows)

    def _get_scored_rows(self, part: str | None) -> ScoredRows:
        return ScoredRows.from_outcomes(self.model.record, self.outcomes, part)


def read_source_table(expected: SourceTable, source: TableSource, **overrides: Any) -> Table:
    """Read `source` with the recorded options of `expected`, and with `overrides`.

    A copy of the table in another format may need `overrides` alone.
    """
    if expected.reading:
        with suppress(StudioError):
            table = parse_table(source, parse_settings(ReaderOptions, expected.reading | overrides))
            if table.fingerprint == expected.fingerprint:
                return table
    return parse_table(source, parse_settings(ReaderOptions, overrides))


def _check_fingerprint(expected: SourceTable, actual: Table | SourceTable) -> None:
    """Raise StudioError if the fingerprints of `expected` and `actual` differ."""
    if actual.fingerprint != expected.fingerprint:
        raise StudioError(
            f"{actual.name} is not the table that this model was made with: its names, column "
            f"kinds or values differ from those of {expected.name}. Give that file, read with the "
            "same options."
        )


def create_run(result: TrainingResult) -> Run:
    """Wrap the model of a finished training in the public classes."""
    return Run(Model(result.model.pipeline, result.model.record), result.predictions)
