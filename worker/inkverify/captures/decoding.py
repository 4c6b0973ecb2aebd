"""From a record's bytes to a message, or to the reason why it is a dead letter."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from inkverify.ink.errors import InkError, refusal
from inkverify.ink.samples import pieces_of
from inkverify_schemas.command import Command, CommandHead
from inkverify_schemas.dead_letter import describe
from inkverify_schemas.limits import MAX_MESSAGE_BYTES
from inkverify_schemas.packet import Packet, PacketHead

Head = TypeVar("Head", bound=BaseModel)
Whole = TypeVar("Whole", bound=BaseModel)


class Unusable(Generic[Head]):
    """`head` is set if enough could be read to tell the sender."""

    def __init__(self, reason: str, detail: str, head: Head | None = None) -> None:
        self.reason, self.detail, self.head = reason, detail, head


class Decoder(Generic[Whole, Head]):
    def __init__(self, whole: type[Whole], head: type[Head]) -> None:
        self._whole, self._head = whole.__pydantic_validator__.validate_json, head

    def __call__(self, value: bytes | None, age_ms: float, horizon_ms: float) -> Whole | Unusable[Head]:
        if age_ms > horizon_ms:
            return Unusable("expired", f"older than the horizon of {horizon_ms / 1000:g} s")
        if value is not None and len(value) > MAX_MESSAGE_BYTES:
            return Unusable("too_large", f"more than {MAX_MESSAGE_BYTES} bytes")
        try:
            message: Whole = self._whole(value or b"")
        except ValidationError as error:
            return self._explain(value or b"", error)
        return message

    def _explain(self, value: bytes, error: ValidationError) -> Unusable[Head]:
        try:
            head = self._head.model_validate_json(value)
        except ValidationError as in_head:
            first = in_head.errors(include_input=False)[0]
            if first["type"] == "json_invalid":
                return Unusable("not_json", describe(in_head))
            unknown = first["loc"] == ("v",) and first["type"] != "missing"
            return Unusable("unknown_version" if unknown else "invalid", describe(in_head))
        return Unusable(refusal(error).reason, describe(error), head)


_read_packet = Decoder(Packet, PacketHead)
decode_command = Decoder(Command, CommandHead)


def decode_packet(value: bytes | None, age_ms: float, horizon_ms: float) -> Packet | Unusable[PacketHead]:
    packet = _read_packet(value, age_ms, horizon_ms)
    if not isinstance(packet, Unusable):
        try:
            for piece in packet.strokes:
                x, t, p = piece["x"], piece.get("t"), piece.get("p")
                if not len(x) == len(piece["y"]) == len(x if t is None else t) == len(x if p is None else p):
                    pieces_of([piece])  # which refuses it in the same words as everywhere else
        except InkError as error:
            return Unusable(error.reason, str(error), packet)
    return packet
