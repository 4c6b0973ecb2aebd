"""The API keys that callers show to the gateway. Redis holds only their hashes.

An API key is `ik_<id>_<secret>`. The secret has 192 random bits, so a fast hash protects it as well as a slow one.
"""

import hmac
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from itertools import chain
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from inkverify.settings import Settings
from inkverify.store.node import Node
from inkverify.store.nodes import Nodes
from inkverify_schemas.dead_letter import describe
from inkverify_schemas.fields import Id, Level, Moment

Role = Literal["terminal", "backend", "analyst", "office"]

# Each script's KEYS are the table, its revision, and the revocations that the audit topic does not have yet.
# Those with `allow-oom` run on a Redis that is full.
_ADD = """#!lua
local added = 0
for i = 2, #ARGV, 2 do
  if not redis.call('HGET', KEYS[1], ARGV[i]) then
    added = added + redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
redis.call('SET', KEYS[2], ARGV[1])
return added
"""
_REVOKE = """#!lua flags=allow-oom
redis.call('HSET', KEYS[1], ARGV[2], ARGV[3])
redis.call('HSET', KEYS[3], ARGV[2], ARGV[3])
redis.call('SET', KEYS[2], ARGV[1])
"""
_REVISION = """#!lua flags=allow-oom
redis.call('SET', KEYS[2], ARGV[1], 'NX')
return redis.call('GET', KEYS[2])
"""


class ApiKey(BaseModel):
    # A gateway that knows only format 1 would overlook the limits that 2 adds, so it must not read the record.
    format: Literal[1, 2] = 2
    id: str
    name: str = Field(min_length=1, max_length=128)
    role: Role
    terminal_id: Id | None
    hash: str = Field(repr=False)
    created_at: Moment
    revoked_at: Moment | None = None
    expires_at: Moment | None = None
    lowest_level: Level | None = None
    subject: str | None = None  # of an analyst's sign-in through OpenID Connect

    def matches(self, secret: str) -> bool:
        return hmac.compare_digest(self.hash, _hash(secret))

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)


def _hash(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


def new_api_key(name: str, role: Role, terminal_id: str | None = None, **limits: Any) -> tuple[ApiKey, str]:
    """The record, and the API key itself, which cannot be had again. A terminal's id defaults to the name."""
    id = secrets.token_hex(6)
    secret = f"ik_{id}_{secrets.token_hex(24)}"
    try:
        record = ApiKey(
            id=id,
            name=name,
            role=role,
            terminal_id=name if role == "terminal" and terminal_id is None else terminal_id,
            hash=_hash(secret),
            created_at=datetime.now(UTC),
            **limits,
        )
    except ValidationError as error:
        raise ValueError(describe(error)) from None
    if role != "terminal" and terminal_id is not None:
        raise ValueError("only a key with the role `terminal` has a terminal id")
    if role == "analyst" and record.lowest_level:
        raise ValueError("a key with the role `analyst` sends no signatures, so it has no lowest level")
    return record, secret


class ApiKeys:
    def __init__(self, nodes: Nodes, namespace: str) -> None:
        self._nodes, self._last_revision = nodes, b""
        self._table, self._revision, self._unannounced, self._sign_ins = (
            f"{namespace}:{{api-keys}}:{name}" for name in ("table", "revision", "unannounced", "sign-ins")
        )

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: Settings) -> AsyncIterator[Self]:
        async with Nodes.connect(settings) as nodes:
            yield cls(nodes, settings.namespace)

    @property
    def node(self) -> Node:
        return self._nodes.owner(self._table)

    async def create(
        self,
        name: str,
        role: Role,
        terminal_id: str | None = None,
        *,
        expires_at: datetime | None = None,
        lowest_level: Level | None = None,
        subject: str | None = None,
    ) -> tuple[ApiKey, str]:
        record, secret = new_api_key(
            name, role, terminal_id, expires_at=expires_at, lowest_level=lowest_level, subject=subject
        )
        if subject:
            await self._forget_ended_sign_ins()
        await self.add([record])
        return record, secret

    async def add(self, records: Sequence[ApiKey]) -> int:
        """All or none. A record whose id is stored already is left out, and not counted."""
        if ends := [(r.expires_at.timestamp(), r.id) for r in records if r.subject and r.expires_at]:
            await self._nodes.call(self._table, "ZADD", self._sign_ins, *chain(*ends))
        pairs = [part for record in records for part in (record.id, record.model_dump_json())]
        added: int = await self._script(_ADD, *pairs, durably=True)
        return added

    async def revoke(self, id: str, at: datetime | None = None) -> ApiKey:
        """The record stays, so that the audit trail's actors can still be looked up."""
        (stored,) = await self.read([id])
        if stored is None:
            raise ValueError("no key has that id (`inkverify keys list` shows them)")
        record = ApiKey.model_validate_json(stored)
        record.revoked_at = record.revoked_at or at or datetime.now(UTC)
        await self._script(_REVOKE, id, record.model_dump_json(), durably=True)
        return record

    async def announce_revocations(self, publish: Callable[[list[ApiKey]], Awaitable[None]]) -> None:
        """Hand over each revoked record until `publish` has once succeeded with it."""
        if stored := await self._nodes.call(self._unannounced, "HVALS", self._unannounced):
            await publish(revoked := [*map(ApiKey.model_validate_json, stored)])
            await self._nodes.call(self._unannounced, "HDEL", self._unannounced, *[r.id for r in revoked])

    async def all(self) -> list[ApiKey]:
        """Oldest first, without the sign-ins that have ended."""
        listed = [record for record in await self._records() if not (record.subject and record.expired)]
        return sorted(listed, key=lambda record: record.created_at)

    async def read(self, ids: Sequence[str]) -> list[bytes | None]:
        """Each record as JSON. Its bytes change only when it is revoked."""
        stored: list[bytes | None] = await self._nodes.call(self._table, "HMGET", self._table, *ids)
        return stored

    async def revision(self) -> bytes:
        """It is new after every change to the table, and after Redis has lost it."""
        # Nobody can revoke on a shard that the Cluster has given up, so the other shards' tills go on.
        if not (self._last_revision and self.node.shard.failed):
            self._last_revision = await self._script(_REVISION)
        return self._last_revision

    async def _forget_ended_sign_ins(self) -> None:
        call = partial(self._nodes.call, self._table)
        if ended := await call("ZRANGE", self._sign_ins, 0, datetime.now(UTC).timestamp(), "BYSCORE"):
            await call("HDEL", self._table, *ended)
            await call("ZREM", self._sign_ins, *ended)

    async def _records(self) -> list[ApiKey]:
        return [*map(ApiKey.model_validate_json, await self._nodes.call(self._table, "HVALS", self._table))]

    async def _script(self, script: str, *arguments: str, durably: bool = False) -> Any:
        call = ("EVAL", script, 3, self._table, self._revision, self._unannounced, secrets.token_hex(8))
        return await self._nodes.call(self._table, *call, *arguments, durably=durably)
