"""A namespace with enrolled signers, a contestant that answers it, and captures to send."""

import itertools
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import orjson
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from inkverify.captures.capture import Name
from inkverify.client import cut_into_packets
from inkverify.client.upload import encode
from inkverify.kafka.connection import partition_of
from inkverify.lab.bench import peers
from inkverify.lab.bench.population import Past, enrol_ours, enrol_peers, signer_id
from inkverify.lab.demo.cast import Customer
from inkverify.local.process import Process
from inkverify.local.stack import Service, Stack, http_get
from inkverify.settings import Topic

PACKETS = 12
PARTITIONS = 12
TERMINAL = "till"
_DECISION_BYTES = 1000
_SIGNER, _CAPTURE = "?signer?", "?capture?"


class Shot(NamedTuple):
    """A capture, ready to send."""

    capture_id: str
    signer_id: str
    partition: int
    packets: list[bytes]


class Arena:
    """Signer `n` has the hand of customer `n` modulo the cast. No signer is sent the same ink twice."""

    def __init__(self, stack: Stack, cast: Sequence[Customer], signers: int) -> None:
        self.stack, self._cast, self._signers = stack, cast, signers
        self.contestants: list[Process] = []
        self._sent = itertools.count()
        self._cut: dict[tuple[int, int], list[bytes]] = {}
        stack.create_topics(PARTITIONS)
        settings = stack.settings
        self._topic = settings.topic("packets")
        self._producer = Producer(
            {
                "bootstrap.servers": settings.kafka,
                "linger.ms": 0,
                "delivery.report.only.error": True,
                "queue.buffering.max.messages": 0,
                "socket.nagle.disable": True,
            }
        )
        self._consumer = Consumer(
            {"bootstrap.servers": settings.kafka, "group.id": "bench", "enable.auto.commit": False}
        )
        self._consumer.assign(
            [TopicPartition(settings.topic("decisions"), n, OFFSET_BEGINNING) for n in range(PARTITIONS)]
        )

    def close(self) -> None:
        self._consumer.close()
        self._producer.flush(5)
        del self._producer
        self.stack.close()
        with self.stack.redis.client() as redis:
            redis.flushall()  # the bench's own Redis

    def shots(self, count: int) -> list[Shot]:
        shots = []
        for number in itertools.islice(self._sent, count):
            turn, signer = divmod(number, self._signers)
            signer = signer * 7919 % self._signers  # so that neighbours in time are not neighbours in Redis
            copy, hand = divmod(signer, len(self._cast))
            if turn >= len(self._cast[hand].probes):
                raise ValueError("too few signers for so many captures")
            packets = self._packets(hand, (copy + turn) % len(self._cast[hand].probes))
            name, capture_id = signer_id(signer), f"capture-{number}"
            named = [
                p.replace(_SIGNER.encode(), name.encode()).replace(_CAPTURE.encode(), capture_id.encode())
                for p in packets
            ]
            shots.append(Shot(capture_id, name, partition_of(name.encode(), PARTITIONS), named))
        return shots

    def _packets(self, hand: int, probe: int) -> list[bytes]:
        if (hand, probe) not in self._cut:
            ink = self._cast[hand].probes[probe].ink
            size = -(-sum(len(stroke["x"]) for stroke in ink.strokes) // PACKETS)
            self._cut[hand, probe] = list(
                map(encode, cut_into_packets(ink, Name(_SIGNER, TERMINAL, _CAPTURE), size))
            )
        return self._cut[hand, probe]

    def send(self, shot: Shot, packet: bytes) -> None:
        self._producer.produce(self._topic, packet, shot.signer_id, shot.partition)

    def publish_others(self, topic: Topic, rate: float, done: threading.Event) -> None:
        """Records the size of a decision, for signers who are not ours, spread out as many workers' would be."""
        name, began, sent = self.stack.settings.topic(topic), time.monotonic(), 0
        while not done.wait(0.001):
            while sent < rate * (time.monotonic() - began):
                self._producer.produce(name, bytes(_DECISION_BYTES), f"other-{sent}", sent % PARTITIONS)
                sent += 1

    def flush(self) -> None:
        if self._producer.flush(60):
            raise TimeoutError("Kafka did not take the packets")

    def decision(self, wait_s: float) -> str | None:
        """The capture id of the next decision. One that skipped the engine would spoil the measurement."""
        if (message := self._consumer.poll(wait_s)) is None or message.error():
            return None
        decision = orjson.loads(message.value() or b"")
        if decision["score"] is None:
            raise ValueError(f"a capture was not scored: {decision['reason']}")
        return str(decision["capture_id"])

    def await_decisions(self, shots: Iterable[Shot], patience_s: float = 90) -> None:
        awaited, heard = {shot.capture_id for shot in shots}, time.monotonic()
        while awaited:
            if capture_id := self.decision(0.5):
                awaited.discard(capture_id)
                heard = time.monotonic()
            elif time.monotonic() - heard > patience_s:
                raise TimeoutError(
                    f"{len(awaited)} captures got no decision:\n{self.contestants[0].log.read_text()[-2000:]}"
                )

    def warm_up(self, count: int = 120) -> None:
        shots = self.shots(count)
        for shot in shots:
            for packet in shot.packets:
                self.send(shot, packet)
        self.await_decisions(shots)

    def cpu_s(self) -> float:
        return cpu_s(*self.contestants)

    def metric(self, name: str) -> float:
        """Summed over our workers."""
        pages = [http_get(one.port, "/metrics")[1] for one in self.contestants if isinstance(one, Service)]
        return sum(
            float(line.split()[1])
            for page in pages
            for line in page.splitlines()
            if line.startswith(f"{name} ")
        )


def cpu_s(*processes: Process) -> float:
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


@contextmanager
def arena(
    servers: Stack,
    cast: Sequence[Customer],
    contestant: str,
    signers: int,
    workers: int = 1,
    past: Past = "captures",
    options: Sequence[str] = (),
) -> Iterator[Arena]:
    """`contestant` is a peer, or `ours` with these `options`."""
    stack = servers.branch(namespace=f"bench-{uuid.uuid4().hex[:8]}")
    with closing(Arena(stack, cast, signers)) as place:
        if contestant == "ours":
            place.contestants += [stack.launch_worker(*options) for _ in range(workers)]
            enrol_ours(stack, cast, signers, past)
        else:
            env = stack.env | {
                "BENCH_FOLDER": str(stack.folder),
                "BENCH_PARTITIONS": str(PARTITIONS),
                "OPENBLAS_NUM_THREADS": "1",
            }
            command = [sys.executable, "-P", "-m", peers.__name__, contestant]
            place.contestants.append(
                Process(contestant, command, stack.folder / f"{contestant}.log", lambda: True, env)
            )
            stack.adopt(place.contestants[0].launch())
            if contestant != "echo":
                enrol_peers(stack, cast, signers)
        for process in place.contestants:
            process.wait_ready()
        place.warm_up()
        yield place
