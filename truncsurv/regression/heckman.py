"""Regression when something other than the value itself decides what is measured."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.censored_likelihood import probit, unbounded_direction
from .._kernels.newton import Maximum, inverse
from .._kernels.selection import SERIES_TERMS, Problem, TwoStep, likelihood_maxima, mills_ratio, series_fit
from ..errors import ConvergenceError, IdentifiabilityError, InputError, refuse_rows, require_choice, warn
from ..results.hypothesis_test import HypothesisTest, two_sided
from ..results.replicates import Resampled
from ..results.result import sigmas
from ..sample.columns import per_row, yes_or_no
from ..sample.data import Data
from ..sample.sample import Sample
from .design import Design
from .diagnostics import chi_square_test
from .regression import Regression, Standard, equation_text, least_squares, require_detections

METHODS = {
    "two-step": "Heckman two-step",
    "ml": "Heckman maximum likelihood",
    "semiparametric": "Semiparametric selection model",
}
COLLINEAR = 0.9
DISAGREEMENT = 3.0


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class HeckmanFit(Regression):
    """A selection model. ``sample`` holds the selected rows, and ``params`` adds ``"sigma"`` and ``"rho"``.

    Attributes
    ----------
    selection_params, selection_errors : mapping
        The coefficients of the probit equation.
    selection_test : HypothesisTest
        Of rho sigma = 0, that is, of no selection bias.
    mills_r_squared : float
        How much of the inverse Mills ratio the covariates explain. Near 1, the correction is poorly determined.
    log_likelihood : float or None
        For ``method="ml"``.
    other_maxima : tuple of (rho, log-likelihood)
        The likelihood's lower maxima.
    """

    selection_test: HypothesisTest
    mills_r_squared: float
    log_likelihood: float | None = None
    other_maxima: tuple[tuple[float, float], ...] = ()
    _selection: tuple[Design, Array, Array]

    @cached_property
    def _selection_equation(self) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        return self._named(*self._selection)

    @property
    def selection_params(self) -> Mapping[str, Any]:
        return self._selection_equation[0]

    @property
    def selection_errors(self) -> Mapping[str, Any]:
        return self._selection_equation[1]

    def _others(self) -> dict[str, tuple[float, Any, Array]]:
        if not self._has_intercept:
            return {"rho": (np.nan, None, np.full(self._solution.size, np.nan))}
        (lean, sigma), (on_lean, on_sigma) = self._solution[-2:].tolist(), np.eye(self._solution.size)[-2:]
        scale, unit = self._standard.scale, self.sample.axis.step_unit
        others = {
            "sigma": (sigma * scale, unit, scale * on_sigma),
            "rho": (lean / sigma, None, (on_lean - lean / sigma * on_sigma) / sigma),
        }
        return (
            others
            if self.log_likelihood is not None
            else {"inverse_mills": (lean * scale, unit, scale * on_lean)} | others
        )

    def _bounds(self, name: str, level: float) -> tuple[float, float]:
        if name != "rho" or self.log_likelihood is None:
            return super()._bounds(name, level)
        rho = self._parameters[name][0]
        reach = sigmas(level) * self._errors[name] / (1 - rho**2)
        return float(np.tanh(np.arctanh(rho) - reach)), float(np.tanh(np.arctanh(rho) + reach))

    def _scatter(self, term: int, matrix: Array) -> Array | None:
        return np.full(matrix.shape[1], self._parameters["sigma"][0]) if self._has_intercept else None

    def _settings(self) -> dict[str, Any]:
        settings = {"selection_pvalue": self.selection_test.pvalue, "mills_r_squared": self.mills_r_squared}
        return settings | ({} if self.log_likelihood is None else {"log_likelihood": self.log_likelihood})

    def _notes(self) -> list[str]:
        collinear = ", so the correction is poorly determined" * (self.mills_r_squared > COLLINEAR)
        return [
            *super()._notes(),
            f"selection: {equation_text(*self._selection_equation)}",
            f"test of no selection bias: p = {self.selection_test.pvalue:.2g}",
            f"the covariates explain {self.mills_r_squared:.1%} of the inverse Mills ratio{collinear}",
            *(
                f"a lower maximum lies at rho = {rho:.3f}, log-likelihood {value:.6g}"
                for rho, value in self.other_maxima
            ),
        ]


@dataclass(frozen=True)
class _BothSteps:
    problem: Problem
    start: Array
    is_series: bool
    size: int

    def __call__(self, rng: np.random.Generator) -> Array:
        rows = self.problem.is_selected.size
        problem = self.problem.take(rng.integers(rows, size=rows))
        first = probit(problem.selection, problem.is_selected, start=self.start)
        if (
            not first.converged
            or np.unique(first.point @ problem.selection[:, problem.is_selected]).size <= self.size + 1
        ):
            return np.full(self.size, np.nan)
        if np.ptp(mills_ratio(first.point @ problem.selection[:, problem.is_selected])) < 1e-6:
            return np.full(self.size, np.nan)
        return series_fit(problem, first)[0] if self.is_series else TwoStep(problem, first).solution


def first_step(design: Design, is_selected: Array) -> Maximum:
    """The probit fit, refused if a covariate alone decides what is selected."""
    design.require_independent()
    first = probit(design.matrix, is_selected)
    # Separation shows as a vanishing information; only then is the exact check worth its cost.
    if not first.converged or np.diag(inverse(first.information)).max() > 100:
        limits = np.where(is_selected, 0.0, -np.inf), np.where(is_selected, np.inf, 0.0)
        if (direction := unbounded_direction(*limits, design.matrix)) is not None:
            raise IdentifiabilityError(
                f"The rows with a value are separated from the others by {design.involved(direction)}, so that "
                "coefficient runs to infinity. Drop it, or treat a sharp cut as truncation in tobit."
            )
    if not first.converged:
        raise ConvergenceError("The probit step did not converge. Use fewer selection covariates.")
    return first


def two_step(problem: Problem, first: Maximum) -> tuple[TwoStep, float]:
    """The second step, and the share of the inverse Mills ratio's variance that the covariates explain."""
    steps = TwoStep(problem, first)
    unexplained = np.var(steps.mills - least_squares(problem.design, steps.mills) @ problem.design)
    if not unexplained > 1e-12 * np.mean(steps.mills**2):
        raise IdentifiabilityError(
            "The inverse Mills ratio is collinear with the covariates, so selection cannot be told from them. Add a "
            "continuous variable that affects selection alone."
        )
    return steps, float(1 - unexplained / np.var(steps.mills))


