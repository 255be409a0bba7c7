"""Fail unless each dependency is installed at exactly the lowest version that pyproject.toml allows.

A resolver moves past a version that another package rules out, and that version would then go untested.
"""

import sys
import tomllib
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
lines = {*project["dependencies"], *chain(*extras)}
wrong = [
    f"{requirement} is stated, but the tests ran with {version(requirement.name)}"
    for requirement in map(Requirement, sorted(lines))
    for limit in requirement.specifier
    if limit.operator == ">=" and Version(version(requirement.name)) != Version(limit.version)
]
sys.exit("\n".join(wrong) or 0)
