"""Start-up time of the page against stock Pyodide, each in a new Chromium with an empty profile.

python tests/benchmarks/page.py [--repeats N]

Playwright is not attached: a debugger slows every exception that the linker throws and catches.
"""

import argparse
import json
import os
import subprocess
import tempfile

from chromium import QUIET_FLAGS, posted_results, serve_benchmark_files, write_stock_runtime
from driving import compute_medians
from markdown_table import print_header, print_row

STOCK_LABEL = "Stock Pyodide with the four libraries imported"
GOALS = {"`table-ready`": 0.2, "First linear model": 0.25, "`models-ready`": 0.33}
CHROMIUM_FLAGS = ["--headless", "--no-first-run", "--disable-component-update", "--disable-sync"]
if hasattr(os, "geteuid") and os.geteuid() == 0:
    CHROMIUM_FLAGS.append("--no-sandbox")


def time_page_load(url):
    """Open `url` in a new Chromium, and return the milliseconds by name that the page posts."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile_directory:
        executable = os.environ.get("CHROMIUM", "chromium")
        command = [
            executable,
            *CHROMIUM_FLAGS,
            *QUIET_FLAGS,
            f"--user-data-dir={profile_directory}",
            url,
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as browser:
            try:
                return json.loads(posted_results.get(timeout=300))
            finally:
                browser.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    repeat_count = parser.parse_args().repeats
    with serve_benchmark_files() as (directory, origin):
        write_stock_runtime(directory)
        base_url = f"{origin}/start.html?"
        runs = [
            time_page_load(base_url + "marks")
            | time_page_load(base_url + "model")
            | time_page_load(base_url + "stock")
            for _ in range(repeat_count)
        ]
    median_ms = compute_medians(runs)
    print_header("From navigation to", "ms", "Share of stock", "Goal")
    for name in sorted(median_ms, key=median_ms.get):
        print_row(
            name,
            f"{median_ms[name]:,.0f}",
            f"{median_ms[name] / median_ms[STOCK_LABEL]:.2f}",
            GOALS.get(name),
        )


if __name__ == "__main__":
    main()
