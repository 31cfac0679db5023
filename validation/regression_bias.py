"""Show what biases each regression, and what holds: python -m validation.regression_bias [FIGURE]"""

import sys

import numpy as np
from matplotlib.figure import Figure

import truncsurv as ts
from benchmarks.timing import print_header, print_row

SIZE = 1000


def trial(rng):
    """Each estimate of the slope of y = x + noise, which is 1; and whether the test of equal scatter fired."""
    x, z, noise, luck = rng.normal(size=(4, SIZE))
    y, fanned = x + noise, x + noise * np.exp(-0.5 * x)
    chosen = x + z + 0.8 * noise + 0.6 * luck > 0

    def censored(values):
        return ts.Sample(np.maximum(values, 0), upper_limit=values < 0, data={"x": x})

    def slope(estimator, sample):
        return estimator(sample, ["x"]).params["x"]

    truncated = ts.Sample(y[y > 0], truncation=(0, None), data={"x": x[y > 0]})
    selection = ts.heckman("y", ["x"], data={"y": y, "x": x, "z": z}, selected=chosen, selection=["x", "z"])
    estimates = {
        ("Censoring", "least squares"): np.polyfit(x, np.maximum(y, 0), 1)[0],
        ("Censoring", "tobit"): slope(ts.tobit, censored(y)),
        ("Truncation", "least squares"): np.polyfit(x[y > 0], y[y > 0], 1)[0],
        ("Truncation", "tobit"): slope(ts.tobit, truncated),
        ("Selection", "least squares"): np.polyfit(x[chosen], y[chosen], 1)[0],
        ("Selection", "heckman"): selection.params["x"],
        **{
            ("Censoring, unequal scatter", each.__name__): slope(each, censored(fanned))
            for each in (ts.tobit, ts.clad, ts.symmetric_least_squares)
        },
    }
    return estimates, [
        ts.tobit(censored(each), ["x"]).diagnostics["heteroscedasticity"].pvalue < 0.05 for each in (y, fanned)
    ]


def simulate(repeats=200):
    estimates, fired = zip(*(trial(np.random.default_rng(seed)) for seed in range(repeats)), strict=True)
    return {key: np.array([each[key] for each in estimates]) for key in estimates[0]}, np.mean(fired, axis=0)


def main(path="regression_bias.png"):
    slopes, fired = simulate()
    print_header("Data", "Estimator", "Mean slope", "Spread")
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    ax = figure.add_subplot()
    for row, ((data, estimator), values) in enumerate(slopes.items()):
        print_row(data, estimator, f"{values.mean():.3f}", f"{values.std():.3f}")
        colour = "C3" if abs(values.mean() - 1) > values.std() else "C0"
        ax.plot(values, row + np.linspace(-0.25, 0.25, values.size), ".", color=colour, markersize=2.5, alpha=0.6)
    ax.set_yticks(range(len(slopes)), [": ".join(key) for key in slopes], fontsize="small")
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xlabel="Fitted slope (the truth is 1)", ylim=(len(slopes) - 0.5, -0.5))
    figure.savefig(path, dpi=110)
    print(
        f"\nThe test of equal scatter fired on {fired[0]:.1%} of the sets with it, and {fired[1]:.1%} of those without."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
