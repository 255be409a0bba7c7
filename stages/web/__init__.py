"""A viewer in the browser. docs/web.md is the manual.

The sink (`viewer`, with its `params`) records each step in a `session`. That holds the newest frame
(`pictures`), every row for downloads (`journal`), and a summary of the scores (`timeline`). `backup` writes
the tracks to a file if no other sink does.

The `server` listens on an `address`, which also checks who may connect, and sends the session to each page's
`connection`. `steering` turns a page's `messages` into requests to the run. The page itself is in page/.
"""

from haartrack.stages.web.params import WebParams
from haartrack.stages.web.viewer import WebViewer

__all__ = ["WebParams", "WebViewer"]
