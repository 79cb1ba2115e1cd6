"""The .rsproject file: the form state, models and monitoring records, but never the table."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from regstudio.base.errors import StudioError
from regstudio.base.settings import Settings, get_setting_fields, validate_setting
from regstudio.data.options import ReaderOptions
from regstudio.interfaces.api.model import Model
from regstudio.prediction.options.run import RUN_GROUPS, SETUP_GROUPS
from regstudio.prediction.package import archive
from regstudio.prediction.record import ScoreVisibility

DESCRIPTION_FILE = "project.json"
PROJECT_FORMAT = 1  # each package inside has its own format number
Scalar = str | int | float | bool | None


class FormState(Struct, frozen=True):
    """The values of the forms, including those that currently have no effect."""

    options: dict[str, Any] = {}
    model: str = ""
    settings: dict[str, dict[str, Scalar | list[Scalar]]] = {}  # by model
    reading: dict[str, Any] = {}
    files: dict[str, str] = {}  # the names of the "data", "validation" and "test" files


class ProjectModel(Struct, frozen=True):
    """A project's metadata for one model. The bytes of its package are never modified."""

    name: str
    test_scores: ScoreVisibility
    preferred: bool = False
    records: list[dict[str, Any]] = []


class Project(Struct, frozen=True):
    """The content of DESCRIPTION_FILE."""

    name: str
    fingerprint: str | None  # of the table, as read with `choices.reading`
    choices: FormState
    models: list[ProjectModel]


def serialize_project(project: Project, packages: Sequence[bytes]) -> bytes:
    """Return the project archive, verified by parsing it. Invalid form options are dropped."""
    project = msgspec.structs.replace(project, choices=_drop_invalid_options(project.choices))
    parts = {DESCRIPTION_FILE: msgspec.json.encode(project)}
    parts |= {_format_package_path(index): package for index, package in enumerate(packages)}
    disclosed_data = {
        item for package in packages for item in archive.unpack_archive(package)[0].disclosed_data
    }
    data = archive.pack_archive(
        archive.compute_sha256(parts[DESCRIPTION_FILE])[:16],
        sorted(disclosed_data),
        parts,
        PROJECT_FORMAT,
    )
    parse_project(data)
    return data


def parse_project(data: bytes) -> tuple[Project, list[bytes]]:
    """Return the project and its packages, unmodified. `load_models` verifies the packages."""
    _, parts = archive.unpack_archive(data)
    if DESCRIPTION_FILE not in parts:
        raise StudioError("This is not a project. Choose an .rsproject saved by Regression Studio.")
    try:
        project = msgspec.json.decode(parts.pop(DESCRIPTION_FILE), type=Project)
    except msgspec.MsgspecError as error:
        raise archive.CorruptPackageError(f"its description cannot be read ({error})") from None
    package_paths = [_format_package_path(index) for index in range(len(project.models))]
    if (
        set(package_paths) != set(parts)
        or _drop_invalid_options(project.choices) != project.choices
    ):
        raise archive.CorruptPackageError("its description does not fit its contents")
    return project, [parts[path] for path in package_paths]


def load_models(project: Project, packages: Sequence[bytes]) -> Iterator[Model]:
    """Yield the verified models one at a time, as together they may not fit in memory."""
    for project_model, package in zip(project.models, packages, strict=True):
        try:
            yield Model.from_bytes(package)
        except StudioError as error:
            raise StudioError(f"“{project_model.name}” cannot be opened. {error.message}") from None


def _format_package_path(index: int) -> str:
    return f"models/{index + 1}.rsmodel"


def _drop_invalid_options(form_state: FormState) -> FormState:
    """Return `form_state` without its unknown or invalid options and reader options."""
    groups = (SETUP_GROUPS | RUN_GROUPS).values()
    options = {
        k: v for group in groups for k, v in _select_valid_values(group, form_state.options).items()
    }
    return msgspec.structs.replace(
        form_state, options=options, reading=_select_valid_values(ReaderOptions, form_state.reading)
    )


def _select_valid_values(group: type[Settings], values: dict[str, Any]) -> dict[str, Any]:
    """Return the items of `values` that are valid settings of `group`."""
    valid_values = {}
    for name in (field.name for field in get_setting_fields(group) if field.name in values):
        try:
            validate_setting(group, name, values[name])
        except StudioError:
            continue
        valid_values[name] = values[name]
    return valid_values
