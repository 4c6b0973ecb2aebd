"""The packets of many captures, into captures. No I/O and no clock of its own: time comes in with the records.

A capture times out on its partition's clock, which moves at most a second for each record and each fresh
empty fetch. So a backlog, an outage or a frozen worker cannot make a whole capture look incomplete.
"""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from inkverify.captures.assembly import Assembly
from inkverify.captures.capture import Capture, Name
from inkverify.settings import WorkerSettings
from inkverify_schemas.packet import Packet, PacketHead

_LONGEST_STEP_MS = 1000
# The rest of a capture that has failed is dropped, until it pauses this long or begins again at packet 0.
_FAILED_MS, _MOST_FAILED = 1000, 500
_CAPTURE_BYTES = 1600  # of the Python objects, measured and rounded up

Source = TypeVar("Source", bound=Hashable)  # whatever names a partition to the caller


@dataclass(frozen=True, slots=True)
class Limits:
    timeout_ms: float
    life_ms: float
    captures: int
    bytes: float

    @classmethod
    def of(cls, settings: WorkerSettings) -> Self:
        return cls(
            settings.capture_timeout_s * 1000,
            settings.capture_life_s * 1000,
            settings.max_open_captures,
            settings.max_open_mb * 2**20,
        )


@dataclass(slots=True)
class Closed(Generic[Source]):
    """A capture, and where its packets lay: `offset` is that of the first to come."""

    capture: Capture
    partition: Source
    offset: int
    packets: int
    traceparent: str | None


class _Open(Assembly):
    __slots__ = (
        "began_at",
        "heard",
        "name",
        "offset",
        "opened",
        "partition",
        "received_at",
        "traceparent",
    )

    def __init__(self, name: Name, partition: "_Partition", offset: int, at: int) -> None:
        super().__init__()
        self.name, self.partition, self.offset = name, partition, offset
        self.began_at = self.received_at = at
        self.opened = self.heard = partition.clock
        self.bytes = _CAPTURE_BYTES
        self.traceparent: str | None = None


class _Partition:
    def __init__(self, source: Any, at: int) -> None:
        self.source = source
        self.clock = 0.0
        self.reached: float = at  # the broker's time that the clock has accounted for
        # Both by name, the longest silent first.
        self.open: OrderedDict[tuple[str, str, str], _Open] = OrderedDict()
        self.failed: OrderedDict[tuple[str, str, str], float] = OrderedDict()  # when it was last heard
        self.offsets: OrderedDict[_Open, int] = OrderedDict()  # where each began, the oldest first


