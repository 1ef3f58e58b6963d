"""The EM iteration (Dempster, Laird and Rubin 1977), and the search for a rank and a resolution."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eigencurves._model.expectation import Sums
from eigencurves._model.factors import FactorModel
from eigencurves._model.maximisation import Parameters, Update, maximise
from eigencurves._model.pilot import Pilot, hidden_rank
from eigencurves._model.schedule import refined

# Work grows with the cube of these.
MOST_FACTORS = 40
_MOST_RANK = 24
# So many loadings are tried at once, and more if each of them is worth so much.
_FIRST_RANK = 4
_PLAIN_WORTH = 3.0
_MOST_ITERATIONS = 100
# A change of the deviance, for each degree of freedom of the fit, that counts as none.
TOLERANCE = 0.03
# Iterations before a new loading is judged, and before the weights and penalties are damped.
_TRIAL = 4
_UNDAMPED = 12

Expect = Callable[[FactorModel, Update | None, float], Sums]


class Search:
    """The current `parameters` for a `pilot` sample, and the `last` update that led to them. If
    `is_fixed`, the bases stay as they are."""

    last: Update

    def __init__(self, pilot: Pilot, parameters: Parameters, is_fixed: bool) -> None:
        self.pilot, self.parameters, self._is_fixed = pilot, parameters, is_fixed
        self._step(pilot.expect, None, 1.0)

    def grow(self) -> None:
        """Add loadings until some of them are not worth their degrees of freedom."""
        most = min(_MOST_RANK, self.pilot.size // 2, len(self.pilot.schedule.points) - 1)
        wanted, challenged = _FIRST_RANK, False
        for _ in range(most + 1):
            before, last, posteriors = self.parameters, self.last, self.pilot.posteriors
            hidden = 0 if wanted or challenged else hidden_rank(last)
            if not (self._is_fixed or hidden):
                self.parameters = self.pilot.with_sharp_loadings(before, most - before.rank)
            if (room := most - self.parameters.rank) > 0:
                count = min(wanted + hidden, room)
                self.parameters = self.pilot.with_smooth_loadings(self.parameters, last, count)
            if (tried := self.parameters.rank) == before.rank:
                return
            self.settle(enough=_PLAIN_WORTH)
            kept, challenged = self.parameters.rank, challenged or hidden > 0
            wanted = kept * (kept == tried and not hidden and self.last.worth.min() > _PLAIN_WORTH)
            if self.last.criterion > last.criterion:
                self.parameters, self.last, self.pilot.posteriors = before, last, posteriors
                kept, wanted = before.rank, 0
            # A loading that was dropped again may still have led the others to a better fit.
            is_better = self.last.criterion < last.criterion - 2 * self.last.freedom.sum()
            if kept <= before.rank and not is_better and (challenged or not hidden_rank(self.last)):
                return

    def settle(
        self,
        expect: Expect | None = None,
        tolerance: float = TOLERANCE,
        undamped: int = _UNDAMPED,
        enough: float = np.inf,
    ) -> bool:
        """Iterate until the deviance is at rest, or every loading is worth `enough`. False if that
        is not reached."""
        calm = 0
        for iteration in range(_MOST_ITERATIONS):
            pace, deviance = min(undamped / (iteration + 1), 1.0) ** 2, self.last.sums.deviance
            update = self._step(expect or self.pilot.expect, self.last, pace)
            changed = iteration > 0 and not self._is_fixed and self._refine()
            # A slow drift is along a ridge, such as that between the noise and the detail.
            steady = (
                abs(update.sums.deviance - deviance) * pace**0.5 < tolerance * update.freedom.sum()
            )
            calm = calm + 1 if steady and iteration and not changed else 0
            least = update.worth.min(initial=np.inf) if iteration >= _TRIAL or calm else 1.0
            is_plain = iteration >= _TRIAL and least > enough and not changed
            if is_plain or (calm >= 2 and least >= 1):
                return True
            if iteration + 1 == _MOST_ITERATIONS:
                break
            # A loading that is not yet worth its while may become so while the fit is moving.
            if least < (1 if calm or pace < 1 else 0.5):
                kept = self.parameters.loadings[(update.worth > least) & (abs(update.worth) > 0.05)]
                self.parameters, calm = replace(self.parameters, loadings=kept), 0
            if changed or pace == 1:
                rank = self.parameters.rank
                detail = self.parameters.detail.resolved(update.precision, rank, MOST_FACTORS)
                self.parameters = replace(self.parameters, detail=detail)
        return False

    def _step(self, expect: Expect, last: Update | None, pace: float) -> Update:
        model = self.parameters.model()
        factors = model.factors(self.pilot.schedule.points)
        self.last = maximise(self.parameters, expect(model, last, pace), factors, pace)
        self.parameters = self.last.parameters
        return self.last

    def _refine(self) -> bool:
        """Move to finer bases where the fit needs them, and say whether it did."""
        old, new = (self.parameters.mean, self.parameters.loadings), []
        for splines, own in zip(old, (slice(1), slice(1, None)), strict=True):
            lack = self.last.gradients[own], self.last.sums.information[own]
            new.append(
                splines.moved(refined(splines.smoother.basis, splines.smoother.nodes, *lack))
            )
        self.parameters = replace(self.parameters, mean=new[0], loadings=new[1])
        return tuple(new) != old
