"""Mutation fuzzer for the packages and projects in a directory, under memory and CPU limits.

    python mutations.py DIRECTORY [FRACTION [SEED]]

Prints the mutations that result in neither a StudioError nor a usable model.
FRACTION is the fraction of edits to try.
"""

import copy
import io
import json
import random
import resource
import signal
import sys
import traceback
import warnings
import zipfile
import zlib
from collections import Counter
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from msgspec.structs import force_setattr

from regstudio import Model, StudioError
from regstudio.base.memory import Device, use_device
from regstudio.interfaces.bridge import project_file
from regstudio.interfaces.bridge.cards import build_card
from regstudio.prediction.novelty.detectors import ClusterDetector
from regstudio.prediction.package import archive, format_1, self_test, serialization
from regstudio.prediction.package.parts import from_parts, to_parts
from regstudio.prediction.predictors.blend import Blend
from regstudio.prediction.predictors.gp import GaussianProcess
from regstudio.prediction.predictors.network import NetworkPredictor
from regstudio.prediction.predictors.trees import ForestPredictor
from regstudio.review import SECTIONS
from regstudio.review.sections import build_section

DEVICE = Device("phone", 200_000_000)
# Address space on top of the loaded libraries. Generating the mutated files also uses part of it.
MAX_BYTES = 3 * DEVICE.memory_budget
TIMEOUT_SECONDS = 20  # CPU time per file; a valid file takes about 1% of this
DELETED = object()
DEEP_NESTING = "\0deep"  # placeholder for nesting too deep for json.dumps


