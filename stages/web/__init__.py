"""A viewer in the browser. docs/web.md is the manual.

The sink (`viewer`) records each step in a `session`. The `server` sends that to each page's `connection`, and
`steering` turns a page's `messages` into requests to the run. The page itself is in page/.
"""

from haartrack.stages.web.params import WebParams
from haartrack.stages.web.viewer import WebViewer

__all__ = ["WebParams", "WebViewer"]
