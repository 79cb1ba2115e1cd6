"""The worker's runtime: Pyodide and the libraries, as compressed bundles in load order.

web/runtime.js reads the output.
"""

import gzip
import json
import sys
from collections.abc import Callable
from compression import zstd
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import regstudio
from regstudio.base.edition import BUILD_INFO_FILE, NUMERIC_LIBRARIES
from regstudio.exchange.exporters.embedding import SOURCES_MODULE
from regstudio_site import bytecode, pins, pruning
from regstudio_site.cache import compute_fingerprint, compute_sha256, get_or_create
from regstudio_site.downloads import (
    fetch_npm_package,
    fetch_wheel,
    get_locked_pin,
    load_pyodide_lock,
)
from regstudio_site.editions import STUDIO_EDITION, Edition
from regstudio_site.files import Files, prefix_paths, read_directory, read_zip, to_zip
from regstudio_site.pins import Pin
from regstudio_site.stages import Stage, list_stages

CORE_DIRECTORY = Path(regstudio.__file__).parent
IN_WORKER_PATH = Path(__file__).with_name("in_worker.py")


def build_runtime_files(edition: Edition = STUDIO_EDITION) -> Files:
    """Return the Pyodide loader, the bundles of `edition` and index.json, which lists them."""
    pyodide = fetch_npm_package(pins.PYODIDE)
    # Named .js because many servers have no media type for .mjs.
    files = {"pyodide.js": pyodide["pyodide.mjs"], "pyodide.asm.js": pyodide["pyodide.asm.mjs"]}

    def add_file(name: str, content: bytes) -> dict[str, object]:
        # Not .gz, which some servers would decode in transit. The hash is for HTTP cache busting.
        file_name = f"{name}-{compute_sha256(content)[:12]}.bin"
        files[file_name] = content
        return {"file": file_name, "size": len(content)}

    # These two use gzip, which browsers decompress. Bundles loaded once Python runs use Zstandard.
    stdlib = _build_with_cache(
        "the standard library", IN_WORKER_PATH.read_text(), lambda: _compress_gzip(_build_stdlib())
    )
    wasm = _build_with_cache(
        "the interpreter", "", lambda: _compress_gzip(pyodide["pyodide.asm.wasm"])
    )
    compiled_stdlib = gzip.decompress(stdlib)
    with ThreadPoolExecutor(2) as pool:
        futures = {
            stage.name: pool.submit(_build_stage_bundle, stage, compiled_stdlib)
            for stage in list_stages(edition)
        }
    bundles = {name: [add_file(name, future.result())] for name, future in futures.items()}
    bundles["tables"].append(add_file("core", _build_core_bundle(edition, compiled_stdlib)))
    if "sources" in bundles:
        bundles["sources"].append(add_file("core-sources", _build_source_bundle()))
    stage_index = {
        stage.name: {
            "needs": stage.required_stage,
            "modules": stage.modules,
            "bundles": bundles[stage.name],
            "wheels": [_format_wheel_name(pin) for pin in stage.installed_wheels],
        }
        for stage in list_stages(edition)
    }
    index = {
        "lock": {"info": load_pyodide_lock()["info"], "packages": {}},
        "interpreter": {
            "pyodide.asm.wasm": add_file("interpreter", wasm),
            "python_stdlib.zip": add_file("stdlib", stdlib),
        },
        "stages": stage_index,
    }
    return files | {"index.json": json.dumps(index, indent=1).encode()}


def _read_stdlib_sources() -> Files:
    return read_zip(fetch_npm_package(pins.PYODIDE)["python_stdlib.zip"])


def _build_stdlib() -> bytes:
    """Return a zip archive of the pruned and compiled standard library, with in_worker.py."""
    sources = pruning.prune_files(_read_stdlib_sources()) | {
        IN_WORKER_PATH.name: IN_WORKER_PATH.read_bytes()
    }
    return to_zip(bytecode.compile_sources(sources, keep_asserts=False))


