"""The digest that ties a decision to what was sent. docs/messages.md specifies it for other languages."""

import json
import struct
from functools import lru_cache
from hashlib import sha256
from math import isfinite
from typing import NamedTuple

import numpy as np
import rfc8785
from pydantic_core import to_json

from inkverify.ink.samples import Samples
from inkverify_schemas.fields import Context, Level, Purpose
from inkverify_schemas.ink import Device

_UPRIGHT = Device()


class Head(NamedTuple):
    """What is read from packet 0."""

    purpose: Purpose = "verify"
    device: Device | None = None
    context: Context | None = None
    level: Level = "standard"


def digest_of(head: Head, ink: Samples | str) -> str:
    """Ink that is only the reason why there is none counts as no strokes."""
    device, context = head.device or _UPRIGHT, to_json(head.context or {}, inf_nan_mode="null")
    digest = sha256(_canonical(head.purpose, head.level, device.rotation, device.y_up, context))
    if isinstance(ink, str):
        digest.update(bytes(24))
    else:
        shape = struct.pack("<3d", len(ink.starts), ink.t is not None, ink.p is not None)
        columns = [
            c.data for c in (ink.starts.astype(np.float64), ink.x, ink.y, ink.t, ink.p) if c is not None
        ]
        # The sum turns -0 into 0, as many JSON writers do.
        digest.update((np.frombuffer(b"".join([shape, *columns])) + 0.0).data)
    return digest.hexdigest()


@lru_cache(64)  # the library is pure Python
def _canonical(purpose: Purpose, level: Level, rotation: float, y_up: bool, context: bytes) -> bytes:
    fields = json.loads(context, parse_int=_double)
    return rfc8785.dumps(
        {"context": fields, "level": level, "purpose": purpose, "rotation": rotation, "y_up": y_up}
    )


def _double(digits: str) -> float | None:
    """RFC 8785 reads every number as a double. The library would refuse a 64-bit order number instead."""
    return number if isfinite(number := float(digits)) else None


def former_digest_of(head: Head, ink: Samples | str) -> str | None:
    """The digest in decisions stored in format 1, by which a capture that is sent again still finds its own.

    Those decisions knew no level, so none of them answers a capture that asks for one.
    """
    if head.level != "standard":
        return None
    device = head.device or _UPRIGHT
    context = json.dumps(head.context, sort_keys=True) if head.context else ""
    digest = sha256(
        f"{head.purpose}\n{context}\n".encode() + struct.pack("<d?", device.rotation, device.y_up)
    )
    if isinstance(ink, str):
        digest.update(ink.encode())
    else:
        digest.update(struct.pack("<qq??", len(ink.x), len(ink.starts), ink.t is None, ink.p is None))
        for column in (ink.starts, ink.x, ink.y, ink.t, ink.p):
            if column is not None:
                digest.update(column.data)
    return digest.hexdigest()
