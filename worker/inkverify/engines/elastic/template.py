"""What is kept of each reference: a byte for each of fourteen functions a frame, an outline, and a few figures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkverify.engines.elastic import frames as functions
from inkverify.engines.elastic.comparison import PARTS
from inkverify.engines.elastic.dtw import LEAD, Floats
from inkverify.engines.elastic.encoder import PRESSURE_END, STRICTNESS, SUSPICION, encode
from inkverify.engines.elastic.pose import POINTS, Pose, compose, move, outline
from inkverify.ink import packing
from inkverify.ink.intrinsics import LANES, load_transposed, local, store
from inkverify.ink.jit import kernel

Bytes = NDArray[np.int8]

# After the learned functions, a described frame has two plain ones, in which evidence can be told.
SPEED, FORCE, CHANNELS = range(PRESSURE_END, PRESSURE_END + 3)
# The columns of a summary. `INDEX` is the reference's place among those enrolled, and `FRAMES` is 0 without timing.
# `SPREAD` and `CLOSEST` are its mean and its least distance from the others: without pressure, and in the next
# column with it. `POSE` starts the four numbers that take its outline to the pose that all references share.
INDEX, SITTING, FRAMES, PRESSED, DURATION, AS_REFERENCE, SPREAD, CLOSEST, POSE, SUMMARY = (
    *range(7), 8, 10, 14
)  # fmt: skip

# One unit of a stored byte. Frames of two genuine signatures lie about 1 apart, and an outline has a radius of 1.
STEP, OUTLINE_STEP = np.float32(1 / 16), np.float32(1 / 32)

_DAMAGED = "a stored template is damaged"


class Template(NamedTuple):
    summaries: Floats  # [reference, column]
    outlines: Bytes  # [reference, x or y, point]
    frames: Bytes  # for one reference after another, [function, frame] with the last frame first


@kernel(fastmath=True)
def describe(trace: Floats, weights: Floats) -> tuple[Floats, Floats, float]:
    """A signature's frames, its offset as a probe split into parts, and its offset as a reference."""
    motion, pressure = functions.time_functions(trace)
    frames = encode(motion, pressure, weights)
    n, suspicion, strictness = len(frames), np.empty(PARTS, np.float32), 0.0
    for part in range(PARTS):
        total = np.float32(0)
        for i in range(np.uint64(-(-part * n // PARTS)), np.uint64(-(-(part + 1) * n // PARTS))):
            total, strictness = total + frames[i, SUSPICION], strictness + frames[i, STRICTNESS]
            frames[i, SPEED], frames[i, FORCE] = motion[i, functions.SPEED], pressure[i, functions.FORCE]
        suspicion[part] = total / n
    return frames, suspicion, strictness / n


@kernel(heap=False, fastmath=True)
def _to_bytes(values: Floats, step: np.float32, stored: Bytes) -> None:
    for k in range(len(stored)):
        stored[k] = np.int32(min(max(np.rint(values[k] / step), np.float32(-127)), np.float32(127)))


@kernel(heap=False)
def store_outline(points: Floats, stored: Bytes) -> None:
    for axis in range(2):
        _to_bytes(points[axis], OUTLINE_STEP, stored[axis])


@kernel(heap=False)
def _store_frames(frames: Floats, stored: Bytes) -> None:
    """The last square reaches past the frames, into the room that `encode` leaves."""
    m, rows = len(frames), local((LANES, functions.MAX_FRAMES + LANES), np.float32)
    for start in range(0, m, LANES):
        for c, row in enumerate(load_transposed(frames, (start + LANES - 1) * LANES, -LANES)):
            store(rows, c * rows.shape[1] + m - start, row)
    for c in range(CHANNELS):
        _to_bytes(rows[c, LANES:], STEP, stored[c * m : (c + 1) * m])


@kernel(heap=False)
def shared_pose(summary: Floats) -> Pose:
    return summary[POSE] + 1j * summary[POSE + 1], summary[POSE + 2] + 1j * summary[POSE + 3]


@kernel()
def keep(
    trace: Floats, summary: Floats, weights: Floats, stored_outline: Bytes, stored_frames: Bytes
) -> tuple[Floats, Floats, float]:
    """Stores a reference, in the pose that its summary gives. Returns what `describe` says of it."""
    points, own = outline(trace)
    store_outline(points, stored_outline)
    move(trace[0], trace[1], compose(shared_pose(summary), own))
    described = describe(trace, weights)
    if len(stored_frames):
        _store_frames(described[0], stored_frames)
    return described


@kernel()
def rebuild(
    inks: packing.Octets, edges: NDArray[np.int64], summaries: Floats, weights: Floats
) -> tuple[Bytes, Bytes]:
    """A template's outlines and frames, from the packed signatures that lie between `edges`."""
    if not len(summaries):
        raise ValueError(_DAMAGED)
    outlines = np.empty((len(summaries), 2, POINTS), np.int8)
    frames, end = np.empty(len(summaries) * functions.MAX_FRAMES * CHANNELS, np.int8), 0
    for r, summary in enumerate(summaries):
        if not 0 <= summary[INDEX] < len(edges) - 1:
            raise ValueError(_DAMAGED)
        index = int(summary[INDEX])
        rows, starts, _, pressed = packing.unpack(inks[edges[index] : edges[index + 1]])
        trace = functions.trace_of(rows[0], rows[1], rows[2], rows[3] if pressed else rows[3, :0], starts)
        count = trace.shape[1] // 2 if summaries[0, FRAMES] else 0
        if count != summary[FRAMES]:
            raise ValueError(_DAMAGED)
        start, end = end, end + count * CHANNELS
        keep(trace, summary, weights, outlines[r], frames[start:end])
    return outlines, frames[:end]


@kernel(heap=False)
def span(summaries: Floats, reference: int) -> tuple[int, int]:
    """Where its frames lie among those of a template."""
    start = 0
    for r in range(reference):
        start += int(summaries[r, FRAMES]) * CHANNELS
    return start, start + int(summaries[reference, FRAMES]) * CHANNELS


@kernel(heap=False)
def restore(frames: Bytes, columns: Floats) -> None:
    """One reference's first functions, as `dtw.as_columns` would lay them out."""
    m = len(frames) // CHANNELS
    for c in range(len(columns)):
        source, target = frames[c * m :], columns[c, LEAD:]
        for j in range(m):
            target[j] = source[j] * STEP


def pack(summaries: Floats, *stored: Bytes) -> bytes:
    return b"".join([len(summaries).to_bytes(4, "little"), summaries.data, *(part.data for part in stored)])


def frozen(summaries: Floats, outlines: Bytes, frames: Bytes) -> Template:
    """Read-only as a stored template is, so that the kernels are compiled for one type."""
    template = Template(summaries.view(), outlines.view(), frames.view())
    for part in template:
        part.setflags(write=False)
    return template


def unpack(data: bytes) -> Template:
    """Views of `data`. The kernels check no bounds, so the counts of frames are checked here."""
    count = int.from_bytes(data[:4], "little")
    outlines = 4 + 4 * SUMMARY * count
    frames = outlines + 2 * POINTS * count
    if count and frames <= len(data):
        summaries = np.ndarray((count, SUMMARY), np.float32, data, 4)
        lengths = summaries[:, FRAMES].tolist()
        sound = not any(lengths) or 1 <= min(lengths) <= max(lengths) <= functions.MAX_FRAMES
        if sound and sum(lengths) * CHANNELS == len(data) - frames:
            return Template(
                summaries,
                np.ndarray((count, 2, POINTS), np.int8, data, outlines),
                np.ndarray(len(data) - frames, np.int8, data, frames),
            )
    raise ValueError(_DAMAGED)
