"""Benchmark of our page against Local Regression Studio's page, in one Chromium.

    python tests/benchmarks/peer_page.py --peer FOLDER [--repeats 3]

Each repeat is a first visit. The peer runs with ?localOnly=1, and is given the Plotly that it
names, plotly.js-dist-min 3.3.1 from npm. One server serves both, and other origins are blocked.
Our clicks come after `offline-ready`.

Both split 70/15/15, use every feature, give intervals, and train at their default settings. Ours
also calibrates, which for most families is five more fits, and saves and verifies every model.
The peer draws all its plots after every model; ours draws those of the model that is selected.
The search is twelve random candidates over the same five ranges, ranked on the validation rows.
The two draw different candidates and different rows.
"""

import argparse
import re
import shutil
from pathlib import Path

from chromium import open_session
from driving import (
    IDLE_CONDITION,
    TRAINED_CONDITION,
    StudioDriver,
    compute_medians,
    time_action,
    time_click,
    wait_for_marks,
    watch_tasks,
)
from markdown_table import print_header, print_row
from tables import TABLES, load_dataset

from regstudio.models.catalogue import REGRESSION_FAMILIES
from regstudio_site.downloads import fetch_npm_package
from regstudio_site.pins import Pin

PLOTLY = Pin(
    "plotly.js-dist-min",
    "3.3.1",
    "ae4d96392586a99805d271988c4531c8e4be6c347bd60c84dfb95561d39dd1af",
)
NOT_IN_PEER = ("glm", "adaboost", "svm")
MODEL_COUNT, CANDIDATE_COUNT = 11, 12
GOALS = {
    "Page usable": "1×",
    "The same, less the peer's wait for Plotly": None,
    "Eleven models on concrete": "3×",
    "Search for boosting on concrete": "5×",
    "Longest task, a forest on diamonds": "100 ms",
}
# The peer publishes this object as the last step of its start.
MARK_USABLE_SCRIPT = """Object.defineProperty(window, "LocalRegressionApp", {
    configurable: true,
    set(value) {
        Object.defineProperty(window, "LocalRegressionApp", { value });
        performance.mark("usable");
    },
})"""
REQUEST_TIME_SCRIPT = (
    "part => performance.getEntries().find(({ name }) => name.includes(part)).startTime"
)


class StudioPage(StudioDriver):
    """A driver for our page, with the same timing methods as PeerPage."""

    url_path = "site/"

    def time_startup(self):
        usable_ms = wait_for_marks(self.page)["ui-ready"]
        return usable_ms, usable_ms

    def time_comparison(self):
        self.open_step("split")
        self.page.get_by_role("button", name="70 / 15 / 15").click()  # as the peer splits
        for model in NOT_IN_PEER:
            self.page.get_by_label(REGRESSION_FAMILIES[model].name, exact=True).uncheck()
        elapsed_ms = time_click(self.page, "#compare", TRAINED_CONDITION)
        assert self._count_models() == MODEL_COUNT
        return elapsed_ms

    def time_search(self):
        self.choose_model("boosting")
        self.open_step("model")
        self.page.get_by_label("Tuning", exact=True).select_option("random")
        assert self.page.get_by_label("Search samples").input_value() in ("", str(CANDIDATE_COUNT))
        elapsed_ms = time_click(self.page, "#train", TRAINED_CONDITION)
        assert self._count_models() == MODEL_COUNT + 1
        return elapsed_ms

    def plot_forest(self):
        self.time_training(
            "forest", f"{TRAINED_CONDITION} && document.querySelector('x-plot') && {IDLE_CONDITION}"
        )

    def _count_models(self):
        return self.page.locator("table.models tbody tr:not(.baseline)").count()


