"""Step 4: select a model family and set or tune its hyperparameters."""

from ui import catalogue
from ui.browser import format_count
from ui.jobs import job_manager
from ui.markup import bind_args, h
from ui.widgets import ranges
from ui.widgets.blocks import render_blocks, render_query
from ui.widgets.controls import render_card, render_checkbox, render_heading
from ui.widgets.forms import render_field_error, render_form
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.interfaces.bridge.protocol import CostEstimate

# The last valid search axes, retained so that the user can correct a range that the core rejects.
_axes_by_model: "dict[str, list[dict[str, Any]]]" = {}


def render_step() -> object:
    family, error, estimate_query = (
        workspace.family,
        job_manager.get_training_error(),
        workspace.query_cost_estimate(),
    )
    if estimate_query.current_value:
        _axes_by_model[workspace.model_id] = estimate_query.current_value["axes"]
    choices = [
        render_checkbox(
            option["name"],
            option is family,
            bind_args(_select_model, option["id"]),
            radio_group="family",
        )
        for option in workspace.target_kind["models"]
    ]
    settings_form = render_form("setting", family["fields"], workspace.settings, error)
    manual_link = h(
        "a", "About this model", href="docs/models.html#" + family["key"], target="_blank"
    )
    reset_button = workspace.settings and h(
        "button.quiet", "Back to defaults", on_click=workspace.settings.clear
    )
    return [
        render_heading("Model", "Automatic finds a good one for you. Or choose a family yourself."),
        render_card("", h("div.choices", choices, role="radiogroup", aria_label="Family")),
        render_card(
            family["name"],
            h("p.muted", family["summary"], " ", manual_link),
            settings_form,
            reset_button and h("div", reset_button),
        ),
        workspace.is_tunable and render_card("", _render_tuning_form(error)),
        render_query(estimate_query, _render_cost_estimate, ""),
    ]


def _select_model(model: str, _: bool) -> None:
    workspace.set_model(model)


def _render_tuning_form(error: "dict[str, Any] | None") -> object:
    is_searching = workspace.options.get("search", "manual") != "manual"
    return [
        render_form("search", catalogue.get_option_group("search"), workspace.options, error),
        is_searching
        and ranges.render_editor(_axes_by_model.get(workspace.model_id, []), workspace.options),
        render_field_error("ranges", error),
    ]


def _render_cost_estimate(estimate: "CostEstimate") -> object:
    workload = (
        format_count(estimate["candidate_count"], "candidate")
        if estimate["candidate_count"] > 1
        else "Training"
    )
    shape = (
        format_count(estimate["row_count"], "row")
        + " of "
        + format_count(estimate["column_count"], "column")
    )
    megabytes = max(1, round(estimate["memory_bytes"] / 1e6))
    duration = _format_duration(estimate["seconds"])
    text = f"{workload} on {shape}: {duration}, and {megabytes:,} MB of memory."
    return [h("p.muted", text, id="forecast"), render_blocks(estimate["notes"])]


def _format_duration(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    if seconds < 90:
        return "about " + format_count(round(seconds), "second")
    return "about " + format_count(round(seconds / 60), "minute")
