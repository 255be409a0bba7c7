"""The cache of compiled kernels, as the programs that start one after another see it."""

import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from haartrack.jit.cache import MAX_BYTES

PROGRAM = """
import numba
from haartrack.jit import kernel, load_kernels

@kernel
def double(number: int) -> int:
    return 2 * number

def settings():
    return {name: value for name, value in vars(numba.config).items() if name.isupper()}

before = settings()
load_kernels(lambda: print("compiling"))
assert settings() == before
print(double(21))
"""
COLD, WARM = ["compiling", "42"], ["42"]


@pytest.fixture
def start(tmp_path):
    """Run main.py for a user whose home is `tmp_path/home`."""
    (tmp_path / "main.py").write_text(PROGRAM)
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA_", "XDG_"))}

    def start(preexec_fn=None, warning="", **variables):
        environment = {**inherited, "HOME": str(tmp_path / "home"), **variables}
        options = {"cwd": tmp_path, "env": environment, "preexec_fn": preexec_fn}
        result = subprocess.run([sys.executable, "-B", "main.py"], capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stderr
        assert warning in result.stderr
        assert len(result.stderr.splitlines()) == bool(warning), result.stderr
        return result.stdout.split()

    return start


def saved(tmp_path):
    return [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".py"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other folders")
@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({}, "home/.cache/haartrack"),
        pytest.param({"XDG_CACHE_HOME": ""}, "home/.cache/haartrack", marks=pytest.mark.slow),
        pytest.param({"XDG_CACHE_HOME": "{}/xdg"}, "xdg/haartrack", marks=pytest.mark.slow),
        pytest.param({"NUMBA_CACHE_DIR": "{}/own"}, "own/haartrack-kernels", marks=pytest.mark.slow),
    ],
)
def test_kernels_are_kept_in_the_users_cache_folder(start, tmp_path, variables, folder):
    variables = {name: value.format(tmp_path) for name, value in variables.items()}
    assert [start(**variables), start(**variables)] == [COLD, WARM]
    assert [path.parent for path in saved(tmp_path)] == [tmp_path / folder]


@pytest.mark.slow
def test_a_damaged_file_is_compiled_again_and_replaced(start, tmp_path):
    start()
    (path,) = saved(tmp_path)
    whole = path.read_bytes()
    code = whole.index(b"\x7fELF" if sys.platform == "linux" else b"double") + 64  # the pickle stays valid
    for damaged in b"", whole[: len(whole) // 2], whole[:code] + bytes(200) + whole[code + 200 :]:
        path.write_bytes(damaged)
        assert start() == COLD
    assert start() == WARM


@pytest.mark.slow
def test_a_write_that_fails_half_way_leaves_nothing(start, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert start(limit_files, warning="File too large") == COLD
    assert saved(tmp_path) == []


@pytest.mark.slow
def test_a_folder_that_cannot_be_made_is_named(start, tmp_path):
    folder = str(tmp_path / "main.py/cache")
    assert start(NUMBA_CACHE_DIR=folder, warning=folder) == COLD


@pytest.mark.slow
def test_first_runs_may_happen_at_once(start, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert [output[-1] for output in pool.map(lambda _: start(), range(4))] == ["42"] * 4
    assert len(saved(tmp_path)) == 1
    assert start() == WARM


@pytest.mark.slow
def test_the_files_used_longest_ago_make_room(start, tmp_path):
    start()
    (used,) = saved(tmp_path)
    os.utime(used, (0, 0))
    for age, name in enumerate(["newer.nbc", "older.nbc", "notes.txt"]):
        with used.with_name(name).open("wb") as file:
            file.truncate(MAX_BYTES * 2 // 3)
        os.utime(file.name, (1000 - age, 1000 - age))
    assert start() == WARM
    assert start(NUMBA_BOUNDSCHECK="1") == COLD
    assert [used.with_name(name).exists() for name in ("newer.nbc", "older.nbc", "notes.txt")] == [1, 0, 1]
    assert start() == WARM


CONSTANTS = """
import collections, enum, numpy as np
N = {}
SCALAR, PAIR, ARRAY = N, (0, (N, 0)), np.zeros(5000, np.int64)
ARRAY[2500] = N
NAMED = collections.namedtuple("Named", "a b")(0, N)
Level = enum.IntEnum("Level", dict(HIGH=N))
OPTIONS = dict(error_model="numpy" if N == 2 else "python")
"""
HELPERS = """
import numba
from numba.extending import intrinsic, overload, register_jitable
from haartrack.jit import inline
import constants
from constants import OPTIONS, SCALAR

@inline
def inner():
    return SCALAR

@numba.njit
def outer():
    return inner()

@inline
def by_default(number=SCALAR):
    return number

@register_jitable
def registered():
    return constants.SCALAR

def overloaded():
    pass

@overload(overloaded)
def _():
    return lambda: SCALAR

@intrinsic
def emitted(_):
    return numba.int64(), lambda context, *_: context.get_constant(numba.int64, SCALAR)

@numba.njit(**OPTIONS)
def with_options(zero):
    try:
        1.0 / zero
    except Exception:
        return 3
    return 2

def enclose(number):
    return inline(lambda: number)

enclosed = enclose(SCALAR)
"""
USES = [
    *("SCALAR", "PAIR[1][0]", "ARRAY[2500 + zero]", "NAMED.b", "Level.HIGH.value"),
    *("constants.SCALAR", "helpers.constants.ARRAY[2500 + zero]", "sum([SCALAR for _ in range(1)])"),
    *("helpers.outer()", "helpers.by_default()", "helpers.registered()", "helpers.overloaded()"),
    *("helpers.emitted()", "helpers.with_options(zero)", "helpers.enclosed()", "SCALAR + int(random())"),
]
IMPORTS = """
from random import random
from haartrack.jit import kernel, load_kernels
import constants, helpers
from constants import *
"""


@pytest.mark.slow
def test_a_constant_that_changes_in_another_module_takes_effect(start, tmp_path):
    kernels = "".join(f"@kernel\ndef use{n}(zero: int):\n    return {use}\n" for n, use in enumerate(USES))
    calls = "".join(f"print(use{n}(0))\n" for n in range(len(USES)))
    (tmp_path / "main.py").write_text(f"{IMPORTS}{kernels}load_kernels(lambda: print('compiling'))\n{calls}")
    (tmp_path / "helpers.py").write_text(HELPERS)
    for number, notices in (2, ["compiling"]), (3, ["compiling"]), (2, []):
        (tmp_path / "constants.py").write_text(CONSTANTS.format(number))
        assert start() == [*notices, *[str(number)] * len(USES)]


@pytest.mark.slow
def test_disabling_the_jit_applies_to_the_hosts_functions_alone(start, tmp_path):
    helper = "@numba.njit\ndef two():\n    return 2\n\nassert not numba.extending.is_jitted(two)\n\n@kernel"
    (tmp_path / "main.py").write_text(
        PROGRAM.replace("2 * number", "two() * number").replace("@kernel", helper)
    )
    assert [start(NUMBA_DISABLE_JIT="1"), start(NUMBA_DISABLE_JIT="1")] == [COLD, WARM]