def _build_stage_bundle(stage: Stage, stdlib: bytes) -> bytes:
    """Return the bundle with the pruned and compiled libraries and the wheels of `stage`."""

    def build_bundle() -> bytes:
        sources: Files = {}
        for pin in stage.libraries:
            sources |= pruning.prune_files(read_zip(fetch_wheel(pin)))
        if stage.name == "scipy":
            sources |= pruning.select_scipy_dependencies(
                _read_stdlib_sources() | read_zip(fetch_wheel(get_locked_pin("numpy")))
            )
        # Repack the wheels uncompressed, because the bundle's compression ratio is higher.
        wheels = {
            _format_wheel_name(pin): to_zip(read_zip(fetch_wheel(pin)))
            for pin in stage.installed_wheels
        }
        return _pack_bundle(
            bytecode.compile_sources(sources, keep_asserts=False, stdlib=stdlib) | wheels
        )

    return _build_with_cache(f"the {stage.name} stage", repr(stage), build_bundle)


def collect_core_files(edition: Edition) -> Files:
    """Return the files of the regstudio package that `edition` ships, with the build info."""
    build_info = {
        "edition": edition.name,
        "libraries": {name: get_locked_pin(name).version for name in NUMERIC_LIBRARIES},
    }
    files = {
        name: data
        for name, data in read_directory(CORE_DIRECTORY).items()
        if not name.endswith(".pyi")
    }
    core = prefix_paths("regstudio", files | {BUILD_INFO_FILE: json.dumps(build_info).encode()})
    return edition.select_files(core)


def _build_core_bundle(edition: Edition, stdlib: bytes) -> bytes:
    """Return the bundle with the compiled regstudio package."""
    sources = collect_core_files(edition)
    return _build_with_cache(
        "the core",
        compute_fingerprint(sources),
        lambda: _pack_bundle(bytecode.compile_sources(sources, keep_asserts=True, stdlib=stdlib)),
    )


def _build_source_bundle() -> bytes:
    """Return the bundle of module sources that an exported Python file can embed."""
    from regstudio.exchange.exporters.script import collect_exportable_sources

    files = {f"{SOURCES_MODULE}.py": f"SOURCES = {collect_exportable_sources()!r}".encode()}
    return _build_with_cache(
        "the core's sources", compute_fingerprint(files), lambda: _pack_bundle(files)
    )


def _format_wheel_name(pin: Pin) -> str:
    abi = "cp" + pins.WASM_PYTHON.replace(".", "")
    return f"{pin.name.replace('-', '_')}-{pin.version}-{abi}-{abi}-{pins.WASM_PLATFORM}.whl"


def _pack_bundle(files: Files) -> bytes:
    """Return a Zstandard frame of a JSON line of (name, size) pairs, then the file contents."""
    # Grouping files by suffix improves the compression ratio.
    names = sorted(files, key=lambda name: (Path(name).suffix, name))
    sizes = json.dumps([(name, len(files[name])) for name in names])
    options: dict[int, int] = {
        zstd.CompressionParameter.compression_level: 18,
        zstd.CompressionParameter.window_log: 24,  # The worker's heap must hold this 16 MB window.
        zstd.CompressionParameter.checksum_flag: 1,
    }
    content = b"".join([sizes.encode(), b"\n", *(files[name] for name in names)])
    return zstd.compress(content, options=options)


def _compress_gzip(content: bytes) -> bytes:
    return gzip.compress(content, mtime=0)


def _build_with_cache(title: str, inputs: str, build: Callable[[], bytes]) -> bytes:
    """Return `build()`, cached until `inputs`, the Pyodide pin or the builder's code changes."""
    builder_paths = (__file__, pruning.__file__, bytecode.__file__, bytecode.COMPILE_SCRIPT)
    key = compute_fingerprint(
        {Path(path).name: Path(path).read_bytes() for path in builder_paths}
        | {title: (pins.PYODIDE.sha256 + inputs).encode()}
    )

    def log_and_build() -> bytes:
        sys.stderr.write(f"Packing {title}\n")
        return build()

    return get_or_create(key, log_and_build)
