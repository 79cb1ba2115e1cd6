"""`regstudio net`, a replacement for BBTools' regressiontrainer.sh."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TextIO

from regstudio.base.files import convert_os_errors, open_command_scope
from regstudio.base.formatting import format_count, format_list
from regstudio.base.settings import get_setting_fields
from regstudio.base.views import Cell, TableView
from regstudio.interfaces.cli.file_arguments import OVERWRITE_FLAG
from regstudio.interfaces.cli.flags import format_default
from regstudio.interfaces.cli.net.arguments import NetArguments, read_arguments
from regstudio.interfaces.cli.net.parameters import ALIASES, NetParameters
from regstudio.interfaces.cli.printing import format_block, print_blocks, print_stdout
from regstudio.interfaces.cli.progress_line import display_progress

_NEW_NETWORK_PARAMETERS = {"density", "density1", "edgeblock"}


def run_net(arguments: Sequence[str] = ()) -> None:
    """Train a network from BBTools-style `arguments`, or print the usage."""
    if not arguments or {"-h", "--help"} & set(arguments):
        print_stdout("usage: regstudio net in=TABLE out=NET.bbnet dims=48,64,32,1 [key=value …]\n")
        print_blocks([build_parameter_table()])
        return
    with open_command_scope(overwrite_approved=OVERWRITE_FLAG in arguments):
        _run_with_log([argument for argument in arguments if argument != OVERWRITE_FLAG])


def _run_with_log(arguments: Sequence[str]) -> None:
    """Parse `arguments` and run the job, with standard output redirected to `outstream`."""
    request = read_arguments(arguments)
    with _open_log(request.parameters.outstream) as log, redirect_stdout(log):
        if request.parameters.printexecuting:
            print_stdout(f"Executing regstudio net {' '.join(arguments)}")
        if request.ignored_keys:
            print_stdout(
                f"Note: not needed here, and so ignored: {format_list(request.ignored_keys, 20)}."
            )
        if request.parameters.netin and (
            unused_names := sorted(request.explicit_names & _NEW_NETWORK_PARAMETERS)
        ):
            print_stdout(
                f"Note: netin keeps its own edges, whatever {format_list(unused_names)} may say."
            )
        _run_job(request)


def build_parameter_table() -> TableView:
    """Return a table of each parameter's names, default and description."""
    rows: list[list[Cell]] = []
    for field in get_setting_fields(NetParameters):
        names = [field.name, *(alias for alias, name in ALIASES.items() if name == field.name)]
        default = format_default(field)
        if field.type == "boolean":
            default = "t" if field.default else "f"
        rows.append([", ".join(names), default, f"{field.label}. {field.help}"])
    rows.append(["config", "", "Files with one argument on each line."])
    return TableView("", ["Key", "Default", "Meaning"], rows)


def _run_job(request: NetArguments) -> None:
    """Load the rows, train the network and write it to `out`."""
    import scipy.linalg.blas  # noqa: F401  (threadpool_limits affects only loaded libraries)
    from threadpoolctl import threadpool_limits

    from regstudio.interfaces.cli.net.job import TrainingJob

    params = request.parameters
    with threadpool_limits(min(params.threads, os.cpu_count() or 1), "blas"):
        with display_progress(stoppable=False) as progress:
            job = TrainingJob(request, progress)
        row_count, validation_count = (len(part.inputs) for part in job.samples[:2])
        widths_text = " → ".join(map(str, job.weights.widths))
        print_stdout(
            f"Training {widths_text} on {format_count(row_count, 'row')}, "
            f"and validating on {validation_count:,}."
        )
        for note in job.notes:
            print_stdout(format_block(note))
        with display_progress(stoppable=True) as progress:
            # In a terminal, the progress bar replaces the log line of each epoch.
            summary = job.train_network(
                progress, (lambda _: None) if sys.stdout.isatty() else print_stdout
            )
            exported = job.export_network()
            exported.save_file(params.out)
    print_stdout(summary)
    row_count = len(job.samples.raw_inputs)
    print_stdout(
        f"Wrote {params.out}. Read back, it is within {exported.max_difference:.1e} "
        f"on {format_count(row_count, 'row')}."
    )


@contextmanager
def _open_log(name: str) -> Iterator[TextIO]:
    """Open a line-buffered log, readable during training. `read_arguments` checks its path."""
    if name in ("stderr", "stdout"):
        yield getattr(sys, name)
        return
    with convert_os_errors("write", name), Path(name).open("w", 1, encoding="utf-8") as log:
        yield log
