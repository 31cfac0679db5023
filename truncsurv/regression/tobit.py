"""Maximum-likelihood regression under censoring and truncation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.censored_likelihood import CensoredLikelihood, Observations, unbounded_direction
from .._kernels.error_laws import NORMAL
from .._kernels.newton import Maximum, inverse
from ..errors import ConvergenceError, IdentifiabilityError
from ..plotting import axes
from ..results.result import ONE_SIGMA
from ..sample.sample import Sample, as_sample
from .design import Design
from .regression import Regression, Standard


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TobitFit(Regression):
    """A Tobit fit: a `Regression` with ``"sigma"`` among its parameters, and a ``log_likelihood``."""

    _likelihood: CensoredLikelihood
    _maximum: Maximum

    @cached_property
    def log_likelihood(self) -> float:
        rows = self.sample.rows
        detected = rows.side == 0 if rows.total_weights is None else (rows.side == 0) * rows.total_weights
        return float(self._maximum.value - detected.sum() * np.log(self._standard.scale))

    def _solution_covariance(self) -> Array:
        bread, rows = inverse(self._maximum.information), self.sample.rows
        if rows.weights is None:
            return bread
        scores = self._likelihood.scores(self._solution)
        return bread @ ((scores * rows.weights * rows.total_weights) @ scores.T) @ bread

    def _others(self) -> dict[str, tuple[float, Any, Array]]:
        sigma = float(np.exp(self._solution[-1]) * self._standard.scale)
        return {"sigma": (sigma, self.sample.axis.step_unit, sigma * np.eye(self._solution.size)[-1])}

    def _scatter(self, matrix: Array) -> Array:
        return np.full(matrix.shape[1], self._parameters["sigma"][0])

    def _settings(self) -> dict[str, Any]:
        return {"log_likelihood": self.log_likelihood}

    def plot(self, ax: Any = None, *, covariate: str | None = None, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the fit over its data; with no covariates, the fitted distribution over the limits and detections."""
        if len(self._design.names) > 1:
            return super().plot(ax, covariate=covariate, level=level, **style)
        ax, axis, rows = axes.axes(ax), self.sample.axis, self.sample.rows
        axes.label_axis(ax.xaxis, axis.name, axis.unit, axis.is_magnitude)
        centre, sigma = self._parameters["intercept"][0], self._parameters["sigma"][0]
        x = np.linspace(min(centre - 4 * sigma, rows.value.min()), max(centre + 4 * sigma, rows.value.max()), 400)
        density = np.exp(self._likelihood.law.log_pdf((x - centre) / sigma)) / sigma
        style["label"] = axes.literal(style.get("label", self.method))
        colour = ax.plot(x, density, **style)[0].get_color()
        side = np.where(np.abs(rows.side) == 1, rows.side, 0)
        axes.draw_points(ax, rows.value, density.max() * np.where(side, -0.09, -0.04), side, color=colour)
        ax.set_ylabel("Probability density")
        axes.legend(ax)
        return ax


def require_bounded(sample: Sample, design: Design, low: Array, high: Array) -> None:
    """Refuse a model whose coefficients the detections and limits leave free to run off to infinity."""
    rows, terms = sample.rows, len(design.names)
    is_pinned = np.isfinite(low) & np.isfinite(high)
    pinned = rows.tally(is_pinned)
    if pinned > terms and design.is_clearly_independent(is_pinned):
        return
    design.require_independent()
    if pinned <= terms and not (rows.has_above and rows.has_below and rows.tally() > terms + 1):
        raise IdentifiabilityError(
            f"{sample.name!r} has too few detections: {pinned}, where {terms} coefficient{'s' * (terms > 1)} and a "
            f"scatter need at least {terms + 1}. Use fewer covariates, or quote the limits."
        )
    if (direction := unbounded_direction(low, high, design.matrix)) is not None:
        raise IdentifiabilityError(
            f"The limits of {sample.name!r} are separated from its detections by {design.involved(direction)}: no "
            "detection fixes that coefficient, so it runs to infinity. Drop it, or merge the category with another."
        )


def tobit(sample: Sample, covariates: Any = ()) -> TobitFit:
    """Fit a linear model to censored and truncated data by maximum likelihood (Tobin 1958).

    With ``z = (y - x'b) / sigma``, a detection adds ``log f(z) - log sigma`` to the log-likelihood and a limit adds
    the log probability of its interval; a truncated row also subtracts the log probability of its window. With no
    covariates this fits a normal distribution (on ``sample.log10()``, a log-normal).

    Parameters
    ----------
    sample : Sample
    covariates : list of str, or dict of name to array
        Columns of the sample's data. Text columns are categories. Masked values and limits are refused.

    Returns
    -------
    TobitFit

    Examples
    --------
    >>> y = ts.Sample([3, 3, 3, 3, 5.4, 5.5, 7.6, 7.7, 9.5, 9.6], upper_limit=[1] * 4 + [0] * 6)
    >>> round(ts.tobit(y, {"x": np.arange(1, 11)}).params["x"], 4)
    1.1369
    """
    sample = as_sample(sample, "values")
    rows, design = sample.rows, Design(covariates, sample.data, len(sample))
    low, high = rows.low, rows.high
    require_bounded(sample, design, low, high)
    standard = Standard.of(sample)
    window = None
    if rows.is_truncated:
        low, high = np.maximum(low, rows.window[0]), np.minimum(high, rows.window[1])
        window = standard(rows.window[0]), standard(rows.window[1])
    data = Observations(standard(low), standard(high), design.matrix, window, rows.total_weights)
    likelihood = CensoredLikelihood(data, NORMAL)
    maximum = likelihood.maximize()
    if not maximum.converged:
        raise ConvergenceError("The Tobit fit did not converge.")
    return TobitFit(
        method="Tobit",
        sample=sample,
        _design=design,
        _standard=standard,
        _solution=maximum.point,
        _likelihood=likelihood,
        _maximum=maximum,
        references=("Tobin 1958, Econometrica 26, 24",),
    )
