"""The first agent: fetched packets in, closed captures out."""

from inkverify import telemetry
from inkverify.agents.app import CHANNEL_SIZE, App, Channel, Stream
from inkverify.agents.checkpoint import Job
from inkverify.agents.intake import DeadLetters, appended_at
from inkverify.captures.assembler import Assembler, Closed
from inkverify.captures.decoding import Unusable, decode_packet
from inkverify.clock import now_ms
from inkverify.kafka.headers import traceparent_in
from inkverify.kafka.offsets import Fetch, Lease
from inkverify.kafka.publisher import Publisher
from inkverify.signers.requests import CaptureRequest


def add_assembler(
    app: App, assembler: Assembler[Lease], captures: Channel, publisher: Publisher, horizon_ms: float
) -> Channel:
    """Returns its channel, which takes lists of `Fetch`."""
    packets = Channel(app, maxsize=CHANNEL_SIZE)
    telemetry.OPEN_CAPTURES.set_function(lambda: assembler.count)
    telemetry.OPEN_BYTES.set_function(lambda: assembler.bytes)

    @app.agent(packets, name="assembler")
    async def assemble(stream: Stream) -> None:
        async for fetches in stream:
            jobs, dead = [], DeadLetters()
            for fetch in fetches:
                if fetch.lease.ended:
                    continue
                for closed in take(fetch, dead):
                    # The hold keeps the committed offset at the capture's first packet until it is answered.
                    hold = closed.partition.hold(closed.offset, closed.packets)
                    jobs.append(Job(CaptureRequest(closed.capture), hold, closed.traceparent))
                fetch.lease.finish(fetch, assembler.first_open(fetch.lease))
            if jobs:
                await captures.put(jobs)
            await dead.post(publisher)

    def take(fetch: Fetch, dead: DeadLetters) -> list[Closed[Lease]]:
        lease, now = fetch.lease, now_ms()
        closed = assembler.idle(lease, fetch.idle_ms) if fetch.idle_ms else []
        for record in fetch.records:
            at, trace = appended_at(record, now), traceparent_in(record.headers) if record.headers else None
            packet = decode_packet(record.value, now - at, horizon_ms)
            if not isinstance(packet, Unusable):
                closed += assembler.add(lease, record.offset, at, packet, trace)
                continue
            dead.add(lease, record, packet)
            if packet.head:
                closed += assembler.refuse(lease, record.offset, at, packet.head, packet.reason, trace)
        return closed

    return packets
