"""Handing decisions and audit events to whoever waits for them.

A client reads the answers of the whole fleet, and most are for others. So it parses only records whose key is a signer
that it listens for. Among others' decisions it also waits only on partitions where an answer is due, and reads the
rest a few times a second: a fetch costs far more than a record.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from aiokafka.errors import KafkaError

from inkverify.captures.capture import Name
from inkverify.client.decisions import parse
from inkverify.kafka.reader import Reader, Record
from inkverify.settings import Topic
from inkverify_schemas.command import AuditEvent
from inkverify_schemas.decision import Decision

# A capture's `Name`, a signer with a command's id, or a whole topic.
Subject = Name | tuple[str, str] | Topic

_CROWDED_FOR_S = 0.5
# With so many answers due, few partitions could rest.
_MOST_DUE = 32


class Listeners:
    def __init__(self, decisions_topic: str) -> None:
        self._decisions_topic = decisions_topic
        self._listeners: dict[Hashable, list[Callable[[Any], None]]] = {}
        self._keys: Counter[bytes | None] = Counter()  # None stands for every key
        self._due: Counter[bytes] = Counter()
        self._crowded: Reader | None = None  # the reader of decisions, while it brings those of others

    def __len__(self) -> int:
        """How many subjects are listened to."""
        return len(self._listeners)

    @contextmanager
    def listening(self, subject: Subject, listener: Callable[[Any], None]) -> Iterator[None]:
        """Outside `due`, a decision may be heard half a second late."""
        key = None if isinstance(subject, str) else subject[0].encode()
        self._listeners.setdefault(subject, []).append(listener)
        self._keys[key] += 1
        try:
            yield
        finally:
            self._listeners[subject].remove(listener)
            if not self._listeners[subject]:
                del self._listeners[subject]
            self._keys[key] -= 1
            if not self._keys[key]:
                del self._keys[key]

    @contextmanager
    def due(self, signer_id: str) -> Iterator[None]:
        """An answer may come at any moment, and someone is waiting for it."""
        self._due[key := signer_id.encode()] += 1
        self._focus()
        try:
            yield
        finally:
            self._due[key] -= 1
            if not self._due[key]:
                del self._due[key]
            self._focus()

    def _focus(self) -> None:
        if self._crowded:
            self._crowded.focus(self._due if len(self._due) < _MOST_DUE else None)

    @contextmanager
    def expecting(
        self, subject: Name | tuple[str, str], fits: Callable[[Any], bool]
    ) -> Iterator[asyncio.Future[Any]]:
        """The first answer that fits. Enter this before sending."""
        answer = asyncio.get_running_loop().create_future()

        def hear(message: Any) -> None:
            if not answer.done() and fits(message):
                answer.set_result(message)

        with self.listening(subject, hear), self.due(subject[0]):
            yield answer

    async def serve(self, reader: Reader, may_rest: bool) -> None:
        crowded_until = 0.0
        while True:
            try:
                records = await reader.poll()
            except KafkaError:
                await asyncio.sleep(1)
                continue
            ours = records if None in self._keys else [one for one in records if one.key in self._keys]
            for record in ours:
                self._tell(record)
            if not may_rest:
                continue
            if len(ours) < len(records):
                crowded_until, self._crowded = time.monotonic() + _CROWDED_FOR_S, reader
                self._focus()
            elif self._crowded and time.monotonic() > crowded_until:
                self._crowded = None
                reader.focus(None)

    def _tell(self, record: Record) -> None:
        subjects: list[Hashable] = []
        message: Decision | AuditEvent | None
        if record.topic != self._decisions_topic:
            if message := parse(AuditEvent, record):
                subjects = [(message.signer_id, message.command_id), "audit"]
        elif message := parse(Decision, record):
            subjects = [Name(message.signer_id, message.terminal_id, message.capture_id), "decisions"]
        for subject in subjects:
            for listener in tuple(self._listeners.get(subject, ())):
                listener(message)
