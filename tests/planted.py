"""Curves with known components, and the independent arithmetic to check fits against."""

import numpy as np

VARIANCES = np.array([1.0, 0.3, 0.09])


def trapezoid(points):
    steps = np.diff(points)
    return (np.r_[steps, 0.0] + np.r_[0.0, steps]) / 2


def waves(points):
    angle = 2 * np.pi * points
    return np.sqrt(2) * np.array([np.sin(angle), np.cos(angle), np.sin(2 * angle)])


def draw(points, n=150, noise=0.3, seed=0, shapes=waves, variances=VARIANCES):
    """Curves whose scores have exactly the planted variances and no correlation."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(n, len(variances)))
    if n > len(variances):
        scores = np.linalg.qr(scores - scores.mean(axis=0))[0] * np.sqrt(n)
    signal = (scores * np.sqrt(variances)) @ shapes(points)
    return 2 + points + signal + noise * rng.normal(size=signal.shape)


def brownian(points, n=100, seed=0):
    steps = np.random.default_rng(seed).normal(size=(n, len(points)))
    return (steps * np.sqrt(np.diff(points, prepend=0))).cumsum(axis=1)


def distance(first, second, points):
    """The largest L² distance between matching rows, ignoring their scales and signs."""
    weights = trapezoid(points)
    first, second = (f / np.sqrt(f**2 @ weights)[:, None] for f in (first, second))
    signs = np.sign((first * second) @ weights)[:, None]
    return np.sqrt((first - signs * second) ** 2 @ weights).max()


def weighted_pca(curves, points, count):
    root = np.sqrt(trapezoid(points))
    _, singular, rows = np.linalg.svd((curves - curves.mean(axis=0)) * root, full_matrices=False)
    return singular[:count] ** 2 / len(curves), rows[:count] / root
