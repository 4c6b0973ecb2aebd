"""The consumer, when Kafka deletes messages, rebalances or fails for good."""

import asyncio

import pytest
from aiokafka.protocol.fetch import FetchRequest
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient

from inkverify.client import Client
from inkverify.ink.synthetic import SyntheticSigner
from inkverify.kafka.connection import connected, new_producer
from inkverify.kafka.group import Group
from inkverify.kafka.offsets import Lease
from inkverify.kafka.pacing import GATHER_BYTES
from inkverify.kafka.publisher import Publisher
from inkverify.telemetry import UNPUBLISHABLE
from inkverify_schemas.ink import Ink
from tests.faults import wire
from tests.store.topologies import wait_for


async def test_messages_lost_to_retention_are_reported_once_and_work_goes_on(stack):
    admin, ink = AdminClient({"bootstrap.servers": stack.settings.kafka}), SyntheticSigner(1).genuine(0)
    async with Client.connect(stack.settings) as client:
        place = TopicPartition(stack.settings.topic("packets"), await client.partition_for("ann"), OFFSET_END)
        # First with no offset ever committed, then with one, then with nothing deleted.
        for losses in (1, 1, 0):
            if losses:
                await client.publish("packets", "ann", [b"never read"], place.partition)
                admin.delete_records([place])[place].result()
            worker = stack.launch_worker().wait_ready()
            decision = await client.verify("ann", Ink(strokes=ink), terminal_id="till", timeout_s=60)
            assert decision.reason == "unknown_signer"
            wait_for(
                lambda w=worker, n=losses: wire.metric(w, "inkverify_offsets_lost_total") == n, "the count"
            )
            assert worker.stop() == 0


@pytest.mark.parametrize("broken", ["_fetcher._get_actions_per_node", "_coordinator.need_rejoin"])
async def test_worker_stops_when_a_task_of_its_consumer_dies(stack, broken):
    """This also fails if aiokafka moves the private names that the consumer watches."""
    group = Group(stack.settings, on_lost=lambda lease: None)

    async def fetch_until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await group.fetch()

    async def break_it():
        async with connected(group.consumer, stack.settings):
            group.subscribe()
            await fetch_until(lambda: group.joined)
            part, method = broken.split(".")
            setattr(getattr(group.consumer, part), method, None)
            group.consumer._coordinator.request_rejoin()
            await fetch_until(lambda: False)

    with pytest.raises(ConnectionError, match="stopped for good"):
        await break_it()


async def test_partition_that_comes_straight_back_is_not_read_again(stack):
    lost, seen = [], []
    group = Group(stack.settings, on_lost=lost.append)

    async def read_one_more():
        await client.publish("packets", "ann", [b"%d" % len(seen)])
        async with asyncio.timeout(60):
            while not (fetches := [fetch for fetch in await group.fetch() if fetch.records]):
                pass
        seen.append([record.value for fetch in fetches for record in fetch.records])
        return fetches[0].lease

    async def rebalance(cause):
        generation = group._generation
        cause()
        async with asyncio.timeout(60):
            while group._generation == generation:  # noqa: ASYNC110
                await asyncio.sleep(0.05)

    async with Client.connect(stack.settings, ()) as client, connected(group.consumer, stack.settings):
        group.subscribe()
        lease, coordinator = await read_one_more(), group.consumer._coordinator
        await rebalance(coordinator.request_rejoin)
        assert await read_one_more() is lease
        assert not lost

        await rebalance(coordinator.maybe_leave_group)  # as after a lost session
        assert await read_one_more() is not lease
        assert lease.ended
        assert lease in lost
    assert seen[:2] == [[b"0"], [b"1"]]
    assert seen[2][0] == b"0"  # nothing was answered, so nothing was committed


async def test_a_session_timeout_that_the_broker_refuses_stops_the_worker_and_says_so(stack):
    group = Group(stack.branch(session_timeout_s=2).settings, on_lost=lambda lease: None)

    async def fetch():
        async with connected(group.consumer, stack.settings), asyncio.timeout(60):
            group.subscribe()
            while True:
                await group.fetch()

    with pytest.raises(ValueError, match=r"session_timeout_s of 2.*group\.min\.session"):
        await fetch()


async def test_a_worker_gathers_packets_and_rests_its_commands_only_while_packets_come_fast(
    stack, monkeypatch
):
    group, asked, real = Group(stack.settings, on_lost=lambda lease: None), [], FetchRequest.__init__
    packets, commands = stack.settings.topic("packets"), stack.settings.topic("commands")
    quiet, busy = (400, 1, {packets, commands}), (stack.settings.gather_ms, GATHER_BYTES, {packets})

    def note(request, wait_ms, least_bytes, most_bytes, isolation, topics, **named):
        asked.append((wait_ms, least_bytes, set(dict(topics))))
        real(request, wait_ms, least_bytes, most_bytes, isolation, topics, **named)

    async def under_load():
        await client.publish("packets", "ann", [b"x"] * 1000)
        return {fetch.lease.topic for fetch in await group.fetch() if fetch.records}

    monkeypatch.setattr(FetchRequest, "__init__", note)
    async with Client.connect(stack.settings, ()) as client, connected(group.consumer, stack.settings):
        group.subscribe()
        async with asyncio.timeout(60):
            while busy not in asked:
                await under_load()
            await client.publish("commands", "ann", [b"x"])
            while commands not in await under_load():
                pass
            while asked[-1] != quiet:
                await group.fetch()
    assert asked[0][:2] == quiet[:2]


async def test_ink_that_kafka_finds_too_large_holds_back_no_offset(stack):
    lease, before = Lease("packets", 0), UNPUBLISHABLE.collect()[0].samples[0].value
    async with (
        connected(new_producer(stack.settings), stack.settings) as producer,
        asyncio.TaskGroup() as tasks,
    ):
        publisher = Publisher(producer, stack.settings, tasks)
        messages = [("ink", b"s", bytes(size), None) for size in (5_000_000, 3_000_000)]
        await publisher.post(messages, [lease.hold(0)])
        await publisher.flush()
    assert (lease.waiting, UNPUBLISHABLE.collect()[0].samples[0].value - before) == (0, 1)