class PeerPage:
    """A driver for Local Regression Studio's page. The timing methods return milliseconds."""

    url_path = "peer/index.html?localOnly=1"
    idle_condition = "!document.querySelector('#trainBtn').disabled"

    def __init__(self, page):
        self.page = page
        page.add_init_script(MARK_USABLE_SCRIPT)

    def time_startup(self):
        """Return the milliseconds until the page is usable, with and without loading Plotly.

        The peer fetches and runs all of Plotly before it requests its first script.
        """
        usable_ms = wait_for_marks(self.page, "usable")["usable"]
        plotly_request_ms, script_request_ms = (
            self.page.evaluate(REQUEST_TIME_SCRIPT, name) for name in ("plotly-", "ml-core")
        )
        return usable_ms, usable_ms - (script_request_ms - plotly_request_ms)

    def time_table_load(self, path, target):
        self.page.locator("#csvFile").set_input_files(path)
        time_action(self.page, "", f"LocalRegressionApp.state.fileName === '{path.name}'")
        self.page.locator("#targetColumn").select_option(target)
        self.page.locator("#selectAllFeatures").click()

    def time_comparison(self):
        self.page.locator("[name=comparisonModel]:not(:checked)").evaluate_all(
            "boxes => boxes.forEach((box) => box.click())"
        )
        elapsed_ms = time_click(self.page, "#trainComparisonBtn", self.idle_condition)
        assert self.page.locator("#comparisonTable tbody tr").count() == MODEL_COUNT
        return elapsed_ms

    def time_search(self):
        elapsed_ms = self._time_training("gboost", "random")
        assert self._read_result("tuning.candidateCount") == CANDIDATE_COUNT
        return elapsed_ms

    def plot_forest(self):
        self._time_training("forest", "manual")

    def _time_training(self, model, tuning):
        self.page.locator(f"[name=modelType][value={model}]").dispatch_event("click")
        self.page.locator("#tuningMode").select_option(tuning)
        elapsed_ms = time_click(self.page, "#trainBtn", self.idle_condition)
        assert self._read_result("modelType") == model
        return elapsed_ms

    def _read_result(self, path):
        return self.page.evaluate(f"LocalRegressionApp.state.artifact.{path}")


def time_visit(session, driver_class):
    """Return the milliseconds for each key of GOALS, on a first visit with `driver_class`."""
    page = session.open_page()
    page.context.route(
        re.compile(f"^(?!{re.escape(session.origin)}/)"), lambda route: route.abort()
    )
    driver = driver_class(page)
    page.goto(f"{session.origin}/{driver_class.url_path}")
    times = [*driver.time_startup()]
    driver.time_table_load(session.directory / "concrete.csv", TABLES["concrete"].target)
    times += [driver.time_comparison(), driver.time_search()]
    page.wait_for_timeout(1000)
    get_longest_task_ms = watch_tasks(page)
    driver.time_table_load(session.directory / "diamonds.csv", TABLES["diamonds"].target)
    driver.plot_forest()
    page.wait_for_timeout(1000)
    times.append(get_longest_task_ms())
    page.context.close()
    return dict(zip(GOALS, times, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with open_session() as session:
        shutil.copytree(
            options.peer, session.directory / "peer", ignore=shutil.ignore_patterns(".git")
        )
        plotly_script = fetch_npm_package(PLOTLY)["plotly.min.js"]
        (session.directory / f"peer/vendor/plotly-{PLOTLY.version}.min.js").write_bytes(
            plotly_script
        )
        for name in ("concrete", "diamonds"):
            load_dataset(name)[0].to_csv(session.directory / f"{name}.csv", index=False)
        pairs = [
            (time_visit(session, PeerPage), time_visit(session, StudioPage))
            for _ in range(options.repeats)
        ]
    peer_ms, our_ms = map(compute_medians, zip(*pairs, strict=True))
    print_header("Wait", "Peer (ms)", "Ours (ms)", "Ratio", "Goal")
    for name, goal in GOALS.items():
        if our_ms[name]:
            cells = f"{our_ms[name]:,.0f}", f"{peer_ms[name] / our_ms[name]:.1f}×"
        else:
            cells = "under 50", None
        print_row(name, f"{peer_ms[name]:,.0f}", *cells, goal)
    print(f"\nMedians of {options.repeats}. The peer's Plotly is {PLOTLY.name} {PLOTLY.version}.")


if __name__ == "__main__":
    main()
