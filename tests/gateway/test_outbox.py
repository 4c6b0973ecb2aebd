"""Packets gather in a busy gateway, and none is lost, reordered or held up by another partition."""

import asyncio
from functools import partial
from types import SimpleNamespace

import pytest

from inkverify.gateway.tills import outbox
from inkverify.gateway.tills.outbox import Outbox, Outgoing


class Kafka:
    def __init__(self, open_captures):
        self.listeners, self.sent, self.receipts = range(open_captures), [], {}
        self.stuck, self.outbox = asyncio.Event(), Outbox(self)

    async def enqueue(self, topic, signer_id, value, partition, traceparent):
        if partition == 9:
            await self.stuck.wait()
            raise ConnectionError
        self.sent.append(value)
        (receipt := asyncio.Future()).set_result(SimpleNamespace(timestamp=7))
        return receipt

    async def put(self, value, partition=0, urgent=False):
        told = partial(self.receipts.__setitem__, value)
        await self.outbox.put(partition, Outgoing("s", value, None, told), urgent)
        await asyncio.sleep(0.01)


@pytest.fixture
def busy(monkeypatch):
    monkeypatch.setattr(outbox, "_GATHER_S", 3600)
    return Kafka(open_captures=50)


async def test_a_last_packet_takes_the_gathered_ones_along_in_order(busy):
    await busy.put(b"a")
    await busy.put(b"b", partition=1)
    assert busy.sent == []
    await busy.put(b"c", urgent=True)
    assert busy.sent == [b"a", b"c", b"b"]
    assert busy.receipts == dict.fromkeys(busy.sent, 7)


@pytest.mark.parametrize(
    ("open_captures", "value"), [(1, b"a"), (50, bytes(100_000))], ids=["quiet", "large"]
)
async def test_nothing_waits_in_a_quiet_gateway_or_once_much_has_gathered(busy, open_captures, value):
    busy.listeners = range(open_captures)
    await busy.put(value)
    assert busy.sent == [value]


async def test_gathered_packets_go_by_themselves():
    await (kafka := Kafka(open_captures=50)).put(b"a")
    async with asyncio.timeout(30):
        while not kafka.receipts:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert kafka.receipts == {b"a": 7}


async def test_a_partition_without_a_leader_holds_back_only_its_own_senders_and_each_is_told(busy):
    await busy.put(b"a", partition=9)
    await busy.put(b"b", partition=9, urgent=True)
    held = asyncio.create_task(busy.put(b"c", partition=9, urgent=True))
    await busy.put(b"d", urgent=True)
    assert (busy.sent, held.done()) == ([b"d"], False)
    busy.stuck.set()
    await held
    assert busy.receipts == {b"a": None, b"b": None, b"c": None, b"d": 7}
