"""Benchmark of network training against TensorFlow.js's WASM back end, in one Chromium.

    python tests/benchmarks/network_browser.py FOLDER [--epoch-share 0.2]

FOLDER is where `npm install @tensorflow/tfjs @tensorflow/tfjs-backend-wasm` was run. Both get the
same standardised rows and train two hidden layers of 64 and 32 with Adam, dropout and weight decay
at our defaults, scoring the validation rows after each epoch. Both run on one thread, as neither
has more on a site without special headers. Loading the libraries is not timed.
"""

import argparse
import json
import shutil
from pathlib import Path

from chromium import open_session
from markdown_table import print_header, print_row
from tables import FIXED_SPLIT, load_dataset

import regstudio
from regstudio.models.regression.network.family import NETWORK
from regstudio.training.dataset import build_dataset
from regstudio.training.preprocessed_data import preprocess_dataset
from regstudio.training.recipe import Setup

# Table, batch size, epochs, activation.
CASES = (
    ("concrete", 32, 120, "relu"),
    ("concrete", 32, 120, "tanh"),
    ("diamonds", 8192, 10, "relu"),
    ("diamonds", 8192, 10, "tanh"),
)
SCRIPTS = ("tfjs/dist/tf.min.js", "tfjs-backend-wasm/dist/tf-backend-wasm.min.js")
PEER_RUN_SCRIPT = """async ([file, settings, budgetSeconds]) => {
    const data = await (await fetch(file)).json();
    await tf.setBackend("wasm");
    if (tf.getBackend() !== "wasm") throw new Error("The WASM back end did not start.");
    const toColumn = (values) => tf.tensor2d(values, [values.length, 1]);
    const x = tf.tensor2d(data.x), y = toColumn(data.y);
    const validationX = tf.tensor2d(data.validation_x), validationY = toColumn(data.validation_y);
    const createDense = (options) => tf.layers.dense(
        { kernelRegularizer: tf.regularizers.l2({ l2: settings.l2 / 2 }), ...options });
    const times = [];
    let model;
    while (times.length < 5 && times.reduce((a, b) => a + b, 0) < 1000 * budgetSeconds) {
        const startTime = performance.now();
        model = tf.sequential();
        model.add(tf.layers.inputLayer({ inputShape: [x.shape[1]] }));
        for (const units of settings.hidden) {
            model.add(createDense({ units, activation: settings.activation }));
            if (settings.dropout) model.add(tf.layers.dropout({ rate: settings.dropout }));
        }
        model.add(createDense({ units: 1 }));
        model.compile(
            { optimizer: tf.train.adam(settings.learning_rate), loss: "meanSquaredError" });
        await model.fit(x, y, {
            epochs: settings.epochs, batchSize: settings.batch_size,
            validationData: [validationX, validationY], yieldEvery: "never",
        });
        times.push(performance.now() - startTime);
    }
    const samples = times.slice(times.length > 1).sort((a, b) => a - b);
    const rmse =
        model.predict(validationX).sub(validationY).square().mean().sqrt().dataSync()[0];
    return { milliseconds: samples[(samples.length - 1) >> 1], rmse };
}"""


def load_standardized_rows(name: str) -> dict[str, list]:
    """Return the preprocessed training and validation data of table `name`, with y standardised."""
    frame, target = load_dataset(name)
    table = regstudio.read_table(frame)
    dataset = build_dataset(table, Setup.from_options({"target": target} | FIXED_SPLIT, table))
    problem = preprocess_dataset(dataset, dataset.parts["train"]).problem
    data = {"x": problem.x, "y": problem.y}
    data |= {"validation_x": problem.validation.x, "validation_y": problem.validation.y}
    for key in ("y", "validation_y"):
        data[key] = (data[key] - problem.y.mean()) / problem.target_scale
    return {key: values.tolist() for key, values in data.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "directory", metavar="folder", type=Path, help="It holds node_modules/@tensorflow."
    )
    parser.add_argument("--epoch-share", type=float, default=1.0, help="Below 1 for a trial.")
    parser.add_argument(
        "--budget-seconds",
        dest="budget_seconds",
        type=float,
        default=12,
        help="Seconds of repeats per case.",
    )
    options = parser.parse_args()
    packages, defaults = options.directory / "node_modules/@tensorflow", NETWORK.settings()
    common_settings = {name: getattr(defaults, name) for name in ("hidden", "learning_rate", "l2")}
    with open_session() as session:
        for file in [*(packages / script for script in SCRIPTS), *packages.glob("*/dist/*.wasm")]:
            shutil.copy(file, session.directory)
        site_python, peer_page = (
            session.start_site_python("timing", "our_network"),
            session.open_page(),
        )
        for script in SCRIPTS:
            peer_page.add_script_tag(url=Path(script).name)
        print_header(
            *("Table", "Batch", "Epochs", "Activation", "Dropout", "TensorFlow.js (ms)"),
            *("Ours (ms)", "Ratio", "Its RMSE", "Our RMSE"),
        )
        for name, batch_size, epochs, activation in CASES:
            file, epochs = f"{name}.json", max(1, round(epochs * options.epoch_share))
            if not (session.directory / file).exists():
                (session.directory / file).write_text(json.dumps(load_standardized_rows(name)))
                site_python.fetch_file(file)
            for dropout in (defaults.dropout, 0.0):
                case = {"batch_size": batch_size, "epochs": epochs, "activation": activation}
                case |= {"dropout": dropout}
                peer_result = peer_page.evaluate(
                    PEER_RUN_SCRIPT, [file, common_settings | case, options.budget_seconds]
                )
                our_result = site_python.call_function(
                    "our_network.measure_training",
                    file,
                    common_settings | case,
                    options.budget_seconds,
                )
                times = [result["milliseconds"] for result in (peer_result, our_result)]
                time_cells = [*(f"{time:,.0f}" for time in times), f"{times[0] / times[1]:.1f}×"]
                rmse_cells = (f"{result['rmse']:.3f}" for result in (peer_result, our_result))
                print_row(name, *case.values(), *time_cells, *rmse_cells)


if __name__ == "__main__":
    main()
