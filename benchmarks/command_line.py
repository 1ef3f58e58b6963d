"""Time and peak memory of the command line: start-up, a report, and files read in batches.

python benchmarks/command_line.py [start] [report] [large]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

COMMAND = ["-m", "eigencurves"]
ROWS_AT_ONCE = 50_000
WIDTH = 100


def run(*arguments):
    """Seconds on the clock and of the processor, and the peak memory in MB."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def batches(n_curves):
    rng = np.random.default_rng(0)
    shapes = np.sin(np.pi * np.outer([1, 2, 3], np.linspace(0, 1, WIDTH)))
    for start in range(0, n_curves, ROWS_AT_ONCE):
        values = rng.normal(size=(ROWS_AT_ONCE, 3)) * [3, 1.5, 0.7] @ shapes
        values += rng.normal(0, 0.3, values.shape)
        frame = pl.DataFrame(values.round(4), schema=[str(k) for k in range(WIDTH)])
        yield frame.with_row_index("id", start)


def write(path, n_curves):
    if path.suffix == ".csv":
        with path.open("wb") as file:
            for place, frame in enumerate(batches(n_curves)):
                frame.write_csv(file, include_header=place == 0)
    else:
        with pq.ParquetWriter(path, next(batches(1)).to_arrow().schema) as writer:
            for frame in batches(n_curves):
                writer.write_table(frame.to_arrow())


def fit(name, n_curves):
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, name), Path(folder, "out")
        # In a process of its own, since a child's peak memory starts from its parent's.
        run(__file__, "write", path, n_curves)
        clock, processor, memory = run(*COMMAND, "fit", path, "--out", out)
        assert json.loads((out / "summary.json").read_text())["n_curves"] == n_curves
        print(
            f"{name}, {n_curves:,} curves, {path.stat().st_size / 1e6:,.0f} MB: {clock:.1f} s, "
            f"{processor:.1f} s of processor, peak {memory:,.0f} MB, "
            f"report {(out / 'report.html').stat().st_size / 1e6:.1f} MB",
            flush=True,
        )


def start():
    ours = min(run(*COMMAND, "--help")[1] for _ in range(5))
    theirs = min(run("-c", "import sklearn.base")[1] for _ in range(3))
    print(f"--help: {ours:.3f} s of processor; importing sklearn.base: {theirs:.2f} s")


def report():
    fit("curves.csv", 100_000)


def large():
    for name in ("curves.csv", "curves.parquet"):
        for n_curves in (400_000, 1_600_000):
            fit(name, n_curves)


if __name__ == "__main__":
    if sys.argv[1:2] == ["write"]:
        write(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        for part in (start, report, large):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
