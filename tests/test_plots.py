import astropy.units as u
import numpy as np
import pytest
from numpy.testing import assert_allclose

import truncsurv as ts
from validation import mock_surveys as mocks

FLUXES = ts.Sample([1.0, 2, 3, 4, 5] * u.mJy, detected=[1, 0, 1, 1, 1])


def arrow_directions(ax):
    """Where each set of arrows points on the screen."""
    markers = (line.get_marker() for line in ax.lines if len(line.get_xdata()))
    return [tuple(np.round(marker.vertices[3])) for marker in markers if hasattr(marker, "vertices")]


def test_curves_overlay_in_the_unit_of_the_first():
    ax = ts.kaplan_meier(FLUXES).plot(label="first")
    assert ts.kaplan_meier(FLUXES.to(u.ABmag)).plot(ax, label="second") is ax
    first, second = (line for line in ax.lines if not line.get_label().startswith("_"))
    assert_allclose(second.get_xydata()[::-1], first.get_xydata(), atol=1e-12)
    assert "mJy" in ax.get_xlabel()


def test_lines_in_different_units_are_not_overlaid():
    ax = ts.tobit(FLUXES, {"x": [1, 3, 2, 5, 4]}).plot()
    with pytest.raises(ts.InputError, match="are in mJy"):
        ts.tobit(FLUXES.to(u.Jy), {"x": [1, 3, 2, 5, 4]}).plot(ax)


def test_magnitudes_run_backward_and_arrows_still_point_to_the_faint_side():
    for sample in (FLUXES, FLUXES.to(u.ABmag)):
        ax = ts.kaplan_meier(sample).plot()
        assert (ax.xaxis_inverted(), arrow_directions(ax)) == (sample.unit == u.ABmag, [(-1, 0)])
        ax = ts.tobit(sample, {"x": [1, 3, 2, 5, 4]}).plot()
        assert (ax.yaxis_inverted(), arrow_directions(ax)) == (sample.unit == u.ABmag, [(0, -1)])


def test_users_text_is_not_typeset():
    name = r"cost $\nosuchmacro$"
    ax = ts.kaplan_meier(ts.Sample(name, data={name: [1, 2]})).plot(label="_$x^$")
    ax.figure.canvas.draw()
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()] == [r"_\$x^\$"]


def test_a_long_curve_saves_as_a_small_file(tmp_path):
    rng = np.random.default_rng(0)
    curve = ts.kaplan_meier(ts.Sample(rng.normal(size=300_000), upper_limit=rng.random(300_000) < 0.3))
    curve.plot().figure.savefig(tmp_path / "curve.pdf")
    assert (tmp_path / "curve.pdf").stat().st_size < 200_000


def test_partly_covered_bins_are_open_and_the_plane_shows_the_limit():
    catalog = mocks.catalog(mocks.survey(20))
    ax = ts.lf.page_carrera(catalog, [-22.5, -21.5, -20.5, -19.5]).plot()
    filled, hollow = ax.lines[:2]
    assert (filled.get_xdata().tolist(), hollow.get_xdata().tolist()) == ([-22], [-20, -21])
    assert (hollow.get_markerfacecolor(), ax.get_yscale()) == ("white", "log")
    z, limit = catalog.plot().lines[1].get_data()
    assert_allclose(limit, 17.77 - mocks.COSMOLOGY.distmod(z).value, atol=1e-6)
