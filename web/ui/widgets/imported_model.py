"""The review of an imported or file-calibrated model, which is excluded from comparisons."""

from ui import operations
from ui.markup import bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.widgets import model_actions, outputs
from ui.widgets.blocks import render_blocks, render_query
from ui.widgets.controls import render_card, render_select_field, render_tabs
from ui.widgets.notes import render_error

_SECTIONS = (("fit", "Fit"), ("explanation", "Explanation"), ("details", "Details"))
_view_state = {"section": "fit"}


def render_review(entry: ModelEntry) -> object:
    model_choices = [(e, e.name) for e in model_store.list_comparable_models(entry)]
    select_model = bind_args(setattr, model_store, "selected")
    target = outputs.get_selected_output(entry)["target"]
    query = operations.REVIEW_MODEL.get_query_state(
        {
            "model": entry.package,
            "training_files": {"table": None, "holdout_files": {}},
            "target": target,
            "section": _view_state["section"],
        }
    )
    title = h("h2", entry.name, h("span.muted", " for " + target))
    return [
        render_card(
            "",
            len(model_choices) > 1
            and h(
                "div.fields",
                render_select_field("reviewed", "Review", model_choices, entry, select_model),
            ),
            h("div.row.apart", title, model_actions.render_badges(entry)),
            outputs.render_output_select(entry),
            model_actions.render_actions(entry),
        ),
        render_card(
            "",
            render_tabs(
                _SECTIONS, _view_state["section"], bind_args(_view_state.__setitem__, "section")
            ),
            query.error and render_error(query.error),
            render_query(query, render_blocks),
        ),
    ]
