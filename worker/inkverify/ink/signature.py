"""A cleaned signature: what every engine sees and what Redis keeps."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.cleaning import FAULTS, clean
from inkverify.ink.errors import InkError
from inkverify.ink.orientation import orientation
from inkverify.ink.packing import pack, unpack
from inkverify.ink.samples import Samples, join
from inkverify.ink.tempo import is_too_fast
from inkverify.ink.time_unit import unit_of
from inkverify_schemas.ink import Device, Stroke

# Read-only like the columns that `join` makes, so that the kernel is compiled for one type.
_ABSENT = np.frombuffer(b"")


def _milliseconds(samples: Samples) -> NDArray[np.float64]:
    if samples.t is None or (unit := unit_of(samples)) is None:
        return _ABSENT
    if unit == 1:
        return samples.t
    with np.errstate(all="ignore"):
        return np.frombuffer(((samples.t - samples.t[0]) * unit).tobytes())


@dataclass(frozen=True, slots=True, eq=False)
class Signature:
    """Pen-down samples at 100 Hz, whatever the pad's own rate. Each stroke keeps its exact ends.

    `x` and `y` are centred, y grows downwards, and the longer side is 1. `t` is in milliseconds from 0 and
    strictly increasing; where `timed` is false it is not the hand's own. `p` runs up to 1, and is
    None where the pad has no pressure. `starts` holds the index of each stroke's first sample.
    Values are already rounded to what `to_bytes` keeps, so a stored signature scores exactly the same.
    """

    x: NDArray[np.float32]
    y: NDArray[np.float32]
    t: NDArray[np.float32]
    p: NDArray[np.float32] | None
    starts: NDArray[np.int32]
    timed: bool

    def __repr__(self) -> str:
        """Without the samples, which must never reach a log."""
        return f"<Signature: {len(self.starts)} strokes, {len(self.x)} samples>"

    @classmethod
    def from_strokes(
        cls, strokes: Iterable[Stroke], device: Device | Mapping[str, Any] | None = None
    ) -> Self:
        """Clean strokes as a packet carries them. Raises `InkError` for ink that cannot be used."""
        return cls.from_samples(join(strokes), device)

    @classmethod
    def from_samples(cls, samples: Samples, device: Device | Mapping[str, Any] | None = None) -> Self:
        y_up, turn = orientation(device)
        t, p = _milliseconds(samples), _ABSENT if samples.p is None else samples.p
        fault, rows, starts, timed, pressed = clean(samples.x, samples.y, t, p, samples.starts, turn, y_up)
        if fault:
            raise InkError(*FAULTS[fault])
        return cls(rows[0], rows[1], rows[2], rows[3] if pressed else None, starts, timed)

    def to_bytes(self) -> bytes:
        """About three and a half bytes a sample."""
        p = self.x[:0] if self.p is None else self.p
        return pack(self.x, self.y, self.t, p, self.starts, self.timed).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        rows, starts, timed, pressed = unpack(np.frombuffer(data, np.uint8))
        # Format 1 was also written by versions that believed any timing.
        timed = timed and not is_too_fast(rows[0], rows[1], rows[2], starts)
        return cls(rows[0], rows[1], rows[2], rows[3] if pressed else None, starts, timed)
