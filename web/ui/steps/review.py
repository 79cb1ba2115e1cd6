"""Step 6: compare the models and show diagnostics for the selected one."""

import js

from ui import catalogue, operations
from ui.job import TrainingJob
from ui.jobs import job_manager
from ui.markup import Html, bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.projects import project_manager
from ui.queries import Upload
from ui.widgets import imported_model, model_actions, models_table, outputs, plots
from ui.widgets.blocks import render_blocks, render_query
from ui.widgets.controls import render_card, render_heading, render_select_field, render_tabs
from ui.widgets.notes import render_error, render_note
from ui.workspace import navigate_to_step, workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.interfaces.bridge.protocol import SetupIdentity

_view_state: "dict[str, Any]" = {}  # section, part, feature, group_by
LIVE_PLOT_INTERVAL_MS = 1000


class _LivePlot:
    """The running job's curve. Fits shorter than LIVE_PLOT_INTERVAL_MS are not plotted."""

    def __init__(self) -> None:
        self._job_key: object = None
        self._figure: dict[str, Any] | None = None
        self._updated_at = 0.0

    def render_plot(self, job: "TrainingJob | None") -> object:
        job_key, now = job and (job, job.title), js.performance.now()
        if job_key != self._job_key:
            self._job_key, self._figure, self._updated_at = job_key, None, now
        elif job and now - self._updated_at > LIVE_PLOT_INTERVAL_MS:
            self._figure, self._updated_at = job.figure, now
        return self._figure and render_card("", plots.render_figure(self._figure), key="live")


_live_plot = _LivePlot()


def render_step() -> object:
    job, entry = job_manager.active_job, model_store.selected
    live_plot = _live_plot.render_plot(job)
    job_notes = [render_note(note) for note in job_manager.job_notes]
    if not entry:
        lead = "Training…" if job else "There is no model yet. Choose a table and press Train."
        return [render_heading("Review", lead), live_plot, job_notes]
    if entry.card["detached"]:
        return [render_heading("Review"), live_plot, job_notes, imported_model.render_review(entry)]
    setup = workspace.identify_setup(entry.card["target"])
    part = _get_selected_part(entry)
    return [
        render_heading("Review"),
        live_plot,
        _render_score_summary(entry, part, setup),
        job_notes,
        render_card(
            f"Models for {entry.card['target']}" if entry.card["further"] else "Models",
            models_table.render_table(
                [e for e in model_store.list_comparable_models(entry) if not e.card["detached"]],
                setup or entry.card,
            ),
            key="models",
        ),
        render_card("", _render_diagnostics(entry, part, setup), key="diagnostics"),
    ]


def _list_visible_parts(entry: ModelEntry) -> "list[str]":
    visible_parts = (
        ("train", "validation") if entry.has_hidden_test_scores else ("train", "validation", "test")
    )
    return [part for part in visible_parts if part in entry.card["metrics"]]


def _get_selected_part(entry: ModelEntry) -> str:
    parts = _list_visible_parts(entry)
    return _view_state["part"] if _view_state.get("part") in parts else parts[-1]


def _render_score_summary(entry: ModelEntry, part: str, setup: "SetupIdentity | None") -> Html:
    output = outputs.get_selected_output(entry)
    headline, evidence = output["words"][part]
    scores, labels = output["metrics"][part], catalogue.declarations["metrics"]
    stats = [
        h("div", h("dt", labels[name]), h("dd", catalogue.format_score(name, scores[name])))
        for name in catalogue.get_target_kind(entry.card["target_kind"])["leading"]
    ]
    differences = setup and models_table.list_setup_differences(entry.card, setup)
    outdated_note = differences and render_note(
        {
            "text": f"Trained on another set-up than the present one: {'; '.join(differences)}.",
            "severity": "warning",
        }
    )
    title = h("h2", entry.name, h("span.muted", " for " + output["target"]))
    return render_card(
        "",
        h("div.row.apart", title, model_actions.render_badges(entry)),
        outputs.render_output_select(entry),
        h(
            "div.stack.tight",
            h("p.answer", headline),
            h("p.muted", evidence),
            entry.card["order"] and h("p.muted", entry.card["order"]),
        ),
        outdated_note,
        h("dl.stats", stats),
        model_actions.render_actions(entry),
        key="verdict",
    )


