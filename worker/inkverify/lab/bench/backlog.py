"""Signatures for each second of a worker's CPU, while it drains a backlog."""

import signal
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from inkverify.lab.bench.arena import Arena, arena, cpu_s
from inkverify.lab.bench.population import Past
from inkverify.lab.bench.table import Table
from inkverify.lab.bench.turns import in_turns
from inkverify.lab.demo.cast import Customer
from inkverify.local.process import Process
from inkverify.local.stack import Stack

_TILLS = 50
_ROUNDS = 5


class Cost(NamedTuple):
    """Microseconds of CPU a signature."""

    worker: float
    redis: float
    kafka: float


def drain(place: Arena, count: int) -> Cost:
    """The backlog is filled while the contestant is stopped, so start-up is not counted."""
    kafka = place.stack.kafka
    assert isinstance(kafka, Process)
    shots = place.shots(count)
    for process in place.contestants:
        process.send(signal.SIGSTOP)
    for start in range(0, len(shots), _TILLS):
        signing = shots[start : start + _TILLS]
        for packets in zip_longest(*[shot.packets for shot in signing]):
            for shot, packet in zip(signing, packets, strict=True):
                if packet:
                    place.send(shot, packet)
    place.flush()
    before = (place.cpu_s(), cpu_s(place.stack.redis), cpu_s(kafka))
    for process in place.contestants:
        process.send(signal.SIGCONT)
    place.await_decisions(shots)
    after = (place.cpu_s(), cpu_s(place.stack.redis), cpu_s(kafka))
    return Cost(*[1e6 * (b - a) / count for a, b in zip(before, after, strict=True)])


def throughput(servers: Stack, cast: Sequence[Customer], count: int) -> Table:
    table = Table(
        "Draining a backlog, 12 packets a signature",
        ["contestant", "signatures a CPU-second", "ours as a multiple", "worker µs", "Redis µs", "Kafka µs"],
    )
    rows: list[tuple[str, str, Past]] = [("ours", "ours", "captures"), ("ours, new signers", "ours", "none")]
    rows += [(peer, peer, "none") for peer in ("lean loop", "lean loop, confluent-kafka", "textbook Faust")]
    with ExitStack() as exits:
        measures = []
        for _, contestant, past in rows:
            own = count // 4 if contestant == "textbook Faust" else count
            place = exits.enter_context(arena(servers, cast, contestant, signers=own + 120, past=past))
            measures.append(partial(drain, place, own // _ROUNDS))
        costs = [Cost(*figures) for figures in in_turns(measures, _ROUNDS)]
    for (label, _, _), cost in zip(rows, costs, strict=True):
        table.add(label, 1e6 / cost.worker, cost.worker / costs[0].worker, *cost)
    return table


def scale(servers: Stack, cast: Sequence[Customer], count: int, most_signers: int) -> Table:
    table = Table(
        "The cost of a signature at other sizes",
        ["signers", "workers", "worker µs", "change %", "Redis µs"],
    )
    # With few signers each comes several times, so the rounds are short, and the same for every size.
    count, sizes = min(count, 3000), ((1000, 1), (most_signers, 1), (1000, 4))
    with ExitStack() as exits:
        measures = []
        for signers, workers in sizes:
            place = exits.enter_context(arena(servers, cast, "ours", signers, workers))
            measures.append(partial(drain, place, count * workers // _ROUNDS))
        costs = [Cost(*figures) for figures in in_turns(measures, _ROUNDS)]
    for size, cost in zip(sizes, costs, strict=True):
        table.add(*size, cost.worker, f"{100 * (cost.worker / costs[0].worker - 1):+.0f}", cost.redis)
    return table