def warn_if_degenerate(steps: TwoStep, covariance: Array | None) -> list[str]:
    rho = steps.solution[-2] / steps.solution[-1]
    if abs(rho) <= 1:
        return []
    undefined = ", and some errors are undefined" * bool(covariance is not None and (np.diag(covariance) < 0).any())
    warn(
        message := (
            f"The two-step fit implies rho = {rho:.3f}, which no correlation can be{undefined}: the model fits badly "
            "or the data are too few."
        )
    )
    return [message]


def _maximum_likelihood(
    problem: Problem, first: Maximum, steps: TwoStep, log_scale: float
) -> tuple[dict[str, Any], Array, Array]:
    maxima, independent, edge_is_higher = likelihood_maxima(problem, first)
    if not maxima:
        raise ConvergenceError(
            'The likelihood rises all the way to |rho| = 1, and has no maximum. Use method="two-step".'
        )
    best, split = maxima[0], problem.selection.shape[0]
    line, precision, rho = best.point[split:-2], best.point[-2], np.tanh(best.point[-1])
    solution = np.concatenate((line, [rho, 1.0])) / precision
    jacobian = np.zeros((solution.size, best.point.size))
    jacobian[:-2, split:-2], jacobian[-2, -1] = np.eye(line.size) / precision, (1 - rho**2) / precision
    jacobian[:, -2] = -solution / precision
    covariance, notes = inverse(best.information), []
    with np.errstate(invalid="ignore"):
        if abs(solution[-2] - steps.solution[-2]) > DISAGREEMENT * np.sqrt(steps.covariance()[-2, -2]) or (
            len(maxima) > 1
            and np.argmin([abs(np.tanh(each.point[-1]) - steps.solution[-2] / steps.solution[-1]) for each in maxima])
        ):
            notes.append(
                f"Maximum likelihood gives rho = {rho:.3f}, which disagrees with the two-step "
                f"{steps.solution[-2] / steps.solution[-1]:.3f}. "
                'Skewed errors alone can do that; prefer method="two-step".'
            )
    if edge_is_higher:
        notes.append("The likelihood is higher still toward |rho| = 1; this is its highest maximum inside that range.")
    for note in notes:
        warn(note)
    offset = problem.values.size * log_scale
    ratio = chi_square_test("Likelihood-ratio test of rho = 0", 2 * (best.value - independent), 1)
    fields = {
        "_solution": solution,
        "_covariance": jacobian @ covariance @ jacobian.T,
        "selection_test": HypothesisTest(
            ratio.method, ratio.statistic, ratio.pvalue, float(np.sign(rho) * ratio.statistic**0.5)
        ),
        "log_likelihood": best.value - offset,
        "other_maxima": tuple((float(np.tanh(each.point[-1])), each.value - offset) for each in maxima[1:]),
        "notes": notes,
    }
    return fields, best.point[:split], covariance[:split, :split]


