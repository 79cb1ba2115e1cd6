"""Helpers that simulate user actions in a page and measure their latency."""

from statistics import median

_GET_MARKS_SCRIPT = (
    "() => Object.fromEntries(performance.getEntriesByType('mark').map(m => [m.name, m.startTime]))"
)
_WATCH_TASKS_SCRIPT = """() => {
    window.tasks = [0];
    new PerformanceObserver((list) => tasks.push(...list.getEntries().map((task) => task.duration)))
        .observe({ type: "longtask" });
}"""
_TIME_ACTION_SCRIPT = """async () => {
    const startTime = performance.now();
    %s;
    do await new Promise(requestAnimationFrame);
    while (!(%s));
    return performance.now() - startTime;
}"""
TRAINED_CONDITION = "document.querySelector('#train')"
IDLE_CONDITION = "!document.querySelector('[aria-busy=true], x-plot:not(.js-plotly-plot)')"
PAUSE_MS = 1000  # simulates a user's pause between a selection and a click


def wait_for_marks(page, last_mark="offline-ready"):
    """Wait for `last_mark`, then return each performance mark's milliseconds since navigation."""
    page.evaluate(
        """async name => {
            while (!performance.getEntriesByName(name).length)
                await new Promise((resolve) => setTimeout(resolve, 100));
        }""",
        last_mark,
    )
    return page.evaluate(_GET_MARKS_SCRIPT)


def time_action(page, action, condition):
    """Return the milliseconds from `action` until `condition` is true. Both are JavaScript."""
    return page.evaluate(_TIME_ACTION_SCRIPT % (action, condition))


def time_click(page, selector, condition):
    """Pause, click `selector` and return the milliseconds until `condition` is true."""
    page.wait_for_timeout(PAUSE_MS)
    return time_action(page, f"document.querySelector('{selector}').click()", condition)


def watch_tasks(page):
    """Observe main-thread tasks, and return a getter for the longest duration (0 under 50 ms)."""
    page.evaluate(_WATCH_TASKS_SCRIPT)
    return lambda: max(page.evaluate("tasks"))


def compute_medians(runs):
    """Return the median for each key of `runs`, which are dicts with the same keys."""
    return {name: median(run[name] for run in runs) for name in runs[0]}


class StudioDriver:
    """A driver for Regression Studio's page."""

    def __init__(self, page):
        self.page = page

    def open_step(self, step):
        self.page.locator(f"nav a[href='#{step}']").click()

    def time_table_load(self, path, target):
        """Load `path`, select `target` and return the milliseconds until the table was rendered."""
        self.open_step("data")
        self.page.get_by_label("Training data").set_input_files(path)
        condition = (
            f"document.querySelector('h1').textContent === '{path.name}' && {TRAINED_CONDITION}"
        )
        elapsed_ms = time_action(self.page, "", condition)
        self.page.get_by_label("Target", exact=True).select_option(target)
        return elapsed_ms

    def choose_model(self, model):
        self.page.get_by_label("Model", exact=True).select_option(model)

    def time_training(self, model, condition=TRAINED_CONDITION):
        self.choose_model(model)
        return time_click(self.page, "#train", condition)
