"""Pieces of strokes, joined into columns. Nothing is repaired here, so a digest can be taken of it."""

import struct
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.errors import InkError
from inkverify_schemas.ink import LONG_NAMES, Stroke
from inkverify_schemas.limits import MAX_SAMPLES, MAX_STROKES

# Its stroke's `n`, then the doubles of x, y, t and p, of which the last two may be empty. As lists of floats it would
# take four times the memory, and all of that would have left the processor's cache by the time its capture is whole.
Piece = tuple[int | None, bytes, bytes, bytes, bytes]

_TIME, _PRESSURE = LONG_NAMES["t"], LONG_NAMES["p"]
_SHAPE = "each stroke needs `x` and `y`, and may have `t` and `p`, as lists of numbers"


@dataclass(slots=True, eq=False, repr=False)
class Samples:
    """The same however the strokes were cut into pieces. `t` and `p` are None unless every piece has them."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    t: NDArray[np.float64] | None
    p: NDArray[np.float64] | None
    starts: NDArray[np.int64]


def join(strokes: Iterable[Stroke]) -> Samples:
    """Join pieces with the same `n`, in the order given. A piece without one is a stroke of its own."""
    return join_pieces(pieces_of(strokes))


def pieces_of(strokes: Iterable[Mapping[str, Any]]) -> list[Piece]:
    """Those that have samples."""
    pieces, total = [], 0
    try:
        for stroke in strokes:
            x, y, t, p = stroke["x"], stroke["y"], stroke.get("t"), stroke.get("p")
            if t is None or p is None:
                t, p = stroke.get(_TIME) if t is None else t, stroke.get(_PRESSURE) if p is None else p
            if (total := total + len(x)) > MAX_SAMPLES:
                check_size(total, 0)
            try:
                pack = _packer(len(x))
                piece = (
                    stroke.get("n"),
                    pack(*x),
                    pack(*y),
                    b"" if t is None else pack(*t),
                    b"" if p is None else pack(*p),
                )
            except (struct.error, OverflowError):
                raise _fault(len(x), x=x, y=y, t=t, p=p) from None
            if piece[1]:
                pieces.append(piece)
    except (TypeError, KeyError, AttributeError):
        raise InkError("invalid", _SHAPE) from None
    return pieces


def join_pieces(pieces: Iterable[Piece]) -> Samples:
    strokes: dict[object, list[Piece]] = {}
    try:
        for piece in pieces:
            strokes.setdefault(object() if piece[0] is None else piece[0], []).append(piece)
    except TypeError:
        raise InkError("invalid", _SHAPE) from None
    if not strokes:
        raise InkError("too_simple", "the signature has no samples")
    x, y, t, p, starts, size = [], [], [], [], [], 0
    for stroke in strokes.values():
        starts.append(size // 8)
        for _, xs, ys, ts, ps in stroke:
            x.append(xs)
            y.append(ys)
            t.append(ts)
            p.append(ps)
            size += len(xs)
    check_size(size // 8, len(starts))
    times, forces = b"".join(t), b"".join(p)
    return Samples(
        np.frombuffer(b"".join(x)),
        np.frombuffer(b"".join(y)),
        np.frombuffer(times) if len(times) == size else None,
        np.frombuffer(forces) if len(forces) == size else None,
        np.array(starts, np.int64),
    )


def check_size(samples: int, strokes: int) -> None:
    if samples > MAX_SAMPLES:
        raise InkError("too_large", f"the signature has more than {MAX_SAMPLES} samples")
    if strokes > MAX_STROKES:
        raise InkError("too_large", f"the signature has more than {MAX_STROKES} strokes")


@lru_cache(512)
def _packer(count: int) -> Callable[..., bytes]:
    """Three times as fast as numpy's own conversion, which would also read the string "1" as a number."""
    return struct.Struct(f"{count}d").pack


def _fault(count: int, **columns: Any) -> InkError:
    for name, values in columns.items():
        if values is None:
            continue
        if len(values) != count:
            return InkError("invalid", f"`{name}` has {len(values)} values in a stroke where `x` has {count}")
        try:
            _packer(count)(*values)
        except (struct.error, OverflowError):
            break
    return InkError("invalid", f"`{name}` holds something that is not a number")
