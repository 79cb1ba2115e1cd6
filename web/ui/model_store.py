"""The user's models, each saved to the device when it is added."""

import js

from ui import operations, signatures
from ui.browser import (
    announce_message,
    create_blob,
    download_blob,
    generate_key,
    get_timestamp,
    is_readable,
)
from ui.queries import Upload
from ui.record import Record
from ui.renderer import UserFacingError
from ui.store import store
from ui.three_way_merge import merge_items

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ui.record import Fields

_EDITABLE_CARD_FIELDS = ("name", "test_scores")


class ModelEntry(Record):
    """A stored model. `file` is its package."""

    STORE, FILE_STORE = "models", "packages"

    def __init__(self, key: str, fields: "Fields", file: "Any" = None) -> None:
        super().__init__(key, fields, file)
        self.project_key: str = fields["project"]
        self.added_at: str = fields["added"]  # ISO 8601
        self._initial_name = self.name
        self._replaced_files: list[str] = []  # keys of the packages that this tab has replaced
        self.training_files: tuple[Upload, dict[str, Upload]] | None = None  # never stored

    @property
    def parent_key(self) -> str:
        return self.project_key

    @property
    def card(self) -> "dict[str, Any]":
        """The core's model description plus the user's edits, which a download includes."""
        return self.fields["card"]

    @property
    def is_preferred(self) -> bool:
        return self.fields["preferred"]

    @property
    def monitoring_records(self) -> "list[dict[str, Any]]":
        return self.fields["records"]

    @property
    def package(self) -> Upload:
        """The package. Workers cache it by key, so fields["file"] changes with its bytes."""
        return Upload(self.fields["file"], "model", self.file)

    @property
    def save_error(self) -> str:
        return self.write_error or store.read_error

    @property
    def is_saved(self) -> bool:
        return not (self.is_pending or self.save_error)

    @property
    def name(self) -> str:
        return self.card["name"]

    @property
    def edits(self) -> "dict[str, Any]":
        """The card fields that the user may have edited since the package was created."""
        return {name: self.card[name] for name in _EDITABLE_CARD_FIELDS}

    @property
    def is_edited(self) -> bool:
        """Whether the user has modified the model since it was added."""
        has_new_file = self.package.key != self.key
        return bool(
            self.is_preferred
            or self.monitoring_records
            or has_new_file
            or self.name != self._initial_name
        )

    @property
    def has_hidden_test_scores(self) -> bool:
        return self.card["test_scores"] == "covered" and "test" in self.card["metrics"]

    @property
    def test_set_key(self) -> "tuple[str, str]":
        """The table fingerprint and target, which identify the source of the test rows."""
        return self.card["sources"]["data"]["fingerprint"], self.card["target"]

    @property
    def selection_part(self) -> str:
        return "validation" if "validation" in self.card["metrics"] else "train"

    def merge_fields(
        self, base: "Fields", local: "Fields", remote: "Fields", has_new_file: bool
    ) -> "Fields":
        merged = super().merge_fields(base, local, remote, has_new_file)
        merged["records"] = merge_items(base["records"], local["records"], remote["records"])
        if has_new_file:
            edits = {name: merged["card"][name] for name in _EDITABLE_CARD_FIELDS}
            merged.update(file=local["file"], card=local["card"] | edits)
        return merged

    def has_file_conflict(self, remote: "Fields") -> bool:
        return remote["file"] not in self._replaced_files + [self.fields["file"]]

    def accept_stored(self, fields: "Fields", file: "Any") -> None:
        """Keep the Blob of an unchanged package: one in memory survives clearing of site data."""
        super().accept_stored(fields, self.file if fields["file"] == self.fields["file"] else file)

    async def validate_file(self) -> bool:
        return await is_readable(self.file)

    async def save_changes(self) -> None:
        await store.save_record(self)

    async def replace_package(self, card: "dict[str, Any]", package: "Any", source: Upload) -> None:
        """Store a package derived from `source`, unless another tab has replaced that meanwhile."""
        key = generate_key()
        if self.fields["file"] == source.key:
            self._replaced_files.append(source.key)
            self.fields.update(card=card, file=key)
            self.file = package
            await store.save_record(self, has_new_file=True)
        if self.fields["file"] != key:
            message = "Another tab has changed this model. Check its state, and repeat the change."
            raise UserFacingError({"message": message})

    async def download_package(self) -> None:
        _, package = await operations.EXPORT_PACKAGE.send_request(
            {"model": self.package, "edits": self.edits}
        )
        download_blob(create_blob(package), f"{self.card['target']} - {self.name}.rsmodel")


