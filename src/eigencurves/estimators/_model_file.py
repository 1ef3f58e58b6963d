"""The model file: a zip of plain arrays with a JSON header, described in docs/model-file.md."""

import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
from sklearn.base import BaseEstimator

from eigencurves import __version__
from eigencurves._fitting.fit import Fitted
from eigencurves._fitting.sparse import predictor_of
from eigencurves._inference.prediction import Predictor
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.points import as_points

Model = TypeVar("Model", bound=BaseEstimator)

FORMAT = "eigencurves model"
VERSION = 1
MAX_BYTES = 2 * 10**9

# These describe the single curves that were fitted.
_LEFT_OUT = ("evidence", "weights")
_POINT_PARAMETERS = ("points", "domain", "knots")


def save(model: Model, path: str | os.PathLike[str], time_unit: str | None = None) -> None:
    """Write `model` to exactly `path`, which is replaced only by a whole file. `time_unit` is
    that of its points, if a file named it."""
    fitted = model._fitted
    entries = dict([*_flatten(fitted), *_flatten(predictor_of(fitted), "predictor.")])
    arrays = {name: each for name, each in entries.items() if isinstance(each, np.ndarray)}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "parameters": {
            name: as_points(each) if name in _POINT_PARAMETERS and each is not None else each
            for name, each in model.get_params().items()
        },
        "input": {
            "dated": model._dated,
            "time_unit": time_unit,
            "labels": model._labels,
            "n_features": getattr(model, "n_features_in_", None),
            "named": hasattr(model, "feature_names_in_"),
        },
        "values": {name: each for name, each in entries.items() if name not in arrays},
    }
    text = json.dumps(header, default=lambda each: np.asarray(each).tolist())
    arrays["header"] = np.array(text.encode())
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(target.parent)!r}. Create it first.")
    if target.is_dir():
        raise IsADirectoryError(f"{str(target)!r} is a folder. Give the name of a file.")
    draft = target.with_name(f".{uuid.uuid4().hex}.npz")
    try:
        with draft.open("xb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str], kind: type[Model]) -> Model:
    """The estimator of class `kind` that `save` wrote."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = _header(archive)
                if header["format"] != FORMAT:
                    raise KeyError("format")
                if header["version"] <= VERSION:
                    return _restore(header, archive, kind)
        except MemoryError:
            raise
        except Exception as error:
            # A damaged archive can fail in zipfile, zlib, json or NumPy, each in several ways.
            raise ValueError(
                f"{os.fspath(path)!r} is damaged, or is not an eigencurves model file. Copy it "
                "again, or fit and save the model again."
            ) from error
    raise ValueError(
        f"{os.fspath(path)!r} has format version {header['version']}, which is newer than this "
        f"eigencurves ({__version__}) can read. Upgrade eigencurves."
    )


def saved_time_unit(path: Path) -> str | None:
    """The `time_unit` of a file that `load` has accepted."""
    with zipfile.ZipFile(path) as archive:
        unit: str | None = _header(archive)["input"].get("time_unit")
    return unit


def model_with(model: Model, fitted: Fitted, dated: bool, labels: list[str] | None = None) -> Model:
    """Make `model` the estimator of a result that was found without its `fit`."""
    for stale in ("n_features_in_", "feature_names_in_"):
        model.__dict__.pop(stale, None)
    model.__dict__.update(_result=fitted, _batches=None, _labels=labels, _dated=dated)
    return model


def _restore(header: dict[str, Any], archive: zipfile.ZipFile, kind: type[Model]) -> Model:
    names = [name for name in archive.namelist() if name != "header.npy"]
    arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("An array is not finite.")
    entries, source = header["values"] | arrays, header["input"]
    fitted = replace(_rebuild(Fitted, entries), evidence=_rebuild(Predictor, entries, "predictor."))
    model = model_with(kind(**header["parameters"]), fitted, source["dated"], source["labels"])
    if source["n_features"] is not None:
        model.n_features_in_ = source["n_features"]
    if source["named"]:
        model.feature_names_in_ = np.array(source["labels"], dtype=object)
    _try_out(model)
    return model


def _header(archive: zipfile.ZipFile) -> Any:
    return json.loads(_read_array(archive, "header.npy").item())


def _read_array(archive: zipfile.ZipFile, name: str) -> Any:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise ValueError("It unpacks to more than any model needs.")
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is compared only at the end of a member.
        if member.read(1):
            raise ValueError(f"{name} is longer than its shape.")
    return array


def _try_out(model: Model) -> None:
    """Use every array once, so that one of the wrong shape fails now and not in later work."""
    fitted = model._fitted
    components = fitted.components
    shape = (model.n_components_, len(fitted.mean))
    if not shape == components.values.shape == components.duals.shape:
        raise ValueError("The arrays do not fit together.")
    model.summary()
    model.eigenfunctions(model.points_[:1], derivative=1)
    model.inverse_transform(model.transform(Curves.from_lists([model.points_[:1]], [[0.0]])))


def _flatten(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The arrays and scalars in nested dataclasses, under dotted names."""
    for name in (each.name for each in fields(record) if each.name not in _LEFT_OUT):
        value = getattr(record, name)
        if is_dataclass(value):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _rebuild(kind: Any, entries: Mapping[str, Any], prefix: str = "") -> Any:
    """The reverse of `_flatten`. The classes come from our annotations, never from the file."""
    hints, found = get_type_hints(kind), {}
    for name in (each.name for each in fields(kind) if each.name not in _LEFT_OUT):
        inner = [each for each in (hints[name], *get_args(hints[name])) if is_dataclass(each)]
        # A field that is newer than the file keeps its default.
        if prefix + name in entries:
            found[name] = entries[prefix + name]
        elif inner and any(entry.startswith(f"{prefix}{name}.") for entry in entries):
            found[name] = _rebuild(inner[0], entries, f"{prefix}{name}.")
    return kind(**found)
