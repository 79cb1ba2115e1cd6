"""Import of BBTools networks. The format has no column names, so `#dims` table names are used."""

import re
import zlib
from contextlib import suppress

import numpy as np

from regstudio.data.dims import DimsHeader
from regstudio.exchange.bbnet.reader import read_bbnet
from regstudio.exchange.importers.imported_model import build_imported_model
from regstudio.prediction.multi_output import PipelineAndRecord, merge_outputs
from regstudio.prediction.predictors.network import NetworkPredictor, count_parameters
from regstudio.prediction.preprocessing.encoder import InputColumn
from regstudio.prediction.preprocessing.numbers import NumberEncoder
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.scaling import Scaler
from regstudio.prediction.preprocessing.target import TargetTransform
from regstudio.prediction.record import SourceTable

PROGRAM = "BBTools"
_HEADER_PATTERN = re.compile(rb"\s*(?:#.*\n\s*){0,1000}?#(?:#bbnet|concise)\b")


def matches_format(data: bytes) -> bool:
    with suppress(zlib.error):  # raised if `data` is not gzipped
        data = zlib.decompressobj(wbits=31).decompress(data, 2**16) or data
    return bool(_HEADER_PATTERN.match(data))


def read_model(data: bytes) -> PipelineAndRecord:
    layers = read_bbnet(data, "the network")
    input_count, *_, output_count = widths = layers.widths
    names = DimsHeader(input_count, output_count).column_names
    encoders = (
        NumberEncoder(
            input=InputColumn(name=name, kind="number", typical=0.0),
            fill_value=0.0,
            scaler=Scaler(),
        )
        for name in names[:input_count]
    )
    preprocessor = Preprocessor(encoders=tuple(encoders))
    facts = {"layers": " → ".join(map(str, widths)), "parameters": count_parameters(widths)}
    return merge_outputs(
        [
            build_imported_model(
                PROGRAM,
                preprocessor,
                TargetTransform(),
                NetworkPredictor(
                    (layers.select_output(index),),
                    np.zeros(input_count),
                    np.ones(input_count),
                    0.0,
                    1.0,
                    0.0,
                ),
                family="Neural network",
                target=target,
                origin=SourceTable("a table that the file does not name", "", 0),
                fitted_row_count=0,
                facts=facts,
            )
            for index, target in enumerate(names[input_count:])
        ]
    )
