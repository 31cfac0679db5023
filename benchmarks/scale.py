"""The largest jobs, each in a process of its own: python -m benchmarks.scale JOB prints its seconds."""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from numpy.testing import assert_allclose

import truncsurv as ts

from . import inputs
from .calls import BINS, SLICES
from .peers import windowed_values
from .timing import best_time, print_header, print_row, run_python, show

ROWS, PARTITION_ROWS, PARTITIONS = 10_000_000, 1_000_000, 100


def once(call):
    return show(best_time(call, 0, fewest=1)[0])


def on_limits(estimate):
    x, noise, limit = np.random.default_rng(0).normal(size=(3, ROWS))
    return once(lambda: str(estimate(x, x + noise, limit)))


def censored(values, limit):
    return ts.Sample(np.maximum(values, limit), upper_limit=values < limit)


def efron_petrosian(size):
    # In small parts, since making them takes more memory than the estimate does.
    values, low, high = np.hstack([windowed_values(size // 20 + part, 0.2) for part in range(20)])[:, :size]
    return once(lambda: str(ts.efron_petrosian(ts.Sample(values, truncation=(low, high))).mean()))


def simulated(size, seed=0):
    return inputs.quasar_survey().simulate(inputs.quasar_model(size), rng=seed)["z", "flux"].to_pandas()


def binned(estimator, **keywords):
    frame = simulated(ROWS)
    return once(lambda: estimator(inputs.quasar_survey().observe(frame), BINS, SLICES, **keywords))


def write_partition(folder, seed):
    simulated(PARTITION_ROWS, seed).to_parquet(f"{folder}/part.{seed}.parquet", index=False)


def on_cluster():
    import dask.dataframe
    from distributed import Client

    def phi(frame):
        return np.ma.filled(
            ts.lf.page_carrera(inputs.quasar_survey().observe(frame), BINS, SLICES).to_table()["phi"].value, np.nan
        )

    with (
        tempfile.TemporaryDirectory() as folder,
        Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client,
    ):
        client.gather(client.map(write_partition, [folder] * PARTITIONS, range(PARTITIONS)))
        frame, start = dask.dataframe.read_parquet(folder), time.perf_counter()
        catalog = inputs.quasar_survey().observe(frame)
        ts.lf.page_carrera(catalog, BINS, SLICES).to_table()
        seconds, subset = time.perf_counter() - start, frame.partitions[:3]
        assert_allclose(phi(subset), phi(subset.compute()), rtol=1e-10)
        return f"{show(seconds)} for {len(catalog):,}; three partitions equal the result in memory"


def two_workers():
    table = inputs.table(10_000)
    sample = ts.Sample("mag", data=table, detected="seen", limit_value="depth")

    def errors(executor):
        return list(
            ts.clad(sample, ["x", "other"], n_resamples=1500, executor=executor, progress=False).errors.values()
        )

    alone, expected = best_time(lambda: errors(None), 0, fewest=1)
    with ProcessPoolExecutor(2) as pool:
        shared, found = best_time(lambda: errors(pool), 0, fewest=1)
    assert found == expected
    return f"{show(shared)} against {show(alone)} alone: {alone / shared:.2f}x, with equal errors"


JOBS = {
    "kaplan_meier, 1e7 rows": lambda: on_limits(lambda _, y, limit: ts.kaplan_meier(censored(y, limit))),
    "lynden_bell, 1e7 rows": lambda: on_limits(
        lambda _, y, limit: ts.lynden_bell(ts.Sample(np.maximum(y, limit), truncation=(np.minimum(y, limit) - 1, None)))
    ),
    "turnbull, 1e7 intervals": lambda: on_limits(
        lambda x, y, limit: ts.turnbull(ts.Sample.between(y - np.abs(limit), y + np.abs(x)))
    ),
    "efron_petrosian, 1e6 rows": lambda: efron_petrosian(ROWS // 10),
    "efron_petrosian, 1e7 rows": lambda: efron_petrosian(ROWS),
    "tobit, 1e7 rows": lambda: on_limits(lambda x, y, limit: ts.tobit(censored(y, limit), {"x": x})),
    "lf.vmax, 1e7 rows": lambda: binned(ts.lf.vmax),
    "lf.page_carrera, 1e7 rows": lambda: binned(ts.lf.page_carrera),
    "lf.swml, 1e7 rows": lambda: binned(ts.lf.swml),
    "lf.cminus at a given k, 1e7 rows": lambda: binned(ts.lf.cminus, evolution=3.0),
    "lf.page_carrera, 1e8 rows of Parquet, two Dask workers": on_cluster,
    "clad, 1e4 rows, 1,500 draws, two workers": two_workers,
}


def report(wanted):
    print_header("Job", "Time", "Peak memory of all processes")
    for name in filter(wanted, JOBS):
        _, megabytes, text = run_python("-m", "benchmarks.scale", name)
        print_row(name, text.strip(), f"{megabytes / 1e3:.2f} GB")


if __name__ == "__main__":
    print(JOBS[sys.argv[1]]())
