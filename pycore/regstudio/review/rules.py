"""A decision tree as if-then rules, in the units and category labels of the input columns."""

import math
from collections.abc import Callable, Iterator

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_number
from regstudio.data.columns import format_date
from regstudio.prediction.pipeline.categorical import CategoricalPipeline
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.predictors.categorical.trees import ForestClassifier
from regstudio.prediction.predictors.trees import DecisionTree, TreeNodes
from regstudio.prediction.preprocessing.categories import CategoryEncoder
from regstudio.prediction.preprocessing.dates import WEEKDAYS, DateEncoder
from regstudio.prediction.preprocessing.numbers import NumberEncoder
from regstudio.prediction.preprocessing.preprocessor import AnyEncoder, Term
from regstudio.review.equation import describe_imputations
from regstudio.review.figures import compute_input_digits


def format_rules(pipeline: AnyPipeline, target: str, max_depth: int | None = None) -> str:
    """Return the tree as nested rules. Subtrees below `max_depth` are replaced by their mean."""
    if not (tree := get_single_tree(pipeline)):
        raise StudioError("Only a single decision tree has rules.")
    nodes, describe_node = tree
    terms = [
        (encoder, term_index)
        for encoder in pipeline.preprocessor.encoders
        for term_index in range(len(encoder.list_terms()))
    ]

    def generate_lines(node: int, tree_depth: int) -> Iterator[str]:
        indent, (left, right) = "    " * tree_depth, nodes.children[2 * node : 2 * node + 2]
        value, support = describe_node(node)
        if left == node:
            yield f"{indent}{target} = {value}  ({support})"
        elif tree_depth == max_depth:
            yield f"{indent}{target} ≈ {value}  ({support}, split further)"
        else:
            encoder, term_index = terms[int(nodes.feature[node])]
            conditions = _format_split_conditions(encoder, term_index, float(nodes.threshold[node]))
            for condition, child in zip(conditions, (left, right), strict=True):
                yield f"{indent}if {condition}:"
                yield from generate_lines(child, tree_depth + 1)

    legend = list(describe_imputations(pipeline.preprocessor))
    return "\n".join([*generate_lines(nodes.roots[0], 0), *([""] if legend else []), *legend])


def get_single_tree(
    pipeline: AnyPipeline,
) -> tuple[TreeNodes, Callable[[int], tuple[str, str]]] | None:
    """Return the tree's nodes and a node formatter, or None unless the model is a single tree.

    The formatter maps a node index to its prediction and its row count or class fraction, as text.
    """
    tree = pipeline.predictor
    if isinstance(pipeline, RegressionPipeline) and isinstance(tree, DecisionTree):
        values, row_counts = (
            pipeline.target_transform.inverse_transform(tree.nodes.value),
            tree.row_counts,
        )
        return tree.nodes, lambda node: (
            format_number(values[node]),
            format_count(int(row_counts[node]), "row"),
        )
    if isinstance(pipeline, CategoricalPipeline) and isinstance(tree, ForestClassifier):
        names = [pipeline.labels.names[code] for code in tree.observed_classes]
        codes, fractions = tree.nodes.value.astype(int), tree.class_fractions.max(axis=1)
        if len(tree.nodes.roots) == 1:
            return tree.nodes, lambda node: (
                names[codes[node]],
                f"{fractions[node]:.0%} of its rows",
            )
    return None


def _format_split_conditions(
    encoder: AnyEncoder, term_index: int, threshold: float
) -> tuple[str, str]:
    """Return the conditions `term <= threshold` and `term > threshold` in the column's units."""
    name, term = encoder.input.name, encoder.list_terms()[term_index]
    value = threshold * term.scale + term.offset
    if isinstance(encoder, NumberEncoder) and term.name == f"{name}=(missing)":
        return f"{name} is not missing", f"{name} is missing"
    if isinstance(encoder, NumberEncoder) and encoder.log_floor:
        term, value = Term(name, name), math.exp(value)
    if isinstance(encoder, CategoryEncoder) and encoder.slot_effects:
        return f"{term.name} ≤ {format_number(value)}", f"{term.name} > {format_number(value)}"
    if isinstance(encoder, CategoryEncoder) and encoder.scaler:
        split_index = math.floor(value) + 1
        low, high = (
            " or ".join(slots)
            for slots in (encoder.slot_labels[:split_index], encoder.slot_labels[split_index:])
        )
        return f"{name} is {low}", f"{name} is {high}"
    if isinstance(encoder, CategoryEncoder):
        category = encoder.slot_labels[term_index + encoder.has_reference]
        return f"{name} is not {category}", f"{name} is {category}"
    if isinstance(encoder, DateEncoder) and term_index == 0:
        day = format_date(math.floor(value) if encoder.input.is_integer else value)
        return f"{name} is {day} or earlier", f"{name} is after {day}"
    if isinstance(encoder, DateEncoder) and term_index > len(encoder.fourier_terms):
        day = WEEKDAYS[encoder.weekdays[term_index - 1 - len(encoder.fourier_terms)]]
        return f"{name} is not a {day}", f"{name} is a {day}"
    threshold_text = f"{value:.{compute_input_digits(encoder.input)}g}"
    return f"{term.name} ≤ {threshold_text}", f"{term.name} > {threshold_text}"
