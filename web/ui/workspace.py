"""The current table and the user's configuration for it."""

import js

from ui import catalogue, operations
from ui.queries import QueryState, Upload, clear_queries, serialize_request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.data.statistics import TableOverview
    from regstudio.interfaces.bridge.protocol import CostEstimate, SetupIdentity, SetupRequest


class Workspace:
    def __init__(self) -> None:
        self.restore_state({})

    def get_configuration(self) -> "dict[str, Any]":
        """Return a deep copy of the state that a project saves."""
        names = {part: upload.name for part, upload in self.get_files().items()}
        configuration = {
            "options": self.options,
            "model": self._model_id,
            "settings": {
                model: values for model, values in self._settings_by_model.items() if values
            },
            "reading": self.table_file.reading if self.table_file else self._reader_options,
            "files": self.expected_files | names,
        }
        return serialize_request(configuration)[0]

    def restore_state(self, configuration: "dict[str, Any]") -> None:
        self.table_file: Upload | None = None
        self.holdout_files: dict[str, Upload] = {}  # files for "validation" and "test"
        self.pending_upload: Upload | None = None  # a table that may belong to an existing project
        self.attribution = ""  # of an example
        self.set_configuration(configuration)
        clear_queries()

    def set_configuration(self, configuration: "dict[str, Any]") -> None:
        """Replace the configuration with a copy of `configuration`. Files stay attached."""
        configuration = serialize_request(configuration)[0]
        self.expected_files: dict[str, str] = configuration.get("files", {})  # file names by part
        self.options: dict[str, Any] = configuration.get("options", {})  # only user-set values
        self._model_id: str = configuration.get("model", "")
        self._settings_by_model: dict[str, dict[str, Any]] = configuration.get("settings", {})
        self._reader_options: dict[str, Any] = configuration.get("reading", {})
        if self.table_file:
            self.table_file.reading = self._reader_options

    def attach_file(self, part: str, upload: Upload) -> None:
        """Attach `upload` as the "data", "validation" or "test" file, keeping the configuration."""
        if part == "data":
            upload.reading = self.get_configuration()["reading"]
            self.table_file, self.pending_upload = upload, None
        else:
            self.holdout_files[part] = upload

    def detach_file(self, part: str) -> None:
        self.holdout_files.pop(part, None)
        self.expected_files.pop(part, None)

    def unload_file(self, part: str) -> None:
        """Unload the file of `part`. Unlike after `detach_file`, it stays in `expected_files`."""
        configuration = self.get_configuration()
        self.holdout_files.pop(part, None)
        if part == "data":
            self.table_file, self.attribution = None, ""
            clear_queries()
        self.set_configuration(configuration)

    def get_files(self) -> "dict[str, Upload]":
        return (
            self.holdout_files | {"data": self.table_file}
            if self.table_file
            else self.holdout_files
        )

    @property
    def model_id(self) -> str:
        return self.family["id"]

    @property
    def family(self) -> "dict[str, Any]":
        """The selected model family if it supports the target kind, else the default family."""
        kind, default = self.target_kind["name"], catalogue.declarations["default_model"]
        return catalogue.get_family(kind, self._model_id) or catalogue.get_family(kind, default)

    @property
    def target_kind(self) -> "dict[str, Any]":
        name = self.options.get("target_kind", "auto")
        if name == "auto":
            target = self.target
            columns = self.get_columns()
            column_kind = next((c["kind"] for c in columns if c["name"] == target), "")
            name = catalogue.declarations["usual_kinds"].get(column_kind, "number")
        return catalogue.get_target_kind(name)

    def set_target_kind(self, name: str) -> None:
        self._update_target_options({"target_kind": name})

    def get_fields(self, *groups: str) -> "list[dict[str, Any]]":
        """Return the fields of `groups` that apply to the target kind, with implied defaults."""
        unused, implied = self.target_kind["unused_options"], self.family["implies"]
        return [
            f | {"default": implied[f["name"]]} if f["name"] in implied else f
            for group in groups
            for f in catalogue.get_option_group(group)
            if f["name"] not in unused
        ]

    def set_model(self, model: str) -> None:
        if model != self.model_id:
            self.options.pop("ranges", None)
        self._model_id = model

    @property
    def settings(self) -> "dict[str, Any]":
        return self._settings_by_model.setdefault(self.family["key"], {})

    def get_table_file(self) -> Upload:
        assert self.table_file, "The workspace has no table"
        return self.table_file

    def query_table(self) -> "QueryState[TableOverview]":
        return operations.READ_TABLE.get_query_state({"table": self.get_table_file()})

    def _get_overview(self) -> "TableOverview | None":
        return self.query_table().value if self.table_file and not self.pending_upload else None

    def get_columns(self) -> "list[dict[str, Any]]":
        table = self._get_overview()
        return table["columns"] if table else []

    def get_column_names(self) -> "list[str]":
        return [column["name"] for column in self.get_columns()]

    @property
    def target(self) -> str:
        """The target column's name, or "" until the table has been read."""
        table = self._get_overview()
        if not table:
            return ""
        name = self.options.get("target")
        return name if name in self.get_column_names() else table["suggested_target"] or ""

    def set_target(self, target: str) -> None:
        if target != self.target:
            self._update_target_options({"target": target, "target_kind": "auto", "levels": None})
        self.options["target"] = target
        if target in self.extra_targets:
            self.options["further_targets"] = [t for t in self.extra_targets if t != target]
        if self.options.get("features"):
            self.options["features"] = [f for f in self.options["features"] if f != target]

    def set_extra_targets(self, names: "list[str]") -> None:
        """Set the extra targets. Any selects the network, the only multi-output model."""
        self.options["further_targets"] = names
        if self.options.get("features"):
            self.options["features"] = [f for f in self.options["features"] if f not in names]
        if names:
            self.set_model("network")

    @property
    def extra_targets(self) -> "list[str]":
        return (
            self.options.get("further_targets", []) if self.target_kind["name"] == "number" else []
        )

    def build_setup(self) -> "dict[str, Any]":
        return self._get_active_options("setup_groups") | {
            "target": self.target,
            "target_kind": self.target_kind["name"],
        }

    def build_recipe(self) -> "dict[str, Any]":
        settings = catalogue.get_active_values(self.family["fields"], self.settings)
        recipe = self.build_setup() | self._get_active_options("run_groups")
        if not self.is_tunable:
            for field in catalogue.get_option_group("search"):
                recipe.pop(field["name"], None)
        return recipe | {"model": self.model_id, "settings": settings}

    @property
    def is_tunable(self) -> bool:
        return any(field["tune"] for field in self.family["fields"])

    def build_request(self, options: "dict[str, Any]") -> "SetupRequest":
        return {
            "table": self.get_table_file(),
            "options": options,
            "holdout_files": self.holdout_files,
        }

    def identify_setup(self, target: str) -> "SetupIdentity | None":
        """Return None while the query is pending, or if the workspace has another `target`."""
        if target != self.target:
            return None
        return operations.IDENTIFY_SETUP.get_query_state(
            self.build_request(self.build_setup())
        ).current_value

    def query_cost_estimate(self) -> "QueryState[CostEstimate]":
        return operations.ESTIMATE_COST.get_query_state(self.build_request(self.build_recipe()))

    def apply_fix(self, changes: "dict[str, Any]") -> None:
        """Apply the `changes` of a Fix from the core."""
        if "target_kind" in changes:
            self.set_target_kind(changes["target_kind"])
        if "model" in changes:
            self.set_model(changes["model"])
        reader_option_names = [field["name"] for field in catalogue.get_option_group("reading")]
        for name, value in changes.items():
            if name == "settings":
                self.settings.update(value)
            elif name != "model":
                merge_option(
                    self.table_file.reading
                    if self.table_file and name in reader_option_names
                    else self.options,
                    name,
                    value,
                )

    def _update_target_options(self, changes: "dict[str, Any]") -> None:
        """Apply `changes`, and drop the family-specific search ranges if the family changes."""
        previous_family = self.family
        self.options.update(changes)
        if self.family is not previous_family:
            self.options.pop("ranges", None)

    def _get_active_options(self, groups: str) -> "dict[str, Any]":
        return catalogue.get_active_values(
            self.get_fields(*catalogue.declarations[groups]), self.options
        )


def merge_option(values: "dict[str, Any]", name: str, value: "Any") -> None:
    """Set `values[name]`. A non-empty dict is merged into the current one; {} clears it."""
    values[name] = values.get(name, {}) | value if value and isinstance(value, dict) else value


def get_current_step() -> str:
    return js.location.hash[1:] or "data"


def navigate_to_step(step: str) -> None:
    js.location.hash = step


workspace = Workspace()
