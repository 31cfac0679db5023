from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable, Table, vstack
from numpy.testing import assert_allclose, assert_array_equal

import truncsurv as ts
from validation import mock_surveys as mocks
from validation.mock_surveys import COSMOLOGY, bare

BINS = np.arange(-23.5, -15.9, 0.5)
METHODS = [ts.lf.vmax, ts.lf.page_carrera, ts.lf.cminus]


def misses(result, model):
    table = result.to_table()
    return table, np.abs(
        np.log10(np.where(bare(table["phi"]) > 0, bare(table["phi"]), np.nan) / mocks.bin_means(model, table))
    )


def test_a_whole_bin_by_hand():
    catalog = mocks.survey(z_range=(0.01, 0.02)).observe({"z": [0.015] * 4, "flux": [14.0, 14.1, 14.2, 14.3]})
    volume = np.diff(COSMOLOGY.comoving_volume([0.01, 0.02]).value)[0] * (100 * u.deg**2).to_value(u.sr) / (4 * np.pi)
    for method in METHODS:
        table = method(catalog, [-23, -21, -19, -12, -10]).to_table()
        assert (table["count"].tolist(), table["phi"].unit) == ([0, 4, 0, 0], (u.Mpc**3 * u.mag) ** -1)
        found = (
            np.array([bare(table[name])[:2] for name in ("phi", "phi_error", "phi_lower", "phi_upper")]) * 2 * volume
        )
        assert_allclose(found, [[0, 4], [1.841, 2], [0, 2.086], [1.841, 7.163]], rtol=3e-4)
        assert (table["coverage"][1], table["coverage"][3], bool(table["phi"].mask[3])) == (1, 0, True)


def test_partly_covered_bins_match_direct_sums():
    catalog = mocks.catalog(mocks.survey())
    edges = np.linspace(0.05, 0.1, 20_001)
    faintest = 17.77 - COSMOLOGY.distmod((edges[1:] + edges[:-1]) / 2).value
    volume = np.diff(COSMOLOGY.comoving_volume(edges).value) * (100 * u.deg**2).to_value(u.sr) / (4 * np.pi)
    magnitudes = catalog.luminosity.values.value
    magnitudes = magnitudes[(catalog.z > 0.05) & (catalog.z <= 0.1) & (magnitudes > -19.5)]
    visible = np.clip(faintest + 19.5, 0, 1) @ volume
    table = ts.lf.page_carrera(catalog, [-19.5, -18.5], [0.05, 0.1]).to_table()
    assert_allclose(
        [bare(table["phi"])[0], table["coverage"][0]], [magnitudes.size / visible, visible / volume.sum()], rtol=1e-4
    )
    expected = np.sum(1 / ((magnitudes[:, None] <= faintest) @ volume)) / (faintest.max() + 19.5)
    assert_allclose(bare(ts.lf.vmax(catalog, [-19.5, -18.5], [0.05, 0.1]).to_table()["phi"]), expected, rtol=5e-3)


def test_slices_are_closed_at_the_top_and_no_object_is_infinite():
    catalog = mocks.survey(z_range=(0.05, 0.15)).observe({"z": [0.05, 0.1, 0.15], "flux": [17.77, 17, 17]})
    table = ts.lf.vmax(catalog, [-25, -15], [0.05, 0.1, 0.15]).to_table()
    assert table["count"].tolist() == [2, 1]
    assert (bare(table["phi"]) < 1e-4).all()


def test_cminus_sees_through_a_wall_where_vmax_does_not():
    catalog = mocks.catalog(mocks.survey(800), mocks.walled, rng=3)
    assert len(catalog) > 50_000
    table, cminus = misses(ts.lf.cminus(catalog, BINS, n_resamples=20), mocks.walled)
    partial = (table["coverage"] < 1) & (table["count"] > 100)
    assert partial.sum() >= 9
    assert cminus[partial].max() < 0.08
    assert misses(ts.lf.vmax(catalog, BINS), mocks.walled)[1][partial].max() > 0.3


