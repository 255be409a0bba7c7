"""`haartrack trax`."""

from functools import partial
from typing import Annotated

import typer

from haartrack.tools.cli import options

PANEL = "Measure"

_Channel = Annotated[
    str,
    typer.Option("--channel", metavar="NAME", help="The sequences' channel to track in: color, ir or depth."),
]


def command(
    pipeline: options.Pipeline = "default",
    settings: options.Settings = None,
    seed: options.Seed = 0,
    channel: _Channel = "color",
) -> None:
    """Answer the VOT toolkit over TraX. The toolkit starts this itself, given two lines in trackers.ini:

    \b
    protocol = trax
    command = haartrack trax --pipeline default
    """
    from haartrack.tools.cli.extras import require

    require("trax", extra="trax")
    from haartrack.api.tracker import MultiTracker
    from haartrack.tools.adapters.trax import serve
    from haartrack.tools.cli.compiling import ready_kernels

    make_tracker = partial(MultiTracker, pipeline, seed, options.parse_settings(settings))
    make_tracker().close()  # refuses a bad pipeline
    ready_kernels()  # now, because the toolkit times every frame
    serve(make_tracker, channel)
