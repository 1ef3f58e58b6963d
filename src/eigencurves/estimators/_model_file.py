"""The model file: a zip of plain arrays with a JSON header, described in docs/model-file.md."""

import json
import os
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eigencurves import __version__
from eigencurves._fitting.fit import Fit
from eigencurves._inference.prediction import reconstruct
from eigencurves.estimators._migrations import MIGRATIONS
from eigencurves.estimators._record import from_record, to_record
from eigencurves.estimators._summary import summarise
from eigencurves.estimators._validation import Layout
from eigencurves.inputs.forms import Gridded
from eigencurves.inputs.points import as_points

FORMAT = "eigencurves model"
VERSION = 2
MAX_BYTES = 2 * 10**9

_POINT_PARAMETERS = ("points", "domain", "knots")


@dataclass(frozen=True, eq=False)
class Saved:
    """An estimator's `parameters` and results. `time_unit` is that of its points, if a file named
    it."""

    parameters: dict[str, Any]
    fit: Fit
    layout: Layout
    time_unit: str | None = None


def save(saved: Saved, path: str | os.PathLike[str]) -> None:
    """Write to exactly `path`, which is replaced only by a whole file."""
    entries, layout = to_record(saved.fit), saved.layout
    arrays = {name: each for name, each in entries.items() if isinstance(each, np.ndarray)}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "model": "FPCA",
        "written_by": __version__,
        "parameters": {
            name: as_points(each) if name in _POINT_PARAMETERS and each is not None else each
            for name, each in saved.parameters.items()
        },
        "input": {
            "dated": layout.dated,
            "time_unit": saved.time_unit,
            "labels": layout.labels,
            "n_features": layout.n_features,
            "named": layout.named,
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


def load(path: str | os.PathLike[str]) -> Saved:
    """What `save` wrote, in this format or an earlier one."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(_read_array(archive, "header.npy").item())
                if header["format"] != FORMAT:
                    raise KeyError("format")
                if header["version"] <= VERSION:
                    return _restore(header, archive)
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


def _restore(header: dict[str, Any], archive: zipfile.ZipFile) -> Saved:
    names = [name for name in archive.namelist() if name != "header.npy"]
    arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("An array is not finite.")
    if header["version"] > 1 and header["model"] != "FPCA":
        raise KeyError("model")
    record, source = header["values"] | arrays, header["input"]
    for version in range(header["version"], VERSION):
        record = MIGRATIONS[version](record)
    layout = Layout("FPCA", *(source[key] for key in ("dated", "labels", "named", "n_features")))
    _try_out(fit := from_record(record))
    return Saved(header["parameters"], fit, layout, source.get("time_unit"))


def _read_array(archive: zipfile.ZipFile, name: str) -> Any:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise ValueError("It unpacks to more than any model needs.")
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is compared only at the end of a member.
        if member.read(1):
            raise ValueError(f"{name} is longer than its shape.")
    return array


def _try_out(fit: Fit) -> None:
    """Use every array once, so that one of the wrong shape fails now and not in later work."""
    components, first = fit.components, fit.grid.points[:1]
    count, size = len(components.eigenvalues), len(fit.grid.points)
    shapes = components.values.shape, components.duals.shape, (len(components.gram), len(fit.mean))
    if set(shapes) != {(count, size)} or components.covariance.shape != (count, count):
        raise ValueError("The arrays do not fit together.")
    summarise(fit)
    components.functions(first)
    reconstruct(fit.model, Gridded(first, fit.mean[None, :1]), first, 0.5)