def mutate_value(value):
    """Yield replacements for the JSON `value` that differ in type, sign, magnitude or length."""
    yield from (DELETED, None, "text", 7, [], {}, DEEP_NESTING)
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield from (0, -value or -1, value + 1, value * 1000, 10**9, 10**400, 1e300, -1e300, 1e-300)
    elif isinstance(value, str):
        yield from ("", "{0}" + value * 300)
    elif isinstance(value, list) and value:
        yield from (value[:-1], value + value[-1:], value[::-1], value * (3000 // len(value)))
    elif isinstance(value, dict):
        yield value | {"more": next(iter(value.values()), 1)}


def mutate_array(array):
    """Yield replacements for `array` that differ in shape, dtype, order or values."""
    yield from (array[:0], array[:-1], array[::-1], array[None], array.T, array.ravel()[0])
    yield from (array.astype(dtype) for dtype in ("int8", "uint8", "bool", "float32", "int64"))
    yield from (array * 0, array * 0 + 1, -array.astype(float), array + 1, array * 1e300)
    yield np.tile(array, (max(1, 200_000 // array.size),) + (1,) * (array.ndim - 1))


def walk_json(value, path=(), label=""):
    """Yield (path, label, value) for each JSON node. A field has the same label in every file."""
    yield path, label, value
    if isinstance(value, dict):
        tag = "".join(value[key] for key in ("form", "type", "method") if key in value)
        for key, item in value.items():
            yield from walk_json(item, (*path, key), f"{tag or label}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk_json(item, (*path, index), f"{label}[]")


def replace_node(value, path, mutant):
    """Return a copy of `value` with the node at `path` replaced, or removed if DELETED."""
    if not path:
        return mutant
    value = value.copy()
    value[path[0]] = replace_node(value[path[0]], path[1:], mutant)
    if value[path[0]] is DELETED:
        del value[path[0]]
    return value


def encode_json(tree):
    """Serialize `tree`, expanding DEEP_NESTING to 100,000 nested arrays."""
    text = json.dumps(None if tree is DELETED else tree)
    return text.replace(json.dumps(DEEP_NESTING), "[" * 100_000 + "]" * 100_000).encode()


def mutate_parts(parts, visited, is_sampled):
    """Yield (mutation name, edited parts) for each field and array not in `visited`."""
    for name in (name for name in parts if name.endswith(".json")):
        tree = json.loads(parts[name])
        for path, label, value in walk_json(tree, label=name):
            if label in visited:
                continue
            visited.add(label)
            for mutant in filter(is_sampled, mutate_value(value)):
                yield (
                    f"{label} = {mutant!r:.40}",
                    {name: encode_json(replace_node(tree, path, mutant))},
                )
            if isinstance(value, dict) and "dtype" in value and parts[value["part"]]:
                array = np.frombuffer(parts[value["part"]], value["dtype"]).reshape(value["shape"])
                for index, mutant in enumerate(mutate_array(array)):
                    if is_sampled(mutant):
                        reference = value | {"dtype": mutant.dtype.name, "shape": mutant.shape}
                        text = encode_json(replace_node(tree, path, reference))
                        yield (
                            f"{label}: change {index}",
                            {name: text, value["part"]: mutant.tobytes()},
                        )


def repack_archive(manifest, parts, cls):
    """Pack `parts` with valid hashes and, if the edited model runs, a regenerated self-test."""
    if "model.json" not in parts:
        return archive.pack_archive(manifest.id, manifest.disclosed_data, parts, manifest.format)
    if serialization.compute_model_id(parts) != manifest.id:
        parts.pop("approval.json", None)
        with suppress(Exception):  # loading the package will hit the same error
            converted = format_1.convert_parts(parts) if manifest.format == 1 else parts
            parts |= to_parts(
                "self-test", self_test.create_self_test(from_parts("model", converted, cls))
            )
    return archive.pack_archive(
        serialization.compute_model_id(parts), manifest.disclosed_data, parts, manifest.format
    )


def corrupt_archive(data, rng, flip_count):
    """Yield (mutation name, corrupted archive) without recomputing any hash."""
    for trial in range(flip_count):
        flipped = bytearray(data)
        # Half of the flips hit the trailing zip central directory, which no hash covers.
        flipped[-rng.randrange(1, len(data) if trial % 2 else 500)] ^= 1 << rng.randrange(8)
        yield "a flipped bit", bytes(flipped)
    for length in (0, 2, len(data) - 1, *rng.sample(range(len(data)), 3)):
        yield "truncated", data[:length]
    header, parts = archive.read_archive(data)
    for first, second in (rng.sample(sorted(parts), 2) for _ in range(3)):
        swapped = parts | {first: parts[second], second: parts[first]}
        yield "swapped parts", archive.write_archive(header.text, swapped)
    for path, label, value in walk_json(json.loads(header.text), label="manifest"):
        if len(path) < 2:
            for mutant in mutate_value(value):
                if rng.random() < flip_count / 200:
                    text = encode_json(replace_node(json.loads(header.text), path, mutant))
                    yield f"{label} = {mutant!r:.40}", archive.write_archive(text, parts)


@cache
def compress_zeros():
    """Return a raw deflate stream of 96 * 2**24 zero bytes."""
    compressor = zlib.compressobj(wbits=-15)
    block = compressor.compress(bytes(2**24)) + compressor.flush(zlib.Z_FULL_FLUSH)
    return block * 96 + compressor.flush()


def make_zip_bombs(data):
    """Yield archives with a 1.6 GB part, declared with its true size and with a false one."""
    header, parts = archive.read_archive(data)
    name = max(parts)
    buffer = io.BytesIO(
        archive.write_archive(header.text, {k: v for k, v in parts.items() if k != name})
    )
    with zipfile.ZipFile(buffer, "a") as zip_file:
        zip_file.writestr(name, compress_zeros())
    bomb = bytearray(buffer.getvalue())
    entry_offset = bomb.rindex(b"PK\1\2")
    bomb[entry_offset + 10] = zipfile.ZIP_DEFLATED
    for size in (96 * 2**24, len(parts[name])):
        bomb[entry_offset + 24 : entry_offset + 28] = size.to_bytes(4, "little")
        yield "a decompression bomb", bytes(bomb)


def inflate_pipeline(model):
    """Yield pipelines that compress well but need excessive time or memory to predict."""
    predictor, zeros = model.pipeline.predictor, partial(np.zeros, dtype=np.float32)
    preprocessor, term_count = model.pipeline.preprocessor, len(model.pipeline.preprocessor.terms)

    def edit_predictor(**changes):
        return force_replace(model.pipeline, predictor=force_replace(predictor, **changes))

    def make_members(*widths):
        matrices = tuple(
            zeros((n_in + 1, n_out)) for n_in, n_out in pairwise([term_count, *widths, 1])
        )
        return (force_replace(predictor.members[0], matrices=matrices, activation="relu"),)

    if type(predictor) is NetworkPredictor:
        yield "members", edit_predictor(members=predictor.members * 500)
        yield "passes", edit_predictor(dropout_masks=np.tile(predictor.dropout_masks, (20_000, 1)))
        yield (
            "layers",
            edit_predictor(
                members=make_members(*[1] * 4000), dropout_masks=np.ones((300, 4000), np.uint8)
            ),
        )
        yield (
            "masks",
            edit_predictor(
                members=make_members(150_000), dropout_masks=np.ones((300, 150_000), np.uint8)
            ),
        )
    if type(predictor) is GaussianProcess:
        yield (
            "kernel rows",
            edit_predictor(training_rows=zeros((200_000, term_count)), weights=zeros(200_000)),
        )
    if type(predictor) is Blend:
        yield (
            "parts",
            edit_predictor(components=predictor.components[:1] * 200, weights=np.ones(200)),
        )
    if type(predictor) is ForestPredictor:
        yield (
            "trees",
            edit_predictor(nodes=force_replace(predictor.nodes, roots=np.zeros(10**7, np.int32))),
        )
        novelty, cluster_count = model.pipeline.novelty, 10**6
        n = len(novelty.term_indices)
        detector = ClusterDetector(0.0, zeros((1, n)), zeros((1, n, n)), zeros(1))
        arrays = {
            name: getattr(detector, name).repeat(cluster_count, axis=0)
            for name in detector.__struct_fields__[1:]
        }
        novelty = force_replace(novelty, detector=force_replace(detector, threshold=-1.0, **arrays))
        yield "clusters", force_replace(model.pipeline, novelty=novelty)
        *other_encoders, encoder = preprocessor.encoders
        renamed_input = force_replace(encoder.input, name="x" * 500_000)
        encoder = force_replace(
            encoder, input=renamed_input, slots=("s",) * 9000, slot_fractions=(0.0,) * 9000
        )
        preprocessor = force_replace(preprocessor, encoders=(*other_encoders, encoder))
        yield "term names", force_replace(model.pipeline, preprocessor=preprocessor)


def force_replace(struct, **changes):
    """Return a copy of the frozen `struct` with `changes` applied, skipping validation."""
    struct = copy.copy(struct)
    for name, value in changes.items():
        force_setattr(struct, name, value)
    return struct


def load_models(data, suffix):
    """Return the models in the package or project file `data`."""
    if suffix == ".rsproject":
        return list(project_file.load_models(*project_file.parse_project(data)))
    return [Model.from_bytes(data)]


def exercise_model(model, rows):
    """Run each operation that needs no training table. Only StudioError may be raised."""
    operations = [lambda name=name: build_section(model, None, name) for name in SECTIONS]
    operations += [lambda: build_card(model), lambda: model.amended(name="Copy").to_bytes()]
    operations += [lambda: model.answer(rows).csv(), lambda: model.export("formula")]
    for operation in operations:
        with suppress(StudioError):
            operation()


def run_trial(data, suffix, rows, expected, may_differ):
    """Load and exercise the models in `data`, and return "refused" or "opened"."""
    try:
        models = load_models(data, suffix)
    except StudioError:
        return "refused"
    for model in models:
        exercise_model(model, rows)
        if model.id in expected:
            pd.testing.assert_frame_equal(model.predict(rows), expected[model.id])
        else:
            assert may_differ, "Corrupted file loaded with an unexpected model id"
    return "opened"


def generate_trials(data, model, fraction, rng, visited):
    """Yield (mutation name, mutated file, whether it may validly load as a different model)."""
    for mutation, corrupted in (
        *corrupt_archive(data, rng, 10 + int(200 * fraction)),
        *make_zip_bombs(data),
    ):
        yield mutation, corrupted, False
    (manifest, parts), cls = archive.unpack_archive(data), type(model.pipeline)
    packages = [(manifest, parts, ())]
    if "model.json" in parts:  # also mutate it in the current format, which `to_parts` writes
        large_edits = (
            (f"many {mutation}", to_parts("model", pipeline))
            for mutation, pipeline in inflate_pipeline(model)
        )
        packages.append(
            (*archive.unpack_archive(Model(model.pipeline, model.record).to_bytes()), large_edits)
        )
    for manifest, parts, large_edits in packages:
        for mutation, edited_parts in chain(
            mutate_parts(parts, visited, lambda _: rng.random() < fraction), large_edits
        ):
            signal.setitimer(signal.ITIMER_PROF, TIMEOUT_SECONDS)
            yield mutation, repack_archive(manifest, parts | edited_parts, cls), True


def raise_timeout(*_):
    raise SystemError(f"Trial exceeded {TIMEOUT_SECONDS} s of CPU time")


def main(directory, fraction="1", seed="0"):
    """Run the trials on each file in `directory` and print the counts and failures as JSON."""
    for library in ("scipy.linalg", "scipy.special", "scipy.spatial"):
        import_module(library)
    memory_limit = psutil.Process().memory_info().vms + MAX_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (memory_limit, memory_limit))
    signal.signal(signal.SIGPROF, raise_timeout)
    warnings.simplefilter("ignore", RuntimeWarning)
    rng, visited, counts, failures = random.Random(seed), set(), Counter(), {}
    rows = pd.read_csv(Path(directory) / "rows.csv")
    for file in sorted(Path(directory).glob("*.rs*")):
        data = file.read_bytes()
        models = load_models(data, file.suffix)
        expected = {model.id: model.predict(rows) for model in models}
        for mutation, mutated, may_differ in generate_trials(
            data, models[0], float(fraction), rng, visited
        ):
            signal.setitimer(signal.ITIMER_PROF, TIMEOUT_SECONDS)
            try:
                counts[run_trial(mutated, file.suffix, rows, expected, may_differ)] += 1
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                frame = [frame for frame in frames if "site-packages" not in frame.filename][-1]
                location = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
                failures.setdefault(location, []).append(f"{file.name}: {mutation}: {error!s:.60}")
    print(json.dumps({"counts": counts, "faults": failures}, indent=1))


if __name__ == "__main__":
    with use_device(DEVICE):
        main(*sys.argv[1:])
