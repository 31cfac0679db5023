"""Regression when something other than the value itself decides what is measured."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.selection import SERIES_TERMS, Problem
from ..errors import IdentifiabilityError, InputError, refuse_rows, require_choice, warn
from ..fitting.fit import Fit
from ..fitting.parameters import Parameters
from ..fitting.replicates import Bootstrap, Replicates
from ..fitting.uncertainty import Normal
from ..results.hypothesis_test import HypothesisTest
from ..sample.columns import per_row, yes_or_no
from ..sample.data import Data
from ..sample.sample import Sample
from .design import Design
from .regression import (
    Regression,
    Standard,
    equation_text,
    require_detections,
)
from .selection_model import SelectionModel, first_step, two_step

METHODS = {
    "two-step": "Heckman two-step",
    "ml": "Heckman maximum likelihood",
    "semiparametric": "Semiparametric selection model",
}
COLLINEAR = 0.9


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class HeckmanFit(Regression):
    """A selection model. ``y`` holds the selected rows, and ``params`` adds ``"sigma"`` and ``"rho"``.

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
    other_maxima: tuple[tuple[float, float], ...] = ()
    _selection: Parameters
    _first_step: Normal | None = None
    """The uncertainty of the selection equation, if that is fitted apart."""

    @cached_property
    def _selection_equation(self) -> Fit:
        return Fit(method="Probit", _parameters=self._selection, _uncertainty=self._first_step or self._uncertainty)

    @property
    def selection_params(self) -> Mapping[str, Any]:
        return self._selection_equation.params

    @property
    def selection_errors(self) -> Mapping[str, Any]:
        return self._selection_equation.errors

    def _settings(self) -> dict[str, Any]:
        own = {"selection_pvalue": self.selection_test.pvalue, "mills_r_squared": self.mills_r_squared}
        return super()._settings() | own

    def _notes(self) -> list[str]:
        collinear = ", so the correction is poorly determined" if self.mills_r_squared > COLLINEAR else ""
        return [
            *super()._notes(),
            f"selection: {equation_text(self._selection_equation)}",
            f"test of no selection bias: p = {self.selection_test.pvalue:.2g}",
            f"the covariates explain {self.mills_r_squared:.1%} of the inverse Mills ratio{collinear}",
            *(
                f"a lower maximum lies at rho = {rho:.3f}, log-likelihood {value:.6g}"
                for rho, value in self.other_maxima
            ),
        ]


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
    exact_covariates: bool = False,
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
    exact_covariates : bool
        Go on although the covariates have errors that would move a slope by more than its own.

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
    model = SelectionModel(sample, design, chooser, standard, problem, first, steps)
    replicates = Replicates.plan(200 if n_resamples is None else n_resamples, rng, progress)
    bootstrap = partial(Bootstrap, replicates, method=METHODS[method], executor=executor)
    references = ["Heckman 1979, Econometrica 47, 153"]
    if method == "ml":
        if n_resamples is not None:
            raise InputError('n_resamples is for the two-step forms; method="ml" takes its errors from the likelihood.')
        fields = model.by_likelihood()
    elif method == "semiparametric":
        fields = model.by_series(bootstrap)
        references.append("Newey 2009, Econometrics Journal 12, S217")
    else:
        fields = model.by_two_steps(bootstrap if n_resamples else None)
    return HeckmanFit(
        method=METHODS[method],
        y=sample,
        references=tuple(references),
        notes=notes + fields.pop("notes"),
        mills_r_squared=explained,
        _design=design,
        _standard=standard,
        **fields,
    ).checked(exact_covariates)
