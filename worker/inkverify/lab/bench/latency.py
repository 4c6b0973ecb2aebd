"""From a capture's last packet to its decision, under open-loop load."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from inkverify.lab.bench.arena import Arena, arena, cpu_s
from inkverify.lab.bench.pacing import schedule
from inkverify.lab.bench.peers import PEERS
from inkverify.lab.bench.sockets import Gateway
from inkverify.lab.bench.table import Table
from inkverify.lab.bench.turns import in_turns
from inkverify.lab.demo.cast import Customer
from inkverify.local.stack import Stack
from inkverify.settings import Topic

RATE = 200
_GATEWAY, _THRIFTY = "ours, through the gateway", "ours, --gather-ms 20"
_SATURATED_MS = 500
_ROUNDS = 3


def through_kafka(place: Arena, rate: float, seconds: float) -> list[float]:
    """Milliseconds for each capture, from when its last packet was due: a late sender hides no delay."""
    events, waits = schedule(place.shots(int(rate * seconds)), rate), []
    due: dict[str | None, float] = {}
    began = time.perf_counter()

    def listen(wait_s: float) -> None:
        if (capture_id := place.decision(wait_s)) in due:
            waits.append(1000 * (time.perf_counter() - due.pop(capture_id)))

    for event in events:
        # librdkafka waits in whole milliseconds, so packets that fall in the same one go together.
        while (ahead := began + event.at - time.perf_counter()) > 0.001:
            listen(ahead)
        if event.last:
            due[event.shot.capture_id] = min(began + event.at, time.perf_counter())
        place.send(event.shot, event.packet)
        listen(0)
    deadline = time.perf_counter() + 120
    while due:
        if time.perf_counter() > deadline:
            raise TimeoutError(f"{len(due)} captures got no decision")
        listen(0.1)
    return waits


def _quantiles(waits: Sequence[float]) -> list[float]:
    return [float(value) for value in np.percentile(waits, [50, 99])]


def latency(servers: Stack, cast: Sequence[Customer], seconds: float) -> Table:
    table = Table(
        f"Last packet to decision at {RATE} signatures a second",
        [
            "contestant",
            "median ms",
            "p99 ms",
            "p99 over the echo's",
            "worker µs",
            "of the mean, Redis's write %",
        ],
    )
    labels = ["echo", "ours", _GATEWAY, _THRIFTY, *[peer for peer in PEERS if peer.startswith("lean")]]
    with ExitStack() as exits:
        measures = []
        for label in labels:
            contestant = "ours" if label.startswith("ours") else label
            options = ("--gather-ms", "20") if label == _THRIFTY else ()
            signers = int(RATE * (_ROUNDS * seconds + 4))
            place = exits.enter_context(arena(servers, cast, contestant, signers, options=options))
            send = Gateway(place).send if label == _GATEWAY else through_kafka
            send(place, RATE, 3)
            measures.append(partial(_live, place, send, seconds))
        rows = in_turns(measures, _ROUNDS)
    for label, (median, p99, cpu, writing) in zip(labels, rows, strict=True):
        table.add(label, median, p99, p99 / rows[0][1], cpu, writing or "-")
    return table


def _live(place: Arena, send: Callable[[Arena, float, float], list[float]], seconds: float) -> list[float]:
    """The median and p99 wait, the CPU for a signature, and the percent of the mean wait that Redis's write took."""
    cpu, writing, writes = place.cpu_s(), *_writes(place)
    waits = send(place, RATE, seconds)
    cpu, (spent, made) = place.cpu_s() - cpu, _writes(place)
    share = 100_000 * (spent - writing) / (made - writes) / float(np.mean(waits)) if made else 0
    return [*_quantiles(waits), 1e6 * cpu / len(waits), share]


def _writes(place: Arena) -> tuple[float, float]:
    return place.metric("inkverify_redis_write_seconds_sum"), place.metric(
        "inkverify_redis_write_seconds_count"
    )


def gateway_cost(servers: Stack, cast: Sequence[Customer], seconds: float) -> Table:
    """A gateway sees others only by their decisions. Any load slows a small machine, so each rate is also sent
    to a topic that the gateway does not read."""
    own, others = 50, (0, 300, 3000)
    table = Table(
        f"A gateway's CPU at {own} signatures a second of its own",
        ["other decisions a second", "µs for each of its own", "with those on another topic", "ratio"],
    )
    with arena(servers, cast, "ours", signers=int(own * (2 * len(others) * _ROUNDS * seconds + 4))) as place:
        gateway = Gateway(place)
        gateway.send(place, own, 3)

        def cost(topic: Topic, rate: int) -> float:
            with ThreadPoolExecutor(1) as thread:
                before, done = cpu_s(gateway.process), threading.Event()
                crowd = thread.submit(place.publish_others, topic, rate, done) if rate else None
                try:
                    count = len(gateway.send(place, own, seconds))
                finally:
                    done.set()
                if crowd:
                    crowd.result()
                return 1e6 * (cpu_s(gateway.process) - before) / count

        def both(rate: int) -> tuple[float, float, float]:
            seen, unseen = cost("decisions", rate), cost("ink", rate)
            return seen, unseen, seen / unseen

        rows = in_turns([partial(both, rate) for rate in others], _ROUNDS)
    for rate, row in zip(others, rows, strict=True):
        table.add(rate, *row)
    return table


def load_curve(servers: Stack, cast: Sequence[Customer], seconds: float, plot: Path | None) -> Table:
    table = Table(
        "Latency against load, up to saturation", ["contestant", "signatures a second", "median ms", "p99 ms"]
    )
    curves: dict[str, list[tuple[int, float, float]]] = {"echo": [], "ours": [], "lean loop": []}
    with ExitStack() as exits:
        places = {name: exits.enter_context(arena(servers, cast, name, signers=5000)) for name in curves}
        for place in places.values():
            through_kafka(place, RATE, 3)
        for rate in (50, 100, 200, 400, 600, 800, 1000, 1300, 1600, 2000):
            for contestant, place in list(places.items()):
                median, p99 = _quantiles(through_kafka(place, rate, seconds))
                table.add(contestant, rate, median, p99)
                curves[contestant].append((rate, median, p99))
                if median > _SATURATED_MS:
                    del places[contestant]
    if plot:
        _plot(curves, plot)
    return table


def _plot(curves: dict[str, list[tuple[int, float, float]]], path: Path) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7, 4), layout="constrained").subplots()
    for contestant, points in curves.items():
        rates, medians, tails = zip(*points, strict=True)
        (line,) = axes.plot(rates, tails, "o-", label=f"{contestant}, p99", markersize=4)
        axes.plot(rates, medians, "--", color=line.get_color(), label=f"{contestant}, median")
    axes.set(xlabel="signatures a second, one worker", ylabel="last packet to decision, ms", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(path, dpi=110)