def test_cminus_removes_strong_evolution_by_default():
    catalog = mocks.catalog(mocks.quasar_survey(3000), mocks.EVOLVING, rng=4)
    arguments = catalog, np.arange(-30, -21.9, 0.25), [0.3, 2.5]
    result = ts.lf.cminus(*arguments, n_resamples=20)
    table, cminus = misses(result, mocks.EVOLVING)
    assert_array_equal(table["phi"].mask, (table["determined"] < 0.9) | (table["coverage"] == 0))
    partial = (table["coverage"] < 1) & (table["count"] > 100) & ~table["phi"].mask
    assert partial.sum() >= 5
    assert cminus[partial].max() < 0.08
    assert misses(ts.lf.vmax(*arguments), mocks.EVOLVING)[1][partial].max() > 0.3
    limits = (table["determined"] < 0.9) & (table["count"] > 0)
    assert limits.any()
    assert (bare(table["phi_lower"]) < mocks.bin_means(mocks.EVOLVING, table))[limits].all()
    assert abs(result.k - 3.5) < 3 * result.k_error


def test_an_unconstrained_k_is_assumed_zero_and_its_effect_given():
    catalog = mocks.catalog(mocks.survey(20))
    auto, fixed = ts.lf.cminus(catalog, BINS), ts.lf.cminus(catalog, BINS, evolution=None)
    assert (auto.k, "k = 0 is assumed" in str(auto)) == (0, True)
    assert_allclose(bare(auto.to_table()["phi"]), bare(fixed.to_table()["phi"]))
    ends = [bare(ts.lf.cminus(catalog, BINS, evolution=k).to_table()["phi"])[6] for k in (-0.5, 0.5)]
    assert_allclose(auto.to_table()["dlogphi_dk"][6], np.log10(ends[1] / ends[0]))


def test_dependence_that_no_k_removes_is_refused():
    catalog = mocks.catalog(mocks.quasar_survey(), mocks.EVOLVING)
    with pytest.raises(ts.IdentifiabilityError, match="page_carrera or schafer.*law="):
        ts.lf.cminus(catalog, np.arange(-30, -22), law=lambda z, k: (1 + z) ** (0.1 * np.tanh(k)))


def test_bootstrap_errors_follow_the_seed_and_not_the_executor():
    catalog = mocks.catalog(mocks.survey(20))
    with ThreadPoolExecutor(2) as executor:
        tables = [
            ts.lf.cminus(catalog, BINS, n_resamples=50, **each).to_table()
            for each in ({"rng": 1}, {"rng": 1, "executor": executor}, {"rng": 2})
        ]
    assert_array_equal(bare(tables[0]["phi_error"]), bare(tables[1]["phi_error"]))
    assert_array_equal(bare(tables[0]["phi"]), bare(tables[2]["phi"]))
    assert tables[0]["phi_error"][8] != tables[2]["phi_error"][8]


@pytest.mark.parametrize("method", METHODS)
def test_janskys_and_ab_magnitudes_give_one_function(method):
    table = mocks.survey(20, faint_limit=17.77 * u.ABmag).simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=0)
    edges = ((BINS << u.ABmag).to(u.Jy) * 4 * np.pi * (10 * u.pc) ** 2).to(u.W / u.Hz)
    per_mag = method(mocks.survey(20, faint_limit=17.77 * u.ABmag).observe(table), BINS).to_table()
    per_dex = method(mocks.survey(20, faint_limit=(17.77 * u.ABmag).to(u.mJy)).observe(table[::-1]), edges).to_table()
    assert per_dex["phi"].unit == (u.Mpc**3 * u.dex) ** -1
    for name in ("phi", "phi_error"):
        assert_allclose(bare(per_dex[name])[::-1], 2.5 * bare(per_mag[name]), rtol=1e-6)


