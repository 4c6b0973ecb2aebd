"""aiokafka's clients, mended through their private parts. Its version is pinned, and tests/kafka fails if they move."""

import asyncio
import random
from typing import Any, NamedTuple, TypeAlias

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.client import ConnectionGroup
from aiokafka.errors import KafkaError
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest

from inkverify.kafka import encoding
from inkverify.kafka.compression import Decompressor, is_compressed
from inkverify.kafka.pacing import PacedFetcher

Record: TypeAlias = ConsumerRecord[bytes, bytes]

FETCH_BYTES = 2**23
_STALLED_S = 0.5
_ASK_ANOTHER_S = 0.25
# A connection answers in order, so quick questions get their own: they must not wait behind a fetch or a write.
_QUESTIONS = len(ConnectionGroup)


class Progress(NamedTuple):
    position: int
    end: int  # the last stable offset: what follows it belongs to a transaction that is still open
    answered_ms: int  # when the broker last answered a fetch


class Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        _Connections.replace(self._client)

    def paced(self, gather_ms: int) -> PacedFetcher:
        """Once it has started."""
        return PacedFetcher.replacing(self._fetcher, gather_ms)

    @property
    def generation(self) -> int:
        return int(self._coordinator.generation)

    async def learn_partitions(self, topics: list[str]) -> None:
        """For `partitions_for_topic`. aiokafka's own way is to assign one, which starts fetching from it."""
        await self._client.set_topics(topics)

    def progress(self, partition: TopicPartition) -> Progress | None:
        """None until the partition has been fetched from. Unlike `position`, it never waits."""
        assignment = self._subscription.subscription.assignment
        state = assignment and assignment.state_value(partition)
        if not state or not state.has_valid_position or state.timestamp is None:
            return None
        return Progress(state.position, state.lso, state.timestamp)

    def require_background_tasks(self) -> None:
        """aiokafka never restarts these two, and a worker without them would look well and decide nothing."""
        for task in (self._fetcher.error_future, self._coordinator._coordination_task):
            if task.done():
                raise ConnectionError("the Kafka consumer has stopped for good") from task.exception()


class Producer(AIOKafkaProducer):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        _Connections.replace(self.client)


def knows_brokers(client: Any) -> bool:
    """Of a client that has started. aiokafka reads the refusal of a token as an empty list of brokers."""
    return bool((client.client if isinstance(client, Producer) else client._client).cluster.brokers())


class _Connections(AIOKafkaClient):  # type: ignore[misc]
    """aiokafka's connections to the brokers, with two faults mended.

    It decompresses a fetch whole, however large. And it waits out the request timeout on a frozen broker several
    times over: for the request, for metadata, and under a lock that keeps it from connecting to any other.
    """

    _opening: dict[tuple[int, int], asyncio.Task[Any]]
    _decompressor: Decompressor

    @classmethod
    def replace(cls, client: Any) -> None:
        encoding.install()
        client.__class__, client._opening, client._decompressor = cls, {}, Decompressor()

    async def send(self, node_id: int, request: Any, *, group: int = ConnectionGroup.DEFAULT) -> Any:
        group = _QUESTIONS if isinstance(request, OffsetRequest) else group
        response = await super().send(node_id, request, group=group)
        if isinstance(request, FetchRequest):
            await self._decompress(request, response)
        return response

    async def _decompress(self, request: FetchRequest, response: Any) -> None:
        """What finds no room is fetched again. Partitions are asked for in random order, so each gets its turn."""
        room = FETCH_BYTES
        for topic, partitions in response.topics:
            for index, answer in enumerate(partitions):
                if answer[-1] and is_compressed(answer[-1]):
                    plain = b""
                    if room > 0:
                        number = answer[0]
                        offset = next(asked[1] for asked in dict(request.topics)[topic] if asked[0] == number)
                        plain = await self._decompressor.expand((topic, number), offset, answer[-1])
                    partitions[index], room = (*answer[:-1], plain), room - len(plain)

    @property
    def _get_conn_lock(self) -> asyncio.Lock:
        return asyncio.Lock()  # shared with nobody: `_opening` does its work for each broker apart

    async def _get_conn(self, node_id: int, *, group: int = ConnectionGroup.DEFAULT) -> Any:
        key = (node_id, group)
        if (connection := self._conns.get(key)) and connection.connected():
            return connection
        if not (opening := self._opening.get(key)):
            opening = self._opening[key] = asyncio.create_task(super()._get_conn(node_id, group=group))
            opening.add_done_callback(lambda _: self._opening.pop(key))
        await asyncio.wait([opening])
        return None if opening.cancelled() else opening.result()

    async def _md_synchronizer(self) -> None:
        watching = asyncio.create_task(self._watch_for_stalls())
        try:
            await super()._md_synchronizer()
        finally:
            for task in (watching, *self._opening.values()):
                task.cancel()

    async def _watch_for_stalls(self) -> None:
        """While anything goes unanswered, keep asking whether Kafka has given that broker up."""
        before: set[object] = set()
        while True:
            await asyncio.sleep(_STALLED_S)
            oldest = [
                connection._requests[0][2] for connection in self._conns.values() if connection._requests
            ]
            waiting = {*oldest, *self._opening.values()}
            if waiting & before:
                self.force_metadata_update()
            before = waiting

    async def _metadata_update(self, cluster: Any, topics: set[str] | None) -> bool:
        nodes = [broker.nodeId for broker in self.cluster.brokers()]
        random.shuffle(nodes)
        if not (
            metadata := await self._first_answer(nodes, MetadataRequest(list(topics) if topics else None))
        ):
            return False
        cluster.update_metadata(metadata)
        # Kafka lists only the brokers that it counts alive. What waits on another fails now, and is sent again.
        for (node, _), opening in self._opening.items():
            if not self.cluster.broker_metadata(node):
                opening.cancel()
        for (node, _), connection in self._conns.items():
            if not self.cluster.broker_metadata(node):
                connection.close()
        return True

    async def _first_answer(self, nodes: list[int], request: MetadataRequest) -> Any:
        """Ask one broker after another, without giving up on those that are slow."""
        asking: set[asyncio.Task[Any]] = set()
        try:
            while nodes or asking:
                if nodes:
                    asking.add(asyncio.create_task(self._ask(nodes.pop(), request)))
                done, asking = await asyncio.wait(
                    asking, timeout=_ASK_ANOTHER_S if nodes else None, return_when=asyncio.FIRST_COMPLETED
                )
                for task in done:
                    if (metadata := task.result()) and metadata.brokers:
                        return metadata
            return None
        finally:
            for task in asking:
                task.cancel()

    async def _ask(self, node: int, request: MetadataRequest) -> Any:
        if not (connection := await self._get_conn(node, group=_QUESTIONS)):
            return None
        try:
            return await connection.send(request)
        except (KafkaError, TimeoutError):
            connection.close()
            return None
        except asyncio.CancelledError:
            connection.close()  # or its request would count as stalled for ever
            raise
