"""Rauzy's test of the flux to which a catalogue is complete."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from astropy.table import QTable

from ..._kernels import Array
from ..._kernels.dominance import compare_in_ranges
from ..._kernels.ties import count_below, count_up_to, tied_ranks
from ...errors import IdentifiabilityError, InputError
from ...inference.evolution import Brightening, Evolution
from ...plotting import axes
from ...results.result import Result
from ...sample.axis import Axis
from ...survey.band import Scale
from ...survey.catalog import Catalog, require_catalog
from ..shared.de_evolution import SIGNIFICANT
from ..shared.drawing import label_values

FEWEST_OBJECTS = 30
TRIAL_STEP_DEX, MOST_TRIALS = 0.02, 80
BRIGHTEST_TRIAL = 0.8
"""The first trial limit leaves this share of the objects out."""
INCOMPLETE = -3.0
"""Rauzy's criterion."""


@dataclass(frozen=True, repr=False, eq=False)
class CompletenessTest(Result):
    """``statistic`` is Tc at each of the ``trial_limits``. The catalogue is complete to the flux ``limit``."""

    limit: Any
    trial_limits: Any
    statistic: Array
    notes: Sequence[str]
    _count: Array
    _scale: Scale
    method = "Completeness test"
    references = ("Rauzy 2001, MNRAS 324, 51", "Johnston, Teodoro & Hendry 2007, MNRAS 376, 1757")

    def to_table(self) -> QTable:
        """From bright to faint: each trial limit, the ``count`` of objects that pass it, and ``statistic``."""
        columns = {"trial_limit": self.trial_limits, "count": self._count, "statistic": self.statistic}
        return self._table(columns, limit=str(self.limit), notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        table = self.to_table()
        return {name: column.value[axes.thinned(len(table), 12)].tolist() for name, column in table.columns.items()}

    def _notes(self) -> list[str]:
        return list(self.notes)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw Tc against the trial limit, over the band in which a complete catalogue stays. Returns the Axes."""
        ax = axes.axes(ax)
        ax.axhspan(INCOMPLETE, -INCOMPLETE, color="0.9", zorder=0, label="Complete, to 3 sigma")
        ax.plot(self.trial_limits.value, self.statistic, **style)
        ax.axvline(self.limit.value, color="0.3", linestyle="--", linewidth=1, label="Complete to here")
        label_values(ax, Axis("trial limit", self._scale.axis.unit))
        ax.set_ylabel("Rauzy's $T_c$")
        ax.set_ylim(bottom=max(ax.get_ylim()[0], 5 * INCOMPLETE), top=max(ax.get_ylim()[1], -1.5 * INCOMPLETE))
        axes.legend(ax)
        return ax


def rauzy_statistic(brightness: Array, low: Array, high: Array, weight: Array) -> float:
    """``sum(zeta - 1/2) / sqrt(sum var)``, where zeta is an object's rank among those with no shallower a window.

    With a bright limit, its partners come only from so much nearer that most of its window is in all of theirs.
    """
    order = np.argsort(low, kind="stable")
    brightness, low, high, weight = (each[order] for each in (brightness, low, high, weight))
    depth = np.min(high - low) / 2
    start = count_below(low, low - depth, 1.0) if np.isfinite(depth) else np.zeros(low.size, dtype=np.intp)
    stop = count_up_to(low, low, 1.0)
    top = low + depth
    distinct, rank = tied_ranks(brightness, 1.0)
    weights = None if np.ptp(weight) == 0 else weight / weight.mean()
    own = 1.0 if weights is None else weights

    # The objects have odd codes and the ends of windows even ones, so that no object ties with an end.
    code = 2 * rank + 1

    def under_and_over(bound: Array) -> Array:
        return compare_in_ranges(code, start, stop, bound, weights)

    under_window, _ = under_and_over(2 * count_below(distinct, low, 1.0))
    under_top, over_top = under_and_over(2 * count_up_to(distinct, top, 1.0))
    under_own, over_own = under_and_over(code)
    fainter = under_own - under_window
    brighter = over_own - over_top
    size = under_top - under_window
    is_used = (brightness <= top) & (size > own * (1 + 1e-9))
    # zeta is uniform on 1 / (n + 1), ..., n / (n + 1), counting from the brightest.
    offset = (own * (brighter - fainter) / (2 * (size + 1)))[is_used]
    variance = (own**2 * (size - own) / (12 * (size + 1)))[is_used].sum()
    return float(offset.sum() / np.sqrt(variance)) if variance > 0 else np.nan


def _evolution(catalog: Catalog, flux: Array, evolution: Any) -> tuple[float, float, str]:
    """k and its error. Objects missing near the limit would pass for evolution, so only the brighter half is asked."""
    if not (isinstance(evolution, str) and evolution == "auto"):
        if evolution is not None and (isinstance(evolution, (str, bool)) or catalog.space.cosmology is None):
            raise InputError(f'evolution must be "auto", None or, with redshifts, a number, not {evolution!r}.')
        return float(evolution or 0.0), 0.0, f"k = {evolution or 0:g} is assumed in L ~ (1 + z)^k"
    if catalog.space.cosmology is not None:
        (part,) = catalog.parts
        margin = flux - np.median(flux)
        objects = part.objects._replace(low=np.maximum(part.objects.low, part.objects.luminosity - margin))
        brighter = replace(part, objects=objects).take(np.flatnonzero(margin >= 0))
        fit = Evolution(replace(catalog, found=(brighter,)), None)
        if abs(fit.z_without_evolution) > SIGNIFICANT / 1.5 and np.isfinite(fit.error) and not part.has_own_k:
            return fit.k, fit.error, f"evolution removed: k = {fit.k:.2f} +/- {fit.error:.2f}, from the brighter half"
    return 0.0, 0.0, "the brighter half shows no evolution, and none is assumed"


def completeness_test(catalog: Catalog, evolution: Any = "auto") -> CompletenessTest:
    """Find the flux to which a catalogue is complete, whatever its clustering (Rauzy 2001).

    For each trial limit, ``zeta_i = r_i / (n_i + 1)`` is object i's rank in luminosity among the ``n_i`` objects that
    are no farther and would pass the limit at its distance. ``Tc = sum(zeta_i - 1/2) / sqrt(sum V_i)``, with
    ``V_i = (n_i - 1) / (12 (n_i + 1))``, is standard normal while the catalogue is complete, and falls steeply beyond.
    ``limit`` is the last trial before it falls below -3 for good. The test has little power in a small catalogue.

    Parameters
    ----------
    catalog : Catalog
        Of one survey with a flux limit, which should be stated no brighter than the faintest that is worth trying.
    evolution : "auto", None or float
        The k in ``L ~ (1 + z)^k``, which would otherwise pass for incompleteness. ``"auto"`` fits it to the brighter
        half of the objects, removes it if they show it at 2 sigma, and allows for its error.

    Returns
    -------
    CompletenessTest

    Examples
    --------
    >>> survey = ts.Survey(area=60 * u.deg**2, z_range=(0.005, 0.2), cosmology="Planck18",
    ...                    faint_limit=19 * u.mag, k_correction=0)
    >>> round(float(ts.lf.completeness_test(survey.observe(ts.read("data/galaxies.ecsv"))).limit.value), 1)
    17.8
    """
    part, *others = require_catalog(catalog, trust_limits=False).parts
    if others or part.band is None or part.has_own_limits:
        raise InputError(
            "completeness_test tries one flux limit for all objects, so it needs one field whose faint_limit is not a "
            "column. Test each field on its own; for limits of the objects' own, use efron_petrosian_tau."
        )
    objects = catalog.objects
    if len(catalog) < FEWEST_OBJECTS:
        raise IdentifiabilityError(f"The test needs {FEWEST_OBJECTS} objects, and there are {len(catalog)}.")
    scale = part.band.flux
    dimming = part.field.dimming(objects.z)
    flux = objects.nominal - dimming
    faint, bright = part.field.selection.window(objects.z)
    deepest = (part.field.selection.limits(objects.z)[0] - dimming).min()
    first = np.quantile(flux, BRIGHTEST_TRIAL)
    # Beyond the faintest object every trial fails alike, so only a few of those are worth making.
    last = max(deepest, flux.min() - (first - flux.min()) / 4 - TRIAL_STEP_DEX * scale.per_dex)
    count = int(np.clip((first - last) / (TRIAL_STEP_DEX * scale.per_dex), 2, MOST_TRIALS))
    trials = np.union1d(np.linspace(first, last, count), np.maximum(flux.min(), last))[::-1]
    k, k_error, note = _evolution(catalog, flux, evolution)
    weight = objects.weight / np.maximum(objects.chance, 0.1 * objects.chance.max())

    by_depth = np.argsort(objects.z)  # so that each trial's windows come nearly sorted

    def statistic_at(trial: float, k: float) -> float:
        rows = by_depth[(flux >= trial - 1e-9)[by_depth]]
        shift = scale.per_dex * Brightening(None, k)(objects.z[rows])
        low = np.minimum(np.maximum(faint, trial + dimming), objects.nominal)[rows]
        return rauzy_statistic(objects.nominal[rows] - shift, low - shift, bright[rows] - shift, weight[rows])

    statistic = np.array([statistic_at(trial, k) for trial in trials])
    if k_error:
        # Tc and k share the brighter half, where the fit takes scatter out; beyond it, the fit's error puts more in.
        per_sigma = np.array([statistic_at(trial, k + k_error) for trial in trials]) - statistic
        statistic /= np.sqrt(np.maximum(per_sigma**2 - 1, 1.0))
    passed = np.flatnonzero(statistic >= INCOMPLETE)
    if not passed.size:
        raise IdentifiabilityError(
            f"Tc is below {INCOMPLETE:g} even at {scale.text(first)}. So the catalogue is incomplete at all fluxes, or "
            "evolves in another way than (1 + z)^k, or its K-correction is wrong."
        )
    is_complete = passed[-1] == trials.size - 1 and last == deepest
    limit = trials[passed[-1]] if is_complete else max(trials[passed[-1]], flux.min())
    verdict = f"complete to {scale.text(limit)}" + (", the survey's limit" if is_complete else "")
    found = np.array([np.count_nonzero(flux >= trial - 1e-9) for trial in trials])
    notes = [*catalog.describe(), note, verdict]
    return CompletenessTest(scale.quantity(np.array(limit)), scale.quantity(trials), statistic, notes, found, scale)
