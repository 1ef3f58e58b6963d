"""Subjects with a few visits each, drawn from known curves."""

from dataclasses import dataclass

import numpy as np
from planted import VARIANCES, waves

from eigencurves import Curves


def rising(points):
    return 2 + points + np.sin(np.pi * points)


@dataclass
class Cohort:
    ids: np.ndarray
    points: np.ndarray
    values: np.ndarray
    scores: np.ndarray

    @property
    def curves(self):
        return Curves.from_long(self.ids, self.points, self.values)


def cohort(
    n=300, visits=(3, 8), noise=0.3, seed=0, shapes=waves, variances=VARIANCES, mean=rising, at=None
):
    """Scores have exactly the planted variances. `at(rng, ids)` draws the times of the visits."""
    rng = np.random.default_rng(seed)
    ids = np.repeat(np.arange(n), rng.integers(visits[0], visits[1] + 1, n))
    points = rng.uniform(size=len(ids)) if at is None else at(rng, ids)
    points[[points.argmin(), points.argmax()]] = 0.0, 1.0
    draws = rng.normal(size=(n, len(variances)))
    scores = np.linalg.qr(draws - draws.mean(axis=0))[0] * np.sqrt(n * np.asarray(variances))
    signal = mean(points) + (scores[ids] * shapes(points).T).sum(axis=1)
    return Cohort(ids, points, signal + noise * rng.normal(size=len(ids)), scores)
