"""Rank tests between groups, for lower limits and entry values. Group labels may carry leading batch axes."""

from functools import cached_property

import numpy as np

from . import Array
from .ties import count_up_to, in_groups

RISK_WEIGHTS = {"logrank": 0.0, "tarone-ware": 0.5, "gehan-hypergeometric": 1.0}
"""The power of the number at risk that weights each detected value."""


def _running(members: Array) -> Array:
    running = np.zeros((*members.shape[:-1], members.shape[-1] + 1), dtype=np.int32)
    running[..., 1:] = members  # a sum that casts as it goes is slower
    return np.cumsum(running, axis=-1, out=running, dtype=np.int32)


def _cross(first: Array, second: Array) -> Array:
    return first @ np.swapaxes(second, -1, -2)


def _diagonal(values: Array) -> Array:
    return values[..., None] * np.eye(values.shape[-1])


class Stratum:
    """Rows in order of value. Each test returns the groups' sums, positive for large values, and their covariance."""

    def __init__(self, values: Array, is_detected: Array, entry: Array | None, floor: float) -> None:
        self.order, is_new = in_groups(values, floor)
        self._is_detected = is_detected.take(self.order)
        self._has_ties = not is_new.all()
        if self._has_ties:
            edges = np.append(np.flatnonzero(is_new), values.size)
            detected = np.diff(_running(self._is_detected)[edges])
            steps = np.flatnonzero(detected)
            self._first, self._last, self._detected = edges[steps], edges[steps + 1], detected[steps].astype(float)
        else:
            self._first = np.flatnonzero(self._is_detected)
            self._detected = np.ones(self._first.size)
        self._entry_order = None
        if entry is not None:
            self._entry_order = np.argsort(entry[self.order])
            self._entered = count_up_to(entry[self.order][self._entry_order], values[self.order[self._first]], floor)
        self._at_risk = (values.size if entry is None else self._entered) - self._first.astype(float)

    @cached_property
    def _step_of_row(self) -> Array:
        """How many detected values lie at or below each row."""
        return np.cumsum(np.bincount(self._first, minlength=self.order.size))

    def _group_at_risk(self, members: Array) -> Array:
        running = _running(members)
        entered = running[..., -1:]
        if self._entry_order is not None:
            entered = _running(members[..., self._entry_order])[..., self._entered]
        return entered - running.take(self._first, axis=-1)

    def _group_detected(self, members: Array) -> Array:
        if not self._has_ties:
            return members.take(self._first, axis=-1).view(np.int8)
        running = _running(members & self._is_detected)
        return running.take(self._last, axis=-1) - running.take(self._first, axis=-1)

    def _hypergeometric(self, members: Array, power: float) -> tuple[Array, Array]:
        at_risk, detected = self._at_risk, self._detected
        share, found = self._group_at_risk(members) / at_risk, self._group_detected(members)
        spread = at_risk - detected
        spread /= np.maximum(at_risk - 1, 1)
        spread *= detected
        if power:
            weight = at_risk**power
            detected, found, spread = weight * detected, weight * found, weight**2 * spread
        sums = share @ detected - found.sum(axis=-1)
        return sums, _diagonal(share @ spread) - _cross(share * spread, share)

    def _scores(self, test: str) -> Array:
        step = self._step_of_row
        if test == "gehan":
            below = np.append(0, np.cumsum(self._detected))[step]
            return below - self._is_detected * np.append(0, self._at_risk)[step]
        survival = np.append(1, np.cumprod(1 - self._detected / self._at_risk))
        return 1 - survival[step] - self._is_detected * survival[step - 1]

    def _permutational(self, members: Array, test: str) -> tuple[Array, Array]:
        scores, size = self._scores(test), self.order.size
        sizes = members.sum(axis=-1)[..., None]
        spread = scores @ scores / max(size - 1, 1)
        return members @ scores, spread * (_diagonal(sizes[..., 0]) - _cross(sizes, sizes) / size)

    def _peto_prentice(self, members: Array) -> tuple[Array, Array]:
        """Tied detections are taken singly, each shared among the groups as the tie is."""
        repeats = self._detected.astype(int)
        step, ends = np.repeat(np.arange(repeats.size), repeats), np.cumsum(repeats)
        at_risk = self._at_risk[step] - (np.arange(step.size) - (ends - repeats)[step])
        first, second = np.cumprod(at_risk / (at_risk + 1)), np.cumprod((at_risk + 1) / (at_risk + 2))
        found = self._group_detected(members)
        detected = (found / self._detected)[..., step]
        limits = np.zeros(detected.shape)
        limits[..., ends - 1] = -np.diff(self._group_at_risk(members), axis=-1, append=0) - found
        weight = 2 * detected + limits
        weighted = first * weight
        later = np.cumsum(weighted[..., ::-1], axis=-1)[..., ::-1] - weighted / 2
        mixed = _cross((second - first) * weight, later)
        covariance = _diagonal(weighted @ (1 - second)) - mixed - np.swapaxes(mixed, -1, -2)
        return detected @ (1 - 2 * first) + limits @ (1 - first), covariance

    def sums(self, test: str, members: Array) -> tuple[Array, Array]:
        """``members[..., g, i]`` says whether the ith row in order of value is in group g."""
        if test in RISK_WEIGHTS:
            return self._hypergeometric(members, RISK_WEIGHTS[test])
        return self._peto_prentice(members) if test == "peto-prentice" else self._permutational(members, test)


def chi_square(sums: Array, covariance: Array) -> tuple[Array, Array]:
    """The quadratic form of the sums, and its degrees of freedom: groups that never meet the others add none."""
    eigenvalues, vectors = np.linalg.eigh(covariance)
    is_live = eigenvalues > 1e-10 * np.maximum(eigenvalues[..., -1:], 1e-2)
    parts = np.einsum("...g,...gk->...k", sums, vectors) ** 2
    return np.sum(parts * is_live / np.where(is_live, eigenvalues, 1.0), axis=-1), is_live.sum(axis=-1)
