"""The parts of the factor model, against dense Gaussian algebra."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from eigencurves._inference.prediction import reconstruct
from eigencurves._model.banded import Bandwidth
from eigencurves._model.errors import Information
from eigencurves._model.expectation import Sums
from eigencurves._model.factors import FactorModel
from eigencurves._model.schedule import Schedule
from eigencurves._sources.batch import batches
from eigencurves._sources.sample import Sample
from eigencurves._sources.source import Chunk
from eigencurves._spaces.splines import Functions, SplineBasis
from eigencurves.inputs.forms import Gridded

GRID = np.linspace(0, 1, 21)
RNG = np.random.default_rng(0)
BASIS = SplineBasis(np.linspace(0, 1, 5))
FUNCTIONS = Functions(BASIS, RNG.normal(size=(5, BASIS.size)))
MODEL = FactorModel(
    mean=FUNCTIONS[:1],
    loadings=FUNCTIONS[1:3],
    detail=FUNCTIONS[3:],
    errors=FUNCTIONS[:0],
    nodes=GRID,
    remainder=RNG.uniform(0, 0.1, 21),
    error_variance=np.zeros(21),
    noise=0.1 + GRID,
    unshown=np.zeros((1, 1)),
    least_scale=0.0,
    noise_freedom=np.inf,
    outlier_limit=np.inf,
    freedom=np.inf,
)
VALUES = np.where(RNG.uniform(size=(9, 21)) < 0.4, RNG.normal(size=(9, 21)), np.nan)
SEEN = ~np.isnan(VALUES)
FORMS = {"grid": Gridded(GRID, VALUES), "visits": Gridded(GRID, VALUES).to_visits()}


def covariance_of(model):
    return model.factors(GRID).T @ model.factors(GRID) + np.diag(model.remainder + model.noise)


def deviance(model):
    mean, covariance = model.mean_at(GRID), covariance_of(model)
    laws = [multivariate_normal(mean[seen], covariance[seen][:, seen]) for seen in SEEN]
    logs = [law.logpdf(row[seen]) for law, row, seen in zip(laws, VALUES, SEEN, strict=True)]
    return -2 * sum(logs) - SEEN.sum() * np.log(2 * np.pi)


@pytest.mark.parametrize("form", FORMS)
def test_prediction_is_gaussian_conditioning(form):
    found, total = reconstruct(MODEL, FORMS[form], GRID, 0.95), covariance_of(MODEL)
    prior, mean = MODEL.factors(GRID).T @ MODEL.factors(GRID), MODEL.mean_at(GRID)
    for row, seen in enumerate(SEEN):
        gain = np.linalg.solve(total[seen][:, seen], prior[seen]).T
        centre = mean + gain @ (VALUES[row] - mean)[seen]
        margin = 1.959964 * np.sqrt((total - gain @ prior[seen]).diagonal())
        assert_allclose(found.observation.upper[row], centre + margin, atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_the_sums_hold_the_likelihood_and_its_gradient(form):
    schedule = Schedule(GRID, SEEN.sum(axis=0), periodic=False)
    first, *rest = (Sums.of(MODEL, MODEL.condition(b), schedule) for b in batches(FORMS[form]))
    sums, step = sum(rest, first), np.random.default_rng(1).normal(size=(3, BASIS.size))

    def moved(size):
        functions = Functions(BASIS, FUNCTIONS.coefficients[:3] + size * step)
        return deviance(replace(MODEL, mean=functions[:1], loadings=functions[1:]))

    assert sums.deviance == pytest.approx(deviance(MODEL))
    slope = -2 * np.vdot(sums.gradients, Functions(BASIS, step)(GRID))
    assert slope == pytest.approx((moved(1e-6) - moved(-1e-6)) / 2e-6, rel=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_the_information_is_fishers(form):
    shapes, total = Functions(BASIS, np.eye(BASIS.size)[:3]), covariance_of(MODEL)
    found = Information.of(MODEL, map(MODEL.condition, batches(FORMS[form])), shapes, np.eye(2, 4))
    halves = np.einsum("ks,qt->kqst", MODEL.loadings(GRID), shapes(GRID)).reshape(6, 21, 21)
    slopes, on_mean, on_loadings = halves + halves.swapaxes(1, 2), 0, 0
    for seen in SEEN:
        inverse = np.linalg.inv(total[seen][:, seen])
        products = inverse @ slopes[:, seen][:, :, seen]
        on_loadings += np.einsum("ast,bts->ab", products, products) / 2
        on_mean += shapes(GRID[seen]) @ inverse @ shapes(GRID[seen]).T
    assert_allclose(found.mean, on_mean, atol=1e-9)
    assert_allclose(found.loadings, on_loadings, atol=1e-9)


@pytest.mark.parametrize("periodic", [False, True])
def test_the_band_of_an_inverse(periodic):
    basis = SplineBasis(np.linspace(0, 1, 13), 3, periodic)
    design, bands = basis.design(np.linspace(0, 1, 50)), Bandwidth(basis)
    weights, dense = np.random.default_rng(0).uniform(1, 9, (2, 50)), design.toarray()
    inverses = bands.inverses(weights @ bands.outer(design))
    expected = [np.diag(dense @ np.linalg.solve(dense.T * w @ dense, dense.T)) for w in weights]
    assert_allclose(inverses * bands.repeats @ bands.outer(design).T, expected)


def test_a_sample_falls_in_step_with_no_order():
    curves = Gridded(GRID, np.zeros((50_000, 21)))
    rows = Sample.of(Chunk(curves), 1500).rows
    for groups in (rows % 2, rows % 7, rows % 12, rows // 5000):
        assert np.ptp(counts := np.bincount(groups)) < 0.1 * counts.mean()
