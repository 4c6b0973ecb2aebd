"""Loading signers, and storing what a batch made of them."""

import logging
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from hashlib import sha1
from importlib.resources import files
from typing import Any, Self

import msgpack
from redis.exceptions import NoScriptError

from inkverify.settings import Settings
from inkverify.signers.policy import Policy
from inkverify.signers.reply import BRIEF_MS, Reply
from inkverify.signers.requests import Request
from inkverify.signers.signer import Signer
from inkverify.store import layout
from inkverify.store.layout import ACTIVITY, ERASURE, HELD, INDEX, INK, NOTE, RECORD, REPLY, TEMPLATES
from inkverify.store.nodes import Call, Nodes
from inkverify.store.rotation import KeyRegister
from inkverify.store.sealing import HEADER_BYTES, DamagedError, Keyring, Seal, UnknownKeyError

log = logging.getLogger(__name__)

_COMMIT = files(__package__).joinpath("commit.lua").read_bytes()
_COMMIT_SHA = sha1(_COMMIT).hexdigest()
_COMMIT_EVEN_IF_FULL = _COMMIT.replace(b"#!lua", b"#!lua flags=allow-oom", 1)
# An index that is damaged, and so of another type, lists nothing.
_LIST = "local names = redis.pcall('ZRANGE', KEYS[1], 0, -1) return names.err and {} or names"
_VERSIONED = (RECORD, ACTIVITY, ERASURE, HELD)
_pack = msgpack.Packer().pack


@dataclass(slots=True)
class Wanted:
    """A signer, and what to load with them, by id."""

    signer_id: str
    replies: Sequence[str] = ()
    templates: Sequence[str] = ()
    inks: Sequence[str] = ()
    replied: bool = False  # the ids of all their replies

    @classmethod
    def of(cls, signer_id: str, requests: Sequence[Request], policy: Policy) -> Self:
        """What it takes to answer these requests."""
        replies = [id for request in requests for id in (request.id, request.spare_id)]
        inks = [request.ink_id for request in requests if request.ink_id]
        erases = any(request.erases for request in requests)
        return cls(signer_id, replies, policy.engines.template_keys, inks, erases)


@dataclass(slots=True)
class Loaded:
    """`replies` has None for one that does not open. `raw` is every value as it was read."""

    signer: Signer
    replies: dict[str, Reply | None]
    prefix: str
    seal: Seal
    raw: dict[str, bytes]


@dataclass(slots=True)
class Change:
    """`repeated` names stored replies that are about to be published again."""

    loaded: Loaded
    signer: Signer
    replies: Mapping[str, Reply] = field(default_factory=dict)
    repeated: Iterable[str] = ()


