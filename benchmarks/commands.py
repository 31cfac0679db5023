"""Every command, from a new process that reads a CSV file to a saved table and figure."""

import tempfile
from pathlib import Path

from . import inputs
from .timing import print_header, print_row, run_python, show

SIZES = 100, 10_000, 1_000_000
LIMITS = "--unit mag --detected seen"
COMMANDS = {
    "distribution": f"{{sample}} mag {LIMITS} --plot {{plot}}",
    "summarize": f"{{sample}} mag {LIMITS} --by group",
    "trend": f"{{sample}} mag x {LIMITS} --bins -2 2 0.5 --plot {{plot}}",
    "fit": f"{{sample}} mag {LIMITS} --family norm --plot {{plot}}",
    "compare": f"{{sample}} mag {LIMITS} --by group --plot {{plot}}",
    "correlate": f"{{sample}} x mag {LIMITS} --n-resamples 20 --plot {{plot}}",
    "regress": f"{{sample}} mag x other {LIMITS} --plot {{plot}}",
    "lf --method page_carrera": "{quasars} --survey {survey} --z-bins 0.3 0.8 1.5 2.5 --plot {plot}",
    "lf --method fit": "{quasars} --survey {survey} --model double_power_law --params k_luminosity=2.5 --plot {plot}",
    "simulate": "--survey {survey} --model double_power_law --params {model}",
}


def write_inputs(folder, size):
    """The words that stand for the fields of `COMMANDS`."""
    model = inputs.quasar_model(size)
    words = {"survey": [inputs.SURVEY_FILE], "plot": [folder / "figure.pdf"]}
    words["model"] = [f"{name}={getattr(model, name).value}" for name in model.param_names]
    for name, table in (
        ("sample", inputs.table(size)["mag", "seen", "x", "other", "group"]),
        ("quasars", inputs.quasars(size)),
    ):
        words[name] = [folder / f"{name}.csv"]
        table.to_pandas().round(4).to_csv(*words[name], index=False)
    return {f"{{{name}}}": value for name, value in words.items()}


def report(wanted):
    rows = {name: [] for name in filter(wanted, COMMANDS)}
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            fields = write_inputs(Path(folder), size)
            for name, cells in rows.items():
                words = [each for word in f"{name} {COMMANDS[name]}".split() for each in fields.get(word, [word])]
                seconds, megabytes, _ = run_python(
                    "-m", "truncsurv", *words, "--output", Path(folder, "table.ecsv"), "--overwrite"
                )
                cells.append(f"{show(seconds)}; {megabytes:.0f} MB")
    print_header("Command", *(f"{size:,} rows" for size in SIZES))
    for name, cells in rows.items():
        print_row(f"`{name}`", *cells)
