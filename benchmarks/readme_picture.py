"""Draw docs/images/el-nino.png."""

from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import eigencurves
from eigencurves import plot
from eigencurves.plot.style import tidy

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "el-nino.png"

curves = eigencurves.datasets.load_el_nino()
model = eigencurves.FPCA().fit(curves)
figure = Figure(figsize=(12, 3), layout="constrained")
measured, first, second, scatter = map(tidy, figure.subplots(1, 4))

plot.curves(model, curves, ax=measured).set(title="61 years of sea temperature", ylabel="°C")
plot.components(model, model.inference(curves), which=(1, 2), axes=[first, second])
for ax in (measured, first, second):
    ax.set_xticks([1, 4, 7, 10], ["Jan", "Apr", "Jul", "Oct"])

plot.scores(model, curves, ax=scatter).set(
    title="Scores", xlabel="Component 1", ylabel="Component 2"
)
scatter.margins(0.1)
for year, place in zip(curves.ids, model.transform(curves)[:, :2], strict=True):
    if year in (1982, 1983, 1997, 1998):
        scatter.annotate(year, place, (0, 5), textcoords="offset points", ha="center", size="small")

figure.savefig(PICTURE, dpi=130)
Image.open(PICTURE).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(
    PICTURE, optimize=True
)
