"""A fitted model with its record, approval and signature: predicting, loading and saving."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, Unpack

import msgspec
import pandas as pd

from regstudio.base.edition import PREDICT_ONLY
from regstudio.base.errors import StudioError
from regstudio.base.files import OVERWRITE_APPROVED, PathLike, is_package, read_file, write_file
from regstudio.base.formatting import format_quoted_list
from regstudio.base.option_types import DecideOptions, DescribeOptions, PredictOptions
from regstudio.base.settings import parse_settings
from regstudio.data.csv_writer import to_csv
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import TableSource
from regstudio.prediction import score_text
from regstudio.prediction.approval.history import (
    Approval,
    DecisionEvent,
    Standing,
    get_local_time,
    require_not_withdrawn,
)
from regstudio.prediction.approval.options import Decision
from regstudio.prediction.batch_prediction import Answers, predict_batch
from regstudio.prediction.multi_output import split_outputs
from regstudio.prediction.options.run import IntervalOptions
from regstudio.prediction.package import serialization
from regstudio.prediction.package.archive import SignedManifest
from regstudio.prediction.package.parts import to_parts
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.linear import LinearPredictor
from regstudio.prediction.preprocessing.labels import Labels
from regstudio.prediction.record import Record


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """The base class of `regstudio.Model`: prediction, serialisation and approval state.

    Attributes
    ----------
    pipeline : AnyPipeline
        The fitted preprocessing, predictor and calibration. Its structure is internal.
    record : Record
        How the model was trained and how it scored.

    Examples
    --------
    >>> model.record.family
    'Ridge regression'
    """

    pipeline: AnyPipeline
    record: Record
    # Both are ignored unless they match this model, so a retrained model inherits neither.
    _approval: Approval | None = None
    _loaded_package: serialization.LoadedPackage | None = None
    _network_id: str | None = None  # of the multi-output network that this is one output of

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Verify a package and return its model.

        Parameters
        ----------
        data : bytes
            The content of an .rsmodel file.

        Returns
        -------
        FittedModel
            The verified model.

        Raises
        ------
        StudioError
            If a hash, the structure or a self-test of the package is invalid.

        Examples
        --------
        >>> type(model).from_bytes(model.to_bytes()).id == model.id
        True
        """
        package = serialization.read_package(data)
        model = cls(package.pipeline, package.record, package.approval, package)
        model.require(approval=PREDICT_ONLY)
        return model

    @cached_property
    def id(self) -> str:
        """A hash of what the model computes, independent of its name and record."""
        if self._source_package:
            return self._source_package.signed_manifest.manifest.id
        return serialization.compute_model_id(to_parts("model", self.pipeline))

    @property
    def approval(self) -> Approval:
        """The history of submissions and decisions, which is empty for a draft."""
        if self._approval and self._approval.matches_model(self.id, self.record):
            return self._approval
        return Approval.create_draft(self.id, self.record)

    @property
    def standing(self) -> Standing:
        """The approval state on the current date."""
        return Standing.of(self.approval)

    @property
    def seal(self) -> SignedManifest | None:
        """The package's manifest and signature, or None if the model is new or has changed."""
        package = self._source_package
        unchanged = package and (package.record, package.approval) == (self.record, self.approval)
        return package.signed_manifest if package and unchanged else None

    @property
    def signed(self) -> bool:
        """Whether the package has a signature. Call `require` to verify it."""
        return bool(self.seal and self.seal.signature)

    def require(self, trust: Iterable[PathLike] | None = None, approval: bool = False) -> None:
        """Check the model's signature and approval.

        Parameters
        ----------
        trust : iterable of str or path-like, optional
            Public key files, one of which must have signed the package.
        approval : bool, default=False
            Whether the model must have an approval that has not expired.

        Raises
        ------
        StudioError
            If a requested check fails.

        Examples
        --------
        >>> model.require(approval=True)
        Traceback (most recent call last):
        regstudio.base.errors.StudioError: Only a model that is approved and in date ...
        """
        if trust is not None:
            from regstudio.prediction.package.signing import require_trusted_signature

            require_trusted_signature(self.seal, trust)
        if approval:
            self.standing.require_in_force()

    @property
    def training_data_held(self) -> list[str]:
        """The kinds of training data, beyond summaries, that a package of this model discloses."""
        return serialization.list_disclosed_data(self.pipeline)

    def to_bytes(self) -> bytes:
        """Serialise the model as an .rsmodel package.

        Returns
        -------
        bytes
            The package. For a loaded, unchanged model: the original file with its signature.

        Examples
        --------
        >>> regstudio.Model.from_bytes(model.to_bytes()).features
        ['x', 'site']
        """
        if self._source_package and self.seal:
            return self._source_package.data
        return serialization.write_package(
            self.pipeline, self.record, self.approval, self._source_package
        )

    def save(self, path: PathLike, *, overwrite_approved: bool = False) -> None:
        """Write the model to an .rsmodel file, atomically.

        Parameters
        ----------
        path : str or path-like
            The destination. It may be the file that this model was loaded from.
        overwrite_approved : bool, default=False
            Whether `path` may replace an approved or signed model.

        Raises
        ------
        StudioError
            If `path` cannot be written, is not a model file, holds another approved or signed
            model, or has approval events that this model lacks.

        Examples
        --------
        >>> model.save("ridge.rsmodel")
        """
        data = self.to_bytes()
        existing = None if overwrite_approved else self._read_earlier_version(Path(path))
        write_file(path, data, overwrite_approved=overwrite_approved, expected_content=existing)

    def _read_earlier_version(self, path: Path) -> bytes | None:
        """Return the content of `path` if this model was loaded from it or extends its history."""
        if not path.is_file():
            return None
        content = read_file(path)
        if content and path.suffix != ".rsmodel" and not is_package(path):
            raise StudioError(f"{path} exists and is not a model file.", OVERWRITE_APPROVED)
        if self._source_package and content == self._source_package.data:
            return content
        try:
            stored = serialization.read_package(content)
        except StudioError:
            return None
        if not stored.approval.matches_model(self.id, self.record):
            return None
        history = stored.approval.history
        if self.approval.history[: len(history)] == history:
            return None if stored.signed_manifest.signature else content
        if self._source_package:
            raise StudioError(
                f"Conflict: {path} has approval events that this model lacks. Load it again, and "
                "repeat the change.",
                OVERWRITE_APPROVED,
            )
        return None

    def __repr__(self) -> str:
        return f"<Model {self.id}: {self.record.name} for {self.record.target}>"

    @property
    def features(self) -> list[str]:
        """The names of the input columns."""
        return [column.name for column in self.pipeline.preprocessor.inputs]

    @property
    def targets(self) -> list[str]:
        """The names of the predicted columns."""
        return self.record.targets

    @property
    def outputs(self) -> list[Self]:
        """A single-output model for each target, or `[self]` if there is only one target."""
        pairs = split_outputs(self.pipeline, self.record)
        return (
            [type(self)(*pair, _network_id=self.id) for pair in pairs] if len(pairs) > 1 else [self]
        )

    def output(self, target: str) -> Self:
        """Return the model for one target of a multi-output network.

        Parameters
        ----------
        target : str
            One of `targets`.

        Returns
        -------
        Model
            A model that predicts only `target`.

        Raises
        ------
        StudioError
            If `target` is not in `targets`.

        Examples
        --------
        >>> model.output("y").targets
        ['y']
        """
        if target not in self.targets:
            raise StudioError(
                f"This model predicts {format_quoted_list(self.targets)}, not “{target}”."
            )
        return self.outputs[self.targets.index(target)]

    @property
    def labels(self) -> Labels | None:
        """The class labels (lowest first, if ordinal) and the source of their order."""
        return self.pipeline.labels

    @property
    def interval(self) -> str:
        """The method and assumptions of the default interval."""
        return score_text.describe_interval(self.pipeline, self.record)

    def description(self) -> dict[str, Any]:
        """Summarise the model as a dictionary.

        Returns
        -------
        dict
            The attributes of `record` without plots and tables, and the model's id, inputs, labels,
            interval, disclosed data, approval state and whether it is signed.

        Examples
        --------
        >>> model.description()["fitted_rows"]
        200
        """
        record = msgspec.structs.asdict(self.record)
        for large_field in (
            "curves",
            "tables",
            "importance",
            "summary",
            "row_sketch",
            "preprocessing_notes",
        ):
            del record[large_field]
        record["further"] = [
            {"target": output.target, "metrics": output.metrics, "baseline": output.baseline}
            for output in self.record.further
        ]
        return record | {
            "id": self.id,
            "inputs": self.pipeline.preprocessor.inputs,
            "labels": self.labels,
            "detached": self.record.detached,
            "interval": self.interval,
            "holds": self.training_data_held,
            "approval": self.standing,
            "signed": self.signed,
        }

    def predict(
        self,
        data: TableSource,
        *,
        columns: Mapping[str, str] | None = None,
        name: str | None = None,
        allow_withdrawn: bool = False,
        **options: Unpack[PredictOptions],
    ) -> pd.DataFrame:
        """Predict each row, with an interval and an applicability status.

        Parameters
        ----------
        data : str, path-like, bytes or DataFrame
            Rows with the model's input columns, in their original units.
        columns : mapping of str to str, optional
            The column of `data` for each model input whose name differs.
        name : str, optional
            The name of `data` in messages and records. By default, its file name.
        allow_withdrawn : bool, default=False
            Whether a retired, suspended or rejected model may predict.
        **options
            The interval's level and method, and reading options.

        Returns
        -------
        DataFrame
            One row for each row of `data`, with the index of a DataFrame. The columns are
            "prediction", any "lower" and "upper", any "p_<label>", "status" and "reason".

        Raises
        ------
        StudioError
            If an input column is missing or unreadable, an option is invalid, or the model is
            withdrawn.

        Examples
        --------
        >>> new = pd.DataFrame({"x": [5.0], "site": ["north"]})
        >>> list(model.predict(new, level=0.9))
        ['prediction', 'lower', 'upper', 'status', 'reason']
        """
        results = self.answer(
            data, columns=columns, name=name, allow_withdrawn=allow_withdrawn, **options
        ).every_row
        if isinstance(data, pd.DataFrame):
            return results.set_axis(data.index)
        return results.reset_index(drop=True)

    def answer(
        self,
        data: TableSource,
        *,
        columns: Mapping[str, str] | None = None,
        name: str | None = None,
        allow_withdrawn: bool = False,
        **options: Unpack[PredictOptions],
    ) -> Answers:
        r"""Predict each row, and keep the input table with the results.

        Parameters
        ----------
        data : str, path-like, bytes or DataFrame
            Rows with the model's input columns, in their original units.
        columns : mapping of str to str, optional
            The column of `data` for each model input whose name differs.
        name : str, optional
            The name of `data` in messages and records. By default, its file name.
        allow_withdrawn : bool, default=False
            Whether a retired, suspended or rejected model may predict.
        **options
            The interval's level and method, and reading options.

        Returns
        -------
        Answers
            The `results`, with a `summary` and a `csv` that includes the input columns.

        Raises
        ------
        StudioError
            If an input column is missing or unreadable, an option is invalid, or the model is
            withdrawn.

        Examples
        --------
        >>> model.answer(b"length,site\n5,north\n", columns={"x": "length"}).summary()
        'Predicted 1 row. Flagged: none.'
        """
        require_not_withdrawn(self.approval, allow_withdrawn)
        interval_values = {key: options.get(key) for key in IntervalOptions.__struct_fields__}
        interval_options = parse_settings(IntervalOptions, interval_values)
        reader_options = parse_settings(
            ReaderOptions, {k: v for k, v in options.items() if k not in interval_values}
        )
        return predict_batch(
            self.pipeline,
            self.record,
            self.approval,
            data,
            name,
            reader_options,
            columns,
            interval_options,
        )

    def coefficients(self) -> pd.DataFrame:
        """Return the coefficients of a linear model, per unit of the original columns.

        Returns
        -------
        DataFrame
            By term: "estimate", and where valid "standard_error", "statistic" and "p_value".
            With a target transform they are on its scale. A collinear term is NaN.

        Raises
        ------
        StudioError
            If the model is not linear.

        Examples
        --------
        >>> print(model.coefficients().loc["x", "estimate"].round(1))
        3.0
        """
        from regstudio.prediction.coefficients import (
            build_categorical_coefficients,
            build_coefficient_table,
        )

        predictor, terms = self.pipeline.predictor, self.pipeline.preprocessor.terms
        if isinstance(predictor, CategoricalLinear) and self.labels:
            return build_categorical_coefficients(predictor, terms, self.labels.names)
        if not isinstance(predictor, LinearPredictor):
            raise StudioError(f"This model ({self.record.family}) has no coefficients.")
        return build_coefficient_table(predictor, terms)

    def template(self) -> bytes:
        r"""Return an empty CSV file with the model's input columns, and any of groups or times.

        Returns
        -------
        bytes
            The header line.

        Examples
        --------
        >>> model.template()
        b'x,site\n'
        """
        return to_csv(pd.DataFrame(columns=[*self.features, *self.pipeline.optional_columns]))

    def amended(self, **changes: Any) -> Self:
        """Return a copy with other values in its record.

        Parameters
        ----------
        **changes
            New values for attributes of `record`, such as `name`.

        Returns
        -------
        Model
            A model with the same `id`.

        Raises
        ------
        TypeError
            If a keyword is not an attribute of `record`.

        Examples
        --------
        >>> model.amended(name="Line 2").record.name
        'Line 2'
        """
        return replace(self, record=msgspec.structs.replace(self.record, **changes))

    def describe(self, **texts: Unpack[DescribeOptions]) -> Self:
        """Return a copy with units and descriptions for its inputs and targets.

        Parameters
        ----------
        **texts
            Text by column name, merged with the existing entries. An empty string removes one.

        Returns
        -------
        Model
            A model with the same `id`.

        Raises
        ------
        StudioError
            If a column is unknown, or a reviewer has decided on the model as it is described now.

        Examples
        --------
        >>> model.describe(units={"x": "mm"}).record.units
        {'x': 'mm'}
        """
        from regstudio.prediction.approval import schema

        return self.amended(**schema.merge_schema(self.record, self.approval, self.features, texts))

    def decide(self, action: str, **fields: Unpack[DecideOptions]) -> Self:
        """Return a copy with a reviewer's decision appended to its approval history.

        Parameters
        ----------
        action : {"approve", "approve_with_conditions", "reject", "suspend", "retire"}
            The decision. "approve" needs a submission that passed its criteria.
        **fields
            The `reviewer`, with a `review_date` for an approval and a `reason` otherwise.

        Returns
        -------
        Model
            The model in its new approval state.

        Raises
        ------
        StudioError
            If the approval state does not allow `action`, or a required keyword is missing.

        Examples
        --------
        >>> submitted = run.submit(owner="Lab", intended_use="Trials", max_rmse=2)
        >>> submitted.decide("approve", reviewer="Quality", review_date="2099-06-30").standing.state
        'approved'
        """
        values = {name: str(value).strip() for name, value in fields.items() if value is not None}
        event = DecisionEvent(
            get_local_time(), parse_settings(Decision, {"action": action, **values})
        )
        return replace(self, _approval=self.approval.append_event(event))

    @property
    def _source_package(self) -> serialization.LoadedPackage | None:
        """The package that `pipeline` was loaded from, or None."""
        return (
            self._loaded_package
            if self._loaded_package and self._loaded_package.pipeline is self.pipeline
            else None
        )


def get_source_id(model: FittedModel) -> str:
    """Return the id of the multi-output network that `model` was selected from, or else its own."""
    return model._network_id or model.id


def build_stored_record(model: FittedModel) -> dict[str, Any]:
    """Return the record's fields as the package stores them, which differs in older formats."""
    return serialization.build_stored_record(model.record, model._source_package)
