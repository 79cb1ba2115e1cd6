"""The subcommands that use, convert or check a saved model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regstudio.base.errors import StudioError
from regstudio.base.files import read_file, write_file
from regstudio.base.formatting import format_count, format_list, format_quoted_list
from regstudio.data.options import ReaderOptions
from regstudio.interfaces.api.model import Model
from regstudio.interfaces.cli.printing import (
    format_block,
    print_blocks,
    print_json,
    print_stderr,
    print_stdout,
)
from regstudio.prediction import score_text
from regstudio.prediction.targets.kinds import get_target_kind
from regstudio.review import ALL_SECTIONS

if TYPE_CHECKING:
    from regstudio.training.outcomes import SplitPredictions


def run_predict(
    package: Path,
    file: Path,
    out: Path | None = None,
    trust: list[Path] | None = None,
    require_approval: bool = False,
    **options: Any,
) -> None:
    """Write the predictions for `file` as CSV to `out` or standard output."""
    model = open_model(package)
    model.require(trust, require_approval)
    predictions = model.answer(file, **options)
    if out:
        write_file(out, predictions.csv())
    else:
        sys.stdout.buffer.write(predictions.csv())
    for note in (*predictions.matched.table.notes, *model.standing.notes()):
        print_stderr(format_block(note))
    print_stderr(f"{predictions.summary()} {predictions.interval}")


def run_export(
    package: Path, format: str, out: Path | None = None, allow_withdrawn: bool = False
) -> None:
    """Export the model to `out` or standard output, and warn if it contains training data."""
    model = open_model(package)
    data = model.export(format, out, allow_withdrawn=allow_withdrawn)
    if not out:
        sys.stdout.buffer.write(data)
    if disclosed_data := format_list(model.training_data_held):
        print_stderr(f"This model holds {disclosed_data}: share it as you would those.")


def run_template(package: Path) -> None:
    sys.stdout.buffer.write(open_model(package).template())


def run_verify(
    package: Path,
    json: bool = False,
    trust: list[Path] | None = None,
    require_approval: bool = False,
) -> None:
    """Verify the package, and print its signature, approval state, inputs and origin."""
    model = open_model(package)
    model.require(trust, require_approval)
    if json:
        print_json(model.description() | {"trusted": bool(trust)})
        return
    source = model.record.sources["data"]
    if model.seal:
        print_stdout(f"{package} is intact: its hashes, structure and self-tests all pass.")
    else:
        print_stdout(f"{package} is a {model.record.imported_from} file that can be imported.")
    if not (signature := model.seal and model.seal.signature):
        print_stdout("It is not signed.")
    elif trust:
        print_stdout(f"It is signed by the trusted key {signature.key_id}.")
    else:
        print_stdout(
            f"Its signature, in the name of the key {signature.key_id}, "
            "was not checked: see --trust."
        )
    print_stdout(model.standing.summary)
    print_stdout(
        f"Model {model.id}: {model.record.name} for {format_quoted_list(model.targets, 40)}."
    )
    print_stdout(f"Inputs: {format_quoted_list(model.features, 40)}.")
    if not model.record.imported_from:
        row_count = model.record.fitted_rows
        print_stdout(f"Trained on {row_count:,} rows of {source.name} ({source.fingerprint[:16]}).")
    if model.record.detached:
        print_stdout(score_text.format_summary(model.record))
    print_stdout(f"Interval: {model.interval}")
    print_stdout(f"It holds {format_list(model.training_data_held) or 'no training rows'}.")


def run_output(package: Path, target: str, out: Path) -> None:
    save_model(open_model(package).output(target), out)


def run_review(
    package: Path,
    file: Path | None,
    section: str | None = None,
    part: str | None = None,
    feature: str | None = None,
    group_by: str | None = None,
    output: str | None = None,
    json: bool = False,
    **options: Any,
) -> None:
    """Print one section of the diagnostics, or all sections for the model's target kind."""
    from regstudio.review.sections import build_section

    model = open_model(package)
    model = model.output(output or model.record.target)
    outcomes = load_outcomes(model, file, options)
    part = part or ("validation" if "validation" in model.record.metrics else "train")
    sections = {
        name: build_section(model, outcomes, name, part, feature, group_by)
        for name in ([section] if section else get_target_kind(model.record).sections)
    }
    if json:
        print_json(sections)
        return
    for name, blocks in sections.items():
        print_stdout(f"\n== {ALL_SECTIONS[name]} ==\n")
        print_blocks(blocks)


def run_import(file: Path, out: Path) -> None:
    """Convert another program's model file to a package."""
    model = open_model(file)
    if model.seal:
        raise StudioError(f"{file} is an .rsmodel already, and needs no import.")
    save_model(model, out)
    inputs_text = format_count(len(model.features), "input")
    print_stdout(
        f"{model.record.family} for “{model.record.target}”, from {inputs_text}. {model.interval}"
    )


def run_calibrate(package: Path, file: Path, out: Path, **options: Any) -> None:
    """Calibrate the model's intervals on `file`, and save the result to `out`."""
    model = open_model(package).calibrated(file, **options)
    save_model(model, out)
    print_stdout(score_text.format_summary(model.record))
    print_blocks(model.record.notes)
    print_stdout(f"Interval: {model.interval}")


def load_outcomes(
    model: Model, file: Path | None, options: dict[str, Any]
) -> SplitPredictions | None:
    """Return the model's predictions on its training table `file`, or None without `file`.

    The reader options and the validation and test files are removed from `options`.
    """
    from regstudio.interfaces.api.run import Run, read_source_table

    parts = [part for part in ("validation", "test") if f"{part}_file" in options]
    part_files = {part: (options.pop(f"{part}_file"), None) for part in parts}
    reader_options = {
        name: options.pop(name) for name in ReaderOptions.__struct_fields__ if name in options
    }
    if not file:
        return None
    table = read_source_table(model.record.sources["data"], file, **reader_options)
    return Run.reopen(model, table, part_files).outcomes


def open_model(package: Path) -> Model:
    return Model.from_bytes(read_file(package))


def save_model(model: Model, out: Path) -> None:
    """Write `model` to `out`, and warn if it contains training data."""
    write_file(out, model.to_bytes())
    disclosed_data = model.training_data_held
    warning = (
        f" It holds {format_list(disclosed_data)}: share it as you would those."
        if disclosed_data
        else ""
    )
    print_stderr(f"Saved {out}.{warning}")
