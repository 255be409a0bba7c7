"""`haartrack learn`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from haartrack.errors import InputError
from haartrack.tools.cli import options
from haartrack.tools.cli.options import RESULTS, option

PANEL = "Track"
_INPUT, _MODEL = "Training sequence", "Model"

_Source = Annotated[Path, typer.Argument(metavar="SOURCE", help="A video, or a folder of images.")]
_Out = Annotated[Path, option(RESULTS, "--out", "FILE.npz", "Where the model goes.")]
_Box = Annotated[
    str | None, option(_INPUT, "--box", "X,Y,W,H", "The target in the first frame; it is tracked from there.")
]
_Truth = Annotated[
    Path | None, option(_INPUT, "--truth", "FILE", "In place of --box: a row of x,y,w,h for each frame.")
]
_Start = Annotated[str | None, option(_INPUT, "--start", "WHEN", "The first frame: 120, 4.5s or 1:02.5.")]
_End = Annotated[str | None, option(_INPUT, "--end", "WHEN", "Stop before this frame or time.")]
_Frames = Annotated[int, option(_MODEL, "--frames", "N", "Learn from at most N frames.", min=1, max=10_000)]
_Updates = Annotated[
    int, option(_MODEL, "--updates", "N", "LNMF iterations. More give sharper bases.", min=0, max=10_000)
]
_Seed = Annotated[int, option(_MODEL, "--seed", "N", "The same seed gives the same model.", min=0)]


def command(
    source: _Source,
    out: _Out,
    box: _Box = None,
    truth: _Truth = None,
    start: _Start = None,
    end: _End = None,
    frames: _Frames = 700,
    updates: _Updates = 200,
    seed: _Seed = 0,
) -> None:
    """Learn how a target looks unoccluded, for the woodley2007 pipeline.

    \b
    haartrack learn face.mp4 --box 122,86,132,176 --end 200 --out face.npz
    haartrack run other.mp4 --box 80,60,130,170 --pipeline woodley2007 --set occlusion.model=face.npz
    """
    if (box is None) == (truth is None):
        raise InputError("give the target with either --box or --truth")
    if out.suffix != ".npz":  # this also stops the model from overwriting an input file
        raise InputError(f"--out {out} must end in .npz")

    import numpy as np

    from haartrack.io.files import check_writable
    from haartrack.stages.papers.woodley.training import Training
    from haartrack.tools.cli.progress import say
    from haartrack.tools.evaluation.truth import read_truth
    from haartrack.tools.experiments.learning import training_views, write_model
    from haartrack.values import Box

    target = read_truth(truth) if truth else Box(*options.parse_box(box or ""))
    check_writable(out)
    views = list(islice(training_views(source, target, start, end, seed), frames))
    if not views:
        raise InputError(f"{truth} has no box in the chosen frames of {source}")
    say(f"Learning from {len(views)} {'frame' if len(views) == 1 else 'frames'}")
    write_model(Training(views, updates, np.random.default_rng(seed)).finish(), out)
    say(f"Wrote {out}")
