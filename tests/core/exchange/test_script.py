"""Tests of the standalone Python script export."""

import ast
import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from regstudio import StudioError, load
from regstudio.base import linalg, memory
from regstudio.exchange.exporters.embedding import find_runtime_imports
from regstudio.exchange.exporters.loader import create_loader
from regstudio.exchange.exporters.script import collect_exportable_sources
from sample_models import (
    MODEL_CASES,
    get_sample_model,
    make_imported_model,
    make_prediction_rows,
    make_sample_frame,
    train_multi_output_model,
    train_sample_model,
)

# Runs each script as `__main__`, with third-party imports restricted to NumPy and pandas.
RESTRICTED_RUNNER = """
import contextlib, io, pathlib, runpy, sys

class AllowlistFinder:
    def find_spec(self, name, *_):
        allowed = {"numpy", "pandas", "dateutil", "six", "tzdata", *sys.stdlib_module_names}
        if name.partition(".")[0] not in allowed and not name.startswith("_sysconfig"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, AllowlistFinder())
for script in pathlib.Path().glob("*.py"):
    sys.argv[1:] = ["in.csv"]
    with open(script.with_suffix(".out"), "w") as out, contextlib.redirect_stdout(out):
        runpy.run_path(str(script), run_name="__main__")
"""
VARIANTS = {
    "log link": ("glm", {"settings": {"distribution": "gamma"}, "novelty": "one_class_svm"}),
    "manhattan": ("knn", {"settings": {"metric": "manhattan"}, "categories": "ordinal"}),
    "student": ("linear", {"interval": "uncorrected", "transform": "box_cox", "novelty": "off"}),
    "ensemble": ("network", {"settings": {"uncertainty": "ensemble"}, "transform": "yeo_johnson"}),
    "word pairs": ("ridge", {"text_max_ngram": 2, "transform": "log", "max_levels": 2}),
}
INJECTION_STRINGS = [
    '"""\nraise SystemExit("ran")\n"""',
    "'); raise SystemExit #\\",
    "coding: utf-7 {code} \u202e\u2028\r\x0c=1+1",
]


def assert_frames_close(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-8, atol=1e-10)


def load_script(model, output_directory):
    """Export `model` as a script, execute it and return its globals."""
    model.export("python", output_directory / "model.py")
    return runpy.run_path(str(output_directory / "model.py"))


@pytest.mark.cpython_only
def test_script_matches_every_model_family_with_only_numpy_and_pandas(tmp_path):
    models = {kind: get_sample_model(kind) for kind in MODEL_CASES}
    models |= {
        name: train_sample_model(kind, **options) for name, (kind, options) in VARIANTS.items()
    }
    models |= {"several targets": train_multi_output_model(), "imported": make_imported_model()}
    make_prediction_rows().to_csv(tmp_path / "in.csv", index=False)
    for name, model in models.items():
        model.export("python", tmp_path / f"{name}.py")
    subprocess.run(
        [sys.executable, "-I", "-W", "error", "-c", RESTRICTED_RUNNER], cwd=tmp_path, check=True
    )
    statuses = set()
    for name, model in models.items():
        expected = model.predict(tmp_path / "in.csv")
        actual = pd.read_csv(tmp_path / f"{name}.out").fillna({"reason": ""})
        assert list(actual.columns) == [*make_prediction_rows().columns, *expected.columns]
        assert_frames_close(actual[expected.columns], expected)
        statuses.update(actual["status"])
    assert statuses == {"ok", "imputed", "outside range", "unseen category", "unusual combination"}


def test_script_matches_imported_models(reference, tmp_path):
    rows = pd.read_csv(reference / "lrs" / "predict20.csv")
    paths = sorted((reference / "lrs").glob("*.mlmodel.json"))
    assert paths
    for model in map(load, paths):
        assert_frames_close(load_script(model, tmp_path)["predict"](rows), model.predict(rows))


def test_script_predict_accepts_custom_index_and_confidence_level(tmp_path):
    model = get_sample_model("linear")
    predict = load_script(model, tmp_path)["predict"]
    frame = (
        make_prediction_rows().set_axis([7] * 30).rename(columns={"load": " Load"}).iloc[:, ::-1]
    )
    frame["day"] = frame["day"].dt.tz_localize("UTC").dt.tz_convert("-05:00")
    assert_frames_close(predict(frame, 0.8), model.predict(frame, level=0.8))
    assert predict(frame[:0]).shape == (0, 5)


def test_invalid_input_and_unknown_export_format_raise(tmp_path):
    predict = load_script(get_sample_model("linear"), tmp_path)["predict"]
    for frame, reason in [
        (make_prediction_rows().assign(load="1,5"), "'1,5' in 'load' is not a number"),
        (make_prediction_rows().assign(load=np.inf), "'inf' in 'load' is not a number"),
        (make_prediction_rows().assign(day="01/02/2022"), "is not a date like"),
        (make_prediction_rows().drop(columns="grade"), r"lacks the columns \['grade'\]"),
    ]:
        with pytest.raises(ValueError, match=reason):
            predict(frame)
    with pytest.raises(ValueError, match="level must be"):
        predict(make_prediction_rows(), 95)
    with pytest.raises(StudioError, match="The formats are python, formula"):
        get_sample_model("linear").export("onnx")


