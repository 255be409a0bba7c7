"""Import every module of the installed wheel, given the extras that are installed beside it.

    python check_wheel.py [EXTRA...]

A module that needs another extra is skipped. A failed import or a shipped development tool is an error.
"""

import sys
from importlib import import_module
from importlib.metadata import files

# The modules and packages that need more than the plain install. For the rest, no extra may be needed.
NEEDS = {
    "haartrack.stages.web.connection": "web",
    "haartrack.stages.web.server": "web",
    "haartrack.tools.adapters.got10k": "got10k",
    "haartrack.tools.adapters.supervision": "supervision",
    "haartrack.tools.adapters.trax": "trax",
    "haartrack.tools.batch": "batch",
    "haartrack.tools.bench": "bench",
    "haartrack.tools.evaluation.plots": "plot",
    "haartrack.tools.experiments": "plot",
}

paths = [path for path in files("haartrack") or () if path.suffix == ".py"]
modules = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths]
assert "haartrack.tools.cli" in modules, "haartrack is not installed from a wheel"
assert "haartrack.tools.dev" not in modules, "the wheel holds the development tools"
imported = 0
for module in modules:
    needs = {extra for prefix, extra in NEEDS.items() if f"{module}.".startswith(f"{prefix}.")}
    if needs <= set(sys.argv[1:]):
        import_module(module)
        imported += 1
print(f"Imported {imported} of {len(modules)} modules.")