class Assembler(Generic[Source]):
    """Each call returns the captures that it closed, which need not be the packet's own."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._partitions: dict[Source, _Partition] = {}
        self._terminals = _Terminals()
        self.count = self.bytes = 0

    def add(
        self, source: Source, offset: int, at: int, packet: Packet, traceparent: str | None = None
    ) -> list[Closed[Source]]:
        closed, capture = self._arrive(source, offset, at, packet, traceparent)
        if capture is None:
            return closed
        before = capture.bytes
        capture.add(packet)
        self.bytes += capture.bytes - before
        if capture.too_large:
            closed.append(self._close(capture, "too_large"))
        elif capture.whole:
            closed.append(self._close(capture, None))
        elif capture.heard - capture.opened > self._limits.life_ms:
            closed.append(self._close(capture, "incomplete"))
        while self.count > self._limits.captures or self.bytes > self._limits.bytes:
            # Pausing instead would hold back the very packets that free the room.
            closed.append(self._close(self._terminals.oldest_of_the_largest(), "overloaded"))
        return closed

    def refuse(
        self,
        source: Source,
        offset: int,
        at: int,
        head: PacketHead,
        reason: str,
        traceparent: str | None = None,
    ) -> list[Closed[Source]]:
        """A packet that is unusable but names its capture ends it, so that the till need not wait."""
        closed, capture = self._arrive(source, offset, at, head, traceparent)
        return closed if capture is None else [*closed, self._close(capture, reason)]

    def idle(self, source: Source, elapsed_ms: float) -> list[Closed[Source]]:
        """The broker has just said that the partition has nothing more, this long after it last said anything."""
        if (partition := self._partitions.get(source)) is None:
            return []
        step = min(max(elapsed_ms, 0), _LONGEST_STEP_MS)
        partition.reached += step
        return self._pass_time(partition, step)

    def first_open(self, source: Source) -> int | None:
        """The offset at which the partition's oldest open capture began."""
        partition = self._partitions.get(source)
        return next(iter(partition.offsets.values()), None) if partition else None

    def drop(self, source: Source) -> None:
        """Forget a lost partition. Its next owner reads the same packets again."""
        if partition := self._partitions.pop(source, None):
            for capture in list(partition.open.values()):
                self._forget(capture)

    def _arrive(
        self, source: Source, offset: int, at: int, head: PacketHead, traceparent: str | None
    ) -> tuple[list[Closed[Source]], _Open | None]:
        """What timed out meanwhile, and the packet's capture unless the packet is to be dropped."""
        if (partition := self._partitions.get(source)) is None:
            partition = self._partitions[source] = _Partition(source, at)
        closed = []
        if at > partition.reached:
            closed = self._pass_time(partition, min(at - partition.reached, _LONGEST_STEP_MS))
            partition.reached = at
        key = (head.signer_id, head.terminal_id, head.capture_id)
        if (capture := partition.open.get(key)) is None:
            if partition.failed.pop(key, None) is not None and head.seq:
                partition.failed[key] = partition.clock
                return closed, None
            capture = _Open(Name(*key), partition, offset, at)
            partition.open[capture.name], partition.offsets[capture] = capture, offset
            self._terminals.add(capture)
            self.count += 1
            self.bytes += capture.bytes
        elif head.seq in capture.packets:
            return closed, None
        else:
            capture.heard, capture.received_at = partition.clock, at
            partition.open.move_to_end(capture.name)
        capture.traceparent = traceparent or capture.traceparent
        return closed, capture

    def _pass_time(self, partition: _Partition, step: float) -> list[Closed[Source]]:
        partition.clock += step
        while partition.failed and partition.clock - next(iter(partition.failed.values())) >= _FAILED_MS:
            partition.failed.popitem(last=False)
        closed = []
        while partition.open:
            capture = next(iter(partition.open.values()))
            if partition.clock - capture.heard <= self._limits.timeout_ms:
                break
            closed.append(
                self._close(capture, "cancelled" if "cancelled" in capture.ends.values() else "incomplete")
            )
        return closed

    def _close(self, open: _Open, fault: str | None) -> Closed[Source]:
        self._forget(open)
        partition = open.partition
        if fault is None:
            head, digest, ink = open.read()
            capture = Capture(open.name, head, open.began_at, open.received_at, ink, digest)
        else:
            capture = Capture(open.name, open.head, open.began_at, open.received_at, fault)
            partition.failed[open.name] = partition.clock
            if len(partition.failed) > _MOST_FAILED:
                partition.failed.popitem(last=False)
        return Closed(capture, partition.source, open.offset, len(open.packets) or 1, open.traceparent)

    def _forget(self, capture: _Open) -> None:
        del capture.partition.open[capture.name], capture.partition.offsets[capture]
        self._terminals.remove(capture)
        self.count -= 1
        self.bytes -= capture.bytes


class _Terminals:
    """Open captures by terminal, and terminals by how many they hold, so that a flood costs O(1) a packet."""

    def __init__(self) -> None:
        self._captures: dict[str, OrderedDict[_Open, None]] = {}
        self._holding: dict[int, OrderedDict[str, None]] = {}
        self._most = 0

    def add(self, capture: _Open) -> None:
        held = self._captures.setdefault(capture.name.terminal_id, OrderedDict())
        held[capture] = None
        self._move(capture.name.terminal_id, len(held) - 1, len(held))
        self._most = max(self._most, len(held))

    def remove(self, capture: _Open) -> None:
        held = self._captures[capture.name.terminal_id]
        del held[capture]
        self._move(capture.name.terminal_id, len(held) + 1, len(held))
        if not held:
            del self._captures[capture.name.terminal_id]
        if self._most not in self._holding:
            self._most -= 1

    def oldest_of_the_largest(self) -> _Open:
        return next(iter(self._captures[next(iter(self._holding[self._most]))]))

    def _move(self, terminal: str, before: int, after: int) -> None:
        if before:
            del self._holding[before][terminal]
            if not self._holding[before]:
                del self._holding[before]
        if after:
            self._holding.setdefault(after, OrderedDict())[terminal] = None
