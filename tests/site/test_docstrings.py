"""The public API has complete numpydoc docstrings, whose examples run."""

import copy
import doctest
import inspect
import pydoc
import re
from annotationlib import Format, get_annotations
from functools import cached_property

import pytest

import regstudio
from regstudio.base.notes import Fix, Note
from regstudio.data.table import Table
from regstudio.interfaces.api.option_help import OPTION_SETS
from regstudio.prediction.approval.history import Approval, Standing
from regstudio.prediction.batch_prediction import Answers
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.preprocessing.labels import Labels
from regstudio.prediction.record import Record
from regstudio.review.monitoring.monitor import Monitoring
from regstudio.training.tuning.cost_estimate import CostEstimate

EXPORTS = [getattr(regstudio, name) for name in regstudio.__all__]
RESULT_CLASSES = [
    FittedModel,
    Table,
    Answers,
    Monitoring,
    Standing,
    Record,
    Labels,
    CostEstimate,
    Note,
    Fix,
]
CLASSES = [*filter(inspect.isclass, EXPORTS), *RESULT_CLASSES]
MEMBERS = {
    f"{cls.__name__}.{name}": getattr(cls, name)
    for cls in CLASSES
    for name in vars(cls)
    if not name.startswith("_") and name not in getattr(cls, "__dataclass_fields__", ())
}
PROPERTIES = [
    name for name, item in MEMBERS.items() if isinstance(item, property | cached_property)
]
FUNCTIONS = [
    item
    for item in (*EXPORTS, *MEMBERS.values())
    if inspect.isfunction(item) or inspect.ismethod(item)
]
CLASSES.append(Approval)  # Its attributes are public, and its methods internal.
NON_RAISING = {
    *("FittedModel.to_bytes", "FittedModel.description", "FittedModel.template"),
    *("Answers.summary", "Answers.csv", "Monitoring.blocks", "Monitoring.json", "Monitoring.csv"),
    *(
        "Standing.of",
        "Standing.notes",
        "Labels.encode_ranks",
        "Labels.decode_ranks",
        "Labels.format_order",
    ),
    *("Progress.report", "Progress.part"),
}


def get_name(item):
    return item.__qualname__


def parse_sections(item):
    """Return the numpydoc sections of the docstring of `item`, by title."""
    summary, *parts = re.split(r"\n\n([\w ]+)\n-{3,}\n", item.__doc__)
    assert summary.splitlines()[0].endswith("."), "the first line must be a sentence"
    return dict(zip(parts[::2], parts[1::2], strict=True))


def parse_entry_names(section):
    """Return the names of the entries that have an indented description."""
    headers = re.findall(r"^(\S.*)\n    \S", section, re.MULTILINE)
    return [name.lstrip("*") for header in headers for name in header.split(" : ")[0].split(", ")]


def run_examples(item, namespace):
    """Run the doctests of `item` in `namespace`, assert that they pass, and return the globals."""
    examples = doctest.DocTestParser().get_doctest(item.__doc__, namespace, item.__name__, None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, clear_globs=False)
    assert results.attempted
    assert not results.failed
    return examples.globs


@pytest.fixture(scope="module")
def example_namespace():
    return run_examples(regstudio, {})


@pytest.mark.parametrize("item", [*FUNCTIONS, *CLASSES], ids=get_name)
def test_examples_run(item, example_namespace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(item, example_namespace | {"rng": copy.deepcopy(example_namespace["rng"])})


@pytest.mark.parametrize("function", FUNCTIONS, ids=get_name)
def test_function_documents_parameters_result_and_errors(function):
    sections = parse_sections(function)
    signature = inspect.signature(function, annotation_format=Format.STRING)
    assert inspect.signature(function).parameters.keys() == signature.parameters.keys()
    expected = [name for name in signature.parameters if name != "self"]
    assert parse_entry_names(sections.get("Parameters", "")) == expected
    assert ("Returns" in sections) == (signature.return_annotation != "None")
    assert ("Raises" in sections) == (get_name(function) not in NON_RAISING)


@pytest.mark.parametrize("cls", CLASSES, ids=get_name)
def test_class_documents_its_fields(cls):
    sections = parse_sections(cls)
    parameters = inspect.signature(cls, annotation_format=Format.FORWARDREF).parameters
    actual = parse_entry_names(sections.get("Attributes") or sections["Parameters"])
    assert set(actual) == {name for name in parameters if not name.startswith("_")}


def test_properties_have_docstrings():
    assert "FittedModel.id" in PROPERTIES
    assert [name for name in PROPERTIES if not MEMBERS[name].__doc__] == []


@pytest.mark.parametrize("function", FUNCTIONS, ids=get_name)
def test_typed_options_and_documented_options_agree(function):
    annotations = " ".join(get_annotations(function, format=Format.STRING).values())
    option_sets = [option_set for option_set in OPTION_SETS if function in option_set.functions]
    assert re.findall(r"Unpack\[(\w+)]", annotations) == [s.type_name for s in option_sets]
    expected = [field.name for option_set in option_sets for field in option_set.list_fields()]
    assert parse_entry_names(parse_sections(function).get("Other Parameters", "")) == expected


def test_help_of_train_lists_every_recipe_option(example_namespace):
    text = pydoc.render_doc(regstudio.train, renderer=pydoc.plaintext)
    recipe = example_namespace["model"].record.recipe
    assert [name for name in recipe if f" {name} : " not in text] == []
    assert "seed : int, default=1\n        Seed. The same seed gives" in text
