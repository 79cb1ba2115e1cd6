"""Task runners on local processes (joblib) and on a Dask cluster."""

import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Future
from importlib import import_module
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from regstudio.base.errors import StudioError
from regstudio.base.memory import get_device
from regstudio.base.parallel.runner import TaskRunner, execute_task
from regstudio.base.version import __version__

PROCESS_OVERHEAD_BYTES = 200_000_000  # the interpreter and its imported libraries
PAYLOAD_COPIES = 4  # in transit, received, deserialised, and one fold of the data
# Idle workers exit, so that they do not outlive a killed parent process.
IDLE_TIMEOUT_SECONDS = 300


class ProcessRunner(TaskRunner):
    """A task runner on a pool of at most `max_workers` local processes, from joblib."""

    startup_seconds = 4.0

    def __init__(self, max_workers: int) -> None:
        self._max_workers, self._pool_size, self._payload = max_workers, 0, b""
        self._executor: Any = None
        self._preexisting_feeders = _find_feeder_threads()

    def start_batch(self, payload: bytes, task_count: int, task_bytes: float) -> int:
        worker_bytes = PROCESS_OVERHEAD_BYTES + PAYLOAD_COPIES * len(payload) + task_bytes
        pool_size = min(
            self._max_workers, task_count, int(get_device().memory_budget // worker_bytes)
        )
        if pool_size < 2:
            return 0
        if pool_size > self._pool_size:
            self.close()
            # Ctrl-C sends SIGINT to the whole process group; only the parent should handle it.
            kwargs = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
            self._executor = ProcessPoolExecutor(pool_size, timeout=IDLE_TIMEOUT_SECONDS, **kwargs)
            self._pool_size = pool_size
        self._payload = payload
        return pool_size

    def submit_task(self, item: bytes) -> Future[Any]:
        try:
            return self._executor.submit(execute_task, self._payload, item)
        except BrokenExecutor as error:
            # A worker was killed, probably for lack of memory: the remaining tasks run serially.
            failed_future: Future[Any] = Future()
            failed_future.set_exception(error)
            return failed_future

    def cancel_tasks(self, unfinished: list[Future[Any]]) -> None:
        self._payload = b""
        # loky's manager thread raises KeyError if it is shut down before it has dispatched a task.
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline and not all(f.running() or f.done() for f in unfinished):
            time.sleep(0.001)
        if unfinished:
            self.close()

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            # The feeder thread frees the queue's semaphores; exiting earlier causes a leak warning.
            for thread in _find_feeder_threads() - self._preexisting_feeders:
                thread.join(timeout=1)
        self._executor, self._pool_size = None, 0


def _find_feeder_threads() -> set[threading.Thread]:
    return {thread for thread in threading.enumerate() if thread.name == "QueueFeederThread"}


TIMEOUT_SECONDS = 10


class DaskRunner(TaskRunner):
    """A task runner on the Dask cluster whose scheduler is at `address`."""

    def __init__(self, address: str) -> None:
        self._client = _connect_client(address)
        self._executor = self._client.get_executor(pure=False)
        self._payload: Any = None
        try:
            _check_workers(self._client, address)
        except BaseException:
            self.close()
            raise

    def start_batch(self, payload: bytes, task_count: int, task_bytes: float) -> int:
        import dask

        if not (thread_count := self._count_threads()):
            return 0
        # A task's result, unlike scattered data, is recomputed if its worker is lost.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            self._payload = self._client.submit(bytes, payload, pure=False)
        return 2 * thread_count  # per thread, one running task and one queued

    def submit_task(self, item: bytes) -> Future[Any]:
        if self._client.status != "running":
            cancelled_future: Future[Any] = Future()
            cancelled_future.cancel()
            return cancelled_future
        return self._executor.submit(execute_task, self._payload, item)

    def has_no_workers(self) -> bool:
        return not self._count_threads()

    def cancel_tasks(self, unfinished: list[Future[Any]]) -> None:
        self._payload = None
        for future in unfinished:
            future.cancel()

    def close(self) -> None:
        self._client.close()

    def _count_threads(self) -> int:
        """Return the total number of worker threads, or 0 if the client is disconnected."""
        try:
            return sum(self._client.nthreads().values()) if self._client.status == "running" else 0
        except OSError:
            return 0


def _connect_client(address: str) -> Any:
    """Return a Dask client for `address`. Raise StudioError if Dask is missing or unreachable."""
    try:
        distributed = import_module("distributed")
    except ImportError:
        message = "Dask is not installed. Install regstudio with its extra: regstudio[dask]."
        raise StudioError(message, option="dask") from None
    try:
        return distributed.Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StudioError(
            f"No Dask scheduler answers at “{address}” ({error}). Check that it is running, "
            "and that the address is like tcp://host:8786.",
            option="dask",
        ) from None


def _check_workers(client: Any, address: str) -> None:
    """Raise StudioError if the cluster has no worker, or one lacks this version of regstudio."""
    try:
        client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
    except TimeoutError:
        message = f"The Dask cluster at “{address}” has no worker. Start one, and try again."
        raise StudioError(message, option="dask") from None
    # A lambda is pickled by value, so it also runs on workers without regstudio.
    versions = client.run(lambda: import_module("regstudio").__version__, on_error="return")
    if mismatched := [worker for worker, version in versions.items() if version != __version__]:
        raise StudioError(
            f"The Dask worker at {mismatched[0]} does not have regstudio {__version__}. "
            "Install that version on every worker.",
            option="dask",
        )
