"""Import of Local Regression Studio's .mlmodel.json and .mlpredict.json files."""

import codecs
import re

import msgspec
import numpy as np

from regstudio.base.arrays import check_invariant
from regstudio.base.errors import StudioError
from regstudio.base.json_limits import check_json_depth
from regstudio.base.memory import require_memory
from regstudio.exchange.importers.imported_model import build_imported_model
from regstudio.exchange.importers.lrs import checks, preprocessing, schema
from regstudio.exchange.importers.lrs.predictors import FAMILY_LABELS, convert_predictor
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.predictors.trees import MAX_DEPTH
from regstudio.prediction.record import Record, SourceTable

PROGRAM = "Local Regression Studio"
_ARTIFACT_TYPE_PATTERN = re.compile(rb'"artifactType"\s*:\s*"local-regression-')
# Estimated memory of the decoded JSON, in bytes.
_MEMORY_PER_BYTE = 12
_MEMORY_PER_BRACKET = 150


def matches_format(data: bytes) -> bool:
    return bool(_ARTIFACT_TYPE_PATTERN.search(data))


def read_model(data: bytes) -> tuple[RegressionPipeline, Record]:
    """Convert a model or an approved package. Verify a package's digest and test vectors."""
    advice = "Import it on a device with more memory."
    bracket_count = data.count(b"[") + data.count(b"{")
    required_bytes = _MEMORY_PER_BYTE * len(data) + _MEMORY_PER_BRACKET * bracket_count
    require_memory(required_bytes, "Importing this model", advice)
    check_json_depth(data, MAX_DEPTH + 10)  # each tree level adds one level of nesting
    data = data.removeprefix(codecs.BOM_UTF8)
    artifact_type = _validate_artifact_type(msgspec.json.decode(data, type=schema.ArtifactHeader))
    if artifact_type == schema.MODEL_ARTIFACT_TYPE:
        return _convert_artifact(msgspec.json.decode(data, type=schema.Artifact))
    package = msgspec.json.decode(data, type=schema.Package)
    checks.verify_digest(data, package.integrity.value)
    pipeline, record = _convert_artifact(package.model_artifact)
    checks.verify_test_vectors(pipeline, package.test_vectors)
    return pipeline, record


def _validate_artifact_type(heading: schema.ArtifactHeader) -> str:
    """Return the artifact type. Raise StudioError if it or its schema version is unsupported."""
    kind, version = heading.artifact_type, heading.schema_version
    if kind not in schema.MAX_SCHEMA_VERSIONS:
        raise StudioError(
            f"This {PROGRAM} file is a “{kind.removeprefix('local-regression-'):.40}”, not a "
            "model. Export the model from there as .mlmodel.json or .mlpredict.json."
        )
    if version > schema.MAX_SCHEMA_VERSIONS[kind]:
        raise StudioError(
            f"This {PROGRAM} file has schema {version}, and this version of Regression Studio "
            f"reads up to schema {schema.MAX_SCHEMA_VERSIONS[kind]}. "
            "Update the studio to import it."
        )
    return kind


def _convert_artifact(artifact: schema.Artifact) -> tuple[RegressionPipeline, Record]:
    """Convert the preprocessing, target transform and predictor of `artifact`."""
    _validate_artifact_type(artifact)
    preprocessor = preprocessing.convert_preprocessor(artifact.preprocessor.features)
    transform, shift = preprocessing.convert_target_transform(artifact.target_transform)
    names = [column.name for column in preprocessor.inputs]
    check_invariant(names and artifact.target not in names, "inputs other than the target")
    with np.errstate(divide="raise", over="raise", invalid="raise"):
        predictor = convert_predictor(artifact.model, shift)
    dataset, approval = artifact.dataset or schema.Dataset(), artifact.approval or schema.Approval()
    fingerprint = dataset.fingerprint and dataset.fingerprint.value
    return build_imported_model(
        PROGRAM,
        preprocessor,
        transform,
        predictor,
        family=FAMILY_LABELS[artifact.model.kind],
        target=artifact.target,
        origin=SourceTable(
            dataset.file_name or "an unknown table", fingerprint or "", dataset.row_count or 0
        ),
        fitted_row_count=artifact.split_summary.training if artifact.split_summary else 0,
        facts={"smearing_factor": artifact.target_transform.smearing_factor} if shift else {},
        units={name: text for name in names if (text := approval.feature_units.get(name))},
        descriptions={n: text for n in names if (text := approval.feature_descriptions.get(n))},
    )
