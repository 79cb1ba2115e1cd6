"""The subcommands for approval, reports and signing."""

import sys
from pathlib import Path
from typing import Any

from regstudio.base.errors import StudioError
from regstudio.base.files import check_destination, write_file
from regstudio.interfaces.api.model import Model
from regstudio.interfaces.cli.models import load_outcomes, open_model
from regstudio.interfaces.cli.printing import print_blocks, print_stderr, print_stdout
from regstudio.prediction.approval import records
from regstudio.prediction.package import signing


def run_describe(package: Path, out: Path | None = None, **options: dict[str, str]) -> None:
    """Print the model's input schema, and save any new units and descriptions."""
    original = open_model(package)
    model = original.describe(**options)
    if options or out:
        _save_updated_model(model, original, package, out)
    print_blocks([records.build_schema_table(model.record, model.pipeline.preprocessor.inputs)])


def run_submit(package: Path, file: Path | None, out: Path | None = None, **options: Any) -> None:
    """Evaluate the acceptance criteria, and save the model as submitted for review."""
    original = open_model(package)
    model = original.submit(load_outcomes(original, file, options), **options)
    _save_updated_model(model, original, package, out)
    print_blocks(records.build_acceptance_blocks(model.approval))
    print_stdout(model.standing.summary)


def run_decide(package: Path, action: str, out: Path | None = None, **options: str) -> None:
    original = open_model(package)
    model = original.decide(action, **options)
    _save_updated_model(model, original, package, out)
    print_stdout(model.standing.summary)


def run_approval(package: Path, json: bool = False, csv: bool = False) -> None:
    """Print the model's approval state and history as text, JSON or CSV."""
    model = open_model(package)
    if json or csv:
        sys.stdout.buffer.write((records.to_json if json else records.export_csv)(model.approval))
        return
    print_blocks(
        [
            *records.build_status_blocks(model.standing),
            *records.build_acceptance_blocks(model.approval),
        ]
    )
    if model.approval.history:
        print_blocks([records.build_history_table(model.approval)])


def run_report(
    package: Path,
    file: Path | None,
    out: Path | None = None,
    show_rows: bool = False,
    **options: Any,
) -> None:
    """Write the validation report to `out`, by default next to `package`."""
    out = out or package.with_suffix(".html")
    check_destination(out)
    model = open_model(package)
    write_file(out, model.report(load_outcomes(model, file, options), show_rows=show_rows))
    print_stdout(f"Wrote {out}.")


def run_keygen(name: str) -> None:
    private_path, public_path = Path(f"{name}.key"), Path(f"{name}.pub")
    key_id = signing.generate_keys(private_path, public_path)
    print_stdout(
        f"Made the key {key_id}. Keep {private_path} secret. "
        f"Give {public_path} to those who should trust it."
    )


def run_sign(package: Path, key: Path, out: Path | None = None) -> None:
    model = open_model(package)
    out = _write_update(signing.sign_package(model.to_bytes(), key), model, package, out)
    print_stdout(f"Signed {out}. {model.standing.summary}")


def _write_update(data: bytes, original: Model, package: Path, out: Path | None) -> Path:
    """Write `data` to `out`, or else replace `package`, and return the path written.

    Raise StudioError if `package` would be replaced but has changed since `original` was read.
    """
    if out:
        write_file(out, data)
        return out
    if not original.seal:
        raise StudioError(f"{package} is another program's file. Name a new file to write.")
    write_file(package, data, expected_content=original.to_bytes())
    return package


def _save_updated_model(model: Model, original: Model, package: Path, out: Path | None) -> None:
    """Save `model`, and warn if the update removed the signature of `original`."""
    out = _write_update(model.to_bytes(), original, package, out)
    print_stderr(f"Saved {out}.")
    if original.signed and not model.signed:
        print_stderr("This change removed its signature. Sign it again when it is final.")
