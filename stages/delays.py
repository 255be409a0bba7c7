"""The delays that stages accept on what reselection has learnt."""

from haartrack.graph.plan import MAX_DELAY
from haartrack.stage import DelayLimit

LEARNT = DelayLimit(MAX_DELAY, "a model, its looks and its palette only work together", matched=True)
CLASSIFIER = DelayLimit(1, "the published method scores each frame with the previous frame's classifier")
