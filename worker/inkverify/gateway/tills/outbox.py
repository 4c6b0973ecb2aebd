"""The packets of all sockets, on their way to Kafka.

Nobody waits for a packet from the middle of a signature. So those gather for a moment and go in one request, which
costs the gateway and the broker far less. A capture's last packet goes at once, and takes the others along.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from inkverify.client import Client

_GATHER_S = 0.04
_MOST_BYTES = 2**16
# With fewer open, packets would find no company.
_FEWEST_CAPTURES = 8


class Outgoing(NamedTuple):
    """`on_receipt` gets the broker's time, or None if it did not take the packet."""

    signer_id: str
    value: bytes
    traceparent: str | None
    on_receipt: Callable[[int | None], None]


class Outbox:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._gathered: dict[int, list[Outgoing]] = {}
        self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._sending: dict[int, asyncio.Task[None]] = {}

    async def put(self, partition: int, packet: Outgoing, urgent: bool) -> None:
        """It waits only while Kafka is far behind on this partition."""
        while sending := self._sending.get(partition):
            await asyncio.wait([sending])
        self._gathered.setdefault(partition, []).append(packet)
        self._bytes += len(packet.value)
        if urgent or self._bytes > _MOST_BYTES or len(self._client.listeners) < _FEWEST_CAPTURES:
            self.flush()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_GATHER_S, self.flush)

    def flush(self) -> None:
        """Each partition by itself, so that one without a leader holds up no other."""
        if self._timer:
            self._timer.cancel()
        for partition, packets in self._gathered.items():
            self._sending[partition] = asyncio.create_task(self._send(partition, packets))
        self._gathered, self._bytes, self._timer = {}, 0, None

    async def _send(self, partition: int, packets: list[Outgoing]) -> None:
        try:
            while packets:
                signer_id, value, traceparent, on_receipt = packets[0]
                receipt = await self._client.enqueue("packets", signer_id, value, partition, traceparent)
                receipt.add_done_callback(partial(_tell, on_receipt))
                del packets[0]
        except ConnectionError:  # each of the rest would wait as long for the same
            for packet in packets:
                packet.on_receipt(None)
        finally:
            del self._sending[partition]


def _tell(on_receipt: Callable[[int | None], None], receipt: asyncio.Future[Any]) -> None:
    on_receipt(None if receipt.cancelled() or receipt.exception() else receipt.result().timestamp)
