"""The project list, this tab's open project, and the matching of tables to projects."""

from ui import operations
from ui.autosave import Autosave
from ui.browser import generate_key
from ui.jobs import job_manager
from ui.model_store import ModelEntry, model_store
from ui.project import DEFAULT_PROJECT_NAME, Project
from ui.queries import Upload
from ui.renderer import UserFacingError, renderer
from ui.store import store
from ui.tab import tab_state
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ProjectManager:
    def __init__(self) -> None:
        self.previous_project: Project | None = None  # open before an unmatched table was loaded
        self.is_reopened = False  # the table that was loaded belongs to an existing project
        self.has_remote_changes = False  # another tab has changed the project's configuration
        self.deleted_name = ""  # of the open project, after another tab has deleted it
        self._pending_upload: Upload | None = None
        self.activate_project(Project(generate_key()))

    @property
    def current(self) -> Project:
        return self._autosave.project

    def list_recent(self) -> "list[Project]":
        """Return the stored projects, most recently updated first."""
        projects = [r for r in store.records.values() if isinstance(r, Project) and not r.is_draft]
        return sorted(projects, key=lambda project: project.fields["updated"], reverse=True)

    async def load_projects(self) -> None:
        """Load all records, and open this tab's last project or else the most recent one."""
        store.listeners.append(self._handle_store_change)
        await store.load_records(Project, ModelEntry)
        if recent := self.list_recent():
            self.activate_project(
                next((p for p in recent if p.key == tab_state.project_key), recent[0])
            )
        renderer.after_render_callbacks.append(tab_state.save_state)

    def save_changes(self) -> None:
        self._autosave.save_changes()

    def activate_project(self, project: Project) -> None:
        self._autosave = Autosave(project)
        self.previous_project, self.deleted_name = None, ""
        self.is_reopened = self.has_remote_changes = False
        if project.is_draft:
            store.add_record(project)
        model_store.activate_project(project.key)

    def select_model(self, entry: ModelEntry) -> None:
        """Select `entry` and open its project."""
        project = store.records.get(entry.project_key)
        if isinstance(project, Project) and project is not self.current:
            self.activate_project(project)
        model_store.selected = entry

    async def open_table(
        self, upload: Upload, options: "dict[str, Any] | None" = None, attribution: str = ""
    ) -> None:
        """Open the project that has the table `upload`, or else create one with `options`."""
        self._pending_upload = upload
        await store.loaded_event.wait()
        previous = self.current
        project = await self._find_table_project(upload, previous)
        if self._pending_upload is not upload:
            return
        self._pending_upload = None
        if project and project.key in store.records:
            if project is not self.current:
                self.activate_project(project)
                self.is_reopened = True
            self._autosave.reattach_table(upload)
        else:
            is_empty = not (previous.fingerprint or previous.table_name or previous.file)
            is_usable = is_empty and previous is self.current
            self.start_with_table(previous if is_usable else Project(generate_key()), upload)
            if options:
                workspace.options["target"] = options["target"]  # `apply_fix` can depend on it
                workspace.apply_fix(options)
            if (
                previous.fingerprint
                and previous.key in store.records
                and _has_user_changes(previous)
            ):
                self.previous_project = previous
        workspace.attribution = attribution

    def start_with_table(self, project: Project, upload: Upload) -> None:
        """Open `project`, which has no table yet, and attach `upload` to it."""
        self.activate_project(project)
        workspace.attach_file("data", upload)
        if project.is_draft or project.name.rstrip(" 0123456789") == DEFAULT_PROJECT_NAME:
            project.fields["name"] = upload.name.rsplit(".", 1)[0]

    async def move_table(self, upload: Upload, source: Project, destination: Project) -> None:
        """Make `upload` the table of `destination`, and delete `source` if it has no models."""
        self.activate_project(destination)
        workspace.attach_file("data", upload)
        is_training = job_manager.active_job and job_manager.active_job.project_key == source.key
        if not (is_training or model_store.list_models(source.key)):
            await store.delete_record(source)

    def set_files_persisted(self, project: Project, is_persisted: bool) -> None:
        if project is self.current:
            self._autosave.set_files_persisted(is_persisted)

    async def rename_project(self, project: Project, name: str) -> None:
        project.fields["name"] = name
        await store.save_record(project)

    async def delete_project(self, project: Project) -> None:
        await store.delete_record(project)
        self.deleted_name = ""

    async def _find_table_project(self, upload: Upload, preferred: Project) -> "Project | None":
        """Return the project whose fingerprint matches `upload`, trying `preferred` first.

        A fingerprint depends on the reader options, and each distinct set costs one parse.
        """
        candidates = [
            project
            for project in self.list_recent()
            if project.table_name == upload.name or not project.configuration.get("reading")
        ]
        parsed: list[tuple[dict[str, Any], str | None]] = []
        for project in [preferred] + candidates:
            if not project.fingerprint or self._pending_upload is not upload:
                continue
            reader_options = project.configuration.get("reading", {})
            if reader_options not in [options for options, _ in parsed]:
                workspace.pending_upload = upload
                renderer.schedule_render()
                parsed.append((reader_options, await _compute_fingerprint(upload, reader_options)))
            if (reader_options, project.fingerprint) in parsed:
                return project
        return None

    def _handle_store_change(self) -> None:
        for key in {entry.project_key for entry in model_store.entries} - set(store.records):
            # A model can have been stored without its project by an earlier release.
            store.records[key] = Project(key)
            store.mark_dirty(store.records[key])
        if self.previous_project and self.previous_project.key not in store.records:
            self.previous_project = None
        project = self.current
        if project.key not in store.records:
            self.activate_project(Project(generate_key()))
            self.deleted_name = project.name
        elif self._autosave.load_changes():
            self.has_remote_changes = True
            renderer.render_now()  # the rendered handlers refer to the old configuration


async def _compute_fingerprint(upload: Upload, reader_options: "dict[str, Any]") -> "str | None":
    try:
        table = Upload(upload.key, upload.name, upload.blob, reader_options)
        return await operations.COMPUTE_FINGERPRINT.send_request({"table": table})
    except UserFacingError:
        return None


def _has_user_changes(project: Project) -> bool:
    configuration = project.configuration
    options = set(configuration.get("options", {})) - {"target"}
    is_configured = options or configuration.get("reading") or configuration.get("settings")
    return bool(is_configured or project.file or model_store.list_models(project.key))


project_manager = ProjectManager()