class SignerStore:
    def __init__(
        self,
        nodes: Nodes,
        keys: KeyRegister,
        namespace: str,
        horizon_s: float,
        ink_life_ms: int = layout.INK_LIFE_MS,
    ) -> None:
        self.nodes, self.keys, self.namespace = nodes, keys, namespace
        self.reply_life_ms = int(horizon_s * 1000) + layout.REPLY_MARGIN_MS
        self._ink_life_ms = ink_life_ms

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: Settings, horizon_s: float = 86_400) -> AsyncIterator[Self]:
        """Refuses a missing or wrong key, and a Redis that could lose data."""
        keyring = Keyring.from_settings(settings)
        async with Nodes.connect(settings) as nodes:
            keys = KeyRegister(nodes, keyring, settings.namespace)
            await keys.follow()
            archived = settings.ledger and settings.ink_days
            ink_life_ms = layout.INK_LIFE_BESIDE_LEDGER_MS if archived else layout.INK_LIFE_MS
            yield cls(nodes, keys, settings.namespace, horizon_s, ink_life_ms)

    async def load(self, wanted: Sequence[Wanted]) -> list[Loaded]:
        """One round trip, and another for an erasure. Each signer is read by a single command, so as of one moment."""
        plans, calls = [], []
        for want in wanted:
            prefix, seal = self._place(want.signer_id)
            names = [*_VERSIONED]
            names += [REPLY + id for id in want.replies]
            names += [TEMPLATES] if want.templates else []
            names += [INK + id for id in want.inks]
            plans.append((want, seal, prefix, names))
            calls.append((prefix, ("MGET", *[prefix + name for name in names])))
        loaded = []
        for (want, seal, prefix, names), values in zip(plans, await self.nodes.run(calls), strict=True):
            raw = {name: value for name, value in zip(names, values, strict=True) if value is not None}
            signer, replies, key_unknown = _open(want, seal, raw)
            if key_unknown:
                await self.keys.follow()  # raises if the fault is this process's keys and not the value
            loaded.append(Loaded(signer, replies, prefix, seal, raw))
        if listing := [found for want, found in zip(wanted, loaded, strict=True) if want.replied]:
            lists = await self.nodes.run([(f.prefix, ("EVAL", _LIST, 1, f.prefix + INDEX)) for f in listing])
            for found, names in zip(listing, lists, strict=True):
                listed = [name.decode(errors="replace") for name in names]
                ids = [name.removeprefix(REPLY) for name in listed if name.startswith(REPLY)]
                found.signer = found.signer._replace(replied=ids)
        return loaded

    async def commit(self, changes: Sequence[Change], even_if_full: bool = False) -> list[bool]:
        """Whether each change was stored; False means load again. Returns only once they are durable."""
        script = ("EVAL", _COMMIT_EVEN_IF_FULL) if even_if_full else ("EVALSHA", _COMMIT_SHA)
        calls = [(change.loaded.prefix, (*script, *self._arguments(change))) for change in changes]
        return [result == 1 for result in await self._run_script(calls, durably=True)]

    async def _run_script(self, calls: Sequence[tuple[str, Call]], durably: bool) -> list[Any]:
        try:
            return await self.nodes.run(calls, durably)
        except NoScriptError:
            one_each = {self.nodes.shard_of(key): key for key, _ in calls}
            await self.nodes.run([(key, ("SCRIPT", "LOAD", _COMMIT)) for key in one_each.values()])
            return await self.nodes.run(calls, durably)

    async def leave_note(self, signer_id: str, id: str, note: bytes, brief: bool = False) -> None:
        """Keep something beside a reply, for longer than the reply. It is erased with the signer."""
        prefix, seal = self._place(signer_id)
        plan = _pack(({}, False, [(NOTE + id, self._note_life_ms(brief))], [], [], []))
        call = ("EVALSHA", _COMMIT_SHA, 1, prefix + INDEX, plan, seal.encrypt(NOTE + id, note))
        await self._run_script([(prefix, call)], durably=False)

    async def read_note(self, signer_id: str, id: str) -> bytes | None:
        """Reading a reply lengthens its life, so this lengthens the note's."""
        prefix, seal = self._place(signer_id)
        if (sealed := await self.nodes.call(prefix, "GET", prefix + NOTE + id)) is None:
            return None
        plan = _pack(({}, False, [], [(NOTE + id, self._note_life_ms(False))], [], []))
        await self._run_script([(prefix, ("EVALSHA", _COMMIT_SHA, 1, prefix + INDEX, plan))], durably=False)
        return seal.decrypt(NOTE + id, sealed)

    async def has_reply_or_note(self, signer_id: str, id: str) -> bool:
        prefix = self._place(signer_id)[0]
        return bool(await self.nodes.call(prefix, "EXISTS", prefix + REPLY + id, prefix + NOTE + id))

    def shard_of(self, signer_id: str) -> int:
        return self.nodes.shard_of(self._place(signer_id)[0]) if self.nodes.settings.redis_cluster else 0

    def _place(self, signer_id: str) -> tuple[str, Seal]:
        tag = layout.tag_of(signer_id)
        return layout.prefix_of(self.namespace, tag), Seal(self.keys.keyring, tag)

    async def durable_reply(self, signer_id: str, id: str) -> Reply | None:
        """A stored reply, once it is safe to announce."""
        while True:
            (loaded,) = await self.load([Wanted(signer_id, replies=[id])])
            reply = loaded.replies.get(id)
            if reply is None or (await self.commit([Change(loaded, loaded.signer, repeated=[id])]))[0]:
                return reply

    def _arguments(self, change: Change) -> Call:
        loaded, new = change.loaded, change.signer
        old, encrypt = loaded.signer, loaded.seal.encrypt
        puts: dict[str, int] = {}
        values: list[bytes] = []

        def put(name: str, plain: bytes, life_ms: int) -> None:
            puts[name] = life_ms
            values.append(plain if name == ERASURE else encrypt(name, plain))

        if wipe := new.erasure != old.erasure:
            assert new.erasure is not None
            old = Signer(new.id, held=old.held)
            put(ERASURE, layout.pack(new.erasure), layout.ERASURE_LIFE_MS)
        if new.record is not old.record and new.record:
            put(RECORD, layout.pack(new.record), 0)
        drops: list[str] = []
        if new.held is not old.held and new.held:
            put(HELD, layout.pack(tuple(new.held)), 0)
        elif new.held is not old.held:
            drops.append(HELD)
        if new.activity is not old.activity:
            put(ACTIVITY, layout.pack(new.activity), layout.ACTIVITY_LIFE_MS)
            kept = {capture.decision_id for capture in new.activity.kept()}
            drops += [
                INK + capture.decision_id
                for capture in old.activity.kept()
                if capture.decision_id not in kept
            ]
            for id in kept.intersection(new.inks).difference(old.inks):
                put(INK + id, new.inks[id], self._ink_life_ms)
        if new.templates is not old.templates and new.templates and new.record:
            put(TEMPLATES, layout.pack((new.record.revision, new.templates)), layout.TEMPLATE_LIFE_MS)
        for id, reply in change.replies.items():
            put(REPLY + id, layout.pack_reply(reply), self._life_ms(reply))
        # Touching is a write, which gives WAITAOF something to wait for: whoever stored these may have died
        # before they were durable. It also keeps a reply for as long as the repeat can come again.
        repeated = {id: stored for id in change.repeated if (stored := loaded.replies[id])}
        touches = [(REPLY + id, self._life_ms(reply)) for id, reply in repeated.items()]
        cuts = [
            (NOTE + id, self._note_life_ms(True))
            for id, reply in (repeated | dict(change.replies)).items()
            if reply.brief
        ]
        if new.erasure and not puts and not touches:
            touches.append((ERASURE, layout.ERASURE_LIFE_MS))
        relied_on = [*_VERSIONED, *[REPLY + id for id in (*change.replies, *change.repeated)]]
        expected = {name: loaded.raw.get(name, b"")[:HEADER_BYTES].hex() for name in relied_on}
        plan = _pack((expected, wipe, list(puts.items()), touches, cuts, drops))
        return (1, loaded.prefix + INDEX, plan, *values)

    def _note_life_ms(self, brief: bool) -> int:
        return 2 * BRIEF_MS if brief else self.reply_life_ms + layout.REPLY_MARGIN_MS

    def _life_ms(self, reply: Reply) -> int:
        return BRIEF_MS if reply.brief else self.reply_life_ms