def test_self_check_detects_modified_parameter(tmp_path):
    script = load_script(get_sample_model("ridge"), tmp_path)
    script["self_check"]()
    script["MODEL"].predictor.intercept += 1e-3
    with pytest.raises(ValueError, match="self-check failed"):
        script["self_check"]()


def test_script_embeds_only_required_modules_and_discloses_training_data(tmp_path):
    model = train_sample_model("tree", features=["load"])
    sources = load_script(model, tmp_path)["SOURCES"]
    assert type(model.pipeline.predictor).__module__ in sources
    for kind in ("knn", "gp"):
        assert type(get_sample_model(kind).pipeline.predictor).__module__ not in sources
    text = model.export().decode()
    assert "holds no training rows" in text
    assert "holds training rows, words" in get_sample_model("knn").export().decode()


def test_names_and_categories_cannot_inject_code(tmp_path):
    def inject_strings(frame):
        frame["grade"] = frame["grade"].replace(["soft", "medium", "hard"], INJECTION_STRINGS)
        return frame.rename(
            columns=dict(zip(["load", "speed", "grade"], INJECTION_STRINGS, strict=True))
        )

    model = train_sample_model(
        "linear", inject_strings(make_sample_frame()).drop(columns="state"), features=None
    ).amended(name=INJECTION_STRINGS[0])
    script = load_script(model, tmp_path)
    assert len([name for name in model.features if "raise" in name or "utf-7" in name]) == 3
    assert_frames_close(
        script["predict"](inject_strings(make_prediction_rows())),
        model.predict(inject_strings(make_prediction_rows())),
    )
    text = (tmp_path / "model.py").read_bytes().decode()
    assert text.replace("\n", "").isprintable()
    assert "SystemExit" not in {getattr(node, "id", None) for node in ast.walk(ast.parse(text))}


@pytest.mark.parametrize("kind", MODEL_CASES)
def test_site_ships_every_embedded_source_verbatim(kind, tmp_path):
    script = load_script(get_sample_model(kind), tmp_path)
    assert script["SOURCES"].items() <= collect_exportable_sources().items()
    script["self_check"]()


def test_exportable_modules_exclude_table_reader_settings_and_other_libraries():
    sources = collect_exportable_sources()
    assert not {"regstudio.data.table", "regstudio.base.settings"} & sources.keys()
    allowed = {"numpy", "pandas", "regstudio", "msgspec", *sys.stdlib_module_names}
    unreachable = {linalg.__name__: {"scipy"}, memory.__name__: {"psutil"}}
    for name, source in sources.items():
        packages = {module.partition(".")[0] for module in find_runtime_imports(source)}
        assert packages - allowed == unreachable.get(name, set()), name


def test_exported_models_are_isolated_from_each_other_and_installed_packages(tmp_path):
    def get_package_modules():
        return {n: m for n, m in sys.modules.items() if "regstudio" in n or "msgspec" in n}

    models = [get_sample_model("linear"), get_sample_model("gp")]
    expected = [model.predict(make_prediction_rows()) for model in models]
    for index, model in enumerate(models):
        model.export("python", tmp_path / f"{index}.py")
    modules_before, finders_before = get_package_modules(), list(sys.meta_path)
    scripts = [runpy.run_path(str(tmp_path / f"{index}.py")) for index in range(2)]
    for script, predictions in zip(scripts, expected, strict=True):
        assert_frames_close(script["predict"](make_prediction_rows()), predictions)
    assert (get_package_modules(), sys.meta_path) == (modules_before, finders_before)
    assert len({type(models[0].pipeline), *(type(script["MODEL"]) for script in scripts)}) == 3


def test_loader_resolves_each_import_form():
    sources = {
        "package.a": "import math, single\nfrom package import b\nfrom package.omitted import T\n"
        "value: T = math.floor(b.value + single.value)",
        "package.b": "from single import value",
        "single": "value = 1.5",
    }
    assert create_loader(sources)("package.a").value == 3
    assert find_runtime_imports(sources["package.a"]) == {"math", "single", "package", "package.b"}


def test_exported_file_ignores_memory_budget(tmp_path):
    model = get_sample_model("gp")
    expected, predict = (
        model.predict(make_prediction_rows()),
        load_script(model, tmp_path)["predict"],
    )
    with memory.use_device(memory.Device("phone", 1)):
        assert_frames_close(predict(make_prediction_rows()), expected)


def test_exported_file_raises_core_errors_as_value_error(tmp_path):
    predict = load_script(get_sample_model("class_tree"), tmp_path)["predict"]
    with pytest.raises(ValueError, match="classes have no interval"):
        predict(make_prediction_rows(), 0.8)


def test_export_command_writes_script_and_never_overwrites_model(tmp_path, capsys):
    from regstudio.interfaces.cli import main

    package_path, output_path = tmp_path / "m.rsmodel", tmp_path / "m.py"
    get_sample_model("knn").save(package_path)
    assert not main(["export", str(package_path), "--out", str(output_path)])
    assert output_path.read_bytes() == get_sample_model("knn").export()
    assert "holds training rows" in capsys.readouterr().err
    assert main(["export", str(package_path), "--out", str(package_path)]) == 2
    assert main(["export", str(package_path), "--format", "formula"]) == 2
    assert "only a linear model" in capsys.readouterr().err
