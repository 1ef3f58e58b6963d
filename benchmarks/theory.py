"""The figures of docs/theory.md: errors against exact Brownian answers, and plug-in accuracy."""

import json
import os
import time
from pathlib import Path

import numpy as np

from eigencurves import FPCA, theory

KNOWN = (np.minimum, (0, 1))
POINTS = np.linspace(0, 1, 101)


def against_exact():
    path = Path(os.environ["EIGENCURVES_DATA"]).parent / "brownian_exact.json"
    exact, errors, times = json.loads(path.read_text()), [], []
    for case in exact["cases"]:
        start = time.process_time()
        found = theory.population_components(*KNOWN, n_components=4, alpha=case["alpha"])
        times.append(time.process_time() - start)
        shapes = found.eigenfunctions(exact["points"]) - case["eigenfunctions"]
        errors.append([abs(found.eigenvalues / case["eigenvalues"] - 1).max(), abs(shapes).max()])
    limits = [
        theory.bias_bounds(*KNOWN, n_components=int(count), alpha=0).alpha_0 / alpha_0 - 1
        for count, alpha_0 in exact["alpha_0"].items()
    ]
    values, shapes = np.max(errors, axis=0)
    print(f"eigenvalues {values:.0e}, eigenfunctions {shapes:.0e}, α₀ {max(np.abs(limits)):.0e}")
    print(f"{np.median(times):.2f} s a call")


def plug_in(n_curves, noise):
    """Medians over 50 default fits of three components."""
    ratios = []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        curves = theory.brownian_motion().sample(n_curves, POINTS, rng)
        model = FPCA(3, points=POINTS).fit(curves + noise * rng.normal(size=curves.shape))
        found = model.bias_bounds()
        truth = theory.bias_bounds(*KNOWN, n_components=3, alpha=model.alpha_)
        ratios.append(
            [
                *found.roughness / truth.roughness,
                found.alpha_0 / truth.alpha_0,
                found.eigenvalue[-1] / truth.eigenvalue[-1],
            ]
        )
    print(f"n = {n_curves}, noise {noise}:", np.round(np.median(ratios, axis=0), 2))


if __name__ == "__main__":
    against_exact()
    print("Estimate over truth: L₁, L₂, L₃, α₀, the bound on λ₃")
    for n_curves in (100, 2000):
        for noise in (0, 0.3):
            plug_in(n_curves, noise)
