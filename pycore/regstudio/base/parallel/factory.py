"""Validation of the `jobs` and `dask` options, and creation of the task runner."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from numbers import Integral
from typing import TYPE_CHECKING

from regstudio.base.errors import StudioError

if TYPE_CHECKING:
    from regstudio.base.parallel.runner import TaskRunner


def check_parallel_options(jobs: object, dask: object) -> None:
    """Raise StudioError if `jobs` or `dask` is invalid, or if both are set."""
    if jobs is not None and not (isinstance(jobs, Integral) and (int(jobs) >= 1 or jobs == -1)):
        message = f"The number of jobs must be 1 or more, or -1 for every core, not {jobs!r}."
        raise StudioError(message, option="jobs")
    if dask is not None and not (isinstance(dask, str) and dask.strip()):
        message = "Give the Dask scheduler's address as text, such as tcp://host:8786."
        raise StudioError(message, option="dask")
    if jobs and dask:
        message = "A Dask cluster uses all its workers. Give it or a number of jobs, not both."
        raise StudioError(message, option="jobs")


@contextmanager
def open_runner(jobs: int | None, dask: str | None) -> Iterator[TaskRunner | None]:
    """Yield the task runner for `jobs` or `dask`, or None for serial execution.

    If neither is set, no backend is imported and native thread pools are not limited.
    """
    if not (jobs or dask):
        yield None
        return
    from joblib import effective_n_jobs

    from regstudio.base.parallel.backends import DaskRunner, ProcessRunner
    from regstudio.base.parallel.runner import limit_to_one_thread

    with limit_to_one_thread():
        if jobs == 1:
            yield None
            return
        with closing(DaskRunner(dask) if dask else ProcessRunner(effective_n_jobs(jobs))) as runner:
            yield runner
