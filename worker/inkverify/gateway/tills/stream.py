"""/v1/stream: packets in while the pen moves; acks, decisions and problems out."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.websockets import WebSocket

from inkverify.captures.assembly import size_of
from inkverify.captures.capture import Name
from inkverify.captures.claim import Claim
from inkverify.client.upload import encode
from inkverify.gateway import metrics
from inkverify.gateway.bodies import StreamPacket, TerminalDecision
from inkverify.gateway.callers import CAPTURE_LIFE_S, Caller
from inkverify.gateway.problems import FORESEEN, ProblemError, as_problem
from inkverify.gateway.rate_limits import BYTE_COST, PACKET_COST
from inkverify.gateway.services import Services
from inkverify.gateway.sockets import Session, next_frame
from inkverify.gateway.tills.outbox import Outgoing
from inkverify.gateway.tills.pending_capture import PendingCapture
from inkverify_schemas.decision import Decision
from inkverify_schemas.fields import Id

_CAPTURE_BYTES = 3000  # of the Python objects, rounded up
_SLOW_S = 1.0
_UNSENT_FRAMES = 256
# Frames that were read together are handled without a pause; this many take about a millisecond.
_FRAMES_AT_ONCE = 16

_read_packet = StreamPacket.__pydantic_validator__.validate_json


class _About(BaseModel):
    capture_id: Id
    seq: int


class _Open:
    def __init__(self, name: Name, partition: int, noted: asyncio.Task[bool]) -> None:
        self.name, self.partition, self.pending = name, partition, PendingCapture()
        self.exits = ExitStack()
        self.held = 0
        self.noted = noted  # whether its id was in use already
        self.answered = False
        self.resume_token: str | None = None
        self.ended_at: float | None = None


class Stream(Session):
    def __init__(self, socket: WebSocket, services: Services, caller: Caller) -> None:
        super().__init__(socket, services, caller)
        self._captures: dict[Name, _Open] = {}
        # Frames, and tasks that must finish before the frames behind them are sent.
        self._unsent: asyncio.Queue[dict[str, Any] | asyncio.Task[None]] = asyncio.Queue()
        self._traceparent = socket.headers.get("traceparent")
        self._drained = asyncio.Event()

    async def read(self) -> None:
        spend, taken = partial(self.services.rate_limits.spend, self.caller.account), 0
        while True:
            frame = await next_frame(self.socket)
            self.caller.check_standing()
            try:
                await self._take(_read_packet(frame))
            except FORESEEN as error:
                about = {}
                with suppress(ValidationError):
                    about = vars(_About.model_validate_json(frame))
                self._unsent.put_nowait(as_problem(error).frame(**about))
            # A till that sends too fast, or does not read, is not read from: TCP holds it back.
            taken += 1
            wait = spend(PACKET_COST + len(frame) * BYTE_COST, time.monotonic())
            if wait or not taken % _FRAMES_AT_ONCE:
                await asyncio.sleep(wait)
            if self._unsent.qsize() > _UNSENT_FRAMES:
                self._drained.clear()
                await self._drained.wait()

    async def write(self) -> None:
        while True:
            if isinstance(item := await self._unsent.get(), dict):
                await self.socket.send_text(to_json(item).decode())
            else:
                await asyncio.wait([item], timeout=_SLOW_S)
            if self._unsent.empty():
                self._drained.set()

    def check(self) -> None:
        super().check()
        if not self._captures and self._unsent.empty():  # a signature begun in time may be finished
            self.caller.check_expiry()

    def clean_up(self) -> None:
        for capture in list(self._captures.values()):
            self._note(capture)
            self._close(capture)

    async def _take(self, packet: StreamPacket) -> None:
        services, caller = self.services, self.caller
        name = caller.name(packet.signer_id, packet.terminal_id, packet.capture_id)
        packet.signer_id, packet.terminal_id = name.signer_id, name.terminal_id
        if packet.seq == 0:
            given = {field: getattr(packet, field) for field in packet.model_fields_set}
            head = caller.head(given.get("purpose"), given.get("level"), given.get("context"))
            packet = packet.model_copy(update=head)
        encoded = encode(packet)
        capture = self._captures.get(name)
        if capture and (capture.answered or capture.pending.contradicts(packet.seq, encoded)):
            if (
                packet.seq
                and capture.pending.has(packet.seq)
                and not capture.pending.contradicts(packet.seq, encoded)
            ):
                self._ack(capture, packet.seq)
                return
            self._close(capture)
            capture = None
        capture = capture or await self._open(name)
        if not capture.pending.has(packet.seq):
            self._hold(capture, size_of(packet))
        was_done = capture.pending.done
        capture.pending.add(packet, encoded)
        if caller.grant and capture.pending.done and not was_done:
            self._first(services.lookup.note_visit(caller.grant, name, capture.pending.claim))
        if packet.end and capture.ended_at is None:
            capture.ended_at = time.monotonic()
            capture.exits.enter_context(services.client.listeners.due(name.signer_id))
            self._after(_SLOW_S, self._slow, capture)
        outgoing = Outgoing(
            name.signer_id, encoded, self._traceparent, partial(self._acknowledged, capture, packet.seq)
        )
        await services.outbox.put(capture.partition, outgoing, urgent=capture.ended_at is not None)

    async def _open(self, name: Name) -> _Open:
        self.caller.check_expiry()
        client, grant = self.services.client, self.caller.grant
        partition = await client.partition_for(name.signer_id)
        noted = self.services.in_background(self.services.lookup.note_if_in_use(name, Claim()))
        capture = _Open(name, partition, noted)
        if grant:
            narrowed = grant.model_copy(update={"capture_id": name.capture_id})
            capture.resume_token = self.services.access.issue(self.caller.key, narrowed)
        self._hold(capture, _CAPTURE_BYTES)
        self._captures[name] = capture
        capture.exits.enter_context(client.listeners.listening(name, partial(self._hear, capture)))
        self._after(CAPTURE_LIFE_S, self._give_up, capture)  # even with no worker, the memory comes back
        # A capture in one packet must cost what it would over HTTP.
        self.services.rate_limits.spend(self.caller.account, 1 - PACKET_COST, time.monotonic())
        return capture

    def _hold(self, capture: _Open, size: int) -> None:
        self.services.rate_limits.hold(self.caller.account, size)
        capture.held += size

    def _after(self, seconds: float, action: Callable[[_Open], None], capture: _Open) -> None:
        capture.exits.callback(asyncio.get_running_loop().call_later(seconds, action, capture).cancel)

    def _close(self, capture: _Open) -> None:
        del self._captures[capture.name]
        capture.exits.close()
        self.services.rate_limits.release(self.caller.account, capture.held)

    def _ack(self, capture: _Open, seq: int) -> None:
        id, digest = capture.name.capture_id, capture.pending.claim.digest
        frame = {"type": "ack", "capture_id": id, "seq": seq, "digest": digest}
        if capture.resume_token:
            frame["resume_token"], capture.resume_token = capture.resume_token, None
        self._unsent.put_nowait(frame)

    def _acknowledged(self, capture: _Open, seq: int, at_ms: int | None) -> None:
        if not capture.noted.done():  # from its first ack on, a reused id must not give the earlier decision
            capture.noted.add_done_callback(lambda _: self._acknowledged(capture, seq, at_ms))
            return
        capture.pending.acknowledge(at_ms)
        if at_ms is None:
            problem = as_problem(ConnectionError())
            self._unsent.put_nowait(problem.frame(capture_id=capture.name.capture_id, seq=seq))
        else:
            self._ack(capture, seq)
        self._answer(capture)

    def _hear(self, capture: _Open, decision: Decision) -> None:
        capture.pending.hear(decision)
        self._answer(capture)

    def _answer(self, capture: _Open) -> None:
        is_current = capture.noted.done() and self._captures.get(capture.name) is capture
        if is_current and (decision := capture.pending.answer()):
            if capture.noted.result() or decision.reason == "capture_id_reused":
                self._first(self.services.lookup.note(capture.name, capture.pending.claim, decision))
            self._unsent.put_nowait({"type": "decision", **TerminalDecision.of(decision).model_dump()})
            if capture.ended_at:
                metrics.ANSWER.observe(time.monotonic() - capture.ended_at)
            capture.answered = True
            capture.exits.close()
            if capture.pending.repeated and capture.pending.claim.digest:
                # The rest of a repeat may be on its way, and must not pass for the tail of another capture.
                self._after(_SLOW_S, self._close, capture)
            else:
                self._close(capture)

    def _first(self, note: Coroutine[Any, Any, None]) -> None:
        """Whoever reads the next frame may ask another gateway at once, which must find this note."""
        self._unsent.put_nowait(self.services.in_background(note))

    def _note(self, capture: _Open) -> None:
        if any(capture.pending.claim) and not capture.answered:
            self.services.in_background(self.services.lookup.note(capture.name, capture.pending.claim))

    def _slow(self, capture: _Open) -> None:
        self._note(capture)
        if not capture.pending.claim.digest:
            problem = ProblemError(409, "send_again", "this gateway lacks packets: send all of them again")
            self._unsent.put_nowait(problem.frame(capture_id=capture.name.capture_id))

    def _give_up(self, capture: _Open) -> None:
        problem = ProblemError(504, "undecided", f"no decision came within {CAPTURE_LIFE_S:g} s")
        self._unsent.put_nowait(problem.frame(capture_id=capture.name.capture_id))
        self._note(capture)
        self._close(capture)
