"""Distribution of tasks to worker processes, with a local retry of failed or lost tasks."""

import logging
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar

from joblib import wrap_non_picklable_objects
from threadpoolctl import threadpool_limits

from regstudio.base.errors import StudioError
from regstudio.base.memory import Cost, get_device, use_device
from regstudio.base.parallel.tasks import use_runner
from regstudio.base.progress import NULL_PROGRESS, Progress

# Below this total duration, dispatching a batch takes longer than running it locally.
MIN_PARALLEL_SECONDS = 0.2
REPORT_INTERVAL_SECONDS = 0.1


class TaskRunner(ABC):
    """Base class of the parallel backends."""

    # Tasks run locally until their estimated total reaches this, so short jobs start no worker.
    startup_seconds: ClassVar[float] = 0.0
    _cumulative_seconds = 0.0
    _has_warned = False

    @abstractmethod
    def start_batch(self, payload: bytes, task_count: int, task_bytes: float) -> int:
        """Prepare for `task_count` tasks that share `payload` and each need `task_bytes` of memory.

        Return the maximum number of concurrent tasks, or 0 to run them in this process.
        """

    @abstractmethod
    def submit_task(self, item: bytes) -> Future[Any]:
        """Schedule `execute_task` on `item`. The future fails on a task error or a lost worker."""

    @abstractmethod
    def cancel_tasks(self, unfinished: list[Future[Any]]) -> None:
        """Cancel the `unfinished` futures and release the payload of `start_batch`."""

    @abstractmethod
    def close(self) -> None: ...

    def has_no_workers(self) -> bool:
        """Return whether no worker remains, so that pending tasks would never run."""
        return False

    def run_tasks[ItemT, ResultT](
        self,
        function: Callable[[ItemT, Progress], ResultT],
        tasks: Sequence[tuple[ItemT, Progress]],
        estimate_cost: Callable[[ItemT], Cost],
    ) -> Iterator[ResultT]:
        """Yield `function(item, progress)` for each task, in order. Failed tasks rerun locally."""
        concurrency = self._prepare_batch(
            function, [_estimate_cost_or_zero(estimate_cost, item) for item, _ in tasks]
        )
        if not concurrency:
            yield from (function(item, progress) for item, progress in tasks)
            return
        pending_tasks = iter(enumerate(tasks))
        futures: dict[int, Future[ResultT]] = {}

        def list_running() -> list[Future[ResultT]]:
            return [future for future in futures.values() if not future.done()]

        def submit_pending() -> None:
            while len(list_running()) < concurrency and (task := next(pending_tasks, None)):
                index, (item, _) = task
                futures[index] = self.submit_task(_serialize_value(item))

        try:
            for index, (item, progress) in enumerate(tasks):
                submit_pending()
                while not futures[index].done():
                    progress.report(0, "fitting")
                    done, _ = wait(list_running(), REPORT_INTERVAL_SECONDS, FIRST_COMPLETED)
                    if not done and self.has_no_workers():
                        futures[index].cancel()
                    submit_pending()
                if self._check_success(future := futures.pop(index)):
                    yield future.result()
                    continue
                # Retry locally, so that an error in the task is raised as in serial execution.
                with use_runner(None):
                    result = function(item, progress)
                yield result
        finally:
            self.cancel_tasks(list_running())

    def _check_success(self, future: Future[Any]) -> bool:
        """Return whether `future` succeeded. Log the first failure that is not a StudioError."""
        failure = "it was lost" if future.cancelled() else future.exception()
        if failure and not isinstance(failure, StudioError) and not self._has_warned:
            self._has_warned = True
            text = "A worker did not finish (%.200s). This process does what the workers leave."
            logging.getLogger("regstudio").warning(text, " ".join(str(failure).split()))
        return failure is None

    def _prepare_batch(self, function: object, costs: list[Cost]) -> int:
        """Start a batch and return its concurrency, or return 0 if it is too short to benefit."""
        seconds = sum(cost.seconds for cost in costs)
        self._cumulative_seconds += seconds
        if seconds < MIN_PARALLEL_SECONDS or self._cumulative_seconds < self.startup_seconds:
            return 0
        # Workers receive the device, since its memory budget determines which fits are rejected.
        payload = _serialize_value((function, get_device()))
        return self.start_batch(payload, len(costs), max(cost.memory_bytes for cost in costs))


def _estimate_cost_or_zero[ItemT](estimate_cost: Callable[[ItemT], Cost], item: ItemT) -> Cost:
    with suppress(StudioError):
        return estimate_cost(item)
    return Cost(0, 0)


def _serialize_value(value: object) -> bytes:
    """Pickle `value`, including any local functions that it references."""
    return pickle.dumps(wrap_non_picklable_objects(value, keep_wrapper=False))


def execute_task(payload: bytes, item: bytes) -> object:
    """Run the function pickled in `payload` on the pickled `item`. Called in a worker."""
    _limit_threads_once()
    function, device = pickle.loads(payload)
    with use_device(device):
        return function(pickle.loads(item), NULL_PROGRESS)


def limit_to_one_thread() -> Any:
    """Limit native thread pools to one thread, and return a context manager that restores them.

    The rounding of a matrix product depends on the thread count.
    """
    import scipy.linalg  # noqa: F401 (only a library that is loaded can be limited)

    return threadpool_limits(1)


# Never restored: a Dask worker's tasks overlap, so one would lift the limit for the others.
_limit_threads_once = cache(limit_to_one_thread)
