"""Export of a network as a BBTools `.bbnet` file, which has unscaled inputs and outputs."""

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_list, format_quoted_list
from regstudio.exchange.bbnet import tokens
from regstudio.exchange.bbnet.writer import (
    VERIFICATION_ROW_COUNT,
    export_layers,
    fold_input_scaling,
    fold_output_scaling,
)
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.predictors.network import NetworkPredictor, merge_member_outputs
from regstudio.prediction.preprocessing.encoder import InputColumn
from regstudio.prediction.preprocessing.numbers import NumberEncoder


def serialize_model(model: FittedModel) -> bytes:
    """Return the file. Inputs are ordered as `model.features`, and outputs as `model.targets`."""
    outputs = [
        output
        for output in model.pipeline.split_by_output().values()
        if isinstance(output, RegressionPipeline)
    ]
    networks = [
        output.predictor for output in outputs if isinstance(output.predictor, NetworkPredictor)
    ]
    if not networks:
        raise StudioError(f"A .bbnet file holds a network for numbers, not {model.record.name}.")
    _check_exportable(outputs[0], networks[0])
    (layers,) = merge_member_outputs(networks)
    first, preprocessor = networks[0], outputs[0].preprocessor

    offset, scale = np.array([(term.offset, term.scale) for term in preprocessor.terms]).T
    slope = 1 / (scale * first.scale)
    layers = fold_input_scaling(layers, slope, -offset * slope - first.center / first.scale)
    target_center, target_scale = np.array(
        [(net.target_center, net.target_scale) for net in networks]
    ).T
    layers = fold_output_scaling(layers, target_center, target_scale)

    # A model package stores no rows, so verify on random rows that span the training ranges.
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {column.name: _generate_input_values(column, rng) for column in preprocessor.inputs}
    )
    expected = np.column_stack([output.predict_points(rows) for output in outputs])
    return export_layers(layers, rows.to_numpy(), expected).data


def _check_exportable(pipeline: RegressionPipeline, network: NetworkPredictor) -> None:
    """Raise StudioError if the model uses a feature that the `.bbnet` format cannot represent."""
    non_numeric = [
        column.name for column in pipeline.preprocessor.inputs if column.kind != "number"
    ]
    encoded = [
        encoder.input.name
        for encoder in pipeline.preprocessor.encoders
        if isinstance(encoder, NumberEncoder) and not encoder.is_plain
    ]
    unknown = {
        name for layer in network.members[0].unit_activations for name in layer
    } - tokens.ACTIVATION_TOKENS.keys()
    conditions = {
        f"the activation {format_list(sorted(unknown))} (train with tanh or swish)": unknown,
        f"inputs that are not numbers (leave out {format_quoted_list(non_numeric)})": non_numeric,
        f"the encoding of {format_quoted_list(encoded)} (turn off infer_encodings)": encoded,
        "a transform of the target (train without one)": pipeline.target_transform.name != "none",
        "the members of an ensemble (use dropout for uncertainty)": len(network.members) > 1,
    }
    if reasons := [reason for reason, applies in conditions.items() if applies]:
        raise StudioError(f"A .bbnet file does not support {format_list(reasons)}.")


def _generate_input_values(column: InputColumn, rng: np.random.Generator) -> Array:
    if column.low is None or column.high is None:
        return rng.normal(size=VERIFICATION_ROW_COUNT)
    return rng.uniform(column.low, column.high, VERIFICATION_ROW_COUNT)
