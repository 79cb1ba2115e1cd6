"""One training or comparison job: its worker requests and their progress."""

import asyncio

import js

from ui import catalogue, operations
from ui.browser import create_blob, generate_key
from ui.connection import CancelledError, WorkerConnection
from ui.main_worker import main_worker
from ui.model_store import ModelEntry, model_store
from ui.pool import WorkerPool
from ui.queries import Operation, Upload, serialize_request
from ui.renderer import UserFacingError, renderer
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.interfaces.bridge.protocol import (
        CandidatesRequest,
        PlanTasksRequest,
        TrainRequest,
    )
    from ui.pool import TaskFunction
    from ui.queries import Request, Response

    Options = dict[str, Any]

BATCH_SECONDS = 0.5  # fast candidates are batched to amortize the request overhead
FINAL_FIT_COUNT = 3  # approximate number of fits after a search
STALL_WARNING_SECONDS = 15  # without a message from the main worker


class JobStep:
    """A request in progress. `weight` is its fraction of the whole job."""

    def __init__(self, recipe: "Options", weight: float) -> None:
        self.recipe, self.weight = recipe, weight
        self.progress, self.status_text = 0.0, "Starting"


class TrainingJob:
    """A job with a snapshot of its project key, files and options, unaffected by later edits."""

    def __init__(
        self,
        project_key: str,
        table_file: Upload,
        holdout_files: "dict[str, Upload]",
        recipes: "list[Options]",
        replaces_previous: bool = False,
        parent: "ModelEntry | None" = None,
    ) -> None:
        self.project_key, self.table_file = project_key, table_file.create_snapshot()
        self.holdout_files = dict(holdout_files)
        self.parent = (
            Upload(parent.package.key, parent.name, parent.package.blob) if parent else None
        )
        self.recipes = [serialize_request(recipe)[0] for recipe in recipes]
        self.replaces_previous = replaces_previous  # each model replaces the one before it
        self.figure: dict[str, Any] | None = None
        self.is_cancelled = self.is_stopping = False
        # Revoking this URL is the only signal that a busy worker can detect.
        self._stop_url = js.URL.createObjectURL(create_blob(""))
        self._active_steps: list[JobStep] = []  # oldest first
        self._latest_step = JobStep(self.recipes[0], 0)
        self._finished_fraction, self._finished_model_count = 0.0, 0
        self._trial_results: list[str] = []  # of the search candidates evaluated so far
        self._pool: WorkerPool | None = None

    @property
    def is_comparison(self) -> bool:
        return len(self.recipes) > 1 and not self.replaces_previous

    @property
    def is_searching(self) -> bool:
        return any(_uses_search(step.recipe) for step in self._active_steps or [self._latest_step])

    @property
    def progress(self) -> float:
        return self._finished_fraction + sum(
            step.weight * step.progress for step in self._active_steps
        )

    @property
    def title(self) -> str:
        name = get_family_name(self._displayed_step.recipe)
        number = min(self._finished_model_count + 1, len(self.recipes))
        return f"{name} ({number} of {len(self.recipes)})" if self.is_comparison else name

    @property
    def status_text(self) -> str:
        return self._displayed_step.status_text

    @property
    def worker_count(self) -> int:
        return self._pool.worker_count if self._pool else 1

    @property
    def is_stalled(self) -> bool:
        return (
            bool(main_worker.ready_stage)
            and main_worker.unresponsive_seconds >= STALL_WARNING_SECONDS
        )

    @property
    def is_table_replaced(self) -> bool:
        upload = workspace.pending_upload or workspace.table_file
        return not self.parent and upload is not None and upload.key != self.table_file.key

    @property
    def _displayed_step(self) -> JobStep:
        return self._active_steps[0] if self._active_steps else self._latest_step

    def stop_search(self) -> None:
        self.is_stopping = True
        js.URL.revokeObjectURL(self._stop_url)

    def cancel_requests(self) -> None:
        self.is_cancelled = True
        if self._pool:
            self._pool.close()
        main_worker.restart_worker()

    async def run_tasks(self, task_function: "TaskFunction") -> None:
        """Call `task_function` with a worker and the index of each recipe."""
        watchdog = asyncio.create_task(self._run_watchdog())
        try:
            task_seconds, extra_worker_count = await self._plan_tasks()
            if extra_worker_count and not self.is_comparison:
                await self._evaluate_candidates(task_seconds, extra_worker_count)
            if extra_worker_count and self.is_comparison:
                await self._run_pool(WorkerPool(task_function, task_seconds, extra_worker_count))
            else:
                await self._run_pool(WorkerPool(task_function, [0.0] * len(self.recipes), 0))
        finally:
            watchdog.cancel()
            js.URL.revokeObjectURL(self._stop_url)

    async def train_model(self, worker: WorkerConnection, index: int) -> ModelEntry:
        """Train recipe `index` on `worker` and add the model to the model store."""
        key, is_last = generate_key(), index == len(self.recipes) - 1
        weight = (
            1 / len(self.recipes)
            if self.is_comparison
            else (1 - self._finished_fraction) * int(is_last)
        )
        request: TrainRequest = {
            "table": self.table_file,
            "holdout_files": self.holdout_files,
            "options": self.recipes[index],
            "model_key": key,
            "parent": self.parent,
            "trial_results": self._trial_results,
        }
        try:
            card, package = await self._send_request(
                worker, operations.TRAIN_MODEL, JobStep(self.recipes[index], weight), request
            )
        except UserFacingError:
            self._finished_model_count += 1
            self._finished_fraction += weight
            raise
        self._finished_model_count += 1
        model_store.initialize_card(card, self.project_key)
        entry = await model_store.add_model(
            key, card, create_blob(package), self.project_key, wait_for_save=not self.is_comparison
        )
        entry.training_files = (self.table_file, self.holdout_files)
        return entry

    async def _plan_tasks(self) -> "tuple[list[float], int]":
        """Return each task's estimated seconds and the number of extra workers worth starting."""
        if self.is_comparison or _uses_tuning(self.recipes[0]):
            request: PlanTasksRequest = {
                "table": self.table_file,
                "holdout_files": self.holdout_files,
                "recipes": self.recipes,
                "core_count": js.navigator.hardwareConcurrency or 1,
            }
            try:
                plan = await operations.PLAN_TASKS.send_to_worker(main_worker, request)
                return plan["task_seconds"], plan["extra_worker_count"]
            except (CancelledError, UserFacingError):
                pass  # training raises the same error and reports it
        return [], 0

    async def _evaluate_candidates(self, task_seconds: "list[float]", extra_count: int) -> None:
        """Evaluate search candidates in parallel. `train_model` evaluates any that remain."""
        count = len(task_seconds)
        size = max(1, int(BATCH_SECONDS / task_seconds[0]))
        batches = [list(range(start, min(start + size, count))) for start in range(0, count, size)]

        async def evaluate_batch(worker: WorkerConnection, index: int) -> None:
            step = JobStep(self.recipes[0], len(batches[index]) / (count + FINAL_FIT_COUNT))
            request: CandidatesRequest = {
                "table": self.table_file,
                "holdout_files": self.holdout_files,
                "options": step.recipe,
                "indices": batches[index],
                "trial_results": self._trial_results,
            }
            has_failed = False
            try:
                results = await self._send_request(
                    worker, operations.EVALUATE_CANDIDATES, step, request
                )
                self._trial_results.extend(results)
            except UserFacingError:
                has_failed = True
            if has_failed or self.is_stopping:
                pool.close()

        pool = WorkerPool(evaluate_batch, [size * task_seconds[0]] * len(batches), extra_count)
        await self._run_pool(pool)

    async def _run_pool(self, pool: WorkerPool) -> None:
        self._pool = pool
        if self.is_cancelled:
            pool.close()
        await pool.run_tasks()
        if self.is_cancelled:
            raise CancelledError

    async def _send_request(
        self,
        worker: WorkerConnection,
        operation: "Operation[Request, Response]",
        step: JobStep,
        request: "Request",
    ) -> "Response":
        def handle_progress(report: "dict[str, Any]") -> None:
            step.progress, step.status_text = report["done"], report["text"]
            # The latest request's figure includes the most candidates.
            if step is self._latest_step:
                self.figure = report.get("figure", self.figure)

        if step.recipe is self._latest_step.recipe:
            step.status_text = self._latest_step.status_text
        else:
            self.figure = None
        self._latest_step = step
        self._active_steps.append(step)
        stop_url = self._stop_url if _uses_search(step.recipe) else None
        try:
            response = await operation.send_to_worker(worker, request, handle_progress, stop_url)
        finally:
            self._active_steps.remove(step)
        self._finished_fraction += step.weight
        return response

    async def _run_watchdog(self) -> None:
        while True:
            await asyncio.sleep(1)
            main_worker.tick_watchdog()
            if self._pool:
                self._pool.tick_watchdog()
            if main_worker.unresponsive_seconds == STALL_WARNING_SECONDS:
                renderer.schedule_render()


def get_family_name(recipe: "Options") -> str:
    return catalogue.get_family(recipe["target_kind"], recipe["model"])["name"]


def _uses_tuning(recipe: "Options") -> bool:
    return recipe.get("search", "manual") != "manual"


def _uses_search(recipe: "Options") -> bool:
    return recipe["model"] == "auto" or _uses_tuning(recipe)
