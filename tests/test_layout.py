import ast
import subprocess
import sys
from pathlib import Path

import pytest

import truncsurv as ts

PACKAGE = Path(ts.__file__).parent
LAYERS = [
    ["cli"],
    ["lf"],
    ["distribution", "inference", "regression"],
    ["survey", "curves"],
    ["sample"],
    ["fitting"],
    ["results"],
    ["io", "plotting"],
    ["_kernels"],
    ["errors"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
SOURCES = [path for path in PACKAGE.rglob("*.py") if path.stem not in ("__init__", "__main__")]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = path.relative_to(PACKAGE.parent).parts[: -node.level] if node.level else ()
            base = ".".join([*parents, *filter(None, [node.module])])
            yield from (f"{base}.{alias.name}" for alias in node.names)


def test_imports_point_down_the_layers():
    wrong = []
    for path in SOURCES:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path):
            top, _, rest = name.partition(".")
            target = rest.partition(".")[0]
            if top != "truncsurv" or target in (own, "__version__") or (own == "cli" and not target):
                continue
            if DEPTH.get(target, -1) <= DEPTH[own]:
                wrong.append(f"{path.name} imports {name}")
    assert not wrong


def test_kernels_use_only_numpy_and_scipy():
    used = {name.partition(".")[0] for path in (PACKAGE / "_kernels").glob("*.py") for name in imports(path)}
    assert used - set(sys.stdlib_module_names) == {"numpy", "scipy", "truncsurv"}


def test_import_and_a_first_estimate_load_nothing_heavy():
    script = "import sys, truncsurv as ts; ts.kaplan_meier(ts.Sample([1, 2])); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy.stats", "astropy.cosmology", "matplotlib", "pandas", "lifelines"} & set(loaded)


@pytest.mark.parametrize("module", [ts, ts.lf], ids=["truncsurv", "lf"])
def test_every_export_loads_and_is_documented(module):
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []
