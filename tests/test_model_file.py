"""`save` and `load`."""

import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import saved_models
from planted import draw

from eigencurves import FPCA, Curves, load
from eigencurves.datasets import load_el_nino

POINTS = np.linspace(0, 1, 24, endpoint=False)
COMPLETE = draw(POINTS, n=60)
KEPT = np.random.default_rng(0).random(COMPLETE.shape)
GAPPY = np.where(KEPT < 0.9, COMPLETE, np.nan)
ROWS, COLUMNS = np.nonzero(KEPT < 0.3)
SPARSE = Curves.from_long(
    ROWS, POINTS[COLUMNS] + 0.01 * KEPT[ROWS, COLUMNS], COMPLETE[ROWS, COLUMNS]
)
FIXTURE = Path(__file__).with_name("fixtures") / "el_nino_version_1.npz"

FITS = {
    "complete": (FPCA(points=POINTS), COMPLETE),
    "unsmoothed": (FPCA(2, alpha=0, points=POINTS[::-1] ** 2), COMPLETE),
    "gappy": (FPCA(points=POINTS), GAPPY),
    "sparse": (FPCA(2), SPARSE),
    "periodic": (FPCA(points=POINTS, period=1, penalty="harmonic"), COMPLETE),
    "knots": (FPCA(3, alpha=1e-5, points=POINTS, knots=np.linspace(0, 1, 7)), COMPLETE),
    "each": (FPCA(np.int64(3), alpha="each", points=POINTS, domain=(0, 1)), COMPLETE),
    "trimmed": (FPCA(points=POINTS, domain=(0, 0.6)), GAPPY),
    "sequence": (FPCA(alpha=np.array([1e-4, 1e-6]), points=POINTS), COMPLETE),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def rewrite(path, change, source=FIXTURE):
    with np.load(source) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].item())
    change(header, arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.array(json.dumps(header).encode())})


@pytest.mark.parametrize("kind", FITS)
def test_a_loaded_model_gives_identical_results(path, kind):
    model, curves = FITS[kind]
    model.fit(curves).save(path)
    loaded = load(path)

    def results(each):
        scores, bands = each.transform(curves), each.reconstruct(SPARSE[:5], [0.1, 0.55])
        learnt = [each.components_, each.mean_, each.alpha_, each.explained_variance_ratio_]
        made = [each.inverse_transform(scores), each.eigenfunctions([0.3], 1), each.score(curves)]
        return [scores, bands.curve.lower, bands.observation.upper, *learnt, *made]

    for after, before in zip(results(loaded), results(model), strict=True):
        np.testing.assert_array_equal(after, before)
    assert loaded.summary() == model.summary()
    with pytest.raises(ValueError, match="loaded model"):
        loaded.partial_fit(COMPLETE)


def test_a_frame_is_still_matched_by_label(path):
    frame = pd.DataFrame(COMPLETE, columns=[f"band {k}" for k in range(24)])
    model = FPCA(2).fit(frame)
    model.save(path)
    loaded = load(path)
    assert loaded.feature_names_in_.tolist() == frame.columns.tolist()
    np.testing.assert_allclose(loaded.transform(frame.iloc[:, ::-1]), model.transform(frame))


def test_the_file_does_not_grow_with_the_curves(path):
    FPCA(3, points=POINTS).fit(draw(POINTS, n=5001), sample_weight=np.full(5001, 2)).save(path)
    with np.load(path, allow_pickle=False) as file:
        assert max(file[name].size for name in file) < 1000


def test_version_1_stays_readable():
    curves = load_el_nino()
    model = load(FIXTURE)
    expected = json.loads(FIXTURE.with_suffix(".json").read_text())
    np.testing.assert_allclose(model.transform(curves[47]), expected["scores"], rtol=1e-9)
    found = model.reconstruct(Curves.from_lists([[2, 5]], [[27.0, 26.0]]), [8.5])
    np.testing.assert_allclose(found.observation.upper, expected["upper"], rtol=1e-9)


