"""Background training. Each model is stored as soon as it is trained."""

import js

from ui import catalogue
from ui.browser import announce_message
from ui.connection import CancelledError, WorkerConnection
from ui.job import TrainingJob, get_family_name
from ui.model_store import ModelEntry, model_store
from ui.queries import Upload, serialize_request
from ui.renderer import UserFacingError, renderer
from ui.store import store
from ui.wake_lock import wake_lock
from ui.workspace import navigate_to_step, workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Options = dict[str, Any]

__all__ = ["TrainingJob", "job_manager"]


class JobManager:
    def __init__(self) -> None:
        self.active_job: TrainingJob | None = None
        self.job_notes: list[dict[str, Any]] = []  # on the last job, such as its skipped models
        self._last_error: tuple[Any, dict[str, Any]] | None = None
        store.listeners.append(self._cancel_orphaned_job)

    def start_training(self) -> None:
        recipe = workspace.build_recipe()
        if recipe["model"] == "auto" and recipe["settings"].get("seconds") != 0:
            # Train a baseline first, which can be reviewed and used while the search runs.
            baseline = recipe | {"settings": recipe["settings"] | {"seconds": 0}}
            self._start_job([baseline, recipe], replaces_previous=True)
        else:
            self._start_job([recipe])

    def continue_training(
        self, parent: ModelEntry, table_file: Upload, settings: "Options"
    ) -> None:
        if not self.active_job:
            recipe = {"target_kind": "number", "model": "network", "settings": settings}
            self._launch_job(
                TrainingJob(parent.project_key, table_file, {}, [recipe], parent=parent)
            )

    def compare_models(self, models: "list[str]") -> None:
        recipe = workspace.build_recipe()
        for field in catalogue.get_option_group("search"):
            recipe.pop(field["name"], None)
        self._start_job([recipe | {"model": model, "settings": {}} for model in models])

    def cancel_job(self) -> None:
        if self.active_job:
            self.active_job.cancel_requests()
            self._set_active_job(None)
            announce_message("Training was cancelled.")

    def get_training_error(self) -> "dict[str, Any] | None":
        """Return the error that prevents training, if any, until the configuration changes."""
        for part, name in workspace.expected_files.items():
            if workspace.table_file and part not in workspace.get_files():
                message = (
                    f"The {part} rows came from {name}. Choose that file again, or do without."
                )
                return {"message": message, "option": "split"}
        if self._last_error and self._last_error[0] == _snapshot_configuration():
            return self._last_error[1]
        return workspace.query_cost_estimate().error if workspace.target else None

    def _start_job(self, recipes: "list[Options]", replaces_previous: bool = False) -> None:
        if self.active_job or not workspace.table_file:
            return
        if any(part not in workspace.get_files() for part in workspace.expected_files):
            navigate_to_step("split")
            return
        self._launch_job(
            TrainingJob(
                model_store.project_key,
                workspace.table_file,
                workspace.holdout_files,
                recipes,
                replaces_previous,
            )
        )

    def _cancel_orphaned_job(self) -> None:
        if self.active_job and self.active_job.project_key not in store.records:
            self.cancel_job()

    def _set_active_job(self, job: "TrainingJob | None") -> None:
        self.active_job = job
        wake_lock.set_enabled(job is not None)

    def _launch_job(self, job: TrainingJob) -> None:
        self._set_active_job(job)
        self.job_notes, self._last_error = [], None
        announce_message("Training has started.")
        renderer.run_task(self._execute_job(job))
        navigate_to_step("review")
        js.scrollTo(0, 0)

    async def _execute_job(self, job: TrainingJob) -> None:
        configuration = _snapshot_configuration()
        trained: list[ModelEntry] = []

        async def train_recipe(worker: WorkerConnection, index: int) -> None:
            try:
                entry = await job.train_model(worker, index)
            except UserFacingError as error:
                if job.is_cancelled:
                    return
                if not (job.is_comparison or job.parent):
                    raise
                self._record_skipped_model(job.recipes[index], error)
                return
            trained.append(entry)
            if job.replaces_previous and len(trained) > 1:
                baseline = trained.pop(0)
                if not baseline.is_edited and (entry.is_saved or not baseline.is_saved):
                    await store.delete_record(baseline)
            if len(trained) == 1 and entry in model_store.list_models(model_store.project_key):
                model_store.selected = entry
                renderer.render_now()  # queues its plot requests before the next model

        try:
            await job.run_tasks(train_recipe)
            remaining = [entry for entry in trained if entry in model_store.entries]
            if len(trained) > 1 and model_store.selected is trained[0]:
                loss = catalogue.get_target_kind(trained[0].card["target_kind"])["loss"]
                model_store.selected = min(
                    remaining, key=lambda e: e.card["metrics"][e.selection_part][loss]
                )
            if trained and job.is_table_replaced:
                name = job.table_file.name
                text = f"The finished job used {name}, and its results are in the Library."
                self.job_notes.append({"text": text, "advice": "Press Train to use the new table."})
            announce_message("Training has finished.")
        except UserFacingError as error:
            self._last_error = (configuration, error.details)
            if (
                configuration != _snapshot_configuration()
            ):  # `get_training_error` will not return it
                self._record_skipped_model(job.recipes[-1], error)
        except CancelledError:
            pass
        finally:
            if self.active_job is job:
                self._set_active_job(None)

    def _record_skipped_model(self, recipe: "Options", error: UserFacingError) -> None:
        text = f"{get_family_name(recipe)} was not trained. {error.details['message']}"
        self.job_notes.append({"text": text, "severity": "warning"})


def _snapshot_configuration() -> "Any":
    return serialize_request(
        {
            "data": workspace.table_file,
            "parts": workspace.holdout_files,
            "recipe": workspace.build_recipe(),
        }
    )[0]


job_manager = JobManager()
