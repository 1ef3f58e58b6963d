"""Time eigencurves and its peers side by side, and write the table in docs/benchmarks.md.

    python benchmarks/speed.py [--rscript PATH] [--shapes 4]

A peer that is not installed is left out.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import tempfile
import time
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA

from eigencurves import FPCA

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
SHAPES = [(100, 365), (2_000, 1_000), (200, 20_000), (100_000, 1_000)]
ALPHA, COUNT, SPLINES = 1e-5, 4, 64
FIXED_PEERS = ["fdatools", "scikit-fda", "pca.fd"]


def sines(points):
    return np.sqrt(2) * np.sin(np.outer(np.arange(COUNT) + 0.5, np.pi * points))


def simulate(kind, n, m):
    """Brownian motion or four of its eigenfunctions, in white noise."""
    rng, points = np.random.default_rng(0), np.linspace(0, 1, m)
    if kind == "rough":
        curves = rng.normal(size=(n, m)).cumsum(axis=1) / np.sqrt(m)
    else:
        curves = rng.normal(size=(n, COUNT)) / (np.pi * (np.arange(COUNT) + 0.5)) @ sines(points)
    curves += (0.3 if kind == "rough" else 0.05) * rng.normal(size=(n, m))
    return points, curves


def error(components, points):
    """The root mean squared L² distance from the true components."""
    pair = [f / np.linalg.norm(f, axis=1, keepdims=True) for f in (components, sines(points))]
    return np.sqrt(np.mean(2 - 2 * np.abs((pair[0] * pair[1]).sum(axis=1))))


def best_time(run, budget=1.5):
    """The shortest of the runs that fit in `budget` seconds, at least three, and the result."""
    # Idle BLAS threads spin for a while, and would slow whoever comes next.
    time.sleep(0.3)
    times = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def python_methods(points, curves):
    """For each method, what is timed and how to get its components on the grid."""

    def ours(alpha):
        return lambda: FPCA(COUNT, alpha=alpha, points=points).fit(curves), lambda f: f.components_

    methods = {"fixed α": ours(ALPHA), "auto": ours("auto")}
    methods["PCA"] = lambda: PCA(COUNT).fit(curves), lambda fit: fit.components_
    if find_spec("fdatools"):
        import fdatools

        def with_fdatools(penalty):
            basis = fdatools.BSpline(domain=(0.0, 1.0), n_basis=SPLINES)
            smooth = fdatools.smooth(curves.T, points, basis=basis, lam=0.0)
            return fdatools.FPCA(n=COUNT, lam=penalty).fit(smooth.fd)

        def harmonics(fit):
            return np.asarray(fit.harmonics(points)).T

        methods["fdatools"] = lambda: with_fdatools(ALPHA), harmonics
        if curves.size < 1e5:
            methods["fdatools, auto"] = lambda: with_fdatools("gcv"), harmonics
    if find_spec("skfda"):
        import skfda
        from skfda.misc.operators import LinearDifferentialOperator
        from skfda.misc.regularization import L2Regularization
        from skfda.preprocessing.dim_reduction import FPCA as Theirs
        from skfda.representation.basis import BSplineBasis

        def with_skfda():
            basis = BSplineBasis(domain_range=(0, 1), n_basis=SPLINES)
            penalty = L2Regularization(
                LinearDifferentialOperator(2), regularization_parameter=ALPHA
            )
            smooth = skfda.FDataGrid(curves, points).to_basis(basis)
            return Theirs(COUNT, regularization=penalty).fit(smooth)

        methods["scikit-fda"] = with_skfda, lambda fit: fit.components_(points)[:, :, 0]
    return methods


def r_methods(rscript, points, curves, versions):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "curves"), Path(folder, "components")
        curves.tofile(source)
        repeats = 20 if curves.size < 1e5 else 3 if curves.size < 1e7 else 1
        for method, package in [("pca.fd", "fda"), ("fpca.face", "refund")]:
            script = Path(__file__).with_name("peers.R")
            command = [rscript, script, method, source, *map(str, (*curves.shape, repeats)), target]
            output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            seconds, versions[package] = output.split()[-2:]
            yield (
                method,
                (float(seconds), error(np.fromfile(target).reshape(-1, len(points)), points)),
            )


def measure(kind, shape, rscript, versions):
    points, curves = simulate(kind, *shape)
    results = {}
    for name, (run, components) in python_methods(points, curves).items():
        seconds, fit = best_time(run)
        results[name] = seconds, error(components(fit), points)
    if rscript:
        results.update(r_methods(rscript, points, curves, versions))
    return results


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def report(results, versions):
    names = list(dict.fromkeys(name for measured in results.values() for name in measured))
    times, ratios = [], []
    for (kind, (n, m)), measured in results.items():
        case = f"{n:,} × {m:,}, {kind}"
        cells = {name: f"{1e3 * s:,.1f} ({e:.3f})" for name, (s, e) in measured.items()}
        times.append([case, *(cells.get(name, "") for name in names)])

        def ratio(ours, peers, measured=measured):
            seconds = [measured[peer][0] for peer in peers if peer in measured]
            return f"{min(seconds) / measured[ours][0]:.1f}" if seconds else ""

        pairs = [
            ("fixed α", FIXED_PEERS),
            ("fixed α", ["PCA"]),
            ("auto", ["fpca.face"]),
            ("auto", ["PCA"]),
        ]
        ratios.append([case, *(ratio(*pair) for pair in pairs)])
    header = ["Fixed α: fastest smoothing peer", "Fixed α: PCA", "Auto: fpca.face", "Auto: PCA"]
    software = ", ".join(f"{name} {number}" for name, number in versions.items())
    return "\n\n".join(
        [
            "How many times as fast eigencurves is:",
            table(["Curves × points", *header], ratios),
            "Milliseconds, with the error in brackets:",
            table(["Curves × points", *names], times),
            f"{os.cpu_count()} cores of {processor()}; {software}.",
        ]
    )


def processor():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="with fda and refund")
    parser.add_argument("--shapes", type=int, default=len(SHAPES), help="how many shapes to run")
    options = parser.parse_args()
    packages = {"numpy": "numpy", "scipy": "scipy", "scikit-learn": "sklearn"}
    packages |= {"fdatools": "fdatools", "scikit-fda": "skfda"}
    versions = {"Python": platform.python_version()}
    versions |= {name: version(name) for name, module in packages.items() if find_spec(module)}
    results = {}
    for shape in SHAPES[: options.shapes]:
        for kind in ("rough", "smooth"):
            print(f"{shape}, {kind}", flush=True)
            results[kind, shape] = measure(kind, shape, options.rscript, versions)
    text = report(results, versions)
    print(text)
    if options.shapes == len(SHAPES):
        before, _, after = PAGE.read_text(encoding="utf-8").split("<!-- speed -->")
        PAGE.write_text(f"{before}<!-- speed -->\n\n{text}\n\n<!-- speed -->{after}", "utf-8")


if __name__ == "__main__":
    main()
