"""Place objects with uncertain redshifts in a survey's range, which is of true redshift."""

import numpy as np

from .._kernels import Array
from .._kernels.hats import hats
from .dimming import Dimming
from .measurements import Measurements, lattice_depths
from .redshifts import Basis, Redshifts

NEAREST_SHARE = 0.002
"""Nearer than this share of a survey's depth lies a hundred-millionth of its volume."""
INSIDE_KNOTS, OUTSIDE_KNOTS = 16, 12
IMPOSSIBLE = 1e-4
"""An object with less of its likelihood than this inside the range lies outside it."""
CLEAR_GAIN = 10.0
"""The log-likelihood that objects outside the range must add before any are believed to be there."""
PILOT, EM_STEPS = 3000, 150


def _knot_widths(nodes: Array) -> Array:
    return np.convolve(np.diff(nodes), [0.5, 0.5])


def _mixture(likelihoods: Array) -> tuple[Array, float]:
    """The shares of the columns that best explain the rows, by expectation-maximisation, and their log-likelihood."""
    shares = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(EM_STEPS):
        shares *= (1 / (likelihoods @ shares)) @ likelihoods / len(likelihoods)
    return shares, float(np.log(likelihoods @ shares).sum())


class UncertainDepths:
    """``listed`` is each row's own redshift, or NaN. It is exact where the row has no likelihood."""

    def __init__(self, redshifts: Redshifts, listed: Array, dimming: Dimming) -> None:
        space = dimming.space
        self._dimming = dimming
        self._description = redshifts.description
        self.is_exact = redshifts.is_blank
        exact = listed[self.is_exact & (listed > 0) & (listed >= space.near)]
        near = min(max(space.near, NEAREST_SHARE * space.far), exact.min(initial=np.inf))
        self._depths = lattice_depths(near, space.far)
        self.ends = near, space.far

        inside = np.linspace(near, space.far, INSIDE_KNOTS)
        # Beyond each end, knots start close and spread out.
        spreading = np.linspace(0, 1, OUTSIDE_KNOTS) ** 2
        lowest = max(redshifts.span[0], 0.0)
        highest = max(redshifts.span[1], space.far)
        outside = [space.far + (highest - space.far) * spreading] if highest > space.far else []
        if lowest < space.near:
            outside.append(near + (lowest - near) * spreading[::-1])
        knots = [inside, *outside]
        whole = Basis(np.array([0.0, highest]), lambda z: z)
        volumes = Basis(self._depths, space.volume_gradient)
        self._weights, moments, *on_knots = redshifts.integrals([volumes, whole, *map(Basis, knots)])

        self._means = np.hstack([each / _knot_widths(nodes) for each, nodes in zip(on_knots, knots, strict=True)])
        total = np.maximum(sum(each.sum(axis=1) for each in on_knots), 1e-300)
        self._means /= total[:, None]
        mean = moments.sum(axis=1) / total
        self._spread = np.sqrt(np.maximum(highest * moments[:, 1] / total - mean**2, 0.0))
        self.best = np.where(np.isnan(listed) & ~self.is_exact, mean, listed)
        """One redshift for each row, which may lie outside the range."""
        self.is_inside = np.where(
            self.is_exact,
            (listed >= near) & (listed <= space.far),
            on_knots[0].sum(axis=1) > IMPOSSIBLE * total,
        )
        self._n_outside = 0.0

    def chances_inside(self, rows: Array) -> Array:
        """For these rows, from the distribution in redshift that they imply. All are 1 unless some are clearly not."""
        chances = np.ones(rows.size)
        is_uncertain = ~self.is_exact[rows]
        means = self._means[rows[is_uncertain]]
        if means.shape[1] == INSIDE_KNOTS or not len(means):
            return chances
        pilot = means[np.argsort(self.best[rows[is_uncertain]], kind="stable")[:: -(-len(means) // PILOT)]]
        shares, free = _mixture(pilot)
        if free > _mixture(pilot[:, :INSIDE_KNOTS])[1] + CLEAR_GAIN:
            chances[is_uncertain] = means[:, :INSIDE_KNOTS] @ shares[:INSIDE_KNOTS] / (means @ shares)
        self._n_outside = float(np.sum(1 - chances))
        return np.maximum(chances, IMPOSSIBLE)

    def measurements(self, rows: Array, z: Array) -> Measurements:
        """Of these rows, whose redshifts within the range are ``z``."""
        weights = self._weights[rows]
        is_exact = self.is_exact[rows]
        weights[is_exact] = hats(self._depths, z[is_exact])
        weights /= weights.sum(axis=1, keepdims=True)
        slopes = np.abs(np.gradient(self._dimming(self._depths), self._depths))
        spread = np.where(is_exact, 0.0, self._spread[rows]) * np.interp(z, self._depths, slopes)
        return Measurements(depths=self._depths, depth_weights=weights.astype(np.float32), depth_spread=spread)

    def notes(self, rows: Array) -> list[str]:
        exact = np.count_nonzero(self.is_exact[rows])
        notes = [f"redshifts are {self._description}" + (f"; {exact} are exact" if exact else "")]
        if self._n_outside:
            notes.append(
                f"about {self._n_outside:.0f} objects lie outside z_range, so each counts by its chance of being inside"
            )
        return notes if rows.size else []
