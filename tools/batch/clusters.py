"""Reach a Dask cluster, or start one."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from haartrack.errors import HaartrackError

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"
_LOCAL_SETTINGS = {
    # Dask's HTTP servers cannot be switched off, but they can be left with nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 0,  # see `run_batch`
    "distributed.worker.profile.enabled": False,
}


def cluster(scheduler: str | None, workers: int | None, tasks: int) -> AbstractContextManager[Client]:
    """The scheduler at an address, or else a local cluster with no more workers than tasks."""
    return _connect(scheduler) if scheduler else _local(min(workers or CPU_COUNT, tasks))


@contextmanager
def _connect(scheduler: str) -> Iterator[Client]:
    """A cluster that someone else runs. TLS comes from Dask's own configuration."""
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise HaartrackError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with silence_logging_cmgr(logging.CRITICAL), client:  # a lost scheduler is reported without tracebacks
        if not client.nthreads():
            log.warning("%s has no workers yet; waiting for some", scheduler)
        yield client


@contextmanager
def _local(workers: int) -> Iterator[Client]:
    """One process for each worker.

    A scheduler runs any code that it is sent, and loopback is open to every user of the machine,
    so the cluster admits only a TLS key that is made for it and kept in memory.
    """
    with (
        dask.config.set(_LOCAL_SETTINGS),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,  # each failure is reported once, with its video
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client