def _open(want: Wanted, seal: Seal, raw: Mapping[str, bytes]) -> tuple[Signer, dict[str, Reply | None], bool]:
    """The signer, their replies, and whether anything named an unknown key. A damaged cache is just absent."""
    parts: dict[str, Any] = {"inks": {}}
    revision, templates = None, {}
    replies: dict[str, Reply | None] = {}
    key_unknown = False
    for name, value in raw.items():
        try:
            if name == ERASURE:
                parts["erasure"] = layout.unpack_erasure(value)
                continue
            plain = seal.decrypt(name, value)
            if name == RECORD:
                parts["record"] = layout.unpack_record(plain)
            elif name == ACTIVITY:
                parts["activity"] = layout.unpack_activity(plain)
            elif name == HELD:
                parts["held"] = layout.unpack(plain)
            elif name == TEMPLATES:
                revision, templates = layout.unpack(plain)
            elif name.startswith(INK):
                parts["inks"][name.removeprefix(INK)] = plain
            else:
                replies[name.removeprefix(REPLY)] = layout.unpack_reply(plain)
        except (ValueError, TypeError) as error:
            key_unknown |= isinstance(error, UnknownKeyError)
            cause = error if isinstance(error, DamagedError) else "it cannot be decoded"
            log.error("%s of signer tag %s is damaged: %s", name, layout.tag_of(want.signer_id), cause)
            if name in _VERSIONED and name != HELD:  # the ledger has the holds too
                parts["damaged"] = True
            elif name.startswith(REPLY):
                replies[name.removeprefix(REPLY)] = None
    if "record" in parts and revision == parts["record"].revision:
        parts["templates"] = {key: templates[key] for key in want.templates if key in templates}
    return Signer(want.signer_id, **parts), replies, key_unknown