def test_every_entry_is_documented(path):
    FPCA(points=POINTS).fit(GAPPY).save(path)
    manual = (Path(__file__).parents[1] / "docs" / "model-file.md").read_text("utf-8")
    with np.load(path) as file:
        names = [*file, *json.loads(file["header"].item())["values"]]
    names = {re.sub(r"\.(basis.*|coefficients)", "", name) for name in names}
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_a_newer_file_is_refused(path):
    rewrite(path, lambda header, arrays: header.update(version=3))
    with pytest.raises(ValueError, match=r"version 3.*Upgrade"):
        load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arrays: header.pop("values"),
        lambda header, arrays: arrays.pop("components.duals"),
        lambda header, arrays: arrays.update(mean=arrays["mean"][:-1]),
        lambda header, arrays: arrays.update(mean=arrays["mean"] * np.nan),
        lambda header, arrays: arrays.update(mean=arrays["mean"].astype(object)),
        lambda header, arrays: arrays.update({"predictor.loadings": np.ones((3, 5))}),
    ],
)
def test_an_altered_file_is_refused(path, change):
    rewrite(path, change)
    with pytest.raises(ValueError, match="damaged"):
        load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arrays: header["values"].pop("settings.penalty"),
        lambda header, arrays: header["values"].update({"settings.order": 3}),
        lambda header, arrays: arrays.update({"model.covariates": np.ones(3)}),
        lambda header, arrays: arrays.update({"model.noise": np.ones(3)}),
        lambda header, arrays: header.update(model="MultivariateFPCA"),
    ],
)
def test_a_missing_or_unknown_entry_is_refused(path, change):
    rewrite(path, change, FIXTURE.with_name("format_2") / "each.npz")
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_no_damage_changes_a_result_in_silence(path):
    whole, curves = FIXTURE.read_bytes(), load_el_nino()
    scores, refused = load(FIXTURE).transform(curves), 0
    flipped = [
        whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :] for at in range(0, len(whole), 173)
    ]
    for damaged in [b"", whole[:-30], pickle.dumps([1]), *flipped]:
        path.write_bytes(damaged)
        try:
            np.testing.assert_array_equal(load(path).transform(curves), scores)
        except ValueError as error:
            assert "damaged" in str(error)
            refused += 1
    assert refused > len(flipped) / 2


def test_a_failed_save_keeps_the_earlier_file(path, monkeypatch):
    path.write_text("earlier")

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        load(FIXTURE).save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize("kind", saved_models.kinds(*saved_models.training_curves()))
@pytest.mark.parametrize("folder", sorted(FIXTURE.parent.glob("format_*")), ids=lambda f: f.name)
def test_every_kind_of_model_in_every_format_gives_its_results(folder, kind, path):
    with np.load(folder / "expected.npz") as file:
        expected = dict(file)
    curves = saved_models.kinds(expected["values"], expected["chances"])[kind][1]
    load(folder / f"{kind}.npz").save(path)
    for model in (load(folder / f"{kind}.npz"), load(path)):
        for name, found in saved_models.results(model, curves).items():
            np.testing.assert_allclose(found, expected[f"{kind}.{name}"], 1e-7, 1e-9, err_msg=name)


@pytest.mark.parametrize("kind", ["complete", "knots", "gappy", "sparse"])
def test_a_model_of_format_1_still_has_its_error_bars(kind):
    with np.load(FIXTURE.with_name("format_1") / "expected.npz") as file:
        model, curves, _ = saved_models.kinds(file["values"], file["chances"])[kind]
    loaded = load(FIXTURE.with_name("format_1") / f"{kind}.npz")
    found = loaded.inference(curves).eigenvalues
    if kind != "sparse":
        with pytest.raises(ValueError, match="not the training data"):
            loaded.inference(2 * curves)
    np.testing.assert_allclose(
        found.upper, model.fit(curves).inference(curves).eigenvalues.upper, 0.1
    )