def assert_recovers(catalog, methods=METHODS):
    for method in methods:
        table = method(catalog, BINS[2:-4], **({"evolution": None} if method is ts.lf.cminus else {})).to_table()
        pulls = (bare(table["phi"]) - mocks.bin_means(mocks.SCHECHTER, table)) / bare(table["phi_error"])
        assert np.abs(pulls).max() < 3.5


def test_completeness_as_a_function_a_table_or_a_column():
    def share(magnitude, z):
        return np.clip(1 - 0.15 * (magnitude - 13), 0, 1) * (1 - z)

    table = mocks.survey(completeness=share).simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=5)
    magnitude, z = (each.ravel() for each in np.meshgrid(np.arange(9.0, 19), [0, 0.2]))
    grid = Table({"m": magnitude, "z": z, "completeness": share(magnitude, z)})
    by_function, by_table = (mocks.survey(completeness=each).observe(table) for each in (share, grid))
    assert_allclose(by_table.vmax, by_function.vmax, rtol=1e-6)
    assert_recovers(by_function)
    assert_recovers(mocks.survey().observe(table, completeness=share(table["flux"].value, table["z"])))
    assert abs(ts.lf.v_over_vmax(by_function).z) < 3


@pytest.mark.parametrize(
    "share",
    [
        lambda m, z: np.where(m < 17.2, 1.0, 0),
        lambda m, z: np.where((z > 0.08) & (z < 0.12), 0, 1.0),
        lambda m, z: 1.0 * (m > 15.5),
    ],
    ids=["faint end", "redshift desert", "bright end"],
)
def test_where_completeness_is_zero_nothing_is_visible(share):
    catalog = mocks.catalog(mocks.survey(completeness=share), rng=6)
    assert abs(ts.efron_petrosian_tau(catalog).z) < 3
    assert_recovers(catalog, [ts.lf.vmax, ts.lf.cminus])


def test_a_completeness_table_that_repeats_the_limit_does_not_apply_it_twice():
    def weight(shares):
        grid = Table({"z": [0, 1] * 3, "completeness": np.repeat(shares, 2), "m": np.repeat([16.0, 17, 18], 2)})
        survey = mocks.survey(faint_limit=18 * u.mag, completeness=grid)
        return survey.observe({"z": [0.1], "flux": [17.5]}).objects.chance[0] ** -1

    assert_allclose([weight([0.8, 0.8, 0]), weight([0.8, 0.4, 0])], [1 / 0.8, 1 / 0.2])


def test_two_depths_as_two_surveys_or_as_a_column():
    parts = [(mocks.survey(area, faint_limit=depth * u.mag), depth) for area, depth in ((200, 16.5), (30, 18.5))]
    tables = [survey.simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=int(depth)) for survey, depth in parts]
    for table, (_, depth) in zip(tables, parts, strict=True):
        table["depth"] = depth
    both = parts[0][0].observe(tables[0]) + parts[1][0].observe(tables[1])
    by_column = mocks.survey(230, faint_limit="depth").observe(vstack(tables))
    for catalog in (both, by_column):
        assert_recovers(catalog)
        assert abs(ts.lf.v_over_vmax(catalog).z) < 3
    curve = ts.area_curve([18.5] * 3 * u.mag, 10 * u.deg**2)
    curve.add_row([16.5 * u.mag, 230 * u.deg**2])
    by_curve = replace(mocks.survey(), area=curve, faint_limit="depth").observe(vstack(tables))
    assert_recovers(by_curve)
    assert_allclose(by_curve.vmax, both.vmax, rtol=5e-3)


