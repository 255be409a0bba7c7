"""Score trackers on labelled clips.

clips = find_clips(Path("OTB100"))
*_, (results,) = evaluate([choose("default")], clips)
summarise(results.runs).auc
"""

from haartrack.tools.evaluation.clips import Clip, find_clips
from haartrack.tools.evaluation.metrics import Figures, Run, reliability, summarise
from haartrack.tools.evaluation.running import Results, evaluate, follow
from haartrack.tools.evaluation.trackers import TrackerFactory, choose
from haartrack.tools.evaluation.truth import Truth

__all__ = [
    "Clip",
    "Figures",
    "Results",
    "Run",
    "TrackerFactory",
    "Truth",
    "choose",
    "evaluate",
    "find_clips",
    "follow",
    "reliability",
    "summarise",
]
