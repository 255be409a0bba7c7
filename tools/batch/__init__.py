"""Track many videos, each as one task on a Dask cluster.

`running` sends the videos of a `manifest` to `clusters` as `jobs`, and stores the results in `outputs`.
"""

from haartrack.tools.batch.clusters import cluster
from haartrack.tools.batch.jobs import Method
from haartrack.tools.batch.manifest import Video, read_manifest
from haartrack.tools.batch.running import Outcome, Status, run_batch

__all__ = ["Method", "Outcome", "Status", "Video", "cluster", "read_manifest", "run_batch"]
