"""For a tablet gateway or a back office that speaks Kafka itself."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from itertools import chain, repeat
from typing import Any, Self

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.structs import RecordMetadata

from inkverify.captures.capture import Name
from inkverify.client.listeners import Listeners
from inkverify.client.upload import Upload, cut_into_packets, encode
from inkverify.kafka.connection import connected, new_producer, partition_of
from inkverify.kafka.headers import trace_headers
from inkverify.kafka.reader import follow
from inkverify.settings import Settings, Topic
from inkverify_schemas.command import Action, AuditEvent, Command
from inkverify_schemas.decision import Decision
from inkverify_schemas.fields import Level
from inkverify_schemas.ink import Ink
from inkverify_schemas.packet import Packet

_RESEND_S = 2.0


@contextmanager
def _sending() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise ConnectionError(f"Kafka did not take the message: {error}") from error


class Client:
    """One connection serves any number of concurrent calls. Open it with `async with Client.connect()`."""

    def __init__(self, settings: Settings, producer: AIOKafkaProducer) -> None:
        self.settings, self._producer = settings, producer
        self.listeners = Listeners(settings.topic("decisions"))

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, settings: Settings | None = None, answers: Sequence[Topic] = ("decisions", "audit")
    ) -> AsyncIterator[Self]:
        """`answers` names the topics to listen on; a till's gateway needs only `decisions`."""
        settings = settings or Settings.load()
        async with AsyncExitStack() as exits:
            client = cls(
                settings, await exits.enter_async_context(connected(new_producer(settings), settings))
            )
            for topic in answers:
                reader = await exits.enter_async_context(follow(settings, topic))
                # A decision's digest says what it answers. An audit event that is heard late could pass for
                # the answer to a later command under the same id.
                serving = client.listeners.serve(reader, may_rest=topic == "decisions")
                exits.callback(asyncio.create_task(serving).cancel)
            yield client

    async def partition_for(self, signer_id: str) -> int:
        """Ask once for each capture and keep the answer, in case partitions are added while it is open."""
        count = len(await self._producer.partitions_for(self.settings.topic("packets")))
        return partition_of(signer_id.encode(), count)

    async def send(self, packets: Sequence[Packet], partition: int, traceparent: str | None = None) -> None:
        """Returns once Kafka has them all."""
        values = [encode(packet) for packet in packets]
        await self.publish("packets", packets[0].signer_id, values, partition, traceparent)

    async def publish(
        self,
        topic: Topic,
        signer_id: str,
        values: Sequence[bytes],
        partition: int | None = None,
        traceparent: str | None = None,
    ) -> None:
        with _sending():
            await asyncio.gather(
                *[await self.enqueue(topic, signer_id, value, partition, traceparent) for value in values]
            )

    async def enqueue(
        self,
        topic: Topic,
        signer_id: str,
        value: bytes,
        partition: int | None = None,
        traceparent: str | None = None,
    ) -> "asyncio.Future[RecordMetadata]":
        """Start a send. The future gives the broker's receipt, or raises aiokafka's KafkaError."""
        with _sending():
            receipt: asyncio.Future[RecordMetadata] = await self._producer.send(
                self.settings.topic(topic),
                value,
                signer_id.encode(),
                partition,
                headers=trace_headers(traceparent),
            )
        return receipt

    async def verify(
        self,
        signer_id: str,
        ink: Ink,
        *,
        terminal_id: str,
        capture_id: str | None = None,
        timeout_s: float = 5,
        level: Level = "standard",
        traceparent: str | None = None,
        **head: Any,
    ) -> Decision:
        """Send a whole signature and wait for its decision. `head` may hold `purpose` and `context`."""
        name = Name(signer_id, terminal_id, capture_id or uuid.uuid4().hex)
        upload = Upload(cut_into_packets(ink, name, level=level, **head))
        return await self.submit(upload, timeout_s, traceparent=traceparent)

    async def submit(
        self,
        upload: Upload,
        timeout_s: float = 5,
        already_sent: int = 0,
        partition: int | None = None,
        traceparent: str | None = None,
    ) -> Decision:
        """Send a capture until it is decided. Raises TimeoutError, for which a till acts as for `review`.

        If its first packets went out by `send` while the pen moved, give their count and their partition.
        """
        if partition is None:
            partition = await self.partition_for(upload.name.signer_id)
        rounds = chain([upload.packets[already_sent:]], repeat(upload.packets))
        decision: Decision = await self._ask(
            lambda: self.send(next(rounds), partition, traceparent),
            upload.name,
            upload.is_answered_by,
            timeout_s,
        )
        return decision

    async def command(
        self, signer_id: str, action: Action, timeout_s: float = 30, **fields: Any
    ) -> AuditEvent:
        """Send a command and wait for its answer, which says in `ok` whether it was carried out."""
        fields.setdefault("command_id", uuid.uuid4().hex)
        command = Command(v=1, signer_id=signer_id, action=action, **fields)
        values = [encode(command)]
        event: AuditEvent = await self._ask(
            lambda: self.publish("commands", signer_id, values),
            (signer_id, command.command_id),
            lambda event: bool(event.action == action),
            timeout_s,
        )
        return event

    async def _ask(
        self,
        send: Callable[[], Awaitable[None]],
        subject: Name | tuple[str, str],
        fits: Callable[[Any], bool],
        timeout_s: float,
    ) -> Any:
        cause, pause = "is a worker running?", _RESEND_S
        with self.listeners.expecting(subject, fits) as answer, suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not answer.done():
                    try:
                        await send()
                    except ConnectionError as error:
                        cause = str(error)
                    await asyncio.wait([answer], timeout=pause)
                    pause *= 2  # a worker that is merely behind should not be buried in repeats
        if not answer.done():
            raise TimeoutError(f"no answer within {timeout_s:g} s: {cause}")
        return answer.result()
