"""What one would assemble from libraries. None of it encrypts, checks for replay, or survives a crash.

Run as `python -m inkverify.lab.bench.peers NAME`, with a worker's environment.
"""

import asyncio
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from tempfile import mkdtemp
from typing import Any

import confluent_kafka
import numpy as np
import orjson
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import NewTopic
from dtaidistance.dtw_cc import distance_ndim
from numpy.typing import NDArray
from redis import Redis as BlockingRedis
from redis.asyncio import Redis

from inkverify.engines.elastic.comparison import band
from inkverify.engines.elastic.frames import FRAME_MS, MAX_FRAMES
from inkverify.kafka.connection import connected, new_admin
from inkverify.kafka.pacing import GATHER_BYTES
from inkverify.settings import Settings, WorkerSettings

CHANNELS = 12
_BATCH = 1500
_GATHER_MS = WorkerSettings.model_fields["gather_ms"].default
Features = NDArray[np.float64]


def features(pieces: Sequence[Any]) -> Features:
    """The usual twelve time functions of the pen-down samples, z-scored, at our frame rate and with our cap."""
    x, y, t, p = np.array(
        [[value for piece in pieces for value in piece.get(name) or piece["x"]] for name in "xytp"]
    )
    # The usual step tells the pad's rate, and time in the air takes no frames.
    step = np.sort(t[1:] - t[:-1])[len(t) // 2] or FRAME_MS
    places = np.arange(0, len(x), max(FRAME_MS / step, len(x) / MAX_FRAMES))
    out, samples = np.empty((CHANNELS, len(places))), np.arange(len(x))
    for row, column in zip(out, (x, y, p), strict=False):
        row[:] = np.interp(places, samples, column)
    out[3:6] = _slope(out[:3])
    out[6] = np.hypot(out[3], out[4])
    out[7:9] = out[3:5] / (out[6] + 1e-9)
    out[9:12] = _slope(out[6:9])
    out -= out.mean(axis=1, keepdims=True)
    out /= np.sqrt(np.einsum("ij,ij->i", out, out) / out.shape[1])[:, None] + 1e-9
    return np.ascontiguousarray(out.T)


def _slope(rows: Features) -> Features:
    slope = np.zeros_like(rows)
    slope[:, 1:] = rows[:, 1:] - rows[:, :-1]
    return slope


def nearest(probe: Features, references: Iterable[Features]) -> float:
    """Straight into the C code, with our band, and giving up on a reference once it cannot be the nearest."""
    least = float("inf")
    for reference in references:
        bound = least if least < float("inf") else 0  # which dtaidistance takes for none
        least = min(least, distance_ndim(probe, reference, window=band(len(reference)), max_dist=bound))
    return least


def pack(references: Sequence[Features]) -> bytes:
    lengths = np.array([len(references), *map(len, references)], np.int32)
    return lengths.tobytes() + np.concatenate(references).astype(np.float32).tobytes()


def unpack(template: bytes) -> list[Features]:
    count = int.from_bytes(template[:4], sys.byteorder)
    ends = np.frombuffer(template, np.int32, count, 4).cumsum().tolist()
    rows = np.frombuffer(template, np.float32, offset=4 + 4 * count).astype(np.float64).reshape(-1, CHANNELS)
    return [rows[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def verify(template: bytes, pieces: Sequence[Any]) -> float:
    return nearest(features(pieces), unpack(template))


def template_key(settings: Settings, signer_id: str) -> str:
    return f"{settings.namespace}:peer:{signer_id}"


def _answer(packet: Any, score: float) -> bytes:
    return orjson.dumps(
        {"capture_id": packet["capture_id"], "signer_id": packet["signer_id"], "score": score}
    )


def _ended(values: Iterable[Any], pieces: dict[str, list[Any]] | None) -> list[Any]:
    """The last packets among these. Strokes collect in `pieces`."""
    ended = []
    for value in values:
        packet = orjson.loads(value)
        if pieces is not None:
            pieces.setdefault(packet["capture_id"], []).extend(packet["strokes"])
        if packet.get("end"):
            ended.append(packet)
    return ended


async def _aiokafka_loop(settings: Settings, scoring: bool, **fetching: int) -> None:
    consumer = AIOKafkaConsumer(
        settings.topic("packets"),
        bootstrap_servers=settings.kafka,
        group_id=settings.namespace,
        auto_offset_reset="earliest",
        **fetching,
    )
    redis, topic = Redis.from_url(settings.redis.get_secret_value()), settings.topic("decisions")
    pieces: dict[str, list[Any]] = {}
    async with consumer, AIOKafkaProducer(bootstrap_servers=settings.kafka, acks="all") as producer:
        while True:
            fetched = await consumer.getmany(timeout_ms=1000, max_records=_BATCH)
            values = [record.value for records in fetched.values() for record in records]
            ended = _ended(values, pieces if scoring else None)
            templates: list[Any] = [None] * len(ended)
            if scoring and ended:
                templates = await redis.mget([template_key(settings, one["signer_id"]) for one in ended])
            for packet, template in zip(ended, templates, strict=True):
                score = verify(template, pieces.pop(packet["capture_id"])) if scoring else 0
                await producer.send(topic, _answer(packet, score), packet["signer_id"].encode())


def _confluent_loop(settings: Settings) -> None:
    brokers: dict[str, Any] = {"bootstrap.servers": settings.kafka, "socket.nagle.disable": True}
    consumer = confluent_kafka.Consumer(
        brokers
        | {"group.id": settings.namespace, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
        | {"fetch.min.bytes": GATHER_BYTES, "fetch.wait.max.ms": _GATHER_MS}
    )
    consumer.subscribe([settings.topic("packets")])
    producer = confluent_kafka.Producer(brokers | {"linger.ms": 0, "delivery.report.only.error": True})
    redis, topic = BlockingRedis.from_url(settings.redis.get_secret_value()), settings.topic("decisions")
    pieces: dict[str, list[Any]] = {}
    while True:
        # `consume` alone would wait for a full batch.
        messages = [first, *consumer.consume(_BATCH, 0)] if (first := consumer.poll(1)) else []
        if ended := _ended([message.value() for message in messages if not message.error()], pieces):
            templates: Any = redis.mget([template_key(settings, one["signer_id"]) for one in ended])
            for packet, template in zip(ended, templates, strict=True):
                score = verify(template, pieces.pop(packet["capture_id"]))
                producer.produce(topic, _answer(packet, score), packet["signer_id"])
            producer.poll(0)


async def _textbook(settings: Settings) -> None:
    """As Faust's tutorial would have it: Records, a Table, and a topic between the agents."""
    import faust

    partitions = int(os.environ["BENCH_PARTITIONS"])
    async with connected(new_admin(settings), settings) as admin:
        # Faust asks for its own topics in a way that Kafka 4 no longer takes.
        names = (f"{settings.namespace}.signatures", f"{settings.namespace}-captures-changelog")
        await admin.create_topics([NewTopic(name, partitions, 1) for name in names])

    class Packet(faust.Record):
        capture_id: str
        signer_id: str
        strokes: list  # type: ignore[type-arg]
        end: str | None = None

    app = faust.App(
        settings.namespace,
        broker=f"kafka://{settings.kafka}",
        loop=asyncio.get_running_loop(),
        web_enabled=False,
        datadir=mkdtemp(dir=os.environ["BENCH_FOLDER"]),
        topic_partitions=partitions,
        stream_recovery_delay=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
    )
    packets = app.topic(settings.topic("packets"), value_type=Packet)
    signatures = app.topic(f"{settings.namespace}.signatures", value_type=Packet, internal=True)
    decisions = app.topic(settings.topic("decisions"), value_serializer="raw")
    captures = app.Table("captures", default=list)
    redis = Redis.from_url(settings.redis.get_secret_value())

    async def assemble(stream: Any) -> None:
        async for packet in stream:
            captures[packet.capture_id] += packet.strokes
            if packet.end:
                packet.strokes = captures.pop(packet.capture_id)
                await signatures.send(key=packet.signer_id, value=packet)

    async def decide(stream: Any) -> None:
        async for whole in stream:
            template: Any = await redis.get(template_key(settings, whole.signer_id))
            score = verify(template, whole.strokes)
            await decisions.send(key=whole.signer_id, value=_answer(whole.asdict(), score))

    app.agent(packets)(assemble)
    app.agent(signatures)(decide)
    await app.start()
    await asyncio.Future()


PEERS: dict[str, Callable[[Settings], None]] = {
    "echo": lambda settings: uvloop.run(_aiokafka_loop(settings, scoring=False)),
    "lean loop": lambda settings: uvloop.run(_aiokafka_loop(settings, scoring=True)),
    "lean loop, our fetching": lambda settings: uvloop.run(
        _aiokafka_loop(settings, scoring=True, fetch_min_bytes=GATHER_BYTES, fetch_max_wait_ms=_GATHER_MS)
    ),
    "lean loop, confluent-kafka": _confluent_loop,
    "textbook Faust": lambda settings: uvloop.run(_textbook(settings)),
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](Settings.load())
