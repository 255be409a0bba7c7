"""Which way each value travels between a run's processes.

A message costs about as much as a small stage's work. So where a stage waits for another anyway, by way of a
third, the third passes the value on unopened. The links that remain are the graph's transitive reduction.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from haartrack.graph import Edge


class Hop(NamedTuple):
    """What `sender` has at step t reaches `receiver` for step t + `delay`."""

    sender: str
    receiver: str
    delay: int


def route(wanted: Iterable[tuple[Edge, str]], relayed: bool) -> dict[Hop, list[Edge]]:
    """The hops that bring each edge to its reader, with their cargo. Its delays count up to the sender."""
    direct = {(edge, reader): Hop(edge.stage, reader, edge.delay) for edge, reader in wanted}
    hops = list(dict.fromkeys(direct.values()))
    for hop in hops.copy() if relayed else ():
        if _way(hop, others := [other for other in hops if other != hop]):
            hops = others
    ways = {hop: _way(hop, hops) if relayed else [hop] for hop in set(direct.values())}

    cargo: dict[Hop, list[Edge]] = {hop: [] for hop in hops}
    for (edge, _), whole in direct.items():
        carried = Edge(edge.stage, edge.port)
        for hop in ways[whole]:
            if carried not in cargo[hop]:
                cargo[hop].append(carried)
            carried = replace(carried, delay=carried.delay + hop.delay)
    return cargo


def _way(whole: Hop, hops: Collection[Hop]) -> list[Hop]:
    """The fewest hops that add up to `whole`, or none. Two ways from one sender never part and meet again."""
    onward = defaultdict(list)
    for hop in hops:
        onward[hop.sender].append(hop)
    ways: dict[tuple[str, int], list[Hop]] = {(whole.sender, 0): []}
    reached = deque(ways)
    while reached:
        stage, delay = here = reached.popleft()
        for hop in onward[stage]:
            there = hop.receiver, delay + hop.delay
            if there[1] <= whole.delay and there not in ways:
                ways[there] = [*ways[here], hop]
                reached.append(there)
    return ways.get((whole.receiver, whole.delay), [])
