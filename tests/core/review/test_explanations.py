"""Tests of explanations against the known data-generating process."""

import re

import numpy as np
import pandas as pd
import pytest

import regstudio


@pytest.fixture(scope="module")
def frame():
    """A frame with y = 1.5a + 4[k = q] + 0.01 days + noise. Column `idle` has no effect."""
    rng, row_count = np.random.default_rng(0), 1500
    days = rng.integers(0, 300, row_count)
    table = pd.DataFrame(
        {
            "a": rng.normal(50, 2, row_count),
            "idle": rng.normal(size=row_count),
            "k": rng.choice(["p", "q"], row_count),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    noise = rng.normal(size=row_count)
    return table.assign(y=1.5 * table.a + 4 * (table.k == "q") + 0.01 * days + noise)


@pytest.fixture(scope="module")
def run(frame):
    return regstudio.train(frame, "y", "linear")


def test_importance_interval_contains_true_error_increase(run):
    table = run.importance()
    assert list(table.index) == ["a", "k", "day", "idle"]
    for name, variance in {"a": 9, "k": 4}.items():
        assert table.lower[name] < np.sqrt(1 + 2 * variance) - 1 < table.upper[name]
    assert abs(table.importance["idle"]) < 0.01


def test_importance_uses_fewer_rows_with_short_time_budget(run):
    assert run.importance(seconds=1e-9).rows.iloc[0] < run.importance().rows.iloc[0]


def test_partial_dependence_of_linear_model_matches_slope(run):
    a, k, day = (run.partial_dependence(name).prediction for name in ("a", "k", "day"))
    assert np.diff(a) / np.diff(a.index) == pytest.approx(1.5, abs=0.05)
    assert k["q"] - k["p"] == pytest.approx(4, abs=0.2)
    assert day.iloc[-1] - day.iloc[0] == pytest.approx(3, abs=0.4)


TRANSFORMS = ("none", "log", "log10", "sqrt", "box_cox", "yeo_johnson")
LINKS = [{"model": "glm", "settings": {"link": link}} for link in ("log", "inverse")]


@pytest.mark.parametrize(
    "options", [{"model": "linear", "transform": name} for name in TRANSFORMS] + LINKS
)
def test_evaluated_equation_matches_prediction(frame, options):
    model = regstudio.train(frame, "y", features=["a", "k"], **options).model
    text = model.equation().replace("[a]", "51").replace("[k=q]", "1").replace("\n    ", " ")
    for symbol, operator in {"×": "*", "^": "**", "≥": ">=", ", else": " else"}.items():
        text = text.replace(symbol, operator)
    namespace = {"exp": np.exp}
    for name, formula in reversed(re.findall(r"^([yz]) = (.*)", text, re.MULTILINE)):
        namespace[name] = eval(formula, namespace)
    predicted = model.predict(pd.DataFrame({"a": [51.0], "k": ["q"]})).prediction[0]
    assert namespace["y"] == pytest.approx(predicted, rel=1e-4)


@pytest.mark.parametrize("categories", ["reference", "ordinal"])
def test_rules_use_original_units_and_category_names(frame, categories):
    y = np.where(frame.k == "q", 1000, np.where(frame.a.round() > 50, 20, 10))
    table = frame.assign(a=frame.a.round(), y=y)
    model = regstudio.train(
        table, "y", "tree", {"depth": 2}, categories=categories, transform="log"
    ).model
    rules = re.sub(r"  \(.*", "", model.rules())
    assert "    if a ≤ 50.5:\n        y = 10\n    if a > 50.5:\n        y = 20\n" in rules
    assert re.findall(r"y = (.*)", rules.split("if k is q:\n")[1])[0] == "1,000"
    with pytest.raises(regstudio.StudioError, match="linear"):
        model.equation()
