"""The Models table: the scores of all models for one target, and of the baseline."""

from ui import catalogue, operations
from ui.browser import create_blob, download_blob, format_number
from ui.markup import Html, bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.widgets import plots
from ui.widgets.controls import render_checkbox
from ui.widgets.table_views import render_scroll_area

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    ScoreColumn = tuple[str, str, str]  # heading, part, score
    ModelCard = Mapping[str, Any]


class _TableState:
    sort_column = 0  # -1: by name
    is_reversed = False
    is_chart_visible = False
    chart: "dict[str, Any]" = {}


_state = _TableState()


def render_table(entries: "list[ModelEntry]", reference: "ModelCard") -> Html:
    """Render the table, and mark the models whose setup differs from `reference`."""
    part = entries[-1].selection_part
    columns = _list_score_columns(entries, part)
    _state.sort_column = min(_state.sort_column, len(columns) - 1)
    entries = sorted(
        entries, key=lambda e: (_get_sort_key(e, columns), e.added_at), reverse=_state.is_reversed
    )
    comparable = [entry for entry in entries if not list_setup_differences(entry.card, reference)]
    header_cells = [_render_header_cell(-1, "Model")] + [
        _render_header_cell(i, column[0]) for i, column in enumerate(columns)
    ]
    rows = [
        _render_model_row(entry, columns, list_setup_differences(entry.card, reference))
        for entry in entries
    ]
    table = h(
        "table.models",
        h("caption.unseen", "Models"),
        h("thead", h("tr", header_cells)),
        h("tbody", rows, _render_baseline_row((comparable or entries)[0], columns)),
    )
    has_hidden_scores = any(entry.has_hidden_test_scores for entry in entries)
    hint = f"Scores are on {catalogue.declarations['parts'][part].lower()} rows."
    if has_hidden_scores:
        hint += (
            " Test scores are covered so that they cannot sway your choice; a model's record notes "
            "when they are uncovered."
        )
    actions = [
        has_hidden_scores
        and h(
            "button",
            "Uncover test scores",
            on_click=bind_args(model_store.reveal_test_scores, entries),
        ),
        h(
            "button.quiet",
            "Hide chart" if _state.is_chart_visible else "Chart",
            on_click=_toggle_chart,
        ),
        h(
            "button.quiet",
            "Export scores",
            on_click=bind_args(_download_scores, entries, columns, reference),
        ),
    ]
    return h(
        "div.stack.tight",
        render_scroll_area("Scores", table, is_full_height=True),
        h("p.help", hint),
        h("div.row", actions),
        _state.is_chart_visible and _render_chart(entries, columns[max(_state.sort_column, 0)]),
    )


def list_setup_differences(card: "ModelCard", reference: "ModelCard") -> "list[str]":
    """Describe each difference in data or setup between `card` and `reference`."""
    differences, implied = [], _get_implied_options(card) | _get_implied_options(reference)
    if get_fingerprints(card) != get_fingerprints(reference):
        differences.append("other data")
    for group in catalogue.declarations["setup_groups"]:
        for field in catalogue.get_option_group(group):
            name = field["name"]
            value, other = (c["recipe"].get(name, field["default"]) for c in (card, reference))
            if value != other and not (name in implied and implied[name] in (value, other)):
                differences.append(_describe_difference(field, value, other))
    return differences


def _get_implied_options(card: "ModelCard") -> "dict[str, Any]":
    """Return the options that the model family implies. They are not setup differences."""
    recipe = card["recipe"]
    family = catalogue.get_family(recipe.get("target_kind", "number"), recipe.get("model", ""))
    return family.get("implies", {})


def get_fingerprints(card: "ModelCard") -> "dict[str, str]":
    return {part: source["fingerprint"] for part, source in card["sources"].items()}


def _describe_difference(field: "dict[str, Any]", value: "Any", other: "Any") -> str:
    if field["name"] == "features":
        changes = [f"with {name}" for name in value if name not in other]
        changes += [f"without {name}" for name in other if name not in value]
        return ", ".join(changes) if 0 < len(changes) < 4 else "other features"
    if field["name"] in ("further_targets", "weights") or isinstance(value, dict):
        return "other " + field["label"].lower()
    text = "/".join(map(format_number, value)) if isinstance(value, list) else format_number(value)
    return f"{field['label'].lower()} {dict(field['choices']).get(text, text).lower()}"


