"""A worker in its consumer group: it fetches batches for the agents, and alone decides what is committed."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    InvalidSessionTimeoutError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)

from inkverify import telemetry
from inkverify.kafka.connection import new_consumer
from inkverify.kafka.consumer import Progress
from inkverify.kafka.offsets import Fetch, Lease
from inkverify.settings import WorkerSettings

log = logging.getLogger(__name__)

_LOOK_AROUND_S = 0.25
_COMMIT_EVERY_S = 1.0


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, settings: WorkerSettings, on_lost: Callable[[Lease], None]) -> None:
        session_ms = int(settings.session_timeout_s * 1000)
        self.consumer = new_consumer(
            settings,
            group_id=settings.namespace,
            auto_offset_reset="none",  # so that offsets lost to retention are noticed
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=session_ms,
            heartbeat_interval_ms=500,
        )
        self._commands, self._gather_ms = settings.topic("commands"), settings.gather_ms
        self._topics = [settings.topic("packets"), self._commands]
        self._on_lost = on_lost
        self._leases: dict[TopicPartition, Lease] = {}
        self._heard: dict[Lease, float] = {}  # when the broker last answered for it, in ms
        self._fetched_to: dict[Lease, int] = {}
        self._generation, self._session_s = 0, settings.session_timeout_s
        self._looked = 0.0
        self._revoked: float | None = None  # when, during a rebalance
        self._assigned = self._stale_s = 0.0
        self.joined = False

    @property
    def waiting(self) -> int:
        """Messages inside the worker that are owed an answer now."""
        return sum([lease.waiting for lease in self._leases.values()])

    def subscribe(self) -> None:
        self._pace = self.consumer.paced(self._gather_ms)
        self.consumer.subscribe(self._topics, listener=self)

    def silent_s(self) -> float:
        """How long Kafka has left this worker without an answer."""
        return self._stale_s if self._revoked is None else time.monotonic() - self._revoked

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Kafka revokes every partition, and then hands many back. So the work under them goes on meanwhile."""
        await self.commit()
        self._revoked = time.monotonic()
        telemetry.PARTITIONS.set(0)

    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        """Keeping a lease saves reading again all that came since its oldest open capture began."""
        generation, assigned = self.consumer.generation, set(assigned)
        # After a gap in the generations another worker may have had them, or an operator moved their offsets.
        self.end_leases(keep=assigned if generation == self._generation + 1 else ())
        for partition in assigned:
            lease = self._leases.setdefault(partition, Lease(*partition))
            if lease in self._fetched_to:
                self.consumer.seek(partition, self._fetched_to[lease])
        self._generation, self._assigned = generation, time.time() * 1000
        self._revoked, self._stale_s, self.joined = None, 0, True
        telemetry.PARTITIONS.set(len(self._leases))
        log.info("assigned %d partitions", len(self._leases))

    def end_leases(self, keep: Collection[TopicPartition] = ()) -> None:
        """Whatever waits under them stops, and is left to the partitions' next owner."""
        for partition in self._leases.keys() - keep:
            lease = self._leases.pop(partition)
            lease.ended = True
            self._heard.pop(lease, None)
            self._fetched_to.pop(lease, None)
            self._on_lost(lease)

    async def fetch(self, but: Collection[str] = ()) -> list[Fetch]:
        """What has arrived, `but` for these topics."""
        wanted = [partition for partition in self._leases if partition.topic not in but] if but else []
        if but and not wanted:
            self._stale_s = 0
            await asyncio.sleep(_LOOK_AROUND_S)
            return []
        try:
            fetched = await self.consumer.getmany(*wanted, timeout_ms=1000 * _LOOK_AROUND_S)
        except (TopicAuthorizationFailedError, GroupAuthorizationFailedError):
            raise
        except InvalidSessionTimeoutError:
            raise ValueError(
                f"Kafka refuses a session_timeout_s of {self._session_s:g}: it must lie between the brokers' "
                "group.min.session.timeout.ms and group.max.session.timeout.ms"
            ) from None
        except KafkaError as error:
            await self._recover(error)
            return []
        fetches, packets = [], 0
        for partition, records in fetched.items():
            if (lease := self._leases.get(partition)) and (progress := self.consumer.progress(partition)):
                fetches.append(lease.take(records, progress.position))
                self._fetched_to[lease], _, self._heard[lease] = progress
                packets += len(records) if lease.topic != self._commands else 0
        self._pace.count(packets)
        if time.monotonic() - self._looked >= _LOOK_AROUND_S and self._revoked is None:
            self._looked = time.monotonic()
            tills = {partition for partition in self._leases if partition.topic != self._commands}
            self._pace.focus(tills if self._pace.busy else None)
            self.consumer.require_background_tasks()
            fetches += self._look_around(wanted or self._leases)
        return fetches

    def _look_around(self, partitions: Iterable[TopicPartition]) -> list[Fetch]:
        """Find those that the broker has newly reported as read to their end, or that moved without a record."""
        empty, heard = [], self._assigned
        for partition in partitions:
            if (lease := self._leases.get(partition)) and (progress := self.consumer.progress(partition)):
                position, end, answered = progress
                idle_ms = answered - self._heard.get(lease, answered) if position >= end else 0
                if idle_ms or position != self._fetched_to.get(lease):
                    empty.append(lease.take((), position, idle_ms))
                self._fetched_to[lease], self._heard[lease], heard = position, answered, max(heard, answered)
        self._stale_s = time.time() - heard / 1000 if self._leases else 0
        return empty

    async def keep_counting_unread(self) -> None:
        """A task of its own, and not by the last fetch: a worker that is held up fetches nothing."""
        while True:
            await asyncio.sleep(_COMMIT_EVERY_S)
            unread, behind = dict.fromkeys(self._topics, 0), await self._behind()
            for partition, lease in self._leases.items():
                unread[lease.topic] += behind.get(partition, 0) + lease.waiting
            for topic, count in unread.items():
                telemetry.LAG.labels(topic).set(count)

    async def _behind(self) -> dict[TopicPartition, int]:
        """How many messages Kafka has that were not fetched. It is asked only where no fetch has said so lately."""
        long_ago, ends = (time.time() - _COMMIT_EVERY_S) * 1000, {}
        if stale := [p for p, progress in self._progress().items() if progress.answered_ms < long_ago]:
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(2):
                    ends = await self.consumer.end_offsets(stale)
        return {p: max(ends.get(p, end) - position, 0) for p, (position, end, _) in self._progress().items()}

    def _progress(self) -> dict[TopicPartition, Progress]:
        return {p: progress for p in self._leases if (progress := self.consumer.progress(p))}

    async def _recover(self, error: KafkaError) -> None:
        if isinstance(error, OffsetOutOfRangeError):
            for partition, offset in error.args[0].items():
                await self._begin_again(partition, offset)
        elif isinstance(error, NoOffsetForPartitionError):
            await self._begin_again(error.args[0], 0)
        else:
            self.consumer.require_background_tasks()
            log.warning("fetch failed, trying again: %r", error)
            await asyncio.sleep(0.2)

    async def _begin_again(self, partition: TopicPartition, wanted: int) -> None:
        """Go to the oldest message that is left. If that fails, the same error comes again."""
        if not (lease := self._leases.get(partition)):
            return
        try:
            oldest = (await self.consumer.beginning_offsets([partition]))[partition]
        except KafkaError as error:
            log.warning("could not find the start of %s-%d: %r", *partition, error)
            return
        if lease.ended or self._revoked is not None:
            return
        self.consumer.seek(partition, oldest)
        self._fetched_to.pop(lease, None)  # so the move is committed, and the loss reported once
        if oldest != wanted:
            telemetry.LOST_OFFSETS.inc()
            log.error(
                "%s-%d has lost offset %d, which was not answered: going on at %d", *partition, wanted, oldest
            )

    async def keep_committing(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_EVERY_S)
            if self._revoked is not None and self.silent_s() > 2 * self._session_s:
                self.end_leases()  # this is no ordinary rebalance
            await self.commit()

    async def commit(self) -> None:
        """A commit that fails costs only repeats."""
        due = {
            partition: (lease, offset)
            for partition, lease in self._leases.items()
            if (offset := lease.safe_offset()) != lease.committed
        }
        if not due or self._revoked is not None:
            return
        try:
            async with asyncio.timeout(2):
                await self.consumer.commit({partition: offset for partition, (_, offset) in due.items()})
        except (KafkaError, TimeoutError) as error:
            log.warning("offsets not committed: %s", type(error).__name__)
            return
        for lease, offset in due.values():
            lease.committed = offset
