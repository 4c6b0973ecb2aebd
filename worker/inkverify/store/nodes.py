"""Which primary holds a Redis key. Tasks in the background keep that current, so no call waits for a survey."""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self
from urllib.parse import urlsplit

from redis.asyncio.connection import SSLConnection, parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.exceptions import RedisError

from inkverify import telemetry
from inkverify.settings import Settings
from inkverify.store.durability import Call, NotDurableError, UnsafeRedisError
from inkverify.store.node import Node
from inkverify.store.topology import Address, ClusterTopology, SentinelTopology, Topology, parse_address

__all__ = ["Call", "Nodes", "NotDurableError", "UnsafeRedisError"]

log = logging.getLogger(__name__)

_SURVEY_EVERY_S = 0.5
_INSPECT_EVERY_S = 1.0


class Nodes:
    """A call touches only the primaries of its own Redis keys, so one that is away holds up no other."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._seed, self._options = _read_url(settings)
        self._topology = _topology(settings, self._seed, self._options)
        self._inspections: dict[Node, asyncio.Task[None]] = {}
        self._guarded = False
        self.primaries: list[Node] = []

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: Settings) -> AsyncIterator[Self]:
        """Redis's errors leave as ConnectionError, naming the server and never its password."""
        nodes, surveying = cls(settings), None
        try:
            await nodes._begin()
            surveying = asyncio.create_task(_repeat(nodes._survey, _SURVEY_EVERY_S, _SURVEY_EVERY_S))
            yield nodes
        except RedisError as error:
            where = settings.redis_sentinels or "{}:{}".format(*nodes._seed)
            raise ConnectionError(f"Redis at {where}: {error}") from error
        finally:
            tasks = [task for task in (surveying, *nodes._inspections.values()) if task]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for node in nodes.primaries:
                await node.close()
            await nodes._topology.close()

    async def _begin(self) -> None:
        """Any primary that is unsafe ends it, but one that is away does not while another answers."""
        self.primaries = [
            Node(shard, self._options, self.settings) for shard in await self._topology.shards()
        ]
        inspections = [node.inspect() for node in self.primaries if not node.shard.failed]
        failures = await asyncio.gather(*inspections, return_exceptions=True)
        for failure in filter(None, failures):
            if all(failures) or not isinstance(failure, RedisError):
                raise failure
        for node in self.primaries:
            self._keep_inspecting(node, after_s=_INSPECT_EVERY_S)

    def _keep_inspecting(self, node: Node, after_s: float) -> None:
        self._inspections[node] = asyncio.create_task(_repeat(node.inspect, _INSPECT_EVERY_S, after_s))

    async def _survey(self) -> None:
        """While nobody says who is primary, the last one known stays in use."""
        telemetry.REDIS_REPLICAS_LOST.set(sum(max(n.known_replicas - n.replicas, 0) for n in self.primaries))
        shards = await self._topology.shards()
        former, self.primaries = {node.address: node for node in self.primaries}, []
        for shard in shards:
            if node := former.pop(shard.primary, None):
                node.serve(shard)
            else:
                log.info("%s is now a primary", node := Node(shard, self._options, self.settings))
                if self._guarded:
                    node.distrust()
                self._keep_inspecting(node, after_s=0)
            self.primaries.append(node)
        for node in former.values():
            self._inspections.pop(node).cancel()
            await node.close()

    def guard(self) -> None:
        """From now on a primary serves calls only while its continuity is verified."""
        self._guarded = True
        for node in self.primaries:
            node.distrust()

    def silent_s(self) -> float:
        """How long ago every primary was last found fit."""
        return time.monotonic() - min(node.fit_at for node in self.primaries)

    def owner(self, redis_key: str) -> Node:
        if not self.settings.redis_cluster:
            return self.primaries[0]
        slot = key_slot(redis_key.encode())
        for node in self.primaries:
            if node.shard.has(slot):
                return node
        raise RedisError(f"no node serves slot {slot}")

    def shard_of(self, redis_key: str) -> int:
        """A number that a failover leaves as it is: the shard's first slot, or -1 if no node serves the key."""
        try:
            return self.owner(redis_key).shard.slots[0][0]
        except RedisError:
            return -1

    async def run(self, calls: Sequence[tuple[str, Call]], durably: bool = False) -> list[Any]:
        """Results in order, from one round trip to each primary. A call comes with the Redis key that routes it."""
        if not self.settings.redis_cluster:
            return await self.primaries[0].run([call for _, call in calls], durably)
        shares: dict[Node, list[int]] = defaultdict(list)
        for position, (redis_key, _) in enumerate(calls):
            shares[self.owner(redis_key)].append(position)
        answers = await asyncio.gather(
            *[node.run([calls[i][1] for i in share], durably) for node, share in shares.items()]
        )
        placed = {
            i: result
            for share, got in zip(shares.values(), answers, strict=True)
            for i, result in zip(share, got, strict=True)
        }
        return [placed[position] for position in range(len(calls))]

    async def call(self, redis_key: str, *call: Any, durably: bool = False) -> Any:
        return (await self.run([(redis_key, call)], durably))[0]

    async def scan(self, pattern: str) -> AsyncIterator[list[str]]:
        """Redis keys, a page at a time. One may come twice."""
        for node in self.primaries:
            cursor = None
            while cursor != 0:
                ((cursor, page),) = await node.connections.send(
                    [("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 1000)]
                )
                if page:
                    yield [*map(os.fsdecode, page)]


async def _repeat(job: Callable[[], Awaitable[None]], every_s: float, after_s: float) -> None:
    task = asyncio.current_task()
    assert task is not None
    await asyncio.sleep(after_s)
    while not task.cancelling():  # on Python 3.11, redis-py's `wait_for` can swallow the cancellation
        try:
            await job()
        except (RedisError, UnsafeRedisError) as error:
            log.debug("%s failed: %s", job.__name__, error)  # whoever calls Redis reports it
        except Exception:  # an answer that makes no sense must not end the watch for failovers
            log.exception("%s failed", job.__name__)
        await asyncio.sleep(every_s)


def _read_url(settings: Settings) -> tuple[Address, dict[str, Any]]:
    """Where to begin, and the options of every connection."""
    try:
        options: dict[str, Any] = dict(parse_url(settings.redis.get_secret_value()))
    except ValueError:  # its text may quote a password that was taken for a port
        options = {}
    if "host" not in options:
        raise ValueError("setting redis: expected redis[s]://[user:password@]host[:port], percent-encoded")
    if settings.redis_ca_file:
        if options.get("connection_class") is not SSLConnection:
            raise ValueError(
                "redis_ca_file is set, but the URL does not ask for TLS: begin it with rediss://"
            )
        options["ssl_ca_data"] = settings.redis_ca_file.read_text()
    seed = options.pop("host"), options.pop("port", 6379)
    # Callers retry, after loading again; a retry down here would repeat a stale write to a stale primary.
    patience = {"socket_timeout": 5, "socket_connect_timeout": 2, "retry": Retry(NoBackoff(), 0)}
    return seed, options | patience | {"protocol": 2}


def _topology(settings: Settings, seed: Address, options: dict[str, Any]) -> Topology:
    if settings.redis_await_lost_replicas and settings.redis_durability == "provider":
        raise ValueError("redis_await_lost_replicas has no effect when redis_durability is provider")
    if not settings.redis_sentinels:
        return (ClusterTopology if settings.redis_cluster else Topology)([seed], options)
    if settings.redis_cluster:
        raise ValueError("set redis_cluster or redis_sentinels, not both")
    # A URL's host is read in lower case, and a service name need not be.
    service = urlsplit(settings.redis.get_secret_value()).netloc.rpartition("@")[2].partition(":")[0]
    password = settings.redis_sentinel_password
    access = {"username": None, "password": password and password.get_secret_value(), "db": 0}
    sentinels = [*map(parse_address, settings.redis_sentinels.replace(",", " ").split())]
    return SentinelTopology(sentinels, options | access, service)
