import os
import subprocess
import sys

import pytest

import haartrack

HELPER = """
from haartrack.jit import inline

@inline
def factor():
    return {}
"""
KERNEL = """
from haartrack.jit import kernel, load_kernels
from helper import factor

@kernel
def scale(number: int) -> int:
    return number * factor()

load_kernels(lambda: print("compiling"))
print(scale(10))
"""


@pytest.mark.slow
def test_the_cache_is_used_until_a_helper_in_another_file_changes(tmp_path):
    def run(factor):
        (tmp_path / "helper.py").write_text(HELPER.format(factor))
        return subprocess.check_output([sys.executable, "-B", "main.py"], cwd=tmp_path, text=True).split()

    (tmp_path / "main.py").write_text(KERNEL)
    assert [run(2), run(2), run(3)] == [["compiling", "20"], ["20"], ["compiling", "30"]]


def test_no_update_waits_for_a_kernel():
    script = """
import haartrack, numpy
from numba.core import event
tracker = haartrack.Tracker()
image = numpy.random.default_rng(0).integers(0, 256, (90, 120, 3), numpy.uint8)
with event.install_recorder("numba:compiler_lock") as loads:
    tracker.init(image, (40, 30, 30, 30))
    print(all(tracker.update(image)[0] for _ in range(8)), len(loads.buffer))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "0"]


@pytest.mark.parametrize("pipeline", ["default", "wang2005", "woodley2007"])
def test_a_warm_start_leaves_most_of_the_compiler_unimported(pipeline):
    haartrack.Tracker(pipeline)  # fills the cache
    script = f"import haartrack, sys; haartrack.Tracker({pipeline!r}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numba.np.arrayobj" in modules
    assert "numba.np.arraymath" not in modules


TRACKING = """
import haartrack, numpy
image = numpy.random.default_rng(0).integers(0, 256, (90, 120, 3), numpy.uint8)
for pipeline in "default", "wang2005", "woodley2007":
    tracker = haartrack.Tracker(pipeline)
    tracker.init(image, (40, 30, 30, 30))
    for shift in range(10):
        tracker.update(numpy.roll(image, shift, axis=1))
        print(tracker.result.box, tracker.getTrackingScore())
"""


@pytest.mark.slow
def test_the_boxes_are_the_same_with_the_jit_disabled():
    def track(disabled):
        environment = {**os.environ, "NUMBA_DISABLE_JIT": disabled}
        return subprocess.check_output([sys.executable, "-c", TRACKING], env=environment, text=True)

    assert track("1") == track("0")


def test_an_argument_that_a_kernel_cannot_take_is_named():
    script = "from haartrack.jit import kernel\n@kernel\ndef first(items: list[int]): pass\nfirst([1])"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "such as haartrack.jit.Floats2, not list[int]" in result.stderr
