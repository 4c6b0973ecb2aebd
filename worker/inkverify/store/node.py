"""One primary: whether it is fit, and how many replicas its writes wait for."""

import logging
import time
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from redis.crc import key_slot
from redis.exceptions import RedisError

from inkverify.settings import Settings
from inkverify.store.connections import Connections
from inkverify.store.continuity import Continuity, UnverifiedError
from inkverify.store.durability import (
    Call,
    Holders,
    NotDurableError,
    UnsafeRedisError,
    read_holders,
    require_safe,
    waiting_calls,
)
from inkverify.store.topology import Address, Shard

log = logging.getLogger(__name__)

# How long a lost replica holds up decisions. It leaves room for `appendfsync everysec`.
_DURABLE_WITHIN_MS = 1800
# Well under that, so that a replica which is merely slow is not let in and left out in turn.
_IN_SYNC_WITHIN_MS = 600
_SYNCS_WITHIN_MS = 4000
_PROBE = "#!lua flags=allow-oom\nredis.call('SET', KEYS[1], '', 'PX', 5000)"


class Node:
    """`replicas` is how many a write waits for, and `attached` how many say that they follow this primary."""

    def __init__(self, shard: Shard, options: dict[str, Any], settings: Settings) -> None:
        self.address, self._namespace = shard.primary, settings.namespace
        self._durability, self._awaits_lost = settings.redis_durability, settings.redis_await_lost_replicas
        self.replicas = self.attached = self._most_in_sync = 0
        self.fit_at = time.monotonic()
        self.continuity: Continuity | None = None
        self._fault: Exception | None = RedisError(f"{self} has not answered yet")
        self.connections = Connections(self.address, options)
        self.serve(shard)

    def __str__(self) -> str:
        return "{}:{}".format(*self.address)

    def serve(self, shard: Shard) -> None:
        self.shard = shard
        tag = next(tag for n in count() if shard.has(key_slot((tag := f"node-{n}").encode())))
        self.own_prefix = f"{self._namespace}:{{{tag}}}:"  # of the Redis keys that describe this primary
        if self.continuity and self.continuity.own_prefix != self.own_prefix:
            self.distrust()

    def distrust(self) -> Continuity:
        """Serve no call until the result is `verified`."""
        self.continuity = Continuity(self.own_prefix)
        return self.continuity

    @property
    def known_replicas(self) -> int:
        """Behind a plain URL nobody lists them, so it is the most that were ever in sync."""
        listed = self._most_in_sync if self.shard.listed is None else self.shard.listed
        return 0 if self._durability == "provider" else max(listed, self.attached)

    async def run(self, calls: Sequence[Call], durably: bool = False) -> list[Any]:
        """One round trip."""
        if self._fault:
            raise self._fault.with_traceback(None)
        asked, calls, continuity, awaited = len(calls), [*calls], self.continuity, self.replicas
        if continuity:
            if not continuity.serves:
                raise UnverifiedError(f"{self} is being checked against Kafka")
            least = continuity.count
            calls.append(continuity.counting_call() if durably else continuity.reading_call())
        if durably:
            calls += waiting_calls(self._durability, awaited, _DURABLE_WITHIN_MS)
            calls += [("INFO", "replication")] * self._awaits_lost
        results = await self.connections.send(calls)
        if continuity:
            continuity.check(least, results[asked], self.connections.run_id)
        if durably:
            if self._awaits_lost:  # one may have attached since the last inspection
                awaited = self.replicas = max(awaited, results.pop()["connected_slaves"])
            self._require_kept(read_holders(self._durability, results), awaited)
        return results[:asked]

    async def count(self, continuity: Continuity, position: int | None = None) -> None:
        """Show that `continuity` is unbroken and, if it is, store the position."""
        least = continuity.count
        (result,) = await self.connections.send([continuity.counting_call(position)])
        continuity.check(least, result, self.connections.run_id)

    def _require_kept(self, holders: Holders, awaited: int) -> None:
        needed = max(awaited * self._awaits_lost, 1 if self._durability == "replicas" else 0)
        if not holders.primary or holders.replicas < needed:
            raise NotDurableError(
                f"{self}: a write is {'on disk' if self._durability == 'disks' else 'held'} at"
                f" {holders.primary:d} of 1 primary and {holders.replicas} of {max(awaited, needed)} replicas"
            )
        if holders.replicas < min(awaited, self.replicas):
            self._set_in_sync(holders.replicas)

    def _set_in_sync(self, replicas: int) -> None:
        if replicas < self.replicas:
            log.warning("%s has lost a replica: going on with %d in sync", self, replicas)
        elif self.replicas < replicas <= self._most_in_sync:
            log.info("%s has %d replicas in sync again", self, replicas)
        self.replicas, self._most_in_sync = replicas, max(replicas, self._most_in_sync)

    async def inspect(self) -> None:
        """Until one succeeds, and after one that finds it unfit, calls fail with the cause."""
        try:
            (info,) = await self.connections.send([("INFO",)])
            require_safe(self._durability, info, str(self))
            if info.get("role", "master") != "master":
                self._fault = RedisError(f"{self} is a replica")
                await self.connections.disconnect()  # its name may lead elsewhere by now
                raise self._fault
            if self._durability != "provider":
                await self._inspect_writes(info)
        except UnsafeRedisError as error:
            self._fault = error
            raise
        self._fault, self.fit_at = None, time.monotonic()

    async def _inspect_writes(self, info: Mapping[str, Any]) -> None:
        # Only a trial tells, since the right to read the configuration would also give away passwords.
        if self._fault and self._durability == "disks" and not (await self._try(0, _SYNCS_WITHIN_MS)).primary:
            raise UnsafeRedisError(f"Redis at {self} does not sync its log to disk: set appendfsync always")
        replicas = [info[f"slave{n}"] for n in range(info["connected_slaves"]) if f"slave{n}" in info]
        self.attached = sum(replica["state"] == "online" for replica in replicas)
        if self._awaits_lost:
            addresses: list[Address] = [(str(replica["ip"]), replica["port"]) for replica in replicas]
            self.replicas = self.shard.replicas_to_await(addresses)
        elif self.attached > self.replicas:
            holders = await self._try(self.attached, _IN_SYNC_WITHIN_MS)
            self._set_in_sync(max(holders.replicas, self.replicas))
        else:
            self._set_in_sync(self.attached)

    async def _try(self, replicas: int, within_ms: int) -> Holders:
        write = ("EVAL", _PROBE, 1, self.own_prefix + "probe")
        results = await self.connections.send([write, *waiting_calls(self._durability, replicas, within_ms)])
        return read_holders(self._durability, results)

    async def close(self) -> None:
        self._fault = RedisError(f"{self} is no longer the primary")
        self.connections.abandon("is no longer the primary")
        await self.connections.disconnect()
