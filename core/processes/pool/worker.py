"""A local worker's loop, and `do_job`, which remote workers use too."""

from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

import zmq

from haartrack.errors import HaartrackError, blame
from haartrack.processes.node.process import ChildProcess
from haartrack.processes.node.work import LocalWork, Work
from haartrack.processes.wire.codec import ArrayPlacer, convert
from haartrack.processes.wire.messages import Failure, Job, Ready, Result, SetupComplete, decode, encode
from haartrack.processes.wire.shared_memory import Writer
from haartrack.runtime.chain import StageCall

POOL_READER = 0  # the dispatcher is the only reader of a worker's shared memory


def do_job(
    stage: str, work: Work, types: Mapping[str, Any], job: Job, place: ArrayPlacer | None = None
) -> bytes:
    """Run a job and return the encoded reply. `types` has the annotation of each of its values."""
    try:
        with blame(stage):
            plain = job.values
            values = {
                k: None if plain.get(k) is None else convert(plain[k], kind) for k, kind in types.items()
            }
            return encode(Result(job.number, work.step(values)), place)
    except HaartrackError as error:
        return encode(Failure.of(error, job.number))


def serve_locally(process: ChildProcess) -> None:
    topology = process.topology
    node = topology.graph.nodes[process.name.rpartition(".")[0]]
    types = {edge.key: topology.graph.output(edge).annotation for edge in node.inputs.values()}
    shared = process.shm.unleased if process.shm else None
    port = len(topology.outputs) + topology.workers.index(process.name)
    writer = Writer(process.shm, port) if process.shm and not process.restarted else None
    with closing(LocalWork([StageCall.of(node)], topology.seed, process.ask)) as work:
        socket = process.connect(zmq.DEALER, topology.jobs_socket(node.name), sndhwm=4)

        def announce() -> None:
            """Repeated while idle, in case the dispatcher has been restarted."""
            with suppress(zmq.Again):
                socket.send(encode(Ready(process.name)), zmq.NOBLOCK)

        announce()
        process.idle_callbacks.append(announce)
        process.notify_launcher(SetupComplete(process.name))
        while True:
            job = decode(process.receive(socket), shared)
            assert isinstance(job, Job)
            answer = do_job(node.name, work, types, job, writer.place if writer else None)
            if writer:
                writer.mark_sent([POOL_READER])
            socket.send(answer, copy=False)
            process.report()
