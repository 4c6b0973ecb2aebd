"""Following a topic."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from heapq import heappop, heappush

from aiokafka import TopicPartition

from inkverify.kafka.connection import connected, new_consumer, partition_of
from inkverify.kafka.consumer import Consumer, Record
from inkverify.settings import Settings, Topic

__all__ = ["Reader", "Record", "follow", "require_topics"]

_GATHER_MS = 10


async def require_topics(consumer: Consumer, names: Iterable[str]) -> None:
    if missing := set(names) - await consumer.topics():
        raise ConnectionError(
            f"topic {min(missing)} does not exist, or may not be used: run `inkverify topics --apply`"
        )


class Reader:
    """Every partition of some topics, outside any consumer group."""

    def __init__(self, consumer: Consumer, names: list[str]) -> None:
        self._consumer, self._names = consumer, names
        self._pace, self._looked = consumer.paced(_GATHER_MS), time.monotonic()

    async def begin(self, since_ms: int | None) -> None:
        await require_topics(self._consumer, self._names)
        await self._consumer.learn_partitions(self._names)
        partitions = self._partitions()
        if {partition.topic for partition in partitions} != set(self._names):
            raise ConnectionError(f"Kafka did not name the partitions of {', '.join(self._names)}")
        starts = await self._consumer.end_offsets(partitions)
        if since_ms == 0:
            starts = await self._consumer.beginning_offsets(partitions)
        elif since_ms:
            found = await self._consumer.offsets_for_times(dict.fromkeys(partitions, since_ms))
            starts |= {partition: first.offset for partition, first in found.items() if first}
        self._consumer.assign(partitions)
        for partition, offset in starts.items():
            self._consumer.seek(partition, offset)

    def _partitions(self) -> list[TopicPartition]:
        numbers = self._consumer.partitions_for_topic
        return [TopicPartition(name, number) for name in self._names for number in numbers(name) or ()]

    async def _take_added_partitions(self) -> None:
        known, partitions = self._consumer.assignment(), set(self._partitions())
        if partitions > known:
            positions = {partition: await self._consumer.position(partition) for partition in known}
            self._consumer.assign(partitions)
            for partition, offset in positions.items():
                self._consumer.seek(partition, offset)

    def focus(self, keys: Iterable[bytes] | None) -> None:
        """Somebody waits for records with these keys, and other partitions may rest. None stands for every key."""
        if keys is None:
            self._pace.focus(None)
            return
        counts = [(name, len(self._consumer.partitions_for_topic(name) or [0])) for name in self._names]
        self._pace.focus(
            {TopicPartition(name, partition_of(key, count)) for key in keys for name, count in counts}
        )

    async def poll(self, timeout_ms: int = 1000) -> list[Record]:
        """What has arrived, waiting at most this long for the first of it."""
        if time.monotonic() - self._looked > 5:
            self._looked = time.monotonic()
            await self._take_added_partitions()
        fetched = await self._consumer.getmany(timeout_ms=timeout_ms)
        records = [record for own in fetched.values() for record in own]
        self._pace.count(len(records))
        return records

    async def __aiter__(self) -> AsyncIterator[Record]:
        while True:
            for record in await self.poll():
                yield record

    async def to_the_end(self) -> AsyncIterator[Record]:
        """Everything that the topics hold now."""
        for partition, end in (await self._ends()).items():
            async for record in self._until(partition, end):
                yield record

    async def in_time_order(self) -> AsyncIterator[Record]:
        """Everything that the topics hold now, merged by the broker's time."""
        sources = [self._until(*end, only=True) for end in (await self._ends()).items()]
        firsts = [await anext(source, None) for source in sources]
        heap = sorted((record.timestamp, number, record) for number, record in enumerate(firsts) if record)
        while heap:
            _, number, record = heappop(heap)
            yield record
            if record := await anext(sources[number], None):
                heappush(heap, (record.timestamp, number, record))

    async def _ends(self) -> dict[TopicPartition, int]:
        return dict(await self._consumer.end_offsets(list(self._consumer.assignment())))

    async def _until(self, partition: TopicPartition, end: int, only: bool = False) -> AsyncIterator[Record]:
        """It waits briefly, since a transaction marker moves the position and brings no record."""
        while await self._consumer.position(partition) < end:
            for records in (await self._consumer.getmany(*[partition] * only, timeout_ms=50)).values():
                for record in records:
                    yield record


@asynccontextmanager
async def follow(settings: Settings, *topics: Topic, since_ms: int | None = None) -> AsyncIterator[Reader]:
    """A reader that misses nothing appended after it was opened, or after `since_ms` on the broker's clock."""
    async with connected(new_consumer(settings, auto_offset_reset="earliest"), settings) as consumer:
        reader = Reader(consumer, [settings.topic(topic) for topic in topics])
        await reader.begin(since_ms)
        yield reader
