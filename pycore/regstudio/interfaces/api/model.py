"""The public Model class.

Modules that prediction does not need are imported inside the methods that use them.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from regstudio.base.edition import PREDICT_ONLY
from regstudio.base.errors import StudioError
from regstudio.base.files import PathLike, check_not_package, write_file
from regstudio.base.option_types import CalibrateOptions, SubmitOptions
from regstudio.data.reading import TableSource
from regstudio.exchange import importers
from regstudio.exchange.exporters import export_model
from regstudio.prediction.approval.history import require_not_withdrawn
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.multi_output import require_single_target
from regstudio.prediction.pipeline.regression import RegressionPipeline

if TYPE_CHECKING:
    from regstudio.training.outcomes import SplitPredictions

# A `type` statement is not evaluated by `inspect.signature`, which this import would fail.
type OptionalPredictions = SplitPredictions | None


class Model(FittedModel):
    """A trained model that predicts, explains, saves and exports itself.

    Get one from `Run.model` or `regstudio.load`. It is immutable: a method that would change
    it returns a new model.

    Attributes
    ----------
    pipeline : Pipeline
        The fitted preprocessing, predictor and calibration. Its structure is internal.
    record : Record
        How the model was trained and how it scored.

    Examples
    --------
    >>> model.features, model.targets
    (['x', 'site'], ['y'])
    """

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Verify a package, or convert another program's model.

        Parameters
        ----------
        data : bytes
            The content of any file that `regstudio.load` accepts.

        Returns
        -------
        Model
            The verified or converted model.

        Raises
        ------
        StudioError
            If `data` is damaged or has an unknown format.

        Examples
        --------
        >>> regstudio.Model.from_bytes(model.to_bytes()).id == model.id
        True
        """
        if data.startswith(b"PK"):
            return super().from_bytes(data)
        model = cls(*importers.import_model(data))
        model.require(approval=PREDICT_ONLY)
        return model

    def equation(self) -> str:
        """Format a linear model as an equation in the original units.

        Returns
        -------
        str
            The equation, with any target transform or link function inverted.

        Raises
        ------
        StudioError
            If the model is not a linear model of one number.

        Examples
        --------
        >>> print(model.equation())
        y = 0.17...
            + 2.95... × [x]
        ...
        """
        from regstudio.review.equation import format_equation

        if not isinstance(self.pipeline, RegressionPipeline):
            raise StudioError(f"This model ({self.record.family}) has no single equation.")
        return format_equation(self.pipeline, self.record.target)

    def rules(self, depth: int | None = None) -> str:
        """Format a decision tree as nested rules in the original units.

        Parameters
        ----------
        depth : int, optional
            The maximum depth to print. Deeper branches are summarised. By default, the whole tree.

        Returns
        -------
        str
            One line for each condition and each leaf.

        Raises
        ------
        StudioError
            If the model is not a single decision tree.

        Examples
        --------
        >>> print(regstudio.train(data, "y", "tree").model.rules(depth=1))
        if x ≤ 4.8...:
            y ≈ 6.9...
        """
        from regstudio.review.rules import format_rules

        return format_rules(self.pipeline, self.record.target, depth)

    def export(
        self,
        format: str = "python",
        path: PathLike | None = None,
        *,
        overwrite_approved: bool = False,
        allow_withdrawn: bool = False,
    ) -> bytes:
        """Convert the model to a file that works without this library.

        Parameters
        ----------
        format : {"python", "formula", "bbnet"}, default="python"
            A standalone Python module, a spreadsheet formula, or a BBTools network.
        path : str or path-like, optional
            Where to write the file. By default nothing is written.
        overwrite_approved : bool, default=False
            Whether `path` may replace a model file.
        allow_withdrawn : bool, default=False
            Whether a retired, suspended or rejected model may be exported.

        Returns
        -------
        bytes
            The content of the file.

        Raises
        ------
        StudioError
            If `format` is unknown or cannot express this model, `path` cannot be written, or the
            model is withdrawn.

        Examples
        --------
        >>> b"def predict(" in model.export("python", "ridge_model.py")
        True
        """
        require_not_withdrawn(self.approval, allow_withdrawn)
        data = export_model(self, format)
        if path:
            check_not_package(Path(path), overwrite_approved)
            write_file(path, data, overwrite_approved=overwrite_approved)
        return data

    def calibrated(
        self,
        data: TableSource,
        *,
        outcome: str | None = None,
        columns: Mapping[str, str] | None = None,
        name: str | None = None,
        **options: Unpack[CalibrateOptions],
    ) -> Self:
        """Calibrate the intervals on labelled rows, by split conformal prediction.

        Parameters
        ----------
        data : str, path-like, bytes or DataFrame
            Inputs and outcomes that the model was not trained on. A 95% interval needs 19 rows.
        outcome : str, optional
            The column of outcomes. By default, the one named as the target.
        columns : mapping of str to str, optional
            The column of `data` for each model input whose name differs.
        name : str, optional
            The name of `data` in messages and records. By default, its file name.
        **options
            The interval level, and reading options.

        Returns
        -------
        Model
            A draft model with the same predictions, and with intervals and test scores from `data`.

        Raises
        ------
        StudioError
            If the target is not a number, or `data` is the training table or has too few outcomes.

        Examples
        --------
        >>> labelled = data.assign(y=3 * data["x"] + rng.normal(size=200))
        >>> model.calibrated(labelled, level=0.9).record.name
        'Ridge regression (calibrated)'
        """
        from regstudio.review.recalibration import recalibrate_model

        return recalibrate_model(self, data, outcome=outcome, columns=columns, name=name, **options)

    def submit(
        self, outcomes: OptionalPredictions = None, **options: Unpack[SubmitOptions]
    ) -> Model:
        """Evaluate the model against acceptance criteria, and submit it for review.

        Parameters
        ----------
        outcomes : SplitPredictions, optional
            `Run.outcomes` of this model. Without it, the findings and group scores of the
            previous submission apply.
        **options
            The purpose and the acceptance criteria. Omitted ones keep their last submitted values.

        Returns
        -------
        Model
            The model in the state "under review" or "validation failed".

        Raises
        ------
        StudioError
            If `owner` or `intended_use` is missing, a criterion cannot be checked, `outcomes`
            belongs to another model, or the approval state allows no submission.

        Examples
        --------
        >>> submitted = model.submit(run.outcomes, owner="Lab", intended_use="Trials", max_rmse=2)
        >>> submitted.standing.state
        'under review'
        """
        from regstudio.review import submission

        require_single_target(self.record, "Approval")
        self._check_outcomes_match(outcomes)
        approval = submission.submit_for_review(self.approval, self.record, outcomes, options)
        is_covered = self.record.test_scores == "covered"
        model = self.amended(test_scores="uncovered after training") if is_covered else self
        return replace(model, _approval=approval)

    def report(self, outcomes: OptionalPredictions = None, *, show_rows: bool = False) -> bytes:
        """Render the validation report.

        Parameters
        ----------
        outcomes : SplitPredictions, optional
            `Run.outcomes` of this model. Without it, the report lacks the plots that need rows.
        show_rows : bool, default=False
            Whether plots show single rows. By default they show the quartiles of bins of rows.

        Returns
        -------
        bytes
            A self-contained HTML document.

        Raises
        ------
        StudioError
            If the model has several targets, or `outcomes` belongs to another model.

        Examples
        --------
        >>> b"</html>" in model.report()
        True
        """
        from regstudio.review.report.chapters import render_report

        require_single_target(self.record, "A report")
        self._check_outcomes_match(outcomes)
        return render_report(self, outcomes, show_rows)

    def _check_outcomes_match(self, outcomes: SplitPredictions | None) -> None:
        """Raise StudioError if `outcomes` belongs to a different model."""
        if not outcomes or outcomes.pipeline is self.pipeline:
            return
        # Both ids are computed: `self.id` may be that of a package in an older format.
        if Model(outcomes.pipeline, self.record).id != Model(self.pipeline, self.record).id:
            raise StudioError("These outcomes are another model's. Reopen this one with its table.")
