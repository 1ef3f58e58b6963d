"""Running every check in turn, and writing what they found."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from eigencurves._threads import serial_blas
from eigencurves.study.bias import check_bias
from eigencurves.study.claims import Claim, write_results
from eigencurves.study.coverage import check_coverage
from eigencurves.study.existence import check_existence
from eigencurves.study.limits import check_limits
from eigencurves.study.rates import check_best_alpha, check_rates
from eigencurves.study.simulation import Effort

FULL = Effort(draws=300, sizes=(100, 300, 1000, 3000))
QUICK = Effort(draws=40, sizes=(100, 3000))

CHECKS = {
    "Theorem 3.1: the solutions": check_existence,
    "Theorem 4.1: bias bounds": check_bias,
    "Theorem 4.2: Gaussian limits": check_limits,
    "Corollary 4.1: rates": check_rates,
    "Corollary 4.1: the best α": check_best_alpha,
    "Corollary 4.2: coverage": check_coverage,
}


def run_study(
    folder: Path, progress: Callable[[str, int, int], None], *, quick: bool = False
) -> list[Claim]:
    """Check the paper's results, and write `claims.csv`, `claims.md` and PNG figures to `folder`.

    `progress(step, done, total)` is called as each step starts, and at the end with `done` equal
    to `total`. `quick` draws far fewer samples, and so has wider tolerances. The seeds are fixed.
    """
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder. Create it first.")
    found: list[Claim | Figure] = []
    total = len(CHECKS) + 1
    with serial_blas():
        for done, (step, check) in enumerate(CHECKS.items()):
            progress(step, done, total)
            found += check(QUICK if quick else FULL, np.random.default_rng(done))
    progress("Writing the figures", total - 1, total)
    claims = [each for each in found if isinstance(each, Claim)]
    write_results(claims, [each for each in found if isinstance(each, Figure)], folder)
    progress("Done", total, total)
    return claims