def _render_diagnostics(entry: ModelEntry, part: str, setup: "SetupIdentity | None") -> object:
    sections = catalogue.get_target_kind(entry.card["target_kind"])["sections"]
    section, _, option_names = next(
        (s for s in sections if s[0] == _view_state.get("section")), sections[0]
    )
    table_file, holdout_files = resolve_training_files(entry, setup)
    choices = _build_control_choices(entry)
    output = outputs.get_selected_output(entry)
    selection: dict[str, Any] = {"part": part}
    for name in ("feature", "group_by"):
        if name in option_names and _view_state.get(name) in [value for value, _ in choices[name]]:
            selection[name] = _view_state.get(name)
    controls = [
        render_select_field(
            "review-" + name,
            label,
            choices[name],
            selection.get(name),
            bind_args(_view_state.__setitem__, name),
        )
        for name, label in (("part", "Rows"), ("feature", "Feature"), ("group_by", "Group by"))
        if table_file and name in option_names and len(choices[name]) > 1
    ]
    query = operations.REVIEW_MODEL.get_query_state(
        {
            "model": entry.package,
            "training_files": {"table": table_file, "holdout_files": holdout_files},
            "target": output["target"],
            "section": section,
            "part": part,
            "feature": selection.get("feature"),
            "group_by": selection.get("group_by"),
        }
    )
    source_name = entry.card["sources"]["data"]["name"]
    hint = f"The table is not kept on this device. Load {source_name} again for this model's plots."
    return [
        render_tabs(
            [(s[0], s[1]) for s in sections], section, bind_args(_view_state.__setitem__, "section")
        ),
        controls and h("div.fields", controls),
        not table_file and render_note({"text": hint}),
        query.error and render_error(query.error),
        render_query(query, bind_args(_render_findings, entry, output["words"][part][0])),
    ]


def _render_findings(entry: ModelEntry, headline: str, blocks: "list[dict[str, Any]]") -> object:
    """Render `blocks`, except those that repeat `headline`."""
    remaining_blocks = [block for block in blocks if not block.get("text", "").startswith(headline)]
    return render_blocks(remaining_blocks, bind_args(_apply_fix_and_retrain, entry))


def _build_control_choices(entry: ModelEntry) -> "dict[str, list[tuple[Any, str]]]":
    automatic: list[tuple[Any, str]] = [(None, "Automatic")]
    inputs = entry.card["inputs"]
    columns = workspace.get_columns() if workspace.target == entry.card["target"] else inputs
    return {
        "part": [
            (part, catalogue.declarations["parts"][part]) for part in _list_visible_parts(entry)
        ],
        "feature": automatic + [(c["name"], c["name"]) for c in inputs if c["kind"] != "text"],
        "group_by": automatic
        + [
            (c["name"], c["name"])
            for c in columns
            if c["kind"] == "category" and c["name"] != entry.card["target"]
        ],
    }


def resolve_training_files(
    entry: ModelEntry, setup: "SetupIdentity | None"
) -> "tuple[Upload | None, dict[str, Upload]]":
    """Return the table and holdout files that `entry` was trained on, or `(None, {})`.

    If the workspace's files have the same fingerprints, they are attached to `entry`.
    """
    same_files = setup and models_table.get_fingerprints(setup) == models_table.get_fingerprints(
        entry.card
    )
    if same_files and workspace.table_file and not entry.training_files:
        entry.training_files = (
            workspace.table_file.create_snapshot(),
            dict(workspace.holdout_files),
        )
    return entry.training_files or (None, {})


def _apply_fix_and_retrain(entry: ModelEntry, changes: "dict[str, Any]") -> None:
    """Apply `changes` to the settings of `entry`, not the form's values, and retrain."""
    project_manager.select_model(entry)
    recipe = entry.card["recipe"]
    if workspace.target == entry.card["target"]:
        workspace.apply_fix({name: recipe[name] for name in ("target_kind", "levels")})
    if "model" not in changes and recipe["model"] != "auto":
        workspace.apply_fix({"model": recipe["model"], "settings": recipe["settings"]})
    workspace.apply_fix(changes)
    if workspace.target == entry.card["target"]:
        job_manager.start_training()
    else:
        navigate_to_step("data")
