"""Place objects with uncertain redshifts in a survey's range, which is of true redshift."""

import numpy as np

from .._kernels import Array
from .._kernels.hats import hats
from ..errors import InputError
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
MOST_DOUBT = 0.08
"""The variance of the number inside the range, over that number, beyond which errors would be too small."""
PILOT, EM_STEPS = 3000, 150
OBJECTS_PER_GROUP, MOST_GROUPS = 150, 12
"""Bright objects lie nearer, so each group of fluxes has its own distribution in redshift."""


def _knot_widths(nodes: Array) -> Array:
    return np.convolve(np.diff(nodes), [0.5, 0.5])


def _mixture(likelihoods: Array, widths: Array) -> tuple[Array, float]:
    """The shares of the columns that best explain the rows, by expectation-maximisation, and their log-likelihood.

    It starts from an even density, so that what the errors hide stays smooth.
    """
    shares = widths / widths.sum()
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
        spreading = np.linspace(0, 1, OUTSIDE_KNOTS) ** 1.5
        lowest = max(redshifts.span[0], 0.0)
        highest = max(redshifts.span[1], space.far)
        outside = [space.far + (highest - space.far) * spreading] if highest > space.far else []
        if lowest < space.near:
            outside.append(near + (lowest - near) * spreading[::-1])
        knots = [inside, *outside]
        fine = np.geomspace(near, space.far, 2000)
        gradient = space.volume_gradient(fine)
        volumes = Basis(self._depths, lambda z: np.interp(z, fine, gradient))
        self._weights, *on_knots = redshifts.integrals([volumes, *map(Basis, knots)])

        self._knots = np.concatenate(knots)
        self._widths = np.concatenate([_knot_widths(nodes) for nodes in knots])
        self._means = np.hstack(on_knots) / self._widths
        total = np.maximum(sum(each.sum(axis=1) for each in on_knots), 1e-300)
        self._means /= total[:, None]
        mean, self._spread = redshifts.moments()
        self.best = np.where(np.isnan(listed) & ~self.is_exact, mean, listed)
        """One redshift for each row, which may lie outside the range."""
        self.is_inside = np.where(
            self.is_exact,
            (listed >= near) & (listed <= space.far),
            on_knots[0].sum(axis=1) > IMPOSSIBLE * total,
        )
        self._n_outside = 0.0

    def _pilot(self, rows: Array) -> Array:
        return self._means[rows[np.argsort(self.best[rows], kind="stable")[:: -(-rows.size // PILOT)]]]

    def _continuous(self) -> Array:
        """From whole hats to the columns. Objects beyond an end of the range run on from those within it."""
        is_part = self._knots[:, None] == np.unique(self._knots)
        return is_part * self._widths[:, None] / (self._widths @ is_part)

    def chances_inside(self, rows: Array, flux: Array) -> Array:
        """For these rows, from the distribution in redshift that they imply. All are 1 unless some are clearly not."""
        chances = np.ones(self.best.size)
        uncertain = rows[np.argsort(flux, kind="stable")]
        uncertain = uncertain[self._means[uncertain].any(axis=1)]
        if self._widths.size == INSIDE_KNOTS or not self.is_inside[uncertain].any():
            return chances[rows]
        inside = slice(INSIDE_KNOTS)
        pilot = self._pilot(uncertain[self.is_inside[uncertain]])
        if _mixture(pilot, self._widths)[1] > _mixture(pilot[:, inside], self._widths[inside])[1] + CLEAR_GAIN:
            joins = self._continuous()
            for group in np.array_split(uncertain, np.clip(uncertain.size // OBJECTS_PER_GROUP, 1, MOST_GROUPS)):
                shares = joins @ _mixture(self._pilot(group) @ joins, self._widths @ (joins > 0))[0]
                chances[group] = self._means[group, inside] @ shares[inside] / (self._means[group] @ shares)
        chances[~self.is_inside] = 0.0
        self._n_outside = float(np.sum(1 - chances[rows[self.is_inside[rows]]]))
        if chances[rows] @ (1 - chances[rows]) > MOST_DOUBT * chances[rows].sum():
            raise InputError(
                f"About {self._n_outside:.0f} objects lie outside z_range, which is of true redshift, and their errors "
                "do not tell them from those inside. Widen it to all that the catalogue reaches; then use z_bins= or "
                "lf.evolving. Give any cut on photometric redshift as the survey's completeness."
            )
        return np.maximum(chances[rows], IMPOSSIBLE)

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