def _list_score_columns(entries: "list[ModelEntry]", part: str) -> "list[ScoreColumn]":
    labels, inline_labels = (
        catalogue.declarations["metrics"],
        catalogue.declarations["spoken_metrics"],
    )
    kind = catalogue.get_target_kind(entries[0].card["target_kind"])
    columns = [(labels[score], part, score) for score in kind["compared"]]
    primary_metric = kind["compared"][0]
    if any("cross_validation" in entry.card["metrics"] for entry in entries):
        columns.append(
            ("Cross-validated " + inline_labels[primary_metric], "cross_validation", primary_metric)
        )
    if any("test" in entry.card["metrics"] for entry in entries):
        scores = (
            [primary_metric]
            if all(entry.has_hidden_test_scores for entry in entries)
            else kind["tested"]
        )
        columns += [("Test " + inline_labels[score], "test", score) for score in scores]
    return columns


def _get_score(
    entry: ModelEntry, column: "ScoreColumn", card_key: str = "metrics"
) -> "float | None":
    _, part, score = column
    return (
        None
        if part == "test" and entry.has_hidden_test_scores
        else entry.card[card_key].get(part, {}).get(score)
    )


def _get_sort_key(entry: ModelEntry, columns: "list[ScoreColumn]") -> "Any":
    if _state.sort_column < 0:
        return entry.name.lower()
    column = columns[_state.sort_column]
    value = _get_score(entry, column)
    is_higher_better = column[2] in catalogue.declarations["higher_is_better"]
    return float("inf") if value is None else -value if is_higher_better else value


def _render_header_cell(index: int, title: str) -> Html:
    def sort_by_column() -> None:
        _state.is_reversed = index == _state.sort_column and not _state.is_reversed
        _state.sort_column = index

    arrow = index == _state.sort_column and h(
        "span", "↑" if _state.is_reversed else "↓", aria_hidden="true"
    )
    button = h("button.quiet", title, arrow, on_click=sort_by_column)
    return h("th.number" if index >= 0 else "th", button, scope="col", aria_sort=arrow and "other")


def _render_score_cells(
    entry: ModelEntry, columns: "list[ScoreColumn]", card_key: str
) -> "list[Html]":
    def render_score(column: "ScoreColumn") -> object:
        if column[1] == "test" and entry.has_hidden_test_scores:
            return h("span.muted", "covered")
        return catalogue.format_score(column[2], _get_score(entry, column, card_key))

    return [h("td.number", render_score(column)) for column in columns]


def _render_model_row(
    entry: ModelEntry, columns: "list[ScoreColumn]", differences: "list[str]"
) -> Html:
    def select_model(_: bool) -> None:
        model_store.selected = entry

    confidence_level = entry.card["recipe"]["level"]
    badges = [
        confidence_level != 0.95 and f"{100 * confidence_level:g}% level",
        entry.is_preferred and "Preferred",
    ]
    label = [entry.name, [[" ", h("span.badge", badge)] for badge in badges if badge]]
    is_selected = entry is model_store.selected
    name = h(
        "th",
        render_checkbox(label, is_selected, select_model, radio_group="chosen-model"),
        differences and h("span.help", "Another set-up: " + "; ".join(differences)),
        scope="row",
    )
    return h(
        "tr.chosen" if is_selected else "tr",
        name,
        _render_score_cells(entry, columns, "metrics"),
        id="m" + entry.key,
    )


def _render_baseline_row(entry: ModelEntry, columns: "list[ScoreColumn]") -> Html:
    name = h(
        "th", catalogue.get_target_kind(entry.card["target_kind"])["baseline_name"], scope="row"
    )
    return h("tr.baseline", name, _render_score_cells(entry, columns, "baseline"))


def _toggle_chart() -> None:
    _state.is_chart_visible = not _state.is_chart_visible


def _render_chart(entries: "list[ModelEntry]", column: "ScoreColumn") -> Html:
    names, scores = (
        [entry.name for entry in entries],
        [_get_score(entry, column) for entry in entries],
    )
    series = [{"name": column[0], "kind": "ranking", "x": names, "y": scores}]
    # Plots are cached by object identity, so reusing the dict avoids a redraw.
    if _state.chart.get("series") != series:
        _state.chart = {
            "title": column[0] + " by model",
            "x_label": "Model",
            "y_label": column[0],
            "series": series,
            "caption": "It follows the column that the table is sorted by.",
        }
    return plots.render_figure(_state.chart)


async def _download_scores(
    entries: "list[ModelEntry]", columns: "list[ScoreColumn]", reference: "ModelCard"
) -> None:
    names = ["model", "id", "differs"] + [f"{part}_{score}" for _, part, score in columns]
    rows = [
        [entry.name, entry.card["id"], "; ".join(list_setup_differences(entry.card, reference))]
        + [_get_score(entry, column) for column in columns]
        for entry in entries
    ]
    _, file = await operations.EXPORT_CSV.send_request({"columns": names, "rows": rows})
    download_blob(create_blob(file, "text/csv"), entries[0].card["target"] + " - scores.csv")
