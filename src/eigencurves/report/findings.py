"""What a report is made from."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from eigencurves._groups.comparison import GroupComparison
from eigencurves._inference.result import Inference
from eigencurves._outliers.distances import Outliers
from eigencurves._solver.ties import Ties
from eigencurves.base import Array
from eigencurves.datasets import EL_NINO_FILE
from eigencurves.estimators._diagnostics import ties_of
from eigencurves.estimators._fpca import FPCA, fit_of
from eigencurves.estimators._smoothing_path import SmoothingPath
from eigencurves.estimators.large_files import Survey
from eigencurves.inputs.curves import Curves
from eigencurves.inputs.files import Reading


@dataclass(frozen=True)
class Request:
    """A file, the keywords of `read_curves` and of `FPCA`, and the column of groups to compare."""

    file: Path
    reading: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    group: str | None = None


@dataclass(frozen=True, eq=False)
class Findings:
    """A `model` of all the curves, and what else could be worked out.

    If `is_sampled`, the file was too large to hold, and all but the model rests on the sample.
    """

    request: Request
    survey: Survey
    model: FPCA
    is_sampled: bool = False
    inference: Inference | None = None
    path: SmoothingPath | None = None
    comparison: GroupComparison | None = None
    unusual: Outliers | None = None
    warnings: tuple[str, ...] = ()

    @property
    def reading(self) -> Reading:
        return self.survey.reading

    @property
    def description(self) -> str:
        """How the file was read."""
        return self.reading.describe(self.survey.n_curves, self.survey.n_observations)

    @property
    def curves(self) -> Curves:
        return self.reading.curves

    @property
    def curves_drawn(self) -> int:
        """As many curves as one picture shows clearly and draws quickly."""
        return min(max(200_000 * len(self.curves) // self.curves.n_observations, 3), 100)

    @property
    def ties(self) -> Ties:
        """Those that the error bars show."""
        return ties_of(fit_of(self.model), self.inference.tied if self.inference else ())

    @cached_property
    def scores(self) -> Array:
        """Those of `curves`, (n, K)."""
        return self.model.transform(self.curves)

    @property
    def axis_labels(self) -> dict[str, str | None]:
        """What the file calls the points and the values."""
        if self.request.file == EL_NINO_FILE:
            return {"xlabel": "Month", "ylabel": "Temperature (°C)"}
        name, unit = self.reading.point_name, self.reading.unit
        across = f"{name} ({unit})" if name and unit else name or unit
        return {"xlabel": across, "ylabel": self.reading.value_name}
