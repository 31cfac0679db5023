"""Peak memory on large inputs."""

import truncsurv as ts

from .peers import windowed_values
from .timing import best_time, peak_megabytes, print_header, print_row, show


def report(wanted):
    values, low, high = windowed_values(1_000_000, 0.2)

    def call():
        return ts.efron_petrosian(ts.Sample(values, truncation=(low, high)))

    print_header("Job", "Rows", "Time", "Peak memory")
    print_row("Efron-Petrosian", f"{values.size:,}", show(best_time(call)[0]), f"{peak_megabytes(call):.0f} MB")
