"""Serialisation of a pipeline, its record and its approval to and from .rsmodel bytes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from regstudio.base.arrays import check_invariant
from regstudio.base.errors import StudioError
from regstudio.prediction import score_text
from regstudio.prediction.approval.history import Approval
from regstudio.prediction.multi_output import split_outputs
from regstudio.prediction.options.split import PARTS
from regstudio.prediction.package import archive, format_1, self_test
from regstudio.prediction.package.archive import CorruptPackageError, SignedManifest
from regstudio.prediction.package.parts import from_parts, to_parts
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.record import Record

_PIPELINE_PART_PREFIXES = ("model", "self-test")


class LoadedPackage(NamedTuple):
    """A package that has passed every check."""

    data: bytes
    signed_manifest: SignedManifest
    parts: dict[str, bytes]  # as stored, in the format of `signed_manifest.manifest`
    pipeline: AnyPipeline
    record: Record
    approval: Approval


def compute_model_id(parts: Mapping[str, bytes]) -> str:
    """Return a hash of the pipeline's parts. It does not depend on the model's name or record."""
    hashes = (
        archive.compute_sha256(parts[name]) for name in sorted(parts) if name.startswith("model")
    )
    return archive.compute_sha256("".join(hashes).encode())[:16]


def list_disclosed_data(pipeline: AnyPipeline) -> list[str]:
    """Return the kinds of raw training data that `pipeline` contains."""
    disclosures = {
        "training rows": pipeline.predictor.has_training_rows
        or bool(pipeline.novelty and pipeline.novelty.detector.has_training_rows),
        "words from the training text": pipeline.preprocessor.has_vocabulary,
        "category names": pipeline.labels is not None
        or any(column.categories for column in pipeline.preprocessor.inputs),
    }
    return [kind for kind, is_present in disclosures.items() if is_present]


def build_stored_record(record: Record, source: LoadedPackage | None) -> dict[str, Any]:
    """Return the content of `record.json`. Fields equal to `source`'s keep their stored form."""
    fields = msgspec.structs.asdict(record)
    if not source:
        return fields
    loaded = msgspec.structs.asdict(source.record)
    changes = {name: value for name, value in fields.items() if value != loaded[name]}
    return msgspec.json.decode(source.parts["record.json"]) | changes


def write_package(
    pipeline: AnyPipeline, record: Record, approval: Approval, source: LoadedPackage | None = None
) -> bytes:
    """Return the package's bytes, after verifying them by reloading and running the self-test.

    If the pipeline was loaded from `source`, its parts are copied unchanged, so that its id and
    the approval bound to that id survive serialisation changes in later releases. The result
    then has the format version of `source`.
    """
    if source:
        parts = {
            name: part
            for name, part in source.parts.items()
            if name.startswith(_PIPELINE_PART_PREFIXES)
        }
    else:
        parts = to_parts("model", pipeline) | to_parts(
            "self-test", self_test.create_self_test(pipeline)
        )
    parts |= to_parts("record", build_stored_record(record, source))
    if approval.history:
        parts |= to_parts("approval", approval)
    format_version = source.signed_manifest.manifest.format if source else archive.FORMAT_VERSION
    data = archive.pack_archive(
        compute_model_id(parts), list_disclosed_data(pipeline), parts, format_version
    )
    read_package(data)
    return data


def read_package(data: bytes) -> LoadedPackage:
    """Decode `data`. Raise StudioError if its hashes, structure or self-test are invalid."""
    signed_manifest, parts = archive.read_archive(data)
    manifest = signed_manifest.manifest
    try:
        converted = format_1.convert_parts(parts) if manifest.format == 1 else parts
        pipeline: AnyPipeline = from_parts("model", converted, AnyPipeline)  # type: ignore[arg-type]
        record = from_parts("record", converted, Record)
        approval = Approval.create_draft(manifest.id, record)
        if "approval.json" in parts:
            approval = from_parts("approval", parts, Approval)
        passed = self_test.run_self_test(
            from_parts("self-test", parts, self_test.SelfTest), pipeline
        )
    except KeyError as error:
        raise CorruptPackageError(f"it lacks {error}") from None
    except (msgspec.MsgspecError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise CorruptPackageError(f"its contents are not a valid model ({error})") from None
    if (manifest.id, manifest.disclosed_data) != (
        compute_model_id(parts),
        list_disclosed_data(pipeline),
    ):
        raise CorruptPackageError("its manifest does not describe the model inside")
    if not passed:
        raise CorruptPackageError("it does not give the saved answers for its self-test rows")
    if record.targets != list(pipeline.targets or [record.target]):
        raise CorruptPackageError("its record does not name the model's outputs")
    for output_pipeline, output_record in split_outputs(pipeline, record):
        _check_record(output_record, output_pipeline)
    _check_approval(approval, manifest.id, record)
    return LoadedPackage(data, signed_manifest, parts, pipeline, record, approval)


def _check_record(record: Record, pipeline: AnyPipeline) -> None:
    """Raise CorruptPackageError if `record` does not match `pipeline`.

    The required scores and options depend on the target kind, so they are checked by formatting.
    """
    try:
        check_invariant(
            record.target_kind == pipeline.__struct_config__.tag, "the model's kind of target"
        )
        score_text.describe_interval(pipeline, record)
        score_text.format_summary(record)
        reference_part = "test" if record.detached else "train"
        for part in record.metrics.keys() & PARTS:
            check_invariant(
                record.metrics[part].keys() == record.metrics[reference_part].keys(),
                "the same metrics for every part",
            )
            score_text.format_headline(record, part)
            score_text.format_evidence(record, part)
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        raise CorruptPackageError(
            f"its record is not that of this model ({error!r:.200})"
        ) from None


def _check_approval(approval: Approval, model_id: str, record: Record) -> None:
    """Raise CorruptPackageError if `approval` is another model's or its history is invalid."""
    if not approval.matches_model(model_id, record):
        raise CorruptPackageError("its approval was given for another model, table or scores")
    try:
        approval.validate_history()
    except StudioError as error:
        raise CorruptPackageError(f"its approval history breaks a rule ({error.message})") from None
