"""A timer for Python in the browser, on the site's runtime or on stock Pyodide."""

import statistics
import time

# Minimum sample duration: browsers reduce timer resolution, and optimise code only after warm-up.
SAMPLE_SECONDS = 0.05


def time_call(job, budget_seconds=2.0):
    """Return the result of `job` and its median milliseconds per run over up to five samples."""
    samples, start_time = [], time.perf_counter()
    while not samples or (len(samples) < 5 and time.perf_counter() - start_time < budget_seconds):
        sample_start, run_count = time.perf_counter(), 0
        while not run_count or time.perf_counter() - sample_start < SAMPLE_SECONDS:
            result, run_count = job(), run_count + 1
        samples.append((time.perf_counter() - sample_start) / run_count)
    # The first sample includes import time, so it is discarded unless it is the only one.
    return result, 1000 * statistics.median(samples[1:] or samples)
