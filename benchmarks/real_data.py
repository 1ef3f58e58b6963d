"""The chosen α against true leave-one-out on the complete real data, and a picture of each.

EIGENCURVES_DATA=folder python benchmarks/real_data.py [--picture FILE] [--rscript PATH]
"""

import argparse
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import LeaveOneOut, cross_val_score

from eigencurves import FPCA, EigencurvesWarning


def complete_data():
    for file in sorted(Path(os.environ["EIGENCURVES_DATA"]).glob("*.csv")):
        frame = pd.read_csv(file, index_col=0).filter(regex=r"^[\d.]+$")
        if frame.shape[1] > 3 and frame.notna().all(axis=None):
            period = 365 if file.stem.startswith("weather") else None
            settings = {"points": frame.columns.to_numpy(float), "period": period}
            yield file.stem, frame.to_numpy(float), settings


def held_out(curves, settings, alpha):
    return -cross_val_score(FPCA(3, alpha=alpha, **settings), curves, cv=LeaveOneOut()).mean()


def table():
    print("| Data | Curves × points | K | Turning points | Held-out error over the best |")
    print("|---" * 5 + "|")
    for name, curves, settings in complete_data():
        model = FPCA(**settings).fit(curves)
        alphas = model.alpha_ * np.array([1, 0, 1e-2, 0.1, 0.3, 3, 10, 100, 1e3])
        errors = [held_out(curves, settings, alpha) for alpha in alphas]
        turns = (np.diff(np.sign(np.diff(model.components_[:3]))) != 0).sum(axis=1)
        print(
            f"| `{name}` | {len(curves)} × {curves.shape[1]} | {model.n_components_} "
            f"| {', '.join(map(str, turns))} | {errors[0] / min(errors):.3f} |",
            flush=True,
        )


def face(rscript, curves):
    """Three components from refund, which takes the columns as evenly spaced."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "curves"), Path(folder, "components")
        np.ascontiguousarray(curves).tofile(source)
        script = Path(__file__).with_name("peers.R")
        command = [rscript, script, "fpca.face", source, *map(str, curves.shape), "1", target]
        if subprocess.run(command, capture_output=True).returncode:
            return np.full((3, curves.shape[1]), np.nan)
        return np.fromfile(target).reshape(-1, curves.shape[1])[:3]


def picture(path, rscript):
    data = list(complete_data())
    figure = Figure((15, 1.7 * len(data)), layout="constrained")
    for axes, (name, curves, settings) in zip(figure.subplots(len(data), 3), data, strict=True):
        ours = FPCA(**settings).fit(curves).components_
        others = {"plain PCA": FPCA(3, alpha=0, **settings).fit(curves).components_}
        others |= {"fpca.face": face(rscript, curves)} if rscript else {}
        axes[0].set_title(name, loc="left")
        for k, (ax, own) in enumerate(zip(axes, ours, strict=False)):
            for (label, other), colour in zip(others.items(), ["0.7", "C1"], strict=False):
                scale = np.sign(other[k] @ own) * np.linalg.norm(own) / np.linalg.norm(other[k])
                ax.plot(settings["points"], scale * other[k], colour, label=label)
            ax.plot(settings["points"], own, "C0", label="eigencurves")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="draw the components, in place of the table")
    parser.add_argument("--rscript", help="an Rscript that has refund, to add fpca.face")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", EigencurvesWarning)
    picture(arguments.picture, arguments.rscript) if arguments.picture else table()
