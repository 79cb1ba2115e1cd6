"""Step 5: configure the split and the intervals, and train or compare models."""

from ui import catalogue, operations
from ui.browser import format_count
from ui.jobs import job_manager
from ui.markup import Html, bind_args, h
from ui.widgets.blocks import render_blocks, render_query
from ui.widgets.controls import (
    render_card,
    render_checkbox,
    render_details,
    render_file_button,
    render_heading,
    render_select_field,
)
from ui.widgets.forms import render_field_error, render_field_help, render_form
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.interfaces.bridge.protocol import SplitPreview

_excluded_models = {"auto"}  # model ids that are excluded from the comparison


def render_step() -> object:
    options, error = workspace.options, job_manager.get_training_error()
    split = operations.PREVIEW_SPLIT.get_query_state(
        workspace.build_request(workspace.build_setup())
    )
    split_fields = workspace.get_fields("splitting", "seed_options")
    check_fields: list[Any] = []
    for name in catalogue.declarations["run_groups"]:
        check_fields += [] if name == "search" else workspace.get_fields(name)
    return [
        render_heading(
            "Split and train", "Rows that a model never sees are the only fair test of it."
        ),
        render_card(
            "Split",
            split.value and render_blocks(split.value["structure"]),
            render_form("split", split_fields, options, error),
            _render_group_assignment(split.value, error),
            render_details(
                "part-files",
                "Use a separate validation or test file",
                _render_holdout_files(),
                is_open=len(workspace.expected_files) > 1,
            ),
            render_query(split, lambda preview: render_blocks(preview["blocks"])),
        ),
        render_card(
            "Intervals and checks" if "level" in [f["name"] for f in check_fields] else "Checks",
            render_form("checks", check_fields, options, error),
        ),
        render_card("Compare models", _render_comparison()),
    ]


def _render_group_assignment(split: "SplitPreview | None", error: "Any") -> object:
    active_fields = catalogue.get_active_fields(
        workspace.get_fields("splitting"), workspace.options
    )
    if not any(field["name"] == "assign" for field in active_fields):
        return None
    field = catalogue.get_field("splitting", "assign")
    assignments = workspace.options.get("assign") or {}
    # `split` is None after an invalid assignment, which the user must still be able to undo.
    groups = split["groups"] if split else sorted(assignments)

    def assign_group(group: str, part: "str | None") -> None:
        workspace.options["assign"] = assignments
        assignments.pop(group, None)
        if part:
            assignments[group] = part

    choices = [(None, "At random")] + field["choices"]
    selects = [
        render_select_field(
            f"assign-{i}", group, choices, assignments.get(group), bind_args(assign_group, group)
        )
        for i, group in enumerate(groups)
    ]
    hint = (
        split and split["group_count"] > len(groups) and f"Only the first {len(groups)} are listed."
    )
    content = [render_field_help(field), hint and h("p.help", hint), h("div.fields", selects)]
    return [
        selects and render_details("assign", "Assign sources yourself", content),
        render_field_error("assign", error),
    ]


def _render_holdout_files() -> "list[Html]":
    def render_file_row(part: str) -> Html:
        label, upload = (
            catalogue.declarations["parts"][part] + " file",
            workspace.holdout_files.get(part),
        )
        file_button = render_file_button(
            f"Choose a {part} file", label, bind_args(workspace.attach_file, part)
        )
        button = h("button.quiet", "Do without", on_click=bind_args(workspace.detach_file, part))
        is_used = upload or part in workspace.expected_files
        return h(
            "div.row",
            f"{label}: {upload.name}" if upload else file_button,
            bool(is_used) and button,
        )

    hint = h(
        "p.help", "Its rows become that part, and the part's share of this table goes to training."
    )
    return [hint, render_file_row("validation"), render_file_row("test")]


def _render_comparison() -> object:
    def toggle_model(model: str, is_checked: bool) -> None:
        (_excluded_models.discard if is_checked else _excluded_models.add)(model)

    families = workspace.target_kind["models"]
    selected_ids = [family["id"] for family in families if family["id"] not in _excluded_models]
    checkboxes = [
        render_checkbox(f["name"], f["id"] in selected_ids, bind_args(toggle_model, f["id"]))
        for f in families
    ]
    compare_button = h(
        "button",
        "Compare " + format_count(len(selected_ids), "model"),
        id="compare",
        on_click=bind_args(job_manager.compare_models, selected_ids),
        disabled=not selected_ids or bool(job_manager.active_job),
    )
    return [
        h("p.muted", "Each is trained at its default settings, on this one split."),
        h("div.choices", checkboxes, role="group", aria_label="Families to compare"),
        h("div", compare_button),
    ]
