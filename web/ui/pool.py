"""A pool of extra workers that exists for the duration of one long job."""

import asyncio

import js

from ui.connection import CancelledError, WorkerConnection
from ui.main_worker import main_worker
from ui.renderer import renderer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

    TaskFunction = Callable[[WorkerConnection, int], Awaitable[None]]

# An extra worker times out after TIMEOUT_SECONDS + TIMEOUT_MULTIPLIER * its task's estimate.
TIMEOUT_SECONDS, TIMEOUT_MULTIPLIER = 10, 3


class PoolWorker(WorkerConnection):
    """An extra worker. Any failure terminates it permanently and cancels its request."""

    def __init__(self) -> None:
        self.is_terminated = False
        self.task_index: int | None = None
        self.started_event = asyncio.Event()  # also set on termination
        super().__init__(js.glue.startWorker())

    def terminate_worker(self) -> None:
        self.is_terminated = True
        self.started_event.set()
        super().terminate_worker()

    def _handle_lifecycle_message(self, message: "Any") -> None:
        if message.kind == "failed":
            self.terminate_worker()
        elif message.kind == "ready" and message.stage == "models":
            # Any earlier, the job could wait for an import that the main worker has finished.
            self.started_event.set()

    def _handle_memory_limit(self, last_request: "Any") -> None:
        if "restart" in last_request.reply:
            last_request.reply = None  # retry on the main worker, which may then have enough memory
        self.terminate_worker()


class WorkerPool:
    """Assigns tasks, with estimated `task_seconds`, to the main and extra workers when idle."""

    def __init__(
        self, task_function: "TaskFunction", task_seconds: "list[float]", extra_count: int
    ) -> None:
        self._task_function, self._task_seconds = task_function, task_seconds
        self._pending_tasks = list(range(len(task_seconds)))
        self._extra_workers = [PoolWorker() for _ in range(extra_count)]
        self._changed_event = asyncio.Event()
        self._is_closed = False

    @property
    def worker_count(self) -> int:
        """The number of workers that have started and are not terminated."""
        return 1 + sum(
            1
            for worker in self._extra_workers
            if worker.started_event.is_set() and not worker.is_terminated
        )

    async def run_tasks(self) -> None:
        for worker in self._extra_workers:
            renderer.run_task(self._run_worker_loop(worker))
        try:
            while not self._is_closed:
                if self._pending_tasks:
                    await self._run_task(main_worker, self._pending_tasks[0])
                elif any(worker.task_index is not None for worker in self._extra_workers):
                    self._changed_event.clear()
                    await self._changed_event.wait()
                else:
                    return
        finally:
            self.close()

    def tick_watchdog(self) -> None:
        """Terminate unresponsive workers, but only once no task is queued for the main worker."""
        for worker in self._extra_workers:
            worker.tick_watchdog()
            if worker.task_index is not None and not self._pending_tasks:
                timeout = (
                    TIMEOUT_SECONDS + TIMEOUT_MULTIPLIER * self._task_seconds[worker.task_index]
                )
                if worker.unresponsive_seconds > timeout:
                    worker.terminate_worker()

    def close(self) -> None:
        """Terminate the extra workers. `run_tasks` returns after the main worker's current task."""
        self._is_closed = True
        self._changed_event.set()
        for worker in self._extra_workers:
            worker.terminate_worker()

    async def _run_worker_loop(self, worker: PoolWorker) -> None:
        await worker.started_event.wait()
        try:
            while self._pending_tasks and not worker.is_terminated:
                # Longest task first, so that no long task runs alone at the end.
                index = worker.task_index = max(
                    self._pending_tasks, key=lambda index: self._task_seconds[index]
                )
                await self._run_task(worker, index)
        finally:
            worker.task_index = None
            worker.terminate_worker()
            self._changed_event.set()

    async def _run_task(self, worker: WorkerConnection, index: int) -> None:
        self._pending_tasks.remove(index)
        try:
            await self._task_function(worker, index)
        except CancelledError:
            self._pending_tasks.insert(0, index)