def test_swml_is_the_plain_iteration_and_sees_through_a_wall():
    catalog, edges = mocks.catalog(mocks.survey(300), mocks.walled), np.arange(-23, -16.9, 0.125)
    result = ts.lf.swml(catalog, edges)
    (table, offsets), magnitude = misses(result, mocks.walled), catalog.luminosity.values.value
    limit = catalog.luminosity.truncation[1].value[(magnitude > -23) & (magnitude < -17)]
    overlap, phi = np.clip(limit[:, None] - edges[:-1], 0, 0.125), np.ones(48)
    for _ in range(500):
        phi = table["count"] / ((1 / (overlap @ phi)) @ overlap)
    assert_allclose(bare(table["phi"]) / phi, bare(table["phi"])[0] / phi[0], rtol=1e-6)
    assert np.median(offsets) < 0.03
    assert_allclose(np.sqrt(np.diag(result.covariance)), bare(table["phi_error"]))
    bootstrap = ts.lf.cminus(catalog, edges, evolution=None, n_resamples=200).to_table()
    assert_allclose(bare(table["phi_error"]), bare(bootstrap["phi_error"]), rtol=0.2)


@pytest.mark.parametrize("width", [1, 0.5])
def test_wide_bins_do_not_bias_swml(width):
    catalog, edges = mocks.catalog(mocks.survey(300)), np.arange(-22, -17.9, width)
    stepwise, plain = (bare(each(catalog, edges).to_table()["phi"]) for each in (ts.lf.swml, ts.lf.vmax))
    assert_allclose(np.mean(stepwise / plain), 1, atol=0.04)


def test_a_jackknife_finds_the_variance_between_regions():
    patch, scales = mocks.survey(10), np.random.default_rng(0).lognormal(0, 0.4, 12)
    tables = [
        patch.simulate(lambda m, scale=scale: scale * mocks.SCHECHTER(m), luminosity_range=(-25, -15), rng=seed)
        for seed, scale in enumerate(scales)
    ]
    catalog, regions = (
        mocks.survey(120).observe(vstack(tables)),
        np.repeat(np.arange(12), [len(table) for table in tables]),
    )
    each = [bare(ts.lf.vmax(patch.observe(table), [-22, -21, -20]).to_table()["phi"]) for table in tables]
    assert_allclose(
        ts.lf.jackknife(ts.lf.vmax, catalog, [-22, -21, -20], regions=regions).covariance,
        np.cov(each, rowvar=False) / 12,
    )
    fitted = ts.lf.jackknife(ts.lf.fit, catalog, "schechter", regions=regions)
    assert fitted.errors["phi_star"] > 2 * ts.lf.fit(catalog, "schechter").errors["phi_star"]
    assert_allclose(
        np.ptp(bare(fitted.parameter_interval("alpha", 0.95))), 2 * 2.201 * fitted.errors["alpha"], rtol=1e-4
    )
    assert bare(ts.lf.jackknife(ts.lf.cminus, catalog, [-22, -21], regions=regions).to_table()["phi_error"]) > 0


def test_limits_in_two_bands():
    optical, radio = mocks.survey(600), mocks.survey(600, faint_limit=1 * u.mJy, k_correction=None, spectral_index=-0.7)
    table = optical.simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=7)
    loudness = np.random.default_rng(7).normal(0.1, 0.3, len(table))
    table["S"] = 10 ** (loudness - 0.4 * (table["flux"].value - 17)) * (1 + table["z"]) ** 0.3 * u.mJy
    first, second = optical.observe(table), radio.observe(table, flux="S")
    both = first & second
    assert len(both) == len(second) < 0.7 * len(first)
    assert_allclose(both.vmax, np.minimum(first.vmax[second.rows], second.vmax), rtol=1e-4)
    assert abs(ts.lf.v_over_vmax(both).z) < 3
    assert_recovers(both)


