"""Benchmark of `regstudio net` against BBTools' regression trainer, as whole processes.

    python tests/benchmarks/network_process.py BBTOOLS_FOLDER [--rows N] [--memory-rows N]

Both train 48 → 64 → 32 → 1 at batch 8,192 on one synthetic table. Each program is timed in each of
its modes, and the fastest modes are compared. Errors are those of the written files, on one
validation table that both receive. The memory case runs `regstudio net` alone.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import numpy as np
from markdown_table import print_header, print_row

import regstudio
from regstudio.exchange.bbnet.reader import read_bbnet

INPUT_COUNT, CHUNK_ROWS = 48, 20_000
COMMON_ARGUMENTS = ("dims=48,64,32,1", "batch=8192")


class ResourceUsage(NamedTuple):
    """Wall-clock time, CPU time and peak resident memory of a process."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int


def make_synthetic_rows(row_count: int, seed: int) -> np.ndarray:
    """Return random inputs and, last, a noisy smooth target with interactions of all inputs."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, INPUT_COUNT))
    a, b, c, d = (x @ np.random.default_rng(0).normal(size=(INPUT_COUNT, 4)) / INPUT_COUNT**0.5).T
    y = 0.4 * np.tanh(2 * a) + 0.2 * b * c + 0.3 * np.sin(d) + 0.1 * rng.normal(size=row_count)
    return np.column_stack([x, y]).round(6)


def write_table(path: Path, row_count: int, first_seed: int) -> None:
    """Write `row_count` synthetic rows in BBTools' format, with one seed per chunk."""
    with path.open("w") as file:
        file.write(f"#dims\t{INPUT_COUNT}\t1\n")
        for seed, start in enumerate(range(0, row_count, CHUNK_ROWS), first_seed):
            np.savetxt(
                file, make_synthetic_rows(min(CHUNK_ROWS, row_count - start), seed), "%.6f", "\t"
            )


def measure_process(command: list[str]) -> ResourceUsage:
    """Run `command` and return its resource usage. Exit with its output if it fails."""
    with tempfile.TemporaryFile() as log:
        start_time = time.monotonic()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - start_time, status
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return ResourceUsage(seconds, usage.ru_utime + usage.ru_stime, peak_bytes)


def build_net_command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "regstudio", "net", *arguments]


def compare_trainers(
    directory: Path, bbtools_directory: Path, row_count: int, epochs: int, seed_count: int
) -> None:
    """Print both trainers' resource usage and validation MSE, on one thread and on all cores."""
    table_path, validation_path, network_path = (
        directory / "train.tsv",
        directory / "validation.tsv",
        directory / "net.bbnet",
    )
    write_table(table_path, row_count - row_count // 10, 1_000)
    write_table(validation_path, row_count // 10, 1)
    validation = np.loadtxt(validation_path)
    arguments = [
        f"in={table_path}",
        f"valin={validation_path}",
        f"out={network_path}",
        f"epochs={epochs}",
        *COMMON_ARGUMENTS,
    ]
    bbtools_command = ["bash", str(bbtools_directory / "regressiontrainer.sh"), "-Xmx2g", "simd=t"]
    modes = {
        (program, thread_count): [*prefix, *arguments, f"threads={thread_count}"]
        for program, prefix in (
            ("BBTools, simd=t", bbtools_command),
            ("regstudio net", build_net_command()),
        )
        for thread_count in sorted({1, os.cpu_count() or 1})
    }
    print(
        f"{row_count:,} rows, {epochs} epochs; median times and mean error over {seed_count} seeds."
    )
    print_header("Program", "Threads", "Seconds", "Processor seconds", "Peak MB", "Validation MSE")
    results: dict[str, list[tuple[float, float]]] = {}
    for (program, thread_count), command in modes.items():
        usages, errors = [], []
        for seed in range(1, seed_count + 1):
            usages.append(measure_process([*command, f"seed={seed}"]))
            outputs = read_bbnet(network_path.read_bytes(), network_path.name).compute_outputs(
                validation[:, :-1]
            )
            errors.append(np.mean((outputs[:, 0] - validation[:, -1]) ** 2))
        seconds, cpu_seconds, peak_bytes = map(median, zip(*usages, strict=True))
        results.setdefault(program, []).append((seconds, mean(errors)))
        cells = (
            f"{seconds:.2f}",
            f"{cpu_seconds:.2f}",
            round(peak_bytes / 1e6),
            f"{mean(errors):.5f}",
        )
        print_row(program, thread_count, *cells)
    (bbtools_seconds, bbtools_mse), (our_seconds, our_mse) = map(min, results.values())
    print(f"\nFastest against fastest: {bbtools_seconds / our_seconds:.1f}× (target: 4×).", end=" ")
    print(f"Validation error: {our_mse / bbtools_mse - 1:+.1%} (target: at most +5%).")


def measure_memory(directory: Path, row_count: int) -> None:
    """Print the peak memory of `regstudio net` on `row_count` rows, in whole chunks only."""
    table_path = directory / "large.tsv"
    write_table(table_path, CHUNK_ROWS, 1_000)
    # Memory does not depend on the values, so one chunk is repeated.
    header, chunk = table_path.read_bytes().split(b"\n", 1)
    row_count -= row_count % CHUNK_ROWS
    with table_path.open("wb") as file:
        file.writelines([header + b"\n", *[chunk] * (row_count // CHUNK_ROWS)])
    usage = measure_process(
        build_net_command(
            f"in={table_path}", f"out={directory / 'large.bbnet'}", "epochs=2", *COMMON_ARGUMENTS
        )
    )
    print_header(
        "Rows", "File (GB)", "Epochs", "Seconds", "Peak GB (target at 5,000,000 rows: 1.2)"
    )
    size_gb, peak_gb = table_path.stat().st_size / 1e9, usage.peak_bytes / 1e9
    print_row(f"{row_count:,}", f"{size_gb:.2f}", 2, f"{usage.seconds:.1f}", f"{peak_gb:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bbtools", type=Path, help="The folder with regressiontrainer.sh.")
    parser.add_argument("--rows", type=int, default=200_000, help="0 leaves the comparison out.")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--memory-rows", type=int, default=5_000_000, help="0 leaves it out.")
    options = parser.parse_args()
    compileall.compile_dir(Path(regstudio.__file__).parent, quiet=1)  # as an installer does
    with tempfile.TemporaryDirectory() as directory:
        if options.rows:
            compare_trainers(
                Path(directory), options.bbtools, options.rows, options.epochs, options.seeds
            )
        if options.memory_rows:
            measure_memory(Path(directory), options.memory_rows)


if __name__ == "__main__":
    main()
