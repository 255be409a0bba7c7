"""What a stage sends to one that can be replaced."""

import sys

import numpy as np
import pytest
import zmq

from haartrack.graph import load_graph
from haartrack.processes import RunOptions
from haartrack.processes.node.outputs import Outlets
from haartrack.processes.node.process import Post, Station
from haartrack.processes.run_folder import claim
from haartrack.processes.topology import WINDOW, Layout
from haartrack.processes.wire import sockets
from haartrack.processes.wire.codec import edge_decoder
from haartrack.processes.wire.shared_memory import MIN_BYTES, Arena
from haartrack.processes.wire.step_messages import Stamp, unseal
from haartrack.values import PerTarget
from support import toys
from support.screens import wait_for


def test_every_process_that_greets_gets_the_last_steps_and_then_the_new_ones():
    with claim(None) as folder, sockets.open_context() as context:
        layout = Layout(load_graph(toys.GRAPH), 0, RunOptions(), folder, shared=False)
        station = Station(Post("integral", layout, None), context)
        outlets, (link,) = Outlets(station), (link for link in layout.links if link.sender == "integral")

        def send(step):
            outlets.send(Stamp(step, step, None, 0.0, [], [], False, False), {"integral.tables": {}}, {})

        def greet():
            socket = station.connect(zmq.DEALER, link.socket, probe_router=1)
            wait_for(lambda: station.idle() or socket.poll(10))
            return socket

        for step in range(20):
            send(step)
        living, dead = greet(), greet()  # a dead one's greeting can be read last
        dead.close()
        send(20)
        steps = [unseal(living.recv())[0].step for _ in range(layout.replayed + 1)]
        assert steps == list(range(20 - layout.replayed, 21))


@pytest.mark.skipif(sys.platform != "linux", reason="memory is shared only on Linux")
def test_what_is_sent_again_stays_intact_while_the_sender_runs_ahead():
    with claim(None) as folder, sockets.open_context() as context:
        layout = Layout(load_graph(toys.GRAPH), 0, RunOptions(), folder, shared=False)
        arena = Arena(len(layout.outputs), readers=4)
        station = Station(Post("integral", layout, arena), context)
        outlets, (link,) = Outlets(station), (link for link in layout.links if link.sender == "integral")

        def send(steps):
            for step in steps:
                table = toys.Table(np.full(MIN_BYTES, step), (0.0, 0.0))
                outlets.send(
                    Stamp(step, step, None, 0.0, [], [], False, False), {"integral.tables": {0: table}}, {}
                )

        send(range(40))
        socket = station.connect(zmq.DEALER, link.socket, probe_router=1)
        wait_for(lambda: station.idle() or socket.poll(10))
        send(range(40, 40 + WINDOW))
        for _ in range(layout.replayed + WINDOW):
            stamp, ((slot, data),) = unseal(socket.recv())
            table = edge_decoder(PerTarget[toys.Table], arena.unleased)(data)[0]
            assert slot is not None and (table.sums == stamp.step).all()
