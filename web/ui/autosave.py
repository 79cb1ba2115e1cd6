"""Two-way synchronization of the workspace with one project."""

import js

from ui import operations
from ui.browser import generate_key, get_timestamp
from ui.project import Project
from ui.queries import Upload
from ui.store import store
from ui.three_way_merge import merge_values
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Autosave:
    """Saves only this tab's changes to the workspace, so that tabs never revert each other."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._fingerprint: str | None = None
        workspace.restore_state(project.configuration)
        self._attach_stored_files()
        self._take_snapshot()

    def save_changes(self) -> None:
        """Merge the workspace's changes since the last snapshot into the project."""
        project = self.project
        is_table_read = bool(workspace.get_column_names())
        if not (is_table_read or project.fingerprint):
            return
        changes: dict[str, Any] = {
            "choices": merge_values(
                self._configuration, workspace.get_configuration(), project.configuration
            )
        }
        upload_keys = _get_upload_keys()
        revisions = {
            part: generate_key()
            for part in upload_keys | self._upload_keys
            if upload_keys.get(part) != self._upload_keys.get(part)
        }
        if revisions:
            changes["file_revisions"] = project.file_revisions | revisions
        fingerprint = (
            is_table_read
            and operations.COMPUTE_FINGERPRINT.get_query_state(
                {"table": workspace.get_table_file()}
            ).current_value
        )
        if fingerprint and fingerprint != self._fingerprint:
            changes["fingerprint"] = self._fingerprint = fingerprint
        if any(value != project.fields.get(name) for name, value in changes.items()):
            project.fields.update(changes | {"updated": get_timestamp()})
            if revisions:
                self.set_files_persisted(bool(project.file))
            elif project.fingerprint or not project.is_draft:
                store.mark_dirty(project)
            self._take_snapshot()
        elif workspace.get_configuration() != self._configuration:
            self._take_snapshot()

    def load_changes(self) -> bool:
        """Apply another tab's changes. Return whether the configuration or a file changed."""
        project = self.project
        has_changed = (project.configuration, project.file_revisions) != self._project_state
        if has_changed:
            revisions = self._project_state[1]
            self.save_changes()
            for part in list(workspace.get_files()):
                if project.file_revisions.get(part) != revisions.get(part):
                    workspace.unload_file(part)
            workspace.set_configuration(project.configuration)
            self._take_snapshot()
        self._upload_keys |= self._attach_stored_files()
        return has_changed

    def reattach_table(self, upload: Upload) -> None:
        """Attach `upload`, which has the project's fingerprint, so other tabs keep their copies."""
        workspace.attach_file("data", upload)
        self._upload_keys["data"] = upload.key
        if self.project.file:
            self.set_files_persisted(True)

    def set_files_persisted(self, is_persisted: bool) -> None:
        """Store or drop the project's files. They are always written together with their names."""
        project = self.project
        project.file, project.file_error = js.Object.new() if is_persisted else None, ""
        for part, upload in workspace.get_files().items() if is_persisted else ():
            project.file[part] = upload.blob
        project.fields["choices"] = project.configuration | {
            "files": workspace.get_configuration()["files"]
        }
        self._project_state = (project.configuration, project.file_revisions)
        if project.fingerprint or is_persisted or not project.is_draft:
            store.mark_dirty(project, has_new_file=True)

    def _attach_stored_files(self) -> "dict[str, str]":
        """Attach the stored files that the workspace lacks. Return their upload keys by part."""
        files = None if workspace.pending_upload else self.project.file
        missing = [part for part in workspace.expected_files if part not in workspace.get_files()]
        parts = [part for part in missing if files and hasattr(files, part)]
        for part in parts:
            upload = Upload(generate_key(), workspace.expected_files[part], self.project.file[part])
            workspace.attach_file(part, upload)
        return {part: workspace.get_files()[part].key for part in parts}

    def _take_snapshot(self) -> None:
        self._configuration, self._upload_keys = workspace.get_configuration(), _get_upload_keys()
        self._project_state = (self.project.configuration, self.project.file_revisions)


def _get_upload_keys() -> "dict[str, str]":
    return {part: upload.key for part, upload in workspace.get_files().items()}
