"""Benchmark of all operations but the bare fits, through the API, command, worker and page.

    python tests/benchmarks/operations.py [--through api command worker page] [--tables NAME ...]

Times are milliseconds, and a quick job's is the median of repeats. From the reviews on, the model
is the forest. Commands are whole processes. Nothing was tuned on hotel_rates.
"""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

from chromium import open_session
from driving import TRAINED_CONDITION, StudioDriver, time_action, time_click, wait_for_marks
from markdown_table import print_header, print_row
from tables import enlarge_frame, load_dataset

import regstudio

sys.path.append(str(Path(__file__).with_name("inside")))
from our_operations import generate_api_jobs, time_jobs

ENLARGED_TABLE = "diamonds_x10"
TABLES = ("concrete", "ames", "diamonds", ENLARGED_TABLE, "hotel_rates")
_SET_INPUT_SCRIPT = """const input = document.querySelector('#input-0');
    input.value = %d;
    input.dispatchEvent(new Event('input', {bubbles: true}))"""
# The worker fetches the core's sources at its first real request for an export.
_EXPORT_SCRIPT = """async file => {
    const model = await (await fetch(file)).blob();
    const parameters = { model: [file], format: "python", edits: { name: "model" } };
    const request = JSON.stringify({ operation: "export_model", arguments: parameters });
    worker.postMessage({ id: 1, request, blobs: { [file]: model } });
    await new Promise((resolve) =>
        (worker.onmessage = ({ data }) => data.kind === "reply" && resolve()));
}"""


def write_table(directory, name):
    """Write table `name` to `directory` as CSV. Return its path and its target."""
    frame, target = load_dataset("diamonds" if name == ENLARGED_TABLE else name)
    if name == ENLARGED_TABLE:
        frame = enlarge_frame(frame, target, 10 * len(frame))
    frame.to_csv(directory / f"{name}.csv", index=False)
    return directory / f"{name}.csv", target


def generate_command_jobs(path, target):
    """Return an iterator of (name, job), where each job runs a subcommand in a new process."""
    model, output_path = path.with_suffix(".rsmodel"), path.with_suffix(".out")
    # Enable bytecode caching regardless of the shell's environment, as in an installed package.
    cache_environment = {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(path.parent / "bytecode"),
    }

    def run_command(*arguments):
        command = [sys.executable, "-m", "regstudio", *arguments]
        process = subprocess.run(
            command, capture_output=True, env=os.environ | cache_environment, check=False
        )
        assert process.returncode in (0, 3), process.stderr  # 3: monitoring raised an alert

    train_arguments = ["train", path, "--target", target, "--out", model, "--model"]
    commands = {
        "`--help`": ["--help"],
        "`inspect`": ["inspect", path, "--target", target],
        "`train`, `linear`": [*train_arguments, "linear"],
        "`train`, `forest`": [*train_arguments, "forest"],
        "`review`": ["review", model, path],
        "`verify`": ["verify", model],
        "`predict`": ["predict", model, path, "--out", output_path],
        "`monitor`": ["monitor", path, "--model", model],
        "`export`": ["export", model, "--out", output_path],
    }
    return ((name, partial(run_command, *arguments)) for name, arguments in commands.items())


def time_worker_operations(session, tables):
    """Yield each table's milliseconds by operation, measured in the site's worker."""
    python = session.start_site_python("timing", "our_operations")
    regstudio.train(*tables[0], "linear").model.save(session.directory / "first.rsmodel")
    python.page.evaluate(_EXPORT_SCRIPT, "first.rsmodel")
    for path, target in tables:
        python.fetch_file(path.name)
        yield dict(python.call_function("our_operations.time_worker_jobs", path.name, target))
    python.page.close()


def time_page_operations(session):
    """Yield (name, milliseconds) from each user action until its result is rendered."""
    studio = StudioDriver(page := session.open_page("site/"))
    wait_for_marks(page)
    yield (
        "Concrete: read and shown",
        studio.time_table_load(*write_table(session.directory, "concrete")),
    )
    yield (
        "Concrete: `auto`, first model",
        studio.time_training("auto", "document.querySelector('.stats')"),
    )
    yield "Concrete: `auto`, the rest", time_action(page, "", TRAINED_CONDITION)
    yield "Concrete: what-if with that model", time_what_if(studio)
    for model in ("linear", "forest"):
        yield f"Concrete: `{model}`, calibrated and saved", studio.time_training(model)
    yield "Concrete: what-if with the forest", time_what_if(studio)
    yield (
        "Diamonds: read and shown",
        studio.time_table_load(*write_table(session.directory, "diamonds")),
    )
    for model in ("linear", "forest"):
        yield f"Diamonds: `{model}`, calibrated and saved", studio.time_training(model)
    studio.choose_model("network")
    time_click(page, "#train", "document.querySelector('#cancel')")
    yield "Cancel", time_click(page, "#cancel", TRAINED_CONDITION)


def time_what_if(studio):
    """Return the median milliseconds from changing a what-if input until the new prediction."""
    studio.open_step("predict")
    studio.page.get_by_role("button", name="What if").click()
    studio.page.locator("#outcome").wait_for()
    result_condition = "document.querySelector('#outcome:not([aria-busy])')"
    times = [
        time_action(studio.page, _SET_INPUT_SCRIPT % value, result_condition)
        for value in range(200, 400, 20)
    ]
    studio.open_step("review")
    return median(times)


def print_times(title, columns, times):
    """Print the last len(`columns`) dicts of `times` as a table. Earlier ones are warm-up."""
    times = list(times)[-len(columns) :]
    print_header(title, *columns)
    for operation in times[0]:
        print_row(operation, *(f"{table_times[operation]:,.0f}" for table_times in times))


def main():
    interfaces = ("api", "command", "worker", "page")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--through", nargs="+", choices=interfaces, default=interfaces)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    options = parser.parse_args()
    with open_session() as session:
        # The first table is a warm-up for imports and bytecode compilation, and is not printed.
        tables = [write_table(session.directory, name) for name in ("concrete", *options.tables)]
        if "api" in options.through:
            times = (time_jobs(generate_api_jobs(*table)) for table in tables)
            print_times("API", options.tables, times)
        if "command" in options.through:
            times = (time_jobs(generate_command_jobs(*table)) for table in tables)
            print_times("Command", options.tables, times)
        if "worker" in options.through:
            print_times(
                "The page's worker", options.tables, time_worker_operations(session, tables)
            )
        if "page" in options.through:
            print_times("The page", ["ms"], [dict(time_page_operations(session))])


if __name__ == "__main__":
    main()
