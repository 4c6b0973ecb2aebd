"""Whether Redis keeps what it is given, still has what it was given, and the encryption key fits it."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from redis.exceptions import RedisError

from inkverify.doctor.findings import Finding, is_remote
from inkverify.recovery.catch_up import CatchUp, last_loss, stored_position
from inkverify.settings import WorkerSettings
from inkverify.store.node import Node
from inkverify.store.nodes import Nodes
from inkverify.store.rotation import KeyRegister
from inkverify.store.sealing import Keyring
from inkverify.store.signers import SignerStore
from inkverify_schemas.fields import moment

# A till waits for one write. `appendfsync everysec` makes it most of a second.
_SLOW_WRITE_MS = 200
_NEARLY_FULL = 0.8
_KEPT = {
    "disks": "a write is on disk at {node} and {node.replicas} replicas",
    "replicas": "a write is in memory at {node} and {node.replicas} replicas",
    "provider": "{node} takes a write, which its provider is trusted to keep,",
}


async def check_key(settings: WorkerSettings) -> AsyncIterator[Finding]:
    yield Finding("ok", "key", f"given: {', '.join(id.hex() for id in Keyring.from_settings(settings).keys)}")


async def check_redis(settings: WorkerSettings) -> AsyncIterator[Finding]:
    async with Nodes.connect(settings) as nodes:
        for node in nodes.primaries:
            yield (durability := await _durability(node, settings))
            for finding in _replicas(node):
                yield finding
            if durability.status != "fail":
                async for finding in _memory(node):
                    yield finding
            if not settings.redis.get_secret_value().startswith("rediss:") and is_remote(node.address[0]):
                yield Finding("warn", "redis", f"{node} is reached without TLS")
        async for finding in _contents(nodes, settings):
            yield finding


async def _contents(nodes: Nodes, settings: WorkerSettings) -> AsyncIterator[Finding]:
    try:
        register = KeyRegister(nodes, Keyring.from_settings(settings), settings.namespace)
    except (ValueError, OSError):  # `check_key` says so
        return
    yield (fit := await _key_fits(register, settings.namespace))
    store = SignerStore(nodes, register, settings.namespace, settings.horizon_s)
    for node in nodes.primaries if fit.status != "fail" else ():
        with suppress(RedisError, ConnectionError):  # other findings name the server that is away
            yield await _history(settings, store, node)


async def _history(settings: WorkerSettings, store: SignerStore, node: Node) -> Finding:
    position = await stored_position(node)
    if await CatchUp(settings, store, node, position).finds_loss():
        lost = f"{node} {_what_happened(position)}, and lacks answers that Kafka has"
        return Finding("fail", "history", f"{lost}: a worker applies them again before it decides anything")
    if loss := await last_loss(node):
        found = f"{node} {_what_happened(loss.position)} (found at {moment(loss.found_at):%F %T} UTC)"
        return Finding("warn", "history", f"{found}: run `inkverify restore` for what Kafka no longer held")
    return Finding("ok", "history", f"{node} has all that Kafka says it should")


def _what_happened(position: int) -> str:
    return f"went back in time to {moment(position):%F %T} UTC" if position else "was emptied"


async def _durability(node: Node, settings: WorkerSettings) -> Finding:
    write = [("SET", node.own_prefix + "doctor", "", "PX", 5000)]
    try:
        began = time.perf_counter()
        await node.run(write, durably=True)
    except RedisError as error:
        return Finding("fail", "redis", f"nothing can be decided: {error}")
    spent = 1000 * (time.perf_counter() - began)
    detail = f"{_KEPT[settings.redis_durability].format(node=node)} in {spent:.1f} ms"
    if spent > _SLOW_WRITE_MS and settings.redis_durability == "disks":
        return Finding("warn", "redis", f"{detail}: is appendfsync always, on replicas too?")
    return Finding("ok", "redis", detail)


def _replicas(node: Node) -> Iterator[Finding]:
    detail = f"{node} has {node.replicas} of {node.known_replicas} replicas in sync"
    if node.replicas < node.attached:
        yield Finding("fail", "redis", f"{detail}: one is attached, but is frozen or does not sync its log")
    elif node.replicas < node.known_replicas:
        yield Finding("warn", "redis", f"{detail}: decisions go on without the rest")


async def _memory(node: Node) -> AsyncIterator[Finding]:
    (memory,) = await node.connections.send([("INFO", "memory")])
    if memory.get("maxmemory") and (used := memory["used_memory"] / memory["maxmemory"]) > _NEARLY_FULL:
        yield Finding("warn", "redis", f"{node} has used {used:.0%} of maxmemory")


async def _key_fits(register: KeyRegister, namespace: str) -> Finding:
    if await register.is_new():  # settling its encryption key is for a worker to do
        return Finding("ok", "key", f"Redis has nothing under {namespace} yet")
    try:
        active, *older = await register.follow()
    except ValueError as error:
        return Finding("fail", "key", str(error))
    if older:
        return Finding("warn", "key", "a rotation is unfinished: run `inkverify secret rotate`")
    return Finding("ok", "key", f"Redis is encrypted with {active.hex()}")
