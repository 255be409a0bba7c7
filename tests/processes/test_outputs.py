"""What a stage sends to one that can be replaced."""

import sys

import numpy as np
import pytest
import zmq

from haartrack.graph import load_graph
from haartrack.processes import RunOptions
from haartrack.processes.node.outputs import OutputLinks
from haartrack.processes.node.process import ChildProcess
from haartrack.processes.run_folder import claim
from haartrack.processes.topology import WINDOW, Topology
from haartrack.processes.wire import sockets
from haartrack.processes.wire.codec import edge_decoder
from haartrack.processes.wire.shared_memory import MIN_BYTES, SharedMemory
from haartrack.processes.wire.step_messages import StepHeader, decode_step
from haartrack.values import PerTarget
from support import toys
from support.screens import wait_for


def test_every_process_that_greets_gets_the_last_steps_and_then_the_new_ones():
    with claim(None) as folder, sockets.open_context() as context:
        topology = Topology(load_graph(toys.GRAPH), 0, RunOptions(), folder, shared=False)
        process = ChildProcess("integral", topology, None, False, context)
        links, (link,) = OutputLinks(process), (link for link in topology.links if link.sender == "integral")

        def send(step):
            links.send(StepHeader(step, step, None, 0.0, [], [], False, False), {"integral.tables": {}}, {})

        def greet():
            socket = process.connect(zmq.DEALER, link.socket, probe_router=1)
            wait_for(lambda: process.idle() or socket.poll(10))
            return socket

        for step in range(20):
            send(step)
        living, dead = greet(), greet()  # a dead one's greeting can be read last
        dead.close()
        send(20)
        steps = [decode_step(living.recv())[0].step for _ in range(topology.replayed + 1)]
        assert steps == list(range(20 - topology.replayed, 21))


@pytest.mark.skipif(sys.platform != "linux", reason="memory is shared only on Linux")
def test_what_is_sent_again_stays_intact_while_the_sender_runs_ahead():
    with claim(None) as folder, sockets.open_context() as context:
        topology = Topology(load_graph(toys.GRAPH), 0, RunOptions(), folder, shared=False)
        shm = SharedMemory(len(topology.outputs), readers=4)
        process = ChildProcess("integral", topology, shm, False, context)
        links, (link,) = OutputLinks(process), (link for link in topology.links if link.sender == "integral")

        def send(steps):
            for step in steps:
                table = toys.Table(np.full(MIN_BYTES, step), (0.0, 0.0))
                links.send(
                    StepHeader(step, step, None, 0.0, [], [], False, False),
                    {"integral.tables": {0: table}},
                    {},
                )

        send(range(40))
        socket = process.connect(zmq.DEALER, link.socket, probe_router=1)
        wait_for(lambda: process.idle() or socket.poll(10))
        send(range(40, 40 + WINDOW))
        for _ in range(topology.replayed + WINDOW):
            header, ((slot, data),) = decode_step(socket.recv())
            table = edge_decoder(PerTarget[toys.Table], shm.unleased)(data)[0]
            assert slot is not None and (table.sums == header.step).all()
