"""Figures that once misled, and those that need no second pass."""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import truncsurv as ts
from validation import mock_surveys as mocks

X, NOISE = np.random.default_rng(0).normal(size=(2, 200))


def legend_of(ax):
    legend = ax.get_legend() or ax.figure.legends[0]
    return [each.get_text() for each in (legend.get_title(), *legend.get_texts())]


def line_named(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def test_a_histogram_does_not_draw_undetermined_bins_as_zero():
    ax = ts.kaplan_meier(ts.Sample(X.clip(0), upper_limit=X < 0)).histogram([-2, -1, 0.5, 1, 2]).plot()
    heights = ax.lines[0].get_ydata()
    assert (np.isnan(heights[:4]).all(), (heights[4:] > 0).all(), "Not determined" in legend_of(ax)) == (True,) * 3


@pytest.mark.parametrize(("unit", "is_backward"), [(u.mag, False), (u.ABmag, True)])
def test_only_a_covariate_with_a_zero_point_runs_backward(unit, is_backward):
    y = ts.Sample((X + NOISE) * u.mag)
    results = ts.tobit(y, {"B-V": X * unit}), ts.akritas_theil_sen(X * unit, y), ts.trend(y, X * unit, 3)
    for ax in (result.plot() for result in results):
        assert (bool(ax.xaxis_inverted()), bool(ax.yaxis_inverted())) == (is_backward, True)


def test_a_parabola_is_drawn_as_one_through_its_own_points():
    y = 1 + X + 2 * X**2 + 0.1 * NOISE
    ax = ts.tobit(y, {"x": X, "x2": X**2}).plot()
    x, drawn = line_named(ax, "Tobit").get_data()
    assert_allclose(drawn, np.polyval(np.polyfit(X, y, 2), x), atol=1e-6)
    assert_allclose(next(line for line in ax.lines if line.get_marker() == "o").get_ydata(), y)


def test_a_stratified_p_value_stands_over_matched_curves():
    rng = np.random.default_rng(1)
    group = np.repeat([0, 1], 1500)
    mass = rng.normal(group)
    sample = ts.Sample(mass + 0.3 * rng.normal(size=3000), data={"group": group, "mass": mass})

    def gap(ax):
        first, second = (np.interp(0.5, *line_named(ax, f"group = {each}").get_data()) for each in (0, 1))
        return second - first

    matched = ts.compare(sample, by="group", control="mass").plot()
    assert abs(gap(matched)) < 0.05 < 0.3 < gap(ts.compare(sample, by="group").plot())
    assert legend_of(matched)[0].startswith("Matched in mass: logrank p")


def test_a_luminosity_function_draws_its_lower_limits_and_explains_its_symbols():
    quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    result = ts.lf.cminus(quasars, np.arange(-29, -21, 0.5), [0.4, 1.0, 1.6])
    table, ax = result.to_table(), result.plot()
    limits = mocks.bare(table["phi_lower"])[np.isnan(mocks.bare(table["phi"])) & (table["count"] > 0)]
    drawn = np.concatenate([line.get_ydata() for line in ax.lines])
    assert limits.size > 1
    assert np.isin(limits, drawn).all()
    assert {"Bin seen only in part", "Lower limit"} <= set(legend_of(ax))


def test_no_survey_limit_is_drawn_through_objects_that_have_their_own():
    survey = mocks.survey(20, faint_limit="limit")
    table = survey.simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), faint_limit=mocks.line_width_limit, rng=0)
    assert [line.get_label() for line in survey.observe(table).plot().lines if line.get_linestyle() == "-"] == []
    assert "Survey limits" in legend_of(mocks.catalog(mocks.survey(20)).plot())


def test_a_conditional_fit_says_why_it_misses_its_points():
    catalog, bins = mocks.catalog(mocks.survey(50), mocks.walled), np.arange(-23, -15)
    fit = ts.lf.fit(catalog, "schechter")
    title, *entries = legend_of(fit.plot(ts.lf.vmax(catalog, bins).plot()))
    assert ("the points do not" in title, "Schechter fit, conditional on redshift" in entries) == (True, True)
    assert legend_of(fit.plot(ts.lf.swml(catalog, bins).plot()))[0] == ""


def test_groups_have_their_own_colours_and_lines_and_limits_stand_out():
    kind = np.where(NOISE > 0, "steep", "flat")
    y = np.where(NOISE > 0, 3, 1) * X + np.random.default_rng(2).normal(0, 0.1, 200)
    sample = ts.Sample(y.clip(-1), upper_limit=y < -1, data={"x": X, "kind": kind})
    ax = ts.tobit(sample, ["x:kind"]).plot()
    lines = [line_named(ax, name) for name in ("flat", "steep")]
    assert_allclose([np.polyfit(*line.get_data(), 1)[0] for line in lines], [1, 3], atol=0.05)
    assert [line.get_color() for line in ax.lines if line.get_marker() == "o"] == [each.get_color() for each in lines]
    points = [line for line in ts.tobit(sample, ["x"]).plot().lines if line.get_linestyle() == "None"]
    assert len({line.get_color() for line in points}) == len(points) == 2


def test_many_slices_get_a_panel_each_which_later_curves_follow():
    quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    binned = ts.lf.page_carrera(quasars, np.arange(-29, -21), np.linspace(0.4, 2.2, 7))
    panels = ts.lf.schafer(quasars).plot(binned.plot()).figure.axes
    assert [panel.get_title() for panel in panels][::5] == ["0.4 < z ≤ 0.7", "1.9 < z ≤ 2.2"]
    assert all(any(line.get_linestyle() == "-" for line in panel.lines) for panel in panels)
    assert len(binned.plot(plt.subplots()[1]).figure.axes) == 1


def test_the_numbers_at_risk_stand_under_the_ticks():
    ax = ts.kaplan_meier(ts.Sample(np.arange(101.0), lower_limit=np.arange(101) % 2)).plot(at_risk=True)
    assert {text.xy[0]: text.get_text() for text in ax.texts[1:]} == {x: str(101 - x) for x in range(0, 101, 20)}


def test_the_users_style_wins():
    style = {"figure.figsize": (3, 3), "xtick.direction": "inout", "lines.markersize": 11, "legend.fontsize": 20}
    with plt.rc_context(style):
        ax = ts.tobit(X + NOISE, {"x": X}).plot(lw=5)
    assert (tuple(ax.figure.get_size_inches()), ax.xaxis.get_major_ticks()[0].get_tickdir()) == ((3, 3), "inout")
    assert next(line for line in ax.lines if line.get_marker() == "o").get_markersize() == 11
    assert (line_named(ax, "Tobit").get_linewidth(), ax.get_legend().get_texts()[0].get_fontsize()) == (5, 20)
