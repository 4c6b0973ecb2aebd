"""The packets of one capture, which may come in any order and more than once."""

from pydantic_core import from_json, to_json

from inkverify.captures.digest import Head, digest_of
from inkverify.ink.errors import InkError
from inkverify.ink.samples import Piece, Samples, join_pieces, pieces_of
from inkverify_schemas.limits import MAX_SAMPLES
from inkverify_schemas.packet import Packet

# Measured sizes of the Python objects, rounded up.
_PACKET_BYTES, _PIECE_BYTES, _SAMPLE_BYTES, _HEAD_BYTES = 200, 260, 32, 1200


def size_of(packet: Packet) -> int:
    """The bytes that it takes in an assembly."""
    size = _PACKET_BYTES if packet.seq else _HEAD_BYTES + len(to_json(packet.context))
    for stroke in packet.strokes:
        size += _PIECE_BYTES + _SAMPLE_BYTES * len(stroke["x"])
    return size


class Assembly:
    """The first copy of each `seq` counts, and the first end that no gap precedes makes the capture whole."""

    __slots__ = ("_context", "_head", "bytes", "ends", "next", "packets", "samples", "whole")

    def __init__(self) -> None:
        self.packets: dict[int, list[Piece] | str] = {}  # or the reason why they are no ink
        self.ends: dict[int, str] = {}
        self.next = 0  # the lowest seq that has not come or, once whole, the last
        self.samples = self.bytes = 0
        self.whole = False
        # A context is kept as JSON, since its objects can take twenty times the memory.
        self._head, self._context = Head(), b""

    @property
    def too_large(self) -> bool:
        return self.samples > MAX_SAMPLES

    @property
    def head(self) -> Head:
        return self._head._replace(context=from_json(self._context)) if self._context else self._head

    def add(self, packet: Packet) -> bool:
        """Whether it was new."""
        if (seq := packet.seq) in self.packets:
            return False
        try:
            self.packets[seq] = pieces_of(packet.strokes)
        except InkError as error:
            self.packets[seq] = error.reason
        for stroke in packet.strokes:
            self.samples += len(stroke["x"])
        self.bytes += size_of(packet)
        if not seq:
            self._head = Head(packet.purpose, packet.device, None, packet.level)
            self._context = b"" if packet.context is None else to_json(packet.context)
        if packet.end:
            self.ends[seq] = packet.end
        while self.next in self.packets:
            if self.next in self.ends:
                self.whole = True
                break
            self.next += 1
        return True

    def read(self) -> tuple[Head, str, Samples | str]:
        """The head, the digest and the ink of a whole capture. None depends on how it was cut into packets."""
        head, ink = self.head, "cancelled" if self.ends[self.next] == "cancelled" else self._ink()
        return head, digest_of(head, ink), ink

    def _ink(self) -> Samples | str:
        pieces: list[Piece] = []
        for seq in range(self.next + 1):
            if isinstance(own := self.packets[seq], str):
                return own
            pieces += own
        try:
            return join_pieces(pieces)
        except InkError as error:
            return error.reason
