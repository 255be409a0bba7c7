"""What a stage sends to one that can be replaced."""

import zmq

from haartrack.graph import load_graph
from haartrack.processes import RunOptions, sockets
from haartrack.processes.envelope import Stamp, unseal
from haartrack.processes.folder import claim
from haartrack.processes.layout import Layout
from haartrack.processes.outlets import Outlets
from haartrack.processes.station import Post, Station
from support import toys
from support.screens import wait_for


def test_every_process_that_greets_gets_the_last_steps_and_then_the_new_ones():
    with claim(None) as folder, sockets.open_context() as context:
        layout = Layout(load_graph(toys.GRAPH), 0, RunOptions(), folder, shared=False)
        station = Station(Post("integral", layout, None), context)
        outlets, (link,) = Outlets(station), (link for link in layout.links if link.sender == "integral")

        def send(step):
            outlets.send(Stamp(step, step, None, 0.0, [], [], False), {"integral.tables": {}}, {})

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
