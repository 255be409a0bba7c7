"""A viewer in the browser. docs/web.md is the manual."""

from haartrack.stages.web.params import WebParams
from haartrack.stages.web.viewer import WebViewer

__all__ = ["WebParams", "WebViewer"]