def test_density_evolution_and_the_formation_rate():
    model = ts.lf.DoublePowerLawMag(phi_star=1.5e-6, m_star=-22.5, alpha=-1.5, beta=-3.3, k_luminosity=3, k_density=-1)
    catalog, edges = mocks.catalog(mocks.quasar_survey(1500), model), [0.3, 0.8, 1.4, 2.0, 2.5]
    result = ts.lf.cminus(catalog, [-28, -27], edges, evolution=3).density_evolution(brighter_than=-23, n_resamples=50)
    table, z = result.to_table(), np.array([0.62, 1.13, 1.71, 2.25])
    truth = model(np.linspace(-23.005, -30.995, 800)).sum() * 0.01 / (1 + z)
    assert (np.abs(bare(table["density"]) - truth) < 3 * bare(table["error"])).all()
    rate = ts.lf.density_evolution(catalog, edges, 3, brighter_than=-23, duration=2 * u.yr, n_resamples=20)
    assert_allclose(
        rate.to_table()["density"].filled(np.nan), table["density"].filled(np.nan) * (1 + z) / (2 * u.yr), rtol=0.02
    )
    assert rate.plot().get_ylabel().startswith("Formation rate")


def test_hipparcos_gives_stars_per_cubic_parsec(real_data):
    stars = ts.read(real_data / "stars/hipparcos.ecsv")
    survey = ts.Survey(area=4 * np.pi * u.sr, distance_range=(40, 50) * u.pc, faint_limit=8 * u.mag)
    absolute = stars["Vmag"] + 5 * np.log10(stars["Plx"] / 1000) + 5
    expected = np.count_nonzero((absolute > 3) & (absolute <= 4)) / (4 * np.pi / 3 * (50**3 - 40**3))
    for method in (*METHODS, ts.lf.swml):
        table = method(survey.observe(stars, parallax="Plx", flux="Vmag"), [2, 3, 4, 4.75]).to_table()
        assert table["phi"].unit == (u.pc**3 * u.mag) ** -1
        assert_allclose(bare(table["phi"])[1], expected, rtol=0.005)


def test_v_over_vmax_by_hand():
    survey = ts.Survey(area=1 * u.sr, distance_range=(0, 1000) * u.pc, faint_limit=10 * u.mag)
    stars = survey.observe(QTable({"parallax": [10, 20] * u.mas, "flux": [9, 5] * u.mag}))
    assert_allclose(stars.luminosity.values.value, [4, 5 - 5 * np.log10(5)])
    assert_allclose(ts.lf.v_over_vmax(stars).ratios, [10**-0.6, 1e-3], rtol=1e-4)


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        ([-20], "two or more"),
        ([-20, -19, -21], "in order"),
        ([15, 16], "far from"),
        (np.zeros(200_000), "most allowed"),
    ],
)
def test_bad_bins_are_refused(bins, message):
    with pytest.raises(ts.InputError, match=message):
        ts.lf.vmax(mocks.catalog(mocks.survey(5)), bins)


@pytest.mark.parametrize(("method", "median"), [("page_carrera", 0.008), ("cminus", 0.01)])
def test_the_command_reproduces_the_published_sdss_table(real_data, command, tmp_path, method, median):
    folder = real_data / "sdss"
    published = Table.read(folder / "published_lf.ecsv")
    status, _, _ = command(
        *("lf", folder / "quasars.ecsv", "--survey", folder / "survey.toml", "--z", "z", "--flux", "imag"),
        *("--completeness", "Cor", "--min-completeness", 1 / 3, "--method", method, "--bins", -30, -22.5, 0.3),
        *("--z-bins", *np.union1d(published["z_low"], published["z_high"])),
        *("--output", tmp_path / "lf.ecsv", "--plot", tmp_path / "lf.png"),
    )
    assert (status, (tmp_path / "lf.png").read_bytes()[1:4]) == (0, b"PNG")
    phi = {(row["z_low"], round(row["bin_low"] + 0.15, 2)): row["phi"] for row in Table.read(tmp_path / "lf.ecsv")}
    filled = published[published["filled"] & (published["z_low"] != 2.6)]
    offsets = np.abs([np.log10(phi[row["z_low"], row["iMAG"]]) - row["log_phi"] for row in filled])
    assert np.median(offsets) < median
    assert offsets.max() < 0.08
