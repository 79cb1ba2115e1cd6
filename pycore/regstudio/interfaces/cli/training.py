"""`regstudio train` and `regstudio compare`."""

from pathlib import Path
from typing import Any

import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.files import check_destination, convert_os_errors, write_file
from regstudio.base.formatting import format_bytes, format_count, format_number
from regstudio.base.views import Cell, TableView
from regstudio.data.csv_writer import to_csv
from regstudio.data.options import ReaderOptions
from regstudio.data.table import Table
from regstudio.interfaces.api import functions
from regstudio.interfaces.api.model import Model
from regstudio.interfaces.cli.flags import parse_list, parse_model_settings
from regstudio.interfaces.cli.models import save_model
from regstudio.interfaces.cli.printing import (
    format_block,
    print_blocks,
    print_json,
    print_stderr,
    print_stdout,
)
from regstudio.interfaces.cli.progress_line import display_progress
from regstudio.prediction import score_text
from regstudio.prediction.metrics import METRIC_LABELS, PART_METRIC_LABELS
from regstudio.prediction.options.split import SCORE_LABELS
from regstudio.prediction.targets.kinds import get_target_kind
from regstudio.training.option_resolution import get_families
from regstudio.training.recipe import Setup, choose_default_model, select_group_options
from regstudio.training.tuning.cost_estimate import CostEstimate


def run_train(
    file: Path,
    model: str | None = None,
    settings: dict[str, str] | None = None,
    parent: Path | None = None,
    out: Path | None = None,
    estimate: bool = False,
    json: bool = False,
    **options: Any,
) -> None:
    """Train one model and print its scores, or with `estimate` print only the cost estimate."""
    table = _read_training_table(file, options)
    if "target" in options and options["target"] not in table.kinds:
        options["target"] = parse_list(options["target"])
    model = model or ("network" if parent else choose_default_model(options))
    family = get_families(Setup.from_options(options, table, [model]).target_kind)[model]
    model_settings = parse_model_settings(family.settings, settings or {})
    if estimate:
        _print_estimate(
            functions.estimate_cost(
                table, model=model, settings=model_settings, parent=parent, **options
            ),
            json,
        )
        return
    is_search = model == "auto" or options.get("search", "manual") != "manual"
    with display_progress(stoppable=is_search) as progress:
        trained_model = functions.train(
            table, model=model, settings=model_settings, parent=parent, progress=progress, **options
        ).model
    if out:
        save_model(trained_model, out)
    if json:
        print_json(trained_model.description())
    else:
        for output in trained_model.outputs:
            print_result(output, is_last=output.record.target == trained_model.targets[-1])


def _print_estimate(estimate: CostEstimate, json: bool) -> None:
    if json:
        print_json(estimate)
        return
    print_stdout(
        f"{format_count(estimate.candidates, 'candidate')} "
        f"on {format_count(estimate.fitted_rows, 'row')}: "
        f"about {format_number(estimate.seconds, 2)} s on one core, "
        f"and {format_bytes(estimate.memory)} of memory."
    )
    print_blocks(estimate.notes)


def print_result(model: Model, is_last: bool = True) -> None:
    """Print the scores of one output. Outputs share their notes, so only the last prints them."""
    record = model.record
    metric_names = ("rows", *get_target_kind(record).comparison_metrics)
    part = next(part for part in ("test", "validation", "train") if part in record.metrics)
    print_stdout(f"{record.name} for {record.target}. {score_text.format_headline(record, part)}")
    print_stdout(f"{score_text.format_evidence(record, part)}\n")
    rows: list[list[Cell]] = [
        [SCORE_LABELS[name], *map(scores.get, metric_names)]
        for name, scores in record.metrics.items()
    ]
    score_table = TableView("", ["Part", *(METRIC_LABELS[name] for name in metric_names)], rows)
    print_blocks([score_table, *(record.notes if is_last else ())])
    if is_last and model.pipeline.interval_kinds:
        print_stdout(f"Interval: {model.interval}")


def run_compare(
    file: Path,
    models: list[str] | None = None,
    output_directory: Path | None = None,
    json: bool = False,
    **options: Any,
) -> None:
    """Train several model families on one split, and print and optionally save the results."""
    table, trained_models = _read_training_table(file, options), []
    if output_directory:
        families = get_families(Setup.from_options(options, table, models or []).target_kind)
        _prepare_directory(output_directory, models or sorted(families.keys() - {"auto"}))
    with display_progress(stoppable=False) as progress:
        for model, run in functions.compare(
            table, models=models or None, progress=progress, **options
        ):
            if isinstance(run, StudioError):
                print_stderr(f"{model} was not trained: {run.message}")
                continue
            trained_models.append(run.model)
            if output_directory:
                save_model(run.model, output_directory / f"{model}.rsmodel")
    if not trained_models:
        raise StudioError("No model could be trained.")
    comparison = _build_comparison_table(trained_models)
    if output_directory:
        scores = pd.DataFrame(comparison.rows, columns=comparison.columns)
        write_file(output_directory / "scores.csv", to_csv(scores))
    if json:
        print_json([model.description() for model in trained_models])
    else:
        print_blocks([comparison])


def _prepare_directory(directory: Path, model_ids: list[str]) -> None:
    """Create `directory`, and check every output path before the first model is trained."""
    with convert_os_errors("create", directory):
        directory.mkdir(parents=True, exist_ok=True)
    for name in ("scores.csv", *(f"{model_id}.rsmodel" for model_id in model_ids)):
        check_destination(directory / name)


def _build_comparison_table(models: list[Model]) -> TableView:
    """Return the scores of `models`, best first. Test rows are never used for ranking."""
    first_record, labels = models[0].record, models[0].labels
    target_kind = get_target_kind(first_record)
    ranking_part: str = next(
        part for part in ("cross_validation", "validation", "train") if part in first_record.metrics
    )
    entries = [(model.record.name, model.record.metrics) for model in models]
    entries.sort(key=lambda entry: entry[1][ranking_part][target_kind.primary_loss] or 0)
    entries.append((target_kind.baseline_name, first_record.baseline))
    metric_keys = [(ranking_part, name) for name in target_kind.comparison_metrics]
    metric_keys += [
        ("test", name)
        for name in (target_kind.test_metrics[0], target_kind.test_metrics[-1])
        if "test" in first_record.metrics
    ]
    columns = [
        PART_METRIC_LABELS[part, name] if part == "test" else METRIC_LABELS[name]
        for part, name in metric_keys
    ]
    rows: list[list[Cell]] = [
        [title, *(metrics.get(part, {}).get(name) for part, name in metric_keys)]
        for title, metrics in entries
    ]
    ranking_label = SCORE_LABELS[ranking_part].lower()
    caption = labels.format_order() if labels else ""
    return TableView(f"Models, by {ranking_label} scores", ["Model", *columns], rows, caption)


def _read_training_table(file: Path, options: dict[str, Any]) -> Table:
    """Read `file` and print its notes. Remove the reader options from `options`."""
    reader_options = {
        name: options.pop(name) for name in select_group_options(ReaderOptions, options)
    }
    table = functions.read_table(file, **reader_options)
    for note in table.notes:
        print_stderr(format_block(note))
    return table
