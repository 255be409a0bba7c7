"""The output of an evaluation: a table to print, and a folder of JSON and pictures."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from haartrack.errors import InputError
from haartrack.io.files import check_writable, writing
from haartrack.tools.evaluation.clips import Clip
from haartrack.tools.evaluation.failures import first_failure, write_sheet
from haartrack.tools.evaluation.metrics import Figures, Run, reliability, summarise
from haartrack.tools.evaluation.running import Results

log = logging.getLogger(__name__)

VERSION = 1
_JSON = "results.json"


def table(results: Sequence[Results], each: bool = False) -> Iterator[list[str]]:
    """The headings, a row for each clip and tracker if `each` is set, and each tracker's overall row."""
    yield ["clip", "tracker", *Figures._fields]
    clips = results[0].by_clip
    for clip in clips if each else ():
        for result in results:
            yield [clip, result.name, *_cells(result.by_clip[clip])]
    for result in results:
        yield [f"all {len(clips)}", result.name, *_cells(result.runs)]


def _cells(runs: Sequence[Run]) -> list[str]:
    return [f"{value:.{2 if 'ms' in name else 3}f}" for name, value in summarise(runs)._asdict().items()]


def prepare(folder: Path) -> Path:
    """Create the output folder and check that it is writable, before the evaluation starts."""
    with writing(folder, InputError):
        folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / _JSON)
    return folder


def write_json(results: Sequence[Results], method: Mapping[str, Any], folder: Path) -> None:
    """Write every metric, with the evaluation's options in `method`. The file is replaced atomically."""
    document = {"version": VERSION, **method, "trackers": {one.name: _tracker(one) for one in results}}
    with writing(folder / _JSON):
        (draft := folder / f".{_JSON}").write_text(json.dumps(document, indent=1) + "\n")
        draft.replace(folder / _JSON)


def write_pictures(results: Sequence[Results], clips: Sequence[Clip], folder: Path) -> None:
    """A contact sheet for each tracker that fails somewhere, and the plots."""
    with writing(folder):
        for result in results:
            name = re.sub(r"\W+", "-", result.name).strip("-")[-100:]
            write_sheet(result, clips, folder / f"failures-{name}.png")
        if find_spec("matplotlib") is None:
            log.warning("the plots need matplotlib, which is not installed")
            return
        from haartrack.tools.evaluation.plots import write_plots

        write_plots(results, folder)


def _tracker(result: Results) -> dict[str, Any]:
    bins = reliability(result.runs)
    return {
        **summarise(result.runs)._asdict(),
        "reliability": bins and {"error": bins.error, **{k: v.tolist() for k, v in bins._asdict().items()}},
        "clips": {
            name: {
                **summarise(runs)._asdict(),
                "frames": len(runs[0].truth),
                "first_failures": [first_failure(run) for run in runs],
                "errors": [run.error for run in runs if run.error],
            }
            for name, runs in result.by_clip.items()
        },
    }
