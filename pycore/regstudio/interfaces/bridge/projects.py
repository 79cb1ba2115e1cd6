"""Request handlers for project files."""

import msgspec

from regstudio.base.files import read_file
from regstudio.interfaces.bridge import project_file, protocol
from regstudio.interfaces.bridge.cards import build_card
from regstudio.interfaces.bridge.request_cache import resolve_path


def export_project(request: protocol.ExportProjectRequest) -> protocol.FileResponse:
    project = msgspec.convert(request["project"], project_file.Project)
    packages = [read_file(resolve_path(reference)) for reference in request["packages"]]
    return None, project_file.serialize_project(project, packages)


def open_project(request: protocol.OpenProjectRequest) -> tuple[protocol.ProjectContents, bytes]:
    """Return the project with its model cards, and the concatenated packages as the file."""
    project, packages = project_file.parse_project(read_file(resolve_path(request["file"])))
    cards = [build_card(model) for model in project_file.load_models(project, packages)]
    sizes = [*map(len, packages)]
    return {"project": project, "cards": cards, "package_sizes": sizes}, b"".join(packages)


PROJECT_HANDLERS: protocol.ProjectOperations = {
    "export_project": export_project,
    "open_project": open_project,
}
