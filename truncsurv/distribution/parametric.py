"""Fit a family of distributions to values with limits, truncation, weights and errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from astropy.table import QTable
from numpy.polynomial import Legendre
from scipy.special import chdtrc, log_ndtr, ndtr

from .._kernels import Array, noise
from .._kernels.condensing import condensed
from .._kernels.error_laws import LOG_ROOT_TWO_PI
from ..curves.drawing import draw_curve
from ..curves.estimating import fit_curve
from ..errors import IdentifiabilityError, InputError, refuse_rows, require_choice
from ..fitting.fit import Fit
from ..fitting.likelihood import RowSum
from ..fitting.optimize import maximize
from ..fitting.parameters import Parameters
from ..fitting.rows import normal_at_maximum, profiled
from ..plotting import axes, lines
from ..results.hypothesis_test import HypothesisTest
from ..results.result import ONE_SIGMA, Interval
from ..sample.columns import on_axis, range_on_axis
from ..sample.likelihood import RowLikelihood
from ..sample.rows import ABOVE, BELOW, DETECTED, Rows
from ..sample.sample import Sample, as_sample
from .families import Family, family_for

MOMENTS_TESTED = 2
IN_WORDS = {"norm": "Normal", "lognorm": "Log-normal", "expon": "Exponential", "weibull_min": "Weibull"}
BISECTIONS = 64
PILOT_ROWS = 3000
CONDENSED_FROM = 10_000


@dataclass(frozen=True)
class _Model:
    """A family on a sample's rows, as a function of the free parameters' values."""

    family: Family
    fixed: Mapping[str, float]
    rows: RowLikelihood
    parameters: Parameters

    def likelihood(self) -> RowSum:
        return RowSum(self.parameters, self, self.rows.rows.counts, self.rows.rows.weights)

    def arguments(self, free: Array) -> list[float]:
        values = iter(free)
        return [self.fixed[each.name] if each.name in self.fixed else next(values) for each in self.family.parameters]

    def _over_noise(self, at: Array, error: Array, side: int, arguments: list[float]) -> Array:
        offsets = noise.true_offsets(error, self.rows.rate)
        logs = self.family.log_chance(side)(at[:, None] + offsets, *arguments)
        if side == DETECTED and self.rows.rate:
            logs = np.where(np.isfinite(offsets), logs - self.rows.rate * offsets, -np.inf)
        return noise.log_mean(logs)

    def _over_law(self, at: Array, error: Array, side: int, places: Array) -> Array:
        pulls = noise.pulls(places - at[:, None], error[:, None], self.rows.rate)
        if side == DETECTED:
            return noise.log_mean(-(pulls**2) / 2) - np.log(error) - LOG_ROOT_TWO_PI
        return noise.log_mean(log_ndtr(side * pulls))

    def log_chance(self, rows: Array, at: Array, side: int, free: Array) -> Array:
        """The density of being measured at each place, or the chance of being measured on one side of it."""
        arguments = self.arguments(free)
        if not self.rows.error.any():
            return self.family.log_chance(side)(at, *arguments)
        assert self.family.quantile is not None
        error = self.rows.error_at(rows, at)
        places = self.family.quantile(ndtr(noise.NODES), *arguments)
        share = noise.share_for_law(places, at, error)
        logs = np.full((2, at.size), -np.inf)
        logs[0, share < 1] = self._over_noise(at[share < 1], error[share < 1], side, arguments)
        logs[1, share > 0] = self._over_law(at[share > 0], error[share > 0], side, places)
        return np.logaddexp(logs[0] + np.log1p(-share), logs[1] + np.log(share))

    def __call__(self, point: Array) -> Array:
        log_chance = partial(self.log_chance, free=self.parameters.values(point))
        return self.rows(partial(log_chance, side=DETECTED), log_chance)

    def cdf(self, x: Array, free: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.exp(self.family.log_cdf(x, *self.arguments(free)))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DistributionFit(Fit):
    """A fitted distribution of the true values, with SciPy's names for its parameters."""

    data: Sample
    _model: _Model

    def _notes(self) -> list[str]:
        return [*super()._notes(), f"AIC {self.aic:.2f}"]

    def cdf(self, x: Any) -> Any:
        """The share of the population at or below x."""
        return self._model.cdf(on_axis(self.data.axis, x, "x"), self._values)[()]

    def predict(self, x: Any, level: float | None = None) -> Any:
        """`cdf` or, with ``level``, its interval."""
        if level is None:
            return self.cdf(x)
        places = on_axis(self.data.axis, x, "x")
        lower, upper = self._band(lambda values: self._model.cdf(places, values), level).clip(0, 1)
        return Interval(lower, upper, level)

    def quantile(self, share: Any) -> Any:
        """The value below which this share of the population lies."""
        share = np.asarray(share, dtype=float)
        if not ((share > 0) & (share < 1)).all():
            raise InputError(f"A quantile's share must lie between 0 and 1, not {share}.")
        # In the inverse hyperbolic sine, one bisection covers both signs and any number of decades.
        size = np.abs(self.data.rows.value).max() * 1e-30
        low, high = np.full(share.shape, -400.0), np.full(share.shape, 400.0)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            is_short = self._model.cdf(size * np.sinh(middle), self._values) < share
            low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
        return self.data.axis.quantity(size * np.sinh(high))

    @cached_property
    def goodness_of_fit(self) -> HypothesisTest:
        """Neyman's (1937) smooth test, on the two Legendre moments beyond those that the parameters absorb.

        A limit contributes its expected moment, within its window. The fitted scores are regressed out (Newey 1985).
        """
        likelihood = self._model.likelihood()
        rows = self._model.rows.rows
        point = self._uncertainty.at_maximum.point
        values = self._parameters.values(point)
        every = np.arange(len(rows))

        def below(places: Array) -> Array:
            shares, is_finite = (places > 0).astype(float), np.isfinite(places)
            with np.errstate(all="ignore"):
                shares[is_finite] = np.exp(self._model.log_chance(every[is_finite], places[is_finite], -1, values))
            return shares

        first, last = map(below, rows.window)
        low, high = (np.clip((below(end) - first) / (last - first), 0, 1) for end in (rows.low, rows.high))
        is_wide = high - low > 1e-6
        moments = []
        for degree in range(point.size + 1, point.size + 1 + MOMENTS_TESTED):
            polynomial = Legendre.basis(degree, domain=(0, 1))
            area = polynomial.integ()(high) - polynomial.integ()(low)
            moments.append(np.where(is_wide, area / np.where(is_wide, high - low, 1), polynomial(low)))
        terms = np.vstack((moments, likelihood.scores(point)))
        sums = np.sum(terms * likelihood.factors, axis=1)
        statistic = float(sums @ np.linalg.lstsq(likelihood.spread(terms), sums)[0])
        references = ("Neyman 1937, Skand. Aktuarietidskr. 20, 149", "Newey 1985, Econometrica 53, 1047")
        pvalue = float(chdtrc(MOMENTS_TESTED, statistic))
        return HypothesisTest("Smooth test of fit", statistic, pvalue, references=references)

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the fitted curve and its band over the nonparametric one. Returns the Axes.

        Under truncation both show the part of the population that the windows reach.
        """
        rows = self.data.rows
        ax = draw_curve(self.data, fit_curve(self.data), ax, None, level, "Data", {"color": lines.DATA_COLOUR})
        axis, kind = ax._truncsurv_curve
        ends = rows.value.min(), rows.value.max()
        x = np.geomspace(*ends, 200) if ax.get_xscale() == "log" and ends[0] > 0 else np.linspace(*ends, 200)
        reach = np.array([rows.window[0].min(), rows.window[1].max()])

        def height(values: Array) -> Array:
            first, last = self._model.cdf(reach, values)
            share = (self._model.cdf(x, values) - first) / (last - first)
            return share if (kind == "cdf") != axis.reverses(self.data.unit) else 1 - share

        across = x if axis.unit is None else axis.take(x, self.data.unit, self.data.name)
        lower, upper = self._band(height, level).clip(0, 1)
        name = self._model.family.name
        label = axes.literal(style.pop("label", f"{IN_WORDS.get(name, name.capitalize())} fit"))
        lines.draw_line(ax, across, height(self._values), (lower, upper), None, label=label, **style)
        axes.legend(ax)
        return ax


def _condensed(rows: Rows) -> Rows | None:
    """Far fewer rows with the same likelihood, to 1e-7 a row; None unless they are many and differ only in value."""
    is_plain = rows.error is None and rows.total_weights is None and not rows.has_between
    if not is_plain or len(rows) < CONDENSED_FROM or any(np.any(end != end[0]) for end in rows.window):
        return None
    sides = [side for side in (BELOW, DETECTED, ABOVE) if (rows.side == side).any()]
    values, counts = zip(*(condensed(rows.value[rows.side == side]) for side in sides), strict=True)
    side = np.repeat(np.array(sides, dtype=np.int8), [each.size for each in values])
    low, high = (np.full(side.size, end[0]) for end in rows.window)
    shares = np.concatenate(counts)
    return Rows(np.concatenate(values), side, None, low, high, counts=shares).take(np.flatnonzero(shares))


def _inside(sample: Sample, within: Any) -> tuple[Sample, list[str]]:
    """The rows in a range, which becomes part of their windows."""
    low, high = range_on_axis(sample.axis, within, "within")
    rows = sample.rows
    is_outside = np.where(
        sample.detected, (rows.value < low) | (rows.value > high), (rows.high <= low) | (rows.low >= high)
    )
    if is_outside.any():
        fix = "Other rows lie outside it, so these may too. Move its ends past them, or fit the whole sample."
        is_unclear = ~is_outside & ((rows.low < low) | (rows.high > high))
        refuse_rows(is_unclear, sample.name, "are limits that reach out of within=", fix, None, sample.data.origin)
    if is_outside.all():
        raise InputError(f"No value of {sample.name!r} is within {within}.")
    rows = replace(rows, window_low=np.maximum(rows.window[0], low), window_high=np.minimum(rows.window[1], high))
    kept = Sample.from_rows(sample.axis, rows, sample.data)[~is_outside]
    return kept, [f"fitted from {low:g} to {high:g}, which leaves out {np.count_nonzero(is_outside)} rows"]


def fit_distribution(
    sample: Any, family: Any, *, fixed: Mapping[str, Any] | None = None, within: Any = None
) -> DistributionFit:
    """Fit a family of distributions by maximum likelihood.

    A detection adds ``ln f(x)``, a limit or an interval the log of its probability, and a truncated row takes away the
    log of its window's (Klein and Moeschberger 2003, section 3.5). Errors blur f, on the axis where they were measured.

    Parameters
    ----------
    sample : Sample or array
    family : str or scipy.stats distribution
        Any continuous one of SciPy's, or its name. On the positive axis ``loc`` is held at 0. Or ``"power-law"``
        (``dN/dx ~ x^alpha``), ``"broken-power-law"`` (``alpha`` below ``x_break``, ``beta`` above), or ``"schechter"``
        (``x^alpha exp(-x / x_star)``); these need ``within`` or windows, and take no errors.
    fixed : dict, optional
        Parameters to hold, with their values.
    within : (low, high), optional
        Fit only this range. None is an open end.

    Returns
    -------
    DistributionFit

    Examples
    --------
    >>> ages = ts.Sample([1.0, 2.0, 3.0, 6.0], lower_limit=[0, 0, 0, 1])
    >>> round(ts.fit_distribution(ages, "expon").params["scale"], 3)  # the total over the detections
    4.0
    """
    sample, notes = as_sample(sample, "values"), list[str]()
    if within is not None:
        sample, notes = _inside(sample, within)
    given = {
        name: float(on_axis(sample.axis, value, name) if name in ("loc", "x_break", "x_star") else value)
        if name != "scale"
        else float(sample.axis.take_step(np.asarray(value, float), getattr(value, "unit", None), name))
        for name, value in (fixed or {}).items()
    }
    rows = sample.rows
    if not np.ptp(rows.value) or not (sample.detected.any() or rows.has_between or (rows.has_below and rows.has_above)):
        raise IdentifiabilityError(
            f"{sample.name!r} has only one value, or only limits one way, so nothing can be fitted."
        )
    chosen = family_for(family, sample, given)
    for name in given:
        require_choice("fixed", name, [each.name for each in chosen.parameters])
    held = dict(chosen.held) | given
    free = [each for each in chosen.parameters if each.name not in held]
    if not free:
        raise InputError("Every parameter is fixed. Leave at least one free.")
    parameters = Parameters(free)
    model = _Model(chosen, held, RowLikelihood(rows), parameters)
    few = _condensed(rows)
    likelihood = (model if few is None else replace(model, rows=RowLikelihood(few))).likelihood()
    start = parameters.start
    if few is None and len(rows) > 10 * PILOT_ROWS:
        # A share of the rows finds the way, so that all of them are needed only for the last steps.
        pilot = rows.take(np.arange(0, len(rows), len(rows) // PILOT_ROWS))
        start = maximize(replace(model, rows=RowLikelihood(pilot)).likelihood(), start).point
    normal = normal_at_maximum(likelihood, start)
    return DistributionFit(
        method=f"Fit of a {chosen.name} distribution",
        notes=[sample.summary, *notes, *(f"{name} is held at {value:g}" for name, value in held.items())],
        data=sample,
        _model=model,
        _parameters=parameters,
        _uncertainty=profiled(likelihood, normal, rows.tally()),
        _likelihood=likelihood,
    )


def rank_distributions(sample: Any, families: Sequence[Any], *, within: Any = None) -> QTable:
    """Fit several families to one sample, and list them by ``AIC = 2 k - 2 ln L`` (Akaike 1974), the best first.

    The columns are ``family``, ``aic``, ``delta_aic``, and the ``pvalue`` of each one's goodness of fit.

    Examples
    --------
    >>> masses = np.random.default_rng(0).lognormal(size=300)
    >>> ts.rank_distributions(masses, ["gamma", "lognorm"])["family"].tolist()
    ['lognorm', 'gamma']
    """
    if isinstance(families, str) or not len(families):
        raise InputError('families must be a list, such as ["lognorm", "gamma"].')
    fits = sorted((fit_distribution(sample, family, within=within) for family in families), key=lambda fit: fit.aic)
    columns: dict[str, Any] = {"family": [fit._model.family.name for fit in fits], "aic": [fit.aic for fit in fits]}
    columns["delta_aic"] = [fit.aic - fits[0].aic for fit in fits]
    columns["pvalue"] = [fit.goodness_of_fit.pvalue for fit in fits]
    return replace(fits[0], method="Families ranked by AIC")._table(columns, notes=[fits[0].data.summary])
