"""Halve and double each named constant of the statistical code, and see what moves.

python benchmarks/constants.py [number of studies] [part of a name or a path ...]

Each variant runs on a copy of the package. Beside the summary of `studies.py`, a row gives the
share of studies in which the reconstruction, the components or their bands moved by over 1%.
"""

import os
import pickle
import re
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import studies

import eigencurves

PACKAGE = Path(eigencurves.__file__).parent
FOLDERS = ("_model", "_fitting", "_solver", "_spaces", "_moments", "_inference")
CONSTANT = re.compile(r"^(_?[A-Z_]+) = ([\d.e*_-]+)$", re.MULTILINE)
FIRST_SEED = 5000


def measure(count):
    for study in map(studies.draw, range(FIRST_SEED, FIRST_SEED + count)):
        curves = eigencurves.Curves.from_long(study.ids, study.points[study.columns], study.values)
        model = eigencurves.FPCA().fit(curves)
        band = model.reconstruct(curves, points=study.points).curve
        inside = (band.lower <= study.truth) & (study.truth <= band.upper)
        bands = model.inference(curves).simultaneous
        widths = (bands.upper - bands.lower)[np.isfinite(bands.upper)]
        ratio, width = studies.error_ratio(band.estimate, study), (band.upper - band.lower).mean()
        yield ratio, inside.mean(), width, model.eigenvalues_.prod(), widths.mean()


def variant(count, file=None, old="", new=""):
    with TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(PACKAGE, Path(folder) / "eigencurves"))
        if file is not None:
            (copy / file).write_text((copy / file).read_text("utf-8").replace(old, new), "utf-8")
        environment = os.environ | {"PYTHONPATH": folder, "OMP_NUM_THREADS": "1"}
        command = [sys.executable, __file__, "--measure", str(count)]
        run = subprocess.run(command, env=environment, capture_output=True, check=False)
    return None if run.returncode else pickle.loads(run.stdout)


def changes(parts):
    for path in sorted(path for folder in FOLDERS for path in (PACKAGE / folder).glob("*.py")):
        file = path.relative_to(PACKAGE)
        for match in CONSTANT.finditer(path.read_text("utf-8")):
            name, value = match[1], eval(match[2])
            if "CELLS" not in name and any(part in f"{file} {name}" for part in parts or [""]):
                for changed in (type(value)(value / 2), 2 * value):
                    yield file, f"\n{match[0]}\n", f"\n{name} = {changed}\n"


def row(name, found, usual):
    if found is None:
        return f"| {name} | fails | | | | | |"
    moved = abs(found / usual - 1) > 0.01
    shares = (moved[:, [0, 2]].any(axis=1).mean(), moved[:, 3].mean(), moved[:, 4].mean())
    ratio, worst = np.exp(np.log(found[:, 0]).mean()), found[:, 0].max()
    figures = f"{ratio:.3f} | {worst:.2f} | {found[:, 1].mean():.1%}"
    return f"| {name} | {figures} | " + " | ".join(f"{share:.0%}" for share in shares) + " |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--measure"]:
        sys.stdout.buffer.write(pickle.dumps(np.array(list(measure(int(sys.argv[2]))))))
        raise SystemExit
    count, cases = int((sys.argv[1:] or [30])[0]), list(changes(sys.argv[2:]))
    usual = variant(count)
    print("| Constant | Error ratio | Worst | Coverage | Curves | Components | Bands |")
    print("|---" * 7 + "|", row("as they are", usual, usual), sep="\n")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, found in zip(cases, pool.map(lambda c: variant(count, *c), cases), strict=True):
            print(row(f"{case[0].stem} `{case[2].strip()}`", found, usual), flush=True)
