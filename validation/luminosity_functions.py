"""Compare the luminosity-function methods on mocks: python -m validation.luminosity_functions [MOCKS [METHOD ...]]"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import truncsurv as ts
from benchmarks.timing import print_header, print_row

from .mock_surveys import KINDS, bare, bin_means, catalog

FEWEST_OBJECTS = 5
BINNED = {"page_carrera": {}, "vmax": {}, "cminus": {}, "swml": {}}
SMOOTH = {
    "fit": lambda objects, kind: ts.lf.fit(objects, kind.start),
    "fit, conditional": lambda objects, kind: ts.lf.fit(objects, kind.start, conditional=True),
    "schafer": lambda objects, _: ts.lf.schafer(objects),
    "kelly": lambda objects, _: ts.lf.kelly(objects),
}


def log_errors(name, seed, methods):
    """Each method's error in dex on the bins that hold enough objects; NaN where it gives no value."""
    kind, rng = KINDS[name], np.random.default_rng([seed, len(name)])
    model = kind.draw_model(rng)
    objects = catalog(kind.survey, model, rng)
    table = ts.lf.page_carrera(objects, kind.bins, kind.z_bins).to_table()
    used, errors = np.asarray(table["count"] >= FEWEST_OBJECTS), {}
    truth = bin_means(model, table[used])
    for method in methods:
        try:
            if method in BINNED:
                phi = bare(getattr(ts.lf, method)(objects, kind.bins, kind.z_bins, **BINNED[method]).to_table()["phi"])[
                    used
                ]
            else:
                phi = bin_means(SMOOTH[method](objects, kind).phi, table[used], 60 if kind.z_bins is None else 12, 6)
        except ts.TruncsurvError:
            phi = truth * np.nan
        errors[method] = np.log10(phi / truth)
    return len(objects), np.asarray(table["coverage"][used] > 0.999), errors


def main(mocks=50, *methods):
    methods = methods or [*BINNED, *SMOOTH]
    print_header("Mocks", "Method", "Bias", "Rms error", "Rms in whole bins", "Bins with a value", "Failed")
    with ProcessPoolExecutor() as pool:
        for name in KINDS:
            sizes, wholes, runs = zip(
                *pool.map(log_errors, [name] * int(mocks), range(int(mocks)), [methods] * int(mocks)), strict=True
            )
            for method in methods:
                errors, failed = (
                    np.concatenate([run[method] for run in runs]),
                    sum(np.isnan(run[method]).all() for run in runs),
                )
                rms = [f"{np.sqrt(np.nanmean(each**2)):.3f}" for each in (errors, errors[np.concatenate(wholes)])]
                title = f"{name}, {np.mean(sizes):,.0f} objects" if method == methods[0] else ""
                print_row(
                    title,
                    f"`{method}`",
                    f"{np.nanmean(errors):+.3f}",
                    *rms,
                    f"{np.isfinite(errors).mean():.0%}",
                    failed,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
