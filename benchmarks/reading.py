"""Time `read_curves` against Polars, and measure the memory that `read_batches` takes.

python benchmarks/reading.py [speed|memory] [FOLDER]

The files, up to 2 GB each, go in a temporary folder, or stay in FOLDER for the next run.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from eigencurves.inputs.files import read_curves

PEAK = """
import sys
from eigencurves.inputs.files import read_batches
curves = sum(len(batch.curves) for batch in read_batches(sys.argv[1]))
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"{curves:,} curves, peak {int(peak.split()[1]) / 1000:.0f} MB")
"""


def wide(n_curves, n_points):
    values = np.random.default_rng(0).normal(size=(n_curves, n_points)).round(6)
    frame = pl.DataFrame(values, schema=[str(point) for point in range(n_points)])
    return frame.insert_column(0, pl.Series("id", [f"s{row}" for row in range(n_curves)]))


def long(n_subjects, n_visits):
    rng = np.random.default_rng(0)
    days = np.sort(rng.integers(18_000, 20_000, size=(n_subjects, n_visits)))
    columns = {
        "id": "s" + pl.Series(np.repeat(np.arange(n_subjects), n_visits)).cast(pl.String),
        "date": pl.Series(days.ravel()).cast(pl.Date),
        "value": rng.normal(size=days.size).round(6),
    }
    return pl.DataFrame(columns)


def speed(folder):
    german = {"separator": ";", "decimal_comma": True}
    cases = {
        "wide, 21,000 x 1,000": (lambda: wide(21_000, 1_000), {}),
        "wide, decimal commas": (lambda: wide(21_000, 1_000), german),
        "wide, 400,000 x 50": (lambda: wide(400_000, 50), {}),
        "wide, 1,000 x 20,000": (lambda: wide(1_000, 20_000), {}),
        "long, 7 million dated rows": (lambda: long(700_000, 10), {}),
    }
    for number, (name, (make, dialect)) in enumerate(cases.items()):
        if not (path := folder / f"speed{number}.csv").exists():
            make().write_csv(path, **dialect)
        # The best of alternating runs, in elapsed time and in processor time.
        runs = [(timed(read_curves, path), timed(pl.read_csv, path, **dialect)) for _ in range(3)]
        ours, theirs = np.min(runs, axis=0)
        ratios = ours / theirs
        print(
            f"{name}: {path.stat().st_size / 1e6:.0f} MB in {ours[0]:.2f} s, Polars "
            f"{theirs[0]:.2f} s, ratio {ratios[0]:.2f} (processor time {ratios[1]:.2f})"
        )


def timed(function, *args, **kwargs):
    elapsed, processor = time.perf_counter(), time.process_time()
    function(*args, **kwargs)
    return time.perf_counter() - elapsed, time.process_time() - processor


def memory(folder):
    piece = wide(10_000, 500)
    for copies in (4, 40):
        for suffix in ("csv", "parquet"):
            if not (path := folder / f"memory{copies}.{suffix}").exists():
                frame = pl.concat([piece] * copies, rechunk=False)
                frame.write_csv(path) if suffix == "csv" else frame.write_parquet(
                    path, row_group_size=10_000
                )
            print(f"{suffix}, {path.stat().st_size / 1e6:.0f} MB: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", PEAK, path], check=True)
    if not (path := folder / "one_group.parquet").exists():
        wide(400_000, 200).write_parquet(path, row_group_size=400_000)
    print(f"one row group, {path.stat().st_size / 1e6:.0f} MB: ", end="", flush=True)
    subprocess.run([sys.executable, "-c", PEAK, path], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        study = memory if sys.argv[1:2] == ["memory"] else speed
        study(Path(sys.argv[2] if len(sys.argv) > 2 else scratch))
