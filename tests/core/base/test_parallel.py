"""Results on processes, a Dask cluster or the page's workers equal the serial results."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.base.memory import GB, Cost, Device, get_device, use_device
from regstudio.base.parallel.tasks import map_tasks, use_runner
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.interfaces.bridge import handle_request, request_cache
from regstudio.training.tuning.cost_estimate import count_extra_workers

cpython_only = pytest.mark.cpython_only
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(300, 3)), columns=[*"abc"])
TABLE["y"] = 10 + TABLE.a + np.sin(3 * TABLE.b) + 0.2 * RNG.normal(size=300)
SEARCH = {"model": "boosting", "search": "lhs", "samples": 8, "ranges": {"stages": (5, 30)}}
JOB_OPTIONS = {
    "candidates and folds": SEARCH | {"folds": 3},
    "products": {"model": "gp", "search": "lhs", "samples": 3, "rank_by": "cross_validation"},
    "members": {"model": "network", "settings": {"uncertainty": "ensemble", "epochs": 3}},
    "auto": {"model": "auto", "settings": {"candidates": 3, "seconds": 600}},
}


def summarize_run(run):
    """Return the results of `run` that must not depend on the parallel backend."""
    record = run.model.record
    scores = [row[:4] for table in record.tables for row in table.rows]
    predictions = run.model.predict(TABLE)[["prediction", "lower", "upper"]].to_numpy().tobytes()
    return run.model.id, record.metrics, record.notes, scores, predictions, run.predictions().size


def summarize_training(options, **parallel_options):
    return summarize_run(regstudio.train(TABLE, "y", **options, **parallel_options))


def summarize_comparison(**parallel_options):
    runs = regstudio.compare(TABLE, "y", ["linear", "glm", "gp", "knn"], **parallel_options)
    with use_device(Device("computer", 2 * GB)):
        return [(name, summarize_run(run)) for name, run in runs]


@pytest.fixture
def successful_futures(monkeypatch):
    """Dispatch even short tasks to workers and return the list of successful futures."""
    from regstudio.base.parallel import backends, runner

    monkeypatch.setattr(runner, "MIN_PARALLEL_SECONDS", 0)
    monkeypatch.setattr(backends.ProcessRunner, "startup_seconds", 0)
    futures, check_success = [], runner.TaskRunner._check_success

    def record_success(self, future):
        futures.extend([future] if check_success(self, future) else [])
        return future in futures

    monkeypatch.setattr(runner.TaskRunner, "_check_success", record_success)
    return futures


@pytest.fixture
def process_runner(successful_futures):
    """Activate a runner with two worker processes."""
    from regstudio.base.parallel.factory import open_runner

    with open_runner(2, None) as runner, use_runner(runner):
        yield runner


def map_with_cost(function, items, memory=0, progress=NULL_PROGRESS):
    """Map `function` over `items` as tasks that each cost `memory` bytes and one second."""
    return map_tasks(function, [("", item) for item in items], lambda _: Cost(memory, 1), progress)


@cpython_only
def test_process_runner_matches_serial_results(
    process_runner, successful_futures, monkeypatch, caplog
):
    from regstudio.base.parallel import backends

    # All jobs share one runner, because process startup dominates the run time.
    with monkeypatch.context() as patch, use_runner(None):
        patch.setattr(backends, "ProcessRunner", lambda _: process_runner)
        patch.setattr(process_runner, "close", lambda: None)
        for run_job in [
            *(partial(summarize_training, options) for options in JOB_OPTIONS.values()),
            summarize_comparison,
        ]:
            successful_futures.clear()
            expected = run_job(jobs=1)
            assert not successful_futures
            assert run_job(jobs=2) == expected
            assert len(successful_futures) >= 3

    def get_task_context(item, _):
        time.sleep(0.2 if item == 0 else 0)
        nested_pids = map_tasks(
            lambda *_: os.getpid(), [("", 0)] * 2, lambda _: Cost(0, 1), NULL_PROGRESS
        )
        return item, os.getpid(), set(nested_pids), get_device().memory_budget

    with use_device(Device("computer", 3 * GB)):
        items, pids, nested_pids, budgets = zip(
            *map_with_cost(get_task_context, range(4), GB), strict=True
        )
        assert items == (0, 1, 2, 3)
        assert len(set(pids) - {os.getpid()}) == 2
        assert list(nested_pids) == [{pid} for pid in pids]
        assert set(budgets) == {3 * GB}
        assert set(map_with_cost(lambda *_: os.getpid(), range(4), 2 * GB)) == {os.getpid()}

    def raise_error(item, _):
        time.sleep(0.2 if item == 1 else 0)
        if item:
            raise regstudio.StudioError(f"No {item}.", option="depth")

    with pytest.raises(regstudio.StudioError, match="No 1") as error_info:
        list(map_with_cost(raise_error, range(3)))
    assert error_info.value.option == "depth"
    assert not caplog.records

    parent_pid = os.getpid()

    def crash_worker(item, _):
        return os._exit(1) if item == 1 and os.getpid() != parent_pid else item

    assert list(map_with_cost(crash_worker, range(6))) == [*range(6)]
    assert len(caplog.records) == 1


@cpython_only
def test_sigint_returns_best_candidate_and_terminates_workers(tmp_path):
    import psutil

    TABLE.to_csv(tmp_path / "t.csv", index=False)
    script = """if True:
        import os, psutil, signal, sys
        from regstudio.interfaces import cli
        from regstudio.training.tuning import search

        def append_and_interrupt(results, result):
            results.append(result)
            if len(results) == 6:
                print(*(child.pid for child in psutil.Process().children()), file=sys.stderr)
                os.killpg(0, signal.SIGINT)  # like Ctrl-C in a terminal

        search.insort = append_and_interrupt
        sys.exit(cli.main())
    """
    flags = "--target y --model boosting --search lhs --samples 400 --jobs 2 --interval uncorrected"
    result = subprocess.run(
        [sys.executable, "-c", script, "train", tmp_path / "t.csv", *flags.split()],
        capture_output=True,
        text=True,
        start_new_session=True,
        check=True,
    )
    assert "was stopped after" in result.stdout
    child_pids = [int(token) for token in result.stderr.split()]
    assert len(child_pids) >= 2
    remaining = [child for child in psutil.process_iter() if child.pid in child_pids]
    _, remaining = psutil.wait_procs(remaining, timeout=10)
    assert [child for child in remaining if child.status() != psutil.STATUS_ZOMBIE] == []


@cpython_only
def test_dask_results_match_serial_results_after_worker_loss(
    successful_futures, caplog, monkeypatch
):
    from distributed import LocalCluster

    from regstudio.base.parallel import backends

    dashboard = {
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **dashboard) as cluster:
        address = cluster.scheduler_address
        for run_job in (partial(summarize_training, JOB_OPTIONS["members"]), summarize_comparison):
            assert run_job(dask=address) == run_job(jobs=1)
        with monkeypatch.context() as patch:
            patch.setattr(backends, "__version__", "9.9")
            with pytest.raises(regstudio.StudioError, match=r"does not have regstudio 9\.9"):
                summarize_training(SEARCH, dask=address)

        def search_with_fault(inject_fault):
            pending_faults = [inject_fault]

            def handle_progress(_, text, __):
                if "Candidate 2 of" in text and pending_faults:
                    pending_faults.pop()()

            successful_futures.clear()
            assert (
                summarize_training(long_search, dask=address, progress=Progress(handle_progress))
                == expected
            )
            assert not pending_faults

        long_search = SEARCH | {"samples": 12, "split": (70, 15, 15)}
        expected = summarize_training(long_search, jobs=1)
        search_with_fault(lambda: os.kill(cluster.workers[0].pid, signal.SIGKILL))
        assert len(successful_futures) == 12 + 10, "12 candidates and 10 calibration folds"
        assert "did not finish" not in caplog.text
        search_with_fault(lambda: cluster.sync(cluster.scale_down, list(cluster.workers)))
        assert "did not finish" in caplog.text

        monkeypatch.setattr(backends, "TIMEOUT_SECONDS", 1)
        with pytest.raises(regstudio.StudioError, match="has no worker"):
            summarize_training(SEARCH, dask=address)


@cpython_only
def test_unreachable_scheduler_or_missing_dask_raises(monkeypatch):
    from regstudio.base.parallel import backends

    monkeypatch.setattr(backends, "TIMEOUT_SECONDS", 0.3)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        with pytest.raises(regstudio.StudioError, match="No Dask scheduler answers"):
            summarize_training(SEARCH, dask=address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(regstudio.StudioError, match=r"regstudio\[dask\]"):
            summarize_training(SEARCH, dask=address)


@pytest.mark.parametrize(
    "parallel_options",
    [{"jobs": 0}, {"jobs": -2}, {"jobs": 1.5}, {"dask": ""}, {"jobs": 2, "dask": "x"}],
)
def test_invalid_parallel_options_raise(parallel_options):
    with pytest.raises(regstudio.StudioError):
        regstudio.compare(TABLE, "y", **parallel_options)


@cpython_only
def test_serial_training_imports_no_parallel_library():
    script = """if True:
        import sys, regstudio, regstudio.data.examples as examples
        regstudio.train(examples.CONCRETE.path, examples.CONCRETE.target, "ridge", search="grid")
        assert not {"joblib", "distributed", "threadpoolctl"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def send_request(tmp_path, monkeypatch):
    """Return a function that sends a page request to the bridge and decodes the reply."""
    monkeypatch.setattr(request_cache, "MOUNT_DIRECTORY", tmp_path)
    TABLE.to_csv(tmp_path / tmp_path.name, index=False)
    table_reference = [tmp_path.name, "t.csv", {}]

    def send(operation, stop=False, **arguments):
        arguments |= {"table": table_reference, "holdout_files": {}}
        payload = json.dumps({"operation": operation, "arguments": arguments})
        reply, package = handle_request(payload, lambda _: None, lambda: stop)
        return regstudio.Model.from_bytes(package) if package else json.loads(reply)

    return send


def test_precomputed_trials_in_any_order_produce_same_model(send_request):
    options, trials = SEARCH | {"target": "y"}, []
    for indices in ([6, 7], [0], [3, 4]):
        trials += send_request(
            "evaluate_candidates", options=options, indices=indices, trial_results=trials
        )["result"]
    expected = send_request("train_model", options=options, model_key="a")
    actual = send_request("train_model", options=options, model_key="b", trial_results=trials)
    assert (actual.id, actual.record.tables) == (expected.id, expected.record.tables)
    stopped = send_request(
        "train_model", options=options, model_key="c", trial_results=trials, stop=True
    )
    assert any("stopped after 5 of 8" in note.text for note in stopped.record.notes)


def test_error_includes_fix_when_all_candidates_fail(send_request):
    options = {"target": "y", "model": "network", "search": "grid"}
    options["ranges"] = {"hidden.1": (0, 0), "hidden.2": (0, 0)}
    trials = send_request("evaluate_candidates", options=options, indices=[0], trial_results=[])[
        "result"
    ]
    error = send_request("train_model", options=options, model_key="a", trial_results=trials)[
        "error"
    ]
    assert (error["option"], error["fixes"][0]["changes"]) == ("hidden", {"model": "linear"})


def test_extra_workers_are_planned_only_when_beneficial(send_request):
    assert (
        send_request("plan_tasks", recipes=[SEARCH | {"target": "y"}], core_count=8)["result"][
            "extra_worker_count"
        ]
        == 0
    )
    long_search = SEARCH | {"target": "y", "samples": 300, "ranges": {"stages": (2000, 5000)}}
    assert (
        send_request("plan_tasks", recipes=[long_search], core_count=3)["result"][
            "extra_worker_count"
        ]
        == 2
    )
    with use_device(Device.from_browser(8, False)):
        assert count_extra_workers([10] * 9, 0, 0, core_count=4) == 3
        assert count_extra_workers([10] * 9, 0, 0, core_count=1) == 0
        assert count_extra_workers([10] * 9, 0.7 * GB, 0, core_count=4) == 1
        assert count_extra_workers([10] * 9, 0, 2 * GB, core_count=4) == 0
        assert count_extra_workers([90, 1, 1], 0, 0, core_count=4) == 0
    with use_device(Device.from_browser(8, True)):
        assert count_extra_workers([10] * 9, 0, 0, core_count=8) == 0
