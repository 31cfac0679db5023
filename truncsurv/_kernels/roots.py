"""Where a falling, roughly linear step function, such as a rank statistic, crosses a level."""

from collections.abc import Callable

import numpy as np


class FallingSteps:
    """A costly falling function that keeps its values. It is searched out to ``reach`` on each side of ``centre``."""

    def __init__(self, function: Callable[[float], float], centre: float, reach: float) -> None:
        self._function, self._centre, self._reach = function, centre, reach
        self.known: dict[float, float] = {}

    def __call__(self, point: float) -> float:
        if point not in self.known:
            self.known[point] = self._function(point)
        return self.known[point]

    def crossing(
        self,
        level: float,
        near: float,
        step: float,
        tolerance: float,
        close_enough: float = 0.0,
        tick: Callable[[], object] = int,
    ) -> float:
        """The crossing met first on walking from ``near``; infinite, on the side searched, if there is none.

        The search ends when the crossing is bracketed to ``tolerance``, or the value is within ``close_enough``.
        """
        from scipy.optimize import brentq

        inner = near
        side = 1.0 if self(inner) > level else -1.0

        def excess(point: float) -> float:
            tick()
            return side * (self(point) - level)

        retreats = 0
        while True:
            outer = inner + side * step
            if abs(outer - self._centre) > self._reach or retreats > 3:
                return side * np.inf
            if np.isnan(excess(outer)):  # the step overshot the range in which the function is defined
                step, retreats = step / 3, retreats + 1
                continue
            if excess(outer) < 0 or (side > 0 and excess(outer) == 0):
                break
            inner, step = outer, 2 * step

        def signed(point: float) -> float:
            value = excess(point)
            if abs(value) < close_enough:
                return 0.0
            # A stretch that lies on the level is beyond the crossing from the left, and before it from the right.
            return value or -side * 1e-9

        return brentq(signed, inner, outer, xtol=tolerance, maxiter=500)
