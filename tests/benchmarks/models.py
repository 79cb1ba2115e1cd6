"""Benchmark of each family in Chromium against scikit-learn and Local Regression Studio.

    python tests/benchmarks/models.py [--peer FOLDER] [--tables NAME ...] [--models ID ...]
    python tests/benchmarks/models.py --peer FOLDER --accuracy [--splits 5]

All get the same processed matrices. Ours and the peer fit with learning curves and predict with
their own intervals, at the peer's baseline settings; stock scikit-learn does neither, and its
`predict` is compared with our point prediction. The fit of `knn` only stores rows, so its time
includes the prediction in all three implementations.
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
from chromium import open_session
from markdown_table import print_header, print_row
from tables import FIXED_SPLIT, TABLES, load_dataset

import regstudio
from regstudio.models.catalogue import REGRESSION_FAMILIES
from regstudio.training.preprocessed_data import preprocess_dataset

PEER_NAMES = {
    "elastic_net": "elasticnet",
    "huber": "robust",
    "boosting": "gboost",
    "network": "ann",
}
NOT_IN_PEER = ("glm", "adaboost", "svm")
PEER_SCRIPTS = ("ml-core", "advanced-core", "modelling-core", "comparison-core")
# Fits that take minutes in a browser, or more memory than it has.
LARGE_ROW_COUNT, TOO_SLOW, TOO_SLOW_IN_STOCK = 10_000, ("svm",), ("quantile", "gp")
PEER_RUN_SCRIPT = """async ([file, type, epochs, seed, budgetSeconds]) => {
    const data = await (await fetch(file)).json();
    const settings = LRSComparison.baselineParameters(type, { trainingRows: data.y.length });
    Object.assign(
        settings, { _validationX: data.validation_x, _validationY: data.validation_y, epochs });
    async function timeCall(job) {
        const times = [], start = performance.now();
        let result;
        do {
            const sampleStart = performance.now();
            let runCount = 0;
            for (; !runCount || performance.now() - sampleStart < 50; runCount++)
                result = await job();
            times.push((performance.now() - sampleStart) / runCount);
        } while (times.length < 5 && performance.now() - start < 1000 * budgetSeconds);
        const samples = times.slice(times.length > 1).sort((a, b) => a - b);
        return [result, (samples[(samples.length - 1) >> 1] + samples[samples.length >> 1]) / 2];
    }
    try {
        const [model, fit] = await timeCall(async () => {
            const model = await MLCore.trainModel(type, data.x, data.y, settings, seed);
            if (type !== "ridge") return model;
            return MLCore.attachBootstrapUncertainty(model, data.x, data.y, 30, seed);
        });
        const predictIntervals = () => MLCore.predictWithIntervals(model, data.test_x, 0.95, true);
        const [, intervals] = await timeCall(predictIntervals);
        const squares =
            MLCore.predict(model, data.test_x).map((p, i) => (p - data.test_y[i]) ** 2);
        const rmse = Math.sqrt(squares.reduce((a, b) => a + b) / squares.length);
        return { fit, intervals, rmse };
    } catch (error) {
        return { refused: error.message };
    }
}"""
COLUMNS = (
    *("Fit (ms)", "Peer", "scikit-learn"),
    *("Predict (ms)", "scikit-learn"),
    *("With intervals (ms)", "Peer"),
    "Memory estimate",
)
SINGLE_RUN_SECONDS = 1e-9  # a time budget that allows only one sample


def write_matrices(directory, name, seed):
    """Write a split of table `name` as .npz and .json. Return the stem and training row count."""
    frame, target = load_dataset(name)
    dataset = regstudio.train(frame, target, "linear", **FIXED_SPLIT, seed=seed).outcomes.dataset
    preprocessed = preprocess_dataset(dataset, dataset.parts["train"])
    data = {}
    for part, prefix in (("train", ""), ("validation", "validation_"), ("test", "test_")):
        data[f"{prefix}x"], data[f"{prefix}y"] = preprocessed.transform_rows(dataset.parts[part])
    np.savez(directory / f"{name}{seed}.npz", **data)
    (directory / f"{name}{seed}.json").write_text(
        json.dumps({key: array.tolist() for key, array in data.items()})
    )
    return f"{name}{seed}", len(data["y"])


def get_epoch_count(row_count):
    return 10 if row_count > LARGE_ROW_COUNT else 120


def get_peer_settings(model, row_count):
    """Return our settings for `model` that match the peer's baseline settings."""
    gp_settings = {"search": "stochastic", "length_scale": 1, "signal_variance": 1, "noise": 0.1}
    return {
        "elastic_net": {"penalty": 0.1},
        "gp": gp_settings | ({"mode": "subset", "use_all_rows": False} if row_count > 800 else {}),
        "network": {"epochs": get_epoch_count(row_count), "patience": 15, "passes": 40},
    }.get(model, {})


def open_peer(session, directory):
    """Return a blank page with the peer's scripts loaded from `directory`."""
    page = session.open_page()
    for script in PEER_SCRIPTS:
        page.add_script_tag(path=directory / "js" / f"{script}.js")
    return page


def run_peer(page, stem, model, row_count, seed, budget_seconds):
    """Return the peer's times and RMSE, or its error. Return {} without the peer or `model`."""
    if not page or model in NOT_IN_PEER:
        return {}
    peer_name = PEER_NAMES.get(model, model)
    return page.evaluate(
        PEER_RUN_SCRIPT,
        [f"{stem}.json", peer_name, get_epoch_count(row_count), seed, budget_seconds],
    )


