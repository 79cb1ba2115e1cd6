"""Export and import of a project as one .rsproject file."""

from ui import operations
from ui.browser import announce_message, create_blob, download_blob, generate_key, get_timestamp
from ui.model_store import model_store
from ui.project import Project
from ui.projects import project_manager
from ui.queries import Upload
from ui.store import store
from ui.workspace import navigate_to_step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


async def download_project(project: Project) -> None:
    entries = model_store.list_models(project.key)
    description = {name: project.fields[name] for name in ("name", "fingerprint", "choices")}
    description["models"] = [
        {
            "name": entry.name,
            "test_scores": entry.card["test_scores"],
            "preferred": entry.is_preferred,
            "records": entry.monitoring_records,
        }
        for entry in entries
    ]
    packages = [entry.package for entry in entries]
    _, file = await operations.EXPORT_PROJECT.send_request(
        {"project": description, "packages": packages}
    )
    download_blob(create_blob(file), project.name + ".rsproject")


async def open_project(upload: Upload) -> None:
    """Import `upload` as a new project, so that nothing on the device is overwritten."""
    packages: Any  # a Uint8Array
    response, packages = await operations.OPEN_PROJECT.send_request({"file": upload})
    models = response["project"].pop("models")
    project = Project(generate_key(), response["project"] | {"updated": get_timestamp()})
    store.add_record(project)
    await store.save_record(project)
    start = 0
    for model, card, size in zip(models, response["cards"], response["package_sizes"]):
        card.update({name: model[name] for name in ("name", "test_scores")})
        package = create_blob(packages.subarray(start, start + size))
        start += size
        await model_store.add_model(
            generate_key(), card, package, project.key, model["preferred"], model["records"]
        )
    project_manager.activate_project(project)
    announce_message(f"{project.name} is open.")
    navigate_to_step("review")