def _selected_outcome(outcome: Any, table: Data, rows: Array, size: int) -> Sample:
    column = outcome if isinstance(outcome, Sample) else table.resolve(outcome, "outcome")[0]
    if len(column) != size:
        raise InputError(
            f"The outcome has {len(column)} rows, and selected= has {size}. Give every row, selected or not."
        )
    if isinstance(outcome, Sample):
        sample = outcome[rows]
    else:
        name = outcome if isinstance(outcome, str) else "outcome"
        sample = Sample(
            name,
            data=(table if isinstance(outcome, str) else Data({name: column}, copy=True)).take(rows),
            missing="drop",
            missing_values=table.missing_values,
        )
        is_blank = np.zeros(size, dtype=bool)
        is_blank[rows[sample.dropped]] = True
        refuse_rows(
            is_blank, sample.name, "are selected but masked or NaN", "Give their values, or mark them unselected."
        )
    if sample.rows.is_censored or sample.rows.is_truncated or sample.rows.total_weights is not None:
        raise InputError(f"heckman needs plain values on the selected rows, but {sample.summary}. Use tobit.")
    return sample


def heckman(
    outcome: Any,
    covariates: Any,
    *,
    data: Any = None,
    selected: Any,
    selection: Any,
    method: str = "two-step",
    n_resamples: int | None = None,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> HeckmanFit:
    """Fit a line when only some objects are measured, for reasons tied to their values (Heckman 1979).

    An object is selected if ``z'g + v > 0``, and then ``y = x'b + e`` is seen, with ``corr(e, v) = rho``: say, only
    some targets get a spectrum. Among those, ``E y = x'b + rho sigma phi(z'g) / Phi(z'g)``.

    Parameters
    ----------
    outcome : str or array
        Its values on unselected rows are ignored.
    covariates, selection : list of str, or dict of name to array
        The terms of the line, and the whole list of those that affect selection. At least one of the second should
        be absent from the first: otherwise only the normal shape identifies the model, and a warning says so.
    data : Table, DataFrame or dict
        Every object, selected or not.
    selected : yes-or-no column
    method : {"two-step", "ml", "semiparametric"}
        The two-step errors include the first step's. ``"ml"`` profiles over rho and returns the highest maximum;
        skewed errors can drive it to ``|rho| > 0.9``. ``"semiparametric"`` replaces the Mills ratio by a cubic in the
        selection probability, and leaves the intercept and rho undetermined.
    n_resamples : int, optional
        Take the errors from a bootstrap of both steps. The semiparametric form always does, by default with 200.
    rng, executor, progress
        For the bootstrap.

    Returns
    -------
    HeckmanFit

    Examples
    --------
    >>> x, z, e, v = np.random.default_rng(0).normal(size=(4, 5000))
    >>> data = {"y": 2 * x + e, "x": x, "z": z, "seen": x + z + 0.8 * e + 0.6 * v > 0}
    >>> fit = ts.heckman("y", ["x"], data=data, selected="seen", selection=["x", "z"])
    >>> round(fit.params["x"], 1), round(fit.params["rho"], 1)
    (2.0, 0.8)
    """
    require_choice("method", method, METHODS)
    table = outcome.data if data is None and isinstance(outcome, Sample) else Data(data, copy=True)
    column, name = table.resolve(selected, "selected")
    is_selected, blank = yes_or_no(column, name)
    refuse_rows(False if blank is None else blank, name, "are blank", "Say whether each was selected.")
    is_selected = per_row(is_selected, is_selected.size, name)
    rows, size = np.flatnonzero(is_selected), is_selected.size
    if rows.size in (0, size):
        raise IdentifiabilityError(
            f"{name!r} must mark some rows as selected and some not. Keep the unselected in data."
        )
    sample = _selected_outcome(outcome, table, rows, size)
    design, chooser = Design(covariates, table, size, rows), Design(selection, table, size)
    design.require_independent()
    require_detections(sample, len(design.names) + 2 + SERIES_TERMS * (method == "semiparametric"), "this model")
    standard = Standard.of(sample)
    problem = Problem(chooser.matrix, is_selected, design.matrix, standard(sample.rows.value))
    first = first_step(chooser, is_selected)
    steps, explained = two_step(problem, first)
    notes = [f"{rows.size} of {size} objects were selected"]
    if design.spans(chooser.repeated(rows)):
        notes.append(
            "No selection variable is excluded from the outcome, so only the normal shape identifies the model."
        )
        if method == "semiparametric":
            raise IdentifiabilityError(
                "The semiparametric form needs a selection variable that is not among the covariates."
            )
        warn(f"{notes[-1]} Add an exclusion restriction: a variable that affects selection alone.")
    gamma, gamma_covariance, bootstrap = first.point, inverse(first.information), None
    fields: dict[str, Any]
    if method == "ml":
        if n_resamples is not None:
            raise InputError('n_resamples is for the two-step forms; method="ml" takes its errors from the likelihood.')
        fields, gamma, gamma_covariance = _maximum_likelihood(problem, first, steps, np.log(standard.scale))
        notes += fields.pop("notes")
    elif method == "semiparametric":
        solution, statistic = series_fit(problem, first)
        fields = {"_solution": solution, "_has_intercept": False}
        fields["selection_test"] = chi_square_test("Score test of the selection terms", statistic, SERIES_TERMS)
    else:
        z = steps.null_z()
        fields = {"_solution": steps.solution, "_covariance": None if n_resamples else steps.covariance()}
        fields["selection_test"] = HypothesisTest("Test of rho sigma = 0", z * z, two_sided(z), z)
        notes += warn_if_degenerate(steps, fields["_covariance"])
    if fields.get("_covariance") is None:
        task = _BothSteps(
            problem.take(np.argsort(gamma @ chooser.matrix)),
            gamma,
            method == "semiparametric",
            fields["_solution"].size,
        )
        bootstrap = Resampled.plan(200 if n_resamples is None else n_resamples, rng, progress), task
    return HeckmanFit(
        method=METHODS[method],
        sample=sample,
        references=(
            "Heckman 1979, Econometrica 47, 153",
            *["Newey 2009, Econometrics Journal 12, S217"] * (method == "semiparametric"),
        ),
        notes=notes,
        mills_r_squared=explained,
        _design=design,
        _standard=standard,
        _selection=(chooser, gamma, gamma_covariance),
        _bootstrap=bootstrap,
        **fields,
    ).started(executor)