def format_milliseconds(milliseconds):
    return f"{milliseconds:,.{0 if milliseconds >= 100 else 1 if milliseconds >= 1 else 2}f}"


def format_ratio(other_times, our_times, metric):
    """Format the other time for `metric` and its ratio to ours. Return None if it is missing."""
    if metric not in other_times:
        return None
    other_ms = other_times[metric]
    return f"{other_ms / our_times[metric]:.1f}× ({format_milliseconds(other_ms)})"


def compare_speed(session, options, site_python, peer_page):
    """Print each family's fit and prediction times against the peer's and scikit-learn's."""
    stock_python, ratios = session.start_stock_python("timing", "stock_models"), {}
    print(
        f"Ready in {site_python.start_ms:,.0f} ms; "
        f"stock Pyodide in {stock_python.start_ms:,.0f} ms."
    )
    for name in options.tables:
        stem, row_count = write_matrices(session.directory, name, 1)
        file_name, is_large = f"{stem}.npz", row_count > LARGE_ROW_COUNT
        site_python.fetch_file(file_name)
        stock_python.fetch_file(file_name)
        # Warm-up, so that the first model's time does not include the browser's JIT compilation.
        site_python.call_function("our_models.measure_model", file_name, "linear", {}, 1, 3)
        run_peer(peer_page, stem, "linear", row_count, 1, 3)
        stock_python.call_function("stock_models.measure_model", file_name, "linear", 1)
        print_header(name, *COLUMNS)
        for model in (model for model in options.models if not (is_large and model in TOO_SLOW)):
            settings = get_peer_settings(model, row_count)
            our_result = site_python.call_function(
                "our_models.measure_model", file_name, model, settings, 1, 3
            )
            peer_result = run_peer(peer_page, stem, model, row_count, 1, 3)
            skip_stock = is_large and model in TOO_SLOW_IN_STOCK
            stock_result = (
                {}
                if skip_stock
                else stock_python.call_function(
                    "stock_models.measure_model", file_name, model, get_epoch_count(row_count)
                )
            )
            if model == "knn":
                for times, metric in (
                    (our_result, "intervals"),
                    (peer_result, "intervals"),
                    (stock_result, "predict"),
                ):
                    if metric in times:
                        times["fit"] += times[metric]
            if "fit" in peer_result:
                ratios.setdefault(name, []).append(peer_result["fit"] / our_result["fit"])
            memory_ratio = site_python.call_function(
                "our_models.measure_memory_ratio", file_name, model, settings
            )
            print_row(
                model,
                format_milliseconds(our_result["fit"]),
                format_ratio(peer_result, our_result, "fit"),
                format_ratio(stock_result, our_result, "fit"),
                format_milliseconds(our_result["predict"]),
                format_ratio(stock_result, our_result, "predict"),
                format_milliseconds(our_result["intervals"]),
                format_ratio(peer_result, our_result, "intervals"),
                f"{memory_ratio:.1f}×",
            )
    if ratios:
        ratios["all"] = [ratio for table_ratios in ratios.values() for ratio in table_ratios]
        means = (
            f"{name} {geometric_mean(table_ratios):.1f}×" for name, table_ratios in ratios.items()
        )
        print(f"\nFit against the peer, geometric mean: {', '.join(means)}")


def compare_accuracy(session, options, site_python, peer_page):
    """Print each family's mean test RMSE over the splits against the peer's."""
    seeds = range(1, options.splits + 1)
    for name in options.tables:
        splits = [(*write_matrices(session.directory, name, seed), seed) for seed in seeds]
        for stem, _, _ in splits:
            site_python.fetch_file(f"{stem}.npz")
        print_header(name, "Test RMSE", "Peer", "Ratio")
        for model in (model for model in options.models if model not in NOT_IN_PEER):
            peer_results = [
                run_peer(peer_page, stem, model, row_count, seed, SINGLE_RUN_SECONDS)
                for stem, row_count, seed in splits
            ]
            if "refused" in peer_results[0]:
                print_row(model, None, "refused", None)
                continue
            our_results = [
                site_python.call_function(
                    "our_models.measure_model",
                    f"{stem}.npz",
                    model,
                    get_peer_settings(model, row_count),
                    seed,
                    SINGLE_RUN_SECONDS,
                )
                for stem, row_count, seed in splits
            ]
            our_rmse, peer_rmse = (
                mean(run["rmse"] for run in runs) for runs in (our_results, peer_results)
            )
            print_row(model, f"{our_rmse:.4g}", f"{peer_rmse:.4g}", f"{our_rmse / peer_rmse:.3f}")


def main():
    models = [model for model in REGRESSION_FAMILIES if model != "auto"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", type=Path, help="the folder of Local Regression Studio")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=["concrete", "diamonds"])
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--accuracy", action="store_true", help="compare test RMSE with the peer's")
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    if options.accuracy and not options.peer:
        parser.error("--accuracy needs --peer")
    with open_session() as session:
        site_python = session.start_site_python("timing", "our_models")
        peer_page = options.peer and open_peer(session, options.peer)
        compare = compare_accuracy if options.accuracy else compare_speed
        compare(session, options, site_python, peer_page)


if __name__ == "__main__":
    main()
