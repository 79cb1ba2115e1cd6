"""Step 3: configure how columns are encoded as numeric features."""

from ui import operations
from ui.jobs import job_manager
from ui.widgets.blocks import render_blocks, render_query
from ui.widgets.controls import render_card, render_heading
from ui.widgets.forms import render_form
from ui.workspace import workspace

# An option is displayed only if at least one feature has a column kind that it applies to.
_COLUMN_KINDS_BY_OPTION = {
    "missing_numbers": ("number", "date"),
    "missing_categories": ("category",),
    "categories": ("category",),
    "max_levels": ("category",),
}


def render_step() -> object:
    fields, kinds = workspace.get_fields("preprocessing"), _get_feature_kinds()
    unused = [
        name
        for name in (field["name"] for field in fields)
        if not kinds.intersection(
            ("text",) if name.startswith("text_") else _COLUMN_KINDS_BY_OPTION.get(name, kinds)
        )
    ]
    error = job_manager.get_training_error()
    preview = operations.PREVIEW_PREPROCESSING.get_query_state(
        workspace.build_request(workspace.build_setup())
    )
    return [
        render_heading(
            "Preprocessing",
            "The defaults suit most tables. All of it is learned from the training rows alone, "
            "and is saved inside the model.",
        ),
        render_card("", render_form("preprocessing", fields, workspace.options, error, unused)),
        render_card("", render_query(preview, render_blocks)),
    ]


def _get_feature_kinds() -> "set[str]":
    features = workspace.options.get("features")
    return {
        column["kind"]
        for column in workspace.get_columns()
        if column["name"] != workspace.target and (features is None or column["name"] in features)
    }
