"""Independent tasks: candidates, folds, ensemble members and the models of a comparison.

They run serially in this process unless a task runner is active. The results are identical.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from regstudio.base.memory import Cost
from regstudio.base.progress import Progress


class TaskExecutor(Protocol):
    """The interface that `map_tasks` requires of a task runner. Implementations import joblib."""

    def run_tasks[ItemT, ResultT](
        self,
        function: Callable[[ItemT, Progress], ResultT],
        tasks: Sequence[tuple[ItemT, Progress]],
        estimate_cost: Callable[[ItemT], Cost],
    ) -> Iterator[ResultT]: ...


# None in a worker, so nested tasks run serially in that worker.
_current_runner: ContextVar[TaskExecutor | None] = ContextVar("runner", default=None)


@contextmanager
def use_runner(runner: TaskExecutor | None) -> Iterator[None]:
    """Make `runner` the active task runner within the context. None selects serial execution."""
    token = _current_runner.set(runner)
    try:
        yield
    finally:
        _current_runner.reset(token)


def map_tasks[ItemT, ResultT](
    function: Callable[[ItemT, Progress], ResultT],
    items: Sequence[tuple[str, ItemT]],
    estimate_cost: Callable[[ItemT], Cost],
    progress: Progress,
) -> Iterator[ResultT]:
    """Yield the result of `function` for each (name, item) pair, or raise its error, in order.

    `function` may be pickled with everything it references, so it must have no side effects.
    Discarding the iterator cancels the remaining tasks. Only a task runner calls `estimate_cost`.
    """
    task_count = len(items)
    tasks = [
        (item, progress.part(index / task_count, (index + 1) / task_count, name))
        for index, (name, item) in enumerate(items)
    ]
    if task_count > 1 and (runner := _current_runner.get()):
        return runner.run_tasks(function, tasks, estimate_cost)
    return (function(item, task_progress) for item, task_progress in tasks)
