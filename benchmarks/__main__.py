"""Print the benchmarks as Markdown tables. Arguments choose sections, and any other words choose jobs by name."""

import importlib
import os
import platform
import sys
import warnings

SECTIONS = ("peers", "calls", "arithmetic", "commands", "interactive", "scale")

if __name__ == "__main__":
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    warnings.simplefilter("ignore")
    words = [word.lower() for word in sys.argv[1:] if word not in SECTIONS]
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores, one BLAS thread")
    for section in [name for name in SECTIONS if name in sys.argv] or SECTIONS:
        print(f"\n## {section}\n")
        importlib.import_module(f"benchmarks.{section}").report(
            lambda job: not words or any(word in job.lower() for word in words)
        )