class ModelStore:
    def __init__(self) -> None:
        self.entries: list[ModelEntry] = []  # of all projects, oldest first
        self.project_key = ""  # of the open project
        self.selected: ModelEntry | None = None
        self._revealed_test_sets: set[tuple[str, str]] = set()
        store.listeners.append(self._handle_store_change)

    def activate_project(self, project_key: str) -> None:
        self.project_key = project_key
        self.selected = self._get_default_model()

    def _handle_store_change(self) -> None:
        entries = [record for record in store.records.values() if isinstance(record, ModelEntry)]
        self.entries = sorted(entries, key=lambda entry: (entry.added_at, entry.key))
        for entry in entries:
            if entry.card["test_scores"].startswith("uncovered"):
                self._revealed_test_sets.add(entry.test_set_key)
        if self.selected not in self.entries:
            self.selected = self._get_default_model()

    async def add_model(
        self,
        key: str,
        card: "dict[str, Any]",
        package: "Any",
        project_key: str,
        preferred: bool = False,
        records: "Sequence[dict[str, Any]]" = (),
        wait_for_save: bool = True,
    ) -> ModelEntry:
        """Add and save a model. Unless `wait_for_save`, return before the write completes."""
        fields = {
            "key": key,
            "file": key,
            "project": project_key,
            "added": get_timestamp(),
            "card": card,
        }
        entry = ModelEntry(
            key, fields | {"preferred": preferred, "records": list(records)}, package
        )
        store.add_record(entry)
        if wait_for_save:
            await entry.save_changes()
        else:
            store.mark_dirty(entry)
        if hasattr(js.navigator, "storage") and len(self.entries) == 1:
            js.navigator.storage.persist()
        return entry

    def initialize_card(self, card: "dict[str, Any]", project_key: str) -> None:
        """Give a new model a unique name, and hide its test scores unless already revealed."""
        names = [
            e.name for e in self.list_models(project_key) if e.card["target"] == card["target"]
        ]
        name, suffix = card["name"], 1
        while card["name"] in names:
            suffix += 1
            card["name"] = f"{name} {suffix}"
        fingerprint = card["sources"]["data"]["fingerprint"]
        is_revealed = (fingerprint, card["target"]) in self._revealed_test_sets
        card["test_scores"] = "uncovered before training" if is_revealed else "covered"

    async def open_model(self, upload: Upload) -> None:
        """Open and select the model in `upload`, reusing an identical entry of the project."""
        await store.loaded_event.wait()
        project_key = self.project_key
        card, converted = await operations.OPEN_MODEL.send_request({"model": upload})
        package = upload.blob if converted is None else create_blob(converted)
        await signatures.enforce_signature_policy(card)
        duplicates = [entry for entry in self.list_models(project_key) if entry.card == card]
        self.selected = (
            duplicates[0]
            if duplicates
            else await self.add_model(generate_key(), card, package, project_key)
        )
        announce_message(f"{card['name']} is {'intact' if converted is None else 'imported'}.")

    def toggle_preferred(self, model: ModelEntry) -> None:
        """Toggle whether `model` is preferred. At most one model is preferred for each target."""
        is_preferred = not model.is_preferred
        for entry in self.list_comparable_models(model):
            if entry.is_preferred != (is_preferred and entry is model):
                entry.fields["preferred"] = not entry.is_preferred
                store.mark_dirty(entry)

    def reveal_test_scores(self, entries: "list[ModelEntry]") -> None:
        for entry in entries:
            if entry.has_hidden_test_scores:
                entry.card["test_scores"] = "uncovered after training"
                self._revealed_test_sets.add(entry.test_set_key)
                store.mark_dirty(entry)

    def list_models(self, project_key: str) -> "list[ModelEntry]":
        return [entry for entry in self.entries if entry.project_key == project_key]

    def list_comparable_models(self, entry: ModelEntry) -> "list[ModelEntry]":
        """Return the models with the project, target and target kind of `entry`, including it."""
        return [
            e
            for e in self.list_models(entry.project_key)
            if all(e.card[name] == entry.card[name] for name in ("target", "target_kind"))
        ]

    def _get_default_model(self) -> "ModelEntry | None":
        entries = self.list_models(self.project_key)
        if not entries:
            return None
        return next(
            (entry for entry in self.list_comparable_models(entries[-1]) if entry.is_preferred),
            entries[-1],
        )


model_store = ModelStore()
