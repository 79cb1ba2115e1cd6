"""Speed-up of long jobs on two cores against one, in the page and through the command.

python tests/benchmarks/spread.py
"""

import subprocess
import sys
import time

from chromium import open_session
from markdown_table import print_header, print_row
from tables import load_dataset

CANDIDATE_COUNT = 400
SET_CORE_COUNT_SCRIPT = """value => void Object.defineProperty(
    navigator, "hardwareConcurrency", { value, configurable: true })"""


def measure_seconds(action, *arguments):
    start_time = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start_time


def print_speedup(label, time_job):
    one_core_seconds, two_core_seconds = time_job(1), time_job(2)
    print_row(
        label,
        f"{one_core_seconds:.1f}",
        f"{two_core_seconds:.1f}",
        f"{one_core_seconds / two_core_seconds:.2f}×",
    )


def write_table(directory, name):
    """Write table `name` to `directory` as CSV. Return its path and its target."""
    frame, target = load_dataset(name)
    frame.to_csv(directory / f"{name}.csv", index=False)
    return directory / f"{name}.csv", target


def open_table(page, path, target):
    """Load the table at `path` in `page`, and select `target`."""
    page.locator("nav a[href='#data']").click()
    page.get_by_label("Training data").set_input_files(path)
    page.get_by_role("heading", name=path.name).wait_for()
    page.get_by_role("heading", name="Columns").wait_for()
    page.get_by_label("Target", exact=True).select_option(target)


def make_page_timer(page, step, button_selector):
    """Return a function of the core count that times the job started by `button_selector`."""

    def run_job():
        page.locator(button_selector).click()
        page.locator("#cancel").wait_for(state="detached")

    def time_job(core_count):
        page.evaluate(SET_CORE_COUNT_SCRIPT, core_count)
        page.locator(f"nav a[href='#{step}']").click()
        page.wait_for_timeout(1500)
        return measure_seconds(run_job)

    return time_job


def make_command_timer(*arguments):
    """Return a function of the core count that times `regstudio` with `arguments`."""

    def run_job(core_count):
        command = [sys.executable, "-m", "regstudio", *arguments, "--jobs", str(core_count)]
        subprocess.run(command, check=True, capture_output=True)

    return lambda core_count: measure_seconds(run_job, core_count)


def main():
    with open_session() as session:
        small_table, large_table = (
            write_table(session.directory, name) for name in ("concrete", "computers")
        )
        search_label = f"{CANDIDATE_COUNT} boosting candidates, concrete"
        comparison_label = "all families compared, computers"
        page = session.open_page("site/")
        page.wait_for_function("() => performance.getEntriesByName('offline-ready').length")
        print_header("Job", "One core, s", "Two cores, s", "Gain")

        open_table(page, *small_table)
        page.get_by_label("Model", exact=True).select_option("boosting")
        page.locator("nav a[href='#model']").click()
        page.get_by_label("Tuning", exact=True).select_option("lhs")
        page.get_by_label("Search samples", exact=True).fill(str(CANDIDATE_COUNT))
        page.get_by_label("Search samples", exact=True).blur()
        print_speedup(f"Page: {search_label}", make_page_timer(page, "model", "#train"))
        open_table(page, *large_table)
        print_speedup(f"Page: {comparison_label}", make_page_timer(page, "split", "#compare"))
        page.close()

        search_arguments = [
            "--model",
            "boosting",
            "--search",
            "lhs",
            "--samples",
            str(CANDIDATE_COUNT),
        ]
        print_speedup(
            f"Command: {search_label}",
            make_command_timer(
                "train", small_table[0], "--target", small_table[1], *search_arguments
            ),
        )
        print_speedup(
            f"Command: {comparison_label}",
            make_command_timer("compare", large_table[0], "--target", large_table[1]),
        )


if __name__ == "__main__":
    main()
