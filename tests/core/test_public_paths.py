"""The import paths that the manual of the first release shows must keep working."""

import pkgutil

import pytest

RELEASED = """
haartrack.Box haartrack.Frame haartrack.HaartrackError haartrack.MultiTracker haartrack.State haartrack.Track
haartrack.Tracker haartrack.subscribe haartrack.track
haartrack.errors.InputError
haartrack.jit.kernel
haartrack.pipelines
haartrack.processes.current_status haartrack.processes.run_status
haartrack.stages.kernels.vectors
haartrack.stages.sinks.formats.Step haartrack.stages.sinks.formats.write_all
haartrack.stages.sinks.recorder.Recorder haartrack.stages.sinks.table.TableSink
haartrack.stages.sinks.viewer.Viewer
haartrack.stages.source.VideoSource haartrack.stages.source.read_frames
haartrack.stages.web.WebViewer
haartrack.tools.evaluation.choose haartrack.tools.evaluation.find_clips haartrack.tools.evaluation.follow
haartrack.tools.evaluation.summarise
haartrack.tools.scene.Scene
haartrack.values.Frame haartrack.values.PerTarget haartrack.values.Track
""".split()  # noqa: SIM905


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_import_path_resolves(path):
    assert pkgutil.resolve_name(path)


@pytest.mark.parametrize(
    ("peer", "name"), [("got10k", "Got10kTracker"), ("supervision", "DetectionsTracker")]
)
def test_a_released_adapter_resolves(peer, name):
    pytest.importorskip(peer)
    assert pkgutil.resolve_name(f"haartrack.tools.adapters.{peer}.{name}")
