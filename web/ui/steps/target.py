"""Step 2: select the target and the features."""

from ui import catalogue, operations
from ui.jobs import job_manager
from ui.markup import bind_args, h
from ui.queries import QueryState
from ui.widgets import class_order
from ui.widgets.action_bar import render_target_select
from ui.widgets.blocks import render_blocks, render_query
from ui.widgets.controls import (
    render_card,
    render_checkbox,
    render_details,
    render_heading,
    render_labeled_field,
    render_select,
)
from ui.widgets.forms import render_field_error, render_field_help, render_form
from ui.widgets.pagination import Paginator
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.interfaces.bridge.protocol import FeatureCheck

_feature_paginator, _target_paginator = Paginator("features", 48), Paginator("targets", 48)


def render_step() -> object:
    query = operations.CHECK_FEATURES.get_query_state(
        workspace.build_request(workspace.build_setup())
    )
    error = query.error or job_manager.get_training_error()
    fields, excluded_fields = (
        workspace.get_fields("target_options"),
        ("target", "target_kind", "levels", "further_targets", "features"),
    )
    target_form = render_form("target_options", fields, workspace.options, error, excluded_fields)
    is_ordinal = any(field["name"] == "levels" for field in fields)
    return [
        render_heading("Target and features", "Say what to predict, and what the model may know."),
        render_card(
            "",
            h("div.fields", render_target_select(), _render_kind_select()),
            render_field_error("target", error),
            target_form,
            workspace.target_kind["name"] == "number" and _render_extra_targets(error),
        ),
        is_ordinal and render_card("Level order", class_order.render_panel(error)),
        render_card("Features", _render_features(query), render_field_error("features", error)),
        render_card(
            "Findings", render_query(query, lambda result: _render_findings(result["notes"]))
        ),
    ]


def _render_kind_select() -> object:
    field = catalogue.get_field("target_options", "target_kind")
    selected = workspace.options.get("target_kind", field["default"])
    select = render_select(field["choices"], selected, workspace.set_target_kind, id="target-kind")
    return render_labeled_field(
        "target-kind", field["label"], select, render_field_help(field, is_tab_stop=True)
    )


def _render_extra_targets(error: "Any") -> object:
    columns, selected = workspace.get_columns(), workspace.extra_targets
    candidates = [c for c in columns if c["kind"] == "number" and c["name"] != workspace.target]
    names = [column["name"] for column in candidates]

    def toggle_column(name: str, checked: bool) -> None:
        targets = [other for other in names if (checked if other == name else other in selected)]
        workspace.set_extra_targets(targets)

    page_columns, page_controls = _target_paginator.paginate_columns(candidates)
    checkboxes = [
        render_checkbox(
            "Also " + c["name"], c["name"] in selected, bind_args(toggle_column, c["name"])
        )
        for c in page_columns
    ]
    return names and render_details(
        "further-targets",
        "Further targets",
        h("p.help", "One neural network can predict several numbers, each with its own interval."),
        page_controls,
        h("div.choices", checkboxes, role="group", aria_label="Further targets"),
        render_field_error("further_targets", error),
        is_open=bool(selected),
    )


def _render_features(query: "QueryState[FeatureCheck]") -> object:
    selected = workspace.options.get("features")
    is_automatic = selected is None
    active = set(query.value["features"] if is_automatic and query.value else selected or [])
    candidates = [
        column
        for column in workspace.get_columns()
        if column["name"] not in [workspace.target] + workspace.extra_targets
        and (column["kind"] != "ignored" or column["name"] in active)
    ]
    names = [column["name"] for column in candidates]

    def set_features(features: "list[str] | None") -> None:
        workspace.options["features"] = features

    def toggle_column(name: str, checked: bool) -> None:
        set_features([other for other in names if (checked if other == name else other in active)])

    page_columns, page_controls = _feature_paginator.paginate_columns(candidates)
    checkboxes = [
        render_checkbox(c["name"], c["name"] in active, bind_args(toggle_column, c["name"]))
        for c in page_columns
    ]
    mode_text = "chosen automatically" if is_automatic else "chosen by you"
    shortcuts = [
        h("button.quiet", label, on_click=bind_args(set_features, features))
        for label, features in (("Automatic", None), ("All", names), ("None", []))
    ]
    return [
        h(
            "div.row.apart",
            h("p.muted", f"{len(active)} of {len(names)}, {mode_text}."),
            h("div.row", shortcuts),
        ),
        page_controls,
        h("div.choices", checkboxes, role="group", aria_label="Features"),
    ]


def _render_findings(notes: "list[dict[str, object]]") -> object:
    return render_blocks(notes) or h(
        "p.muted", "Nothing in the table stands in the way of a good model."
    )
