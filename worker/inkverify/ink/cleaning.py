"""The one cleaning step. It is a single compiled call, since it runs for every capture."""

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.clock import made_up_steps, repaired_steps
from inkverify.ink.errors import Refusal
from inkverify.ink.grid import Indices, Row, resample
from inkverify.ink.jit import kernel
from inkverify.ink.outliers import (
    Column,
    Flags,
    extent,
    leaps,
    shorter_neighbour,
    single_ends,
    step_lengths,
    writing,
)
from inkverify.ink.tempo import is_too_fast
from inkverify_schemas.limits import MAX_DURATION_MS, MAX_STROKES

# A kernel returns a fault's number, which costs less to compile and to call than raising it.
_SOUND, _BAD_X, _BAD_Y, _BAD_T, _BAD_P, _DOT, _DASH, _TOO_LONG = range(8)
FAULTS: dict[int, tuple[Refusal, str]] = {
    **{
        fault: ("invalid", f"`{name}` holds NaN, infinity or a number out of all range")
        for fault, name in enumerate("xytp", _BAD_X)
    },
    _DOT: ("too_simple", "the signature is only a dot or a few points"),
    _DASH: ("too_simple", "the signature is only a straight line"),
    _TOO_LONG: (
        "too_large",
        f"the signature lasts over {MAX_DURATION_MS // 1000} s",
    ),
}

_LARGEST_NUMBER = 1e30
_FEWEST_SAMPLES = 5
_DOT_PIXELS = 4
# Ink this small may be a resting finger, or writing in inches. Simulated rests keep at most 0.26 of their direction
# from step to step, and the corpora's signatures at least 0.34 even at 33 Hz.
_REST_PIXELS = 16
_REST_PERSISTENCE = 0.3
# A dash is hardly longer than the way between its corners, or hardly wider than a line.
# The simplest signatures of SVC2004, SUSIG and SigComp reach 1.75 and 0.046.
_DASH_DETOUR = 1.1
_DASH_WIDTH = 0.015
_SHORTEST_WRITING_MS = 50.0
# The pen was away if it reappears, after a silence, further on than its speed explains.
_ABSENCE_MS = 45.0
_ABSENCE_OF_SIZE = 0.04
_ABSENCE_OF_NEIGHBOUR = 3.0


@kernel(heap=False)
def _is_finite(column: Column) -> bool:
    finite = True
    for i in range(len(column)):
        finite &= abs(column[i]) <= _LARGEST_NUMBER
    return finite


@kernel(heap=False)
def _keep(columns: Column, first: Flags, keep: Flags) -> int:
    """Move the samples to keep to the front, and count them."""
    n, starting = 0, False
    for i in range(len(keep)):
        starting |= first[i]
        if keep[i]:
            if n < i:
                for row in range(4):
                    columns[row, n] = columns[row, i]
            first[n], starting = starting, False
            n += 1
    return n


@kernel(heap=False)
def _is_dot(x: Column, y: Column, size: float) -> bool:
    """A finger held still wanders over a few pixels. The smallest move seen stands for a pixel."""
    for i in range(1, len(x)):
        across, down = abs(x[i] - x[i - 1]), abs(y[i] - y[i - 1])
        if 0 < across * _DOT_PIXELS < size or 0 < down * _DOT_PIXELS < size:
            return size < 1 / _LARGEST_NUMBER
    return True


@kernel(heap=False)
def _wanders(x: Column, y: Column, first: Flags) -> bool:
    """Whether each step is unrelated to the one before, as a resting finger's are. Writing keeps its direction."""
    kept = total = 0.0
    for i in range(1, len(x)):
        if not first[i]:
            across, down = x[i] - x[i - 1], y[i] - y[i - 1]
            total += across * across + down * down
            if not first[i - 1]:
                kept += across * (x[i - 1] - x[i - 2]) + down * (y[i - 1] - y[i - 2])
    return kept < _REST_PERSISTENCE * total


@kernel()
def _is_thin(x: Column, y: Column) -> bool:
    """Whether the samples spread along one axis only."""
    mean_x, mean_y = x.sum() / len(x), y.sum() / len(y)
    xx = xy = yy = 0.0
    for i in range(len(x)):
        across, down = x[i] - mean_x, y[i] - mean_y
        xx, xy, yy = xx + across * across, xy + across * down, yy + down * down
    return xx * yy - xy * xy < (_DASH_WIDTH * (xx + yy)) ** 2


@kernel(heap=False)
def _varies(p: Column) -> bool:
    """Zeros do not count: a browser without pressure reports 0.5 while the pen is down, and 0 as it lifts."""
    seen = 0.0
    for i in range(len(p)):
        if p[i] > 0:
            if seen > 0 and p[i] != seen:
                return True
            seen = p[i]
    return False


@kernel()
def _lift_at_jumps(lengths: Column, steps: Column, first: Flags, size: float, timed: bool) -> None:
    """Start a new stroke where the pen left the pad and came back without the pad saying so."""
    lifts, spare = leaps(lengths, first, size), 2 * MAX_STROKES
    for i in range(1, len(first) if timed else 0):
        if steps[i] > _ABSENCE_MS and lengths[i] > _ABSENCE_OF_SIZE * size:
            silent = steps[i] > _ABSENCE_OF_NEIGHBOUR * shorter_neighbour(steps, first, i)
            lifts[i] |= silent and lengths[i] > _ABSENCE_OF_NEIGHBOUR * shorter_neighbour(lengths, first, i)
    for i in range(len(first)):
        if lifts[i] and spare > 0:
            first[i] = True
            spare -= 1


@kernel()
def _refused(fault: int) -> tuple[int, Row, Indices, bool, bool]:
    return fault, np.empty((4, 0), np.float32), np.empty(0, np.int32), False, False


@kernel()
def clean(
    xs: Column, ys: Column, ts: Column, ps: Column, starts: NDArray[np.int64], turn: complex, y_up: bool
) -> tuple[int, Row, Indices, bool, bool]:
    """A fault's number or 0, the rows, where strokes start, and whether time and pressure are real.

    `ts` and `ps` are empty where absent. `turn` is the unit number that sets the ink upright.
    """
    for fault, column in enumerate((xs, ys, ts, ps), _BAD_X):
        if not _is_finite(column):
            return _refused(fault)
    columns, first = np.zeros((4, len(xs))), np.zeros(len(xs), np.bool_)
    for start in starts:
        first[start] = True
    for i in range(len(xs)):
        point = complex(xs[i], -ys[i] if y_up else ys[i]) * turn
        columns[0, i], columns[1, i] = point.real, point.imag
    for i in range(len(ts)):
        # To a 128th of a millisecond, above the rounding error of a fractional epoch.
        columns[2, i] = np.floor((ts[i] - ts[0]) * 128 + 0.5) / 128
    for i in range(len(ps)):
        columns[3, i] = ps[i]

    n = _keep(columns, first, writing(columns[0], columns[1], columns[2], first))
    n = _keep(columns, first, single_ends(columns[0], columns[1], columns[3], first[:n]))
    if n < 2:
        return _refused(_DOT)
    x, y, t, p, first = columns[0, :n], columns[1, :n], columns[2, :n], columns[3, :n], first[:n]
    left, top, right, bottom = extent(x, y, 0, n)
    size, lengths = max(right - left, bottom - top), step_lengths(x, y, first)

    steps, timed = repaired_steps(t, lengths, first)
    duration = steps.sum()
    if duration > MAX_DURATION_MS:
        return _refused(_TOO_LONG)
    if (
        n < _FEWEST_SAMPLES
        or not lengths.any()
        or _is_dot(x, y, size)
        or (size < _REST_PIXELS and _wanders(x, y, first))
    ):
        return _refused(_DOT)
    one_stroke = not first[1:].any()
    if _is_thin(x, y) or (one_stroke and lengths.sum() < _DASH_DETOUR * np.hypot(right - left, bottom - top)):
        return _refused(_DASH)

    timed = timed and duration >= _SHORTEST_WRITING_MS
    _lift_at_jumps(lengths, steps, first, size, timed)
    if timed:
        rows, stroke_starts = resample(x, y, np.cumsum(steps), p, first)
        timed = not is_too_fast(rows[0], rows[1], rows[2], stroke_starts)
    if not timed:
        rows, stroke_starts = resample(x, y, np.cumsum(made_up_steps(lengths, first, size)), p, first)
    # All the movement may have fallen between two points of the grid.
    if not (rows[0].any() or rows[1].any()):
        return _refused(_DOT)
    return _SOUND, rows, stroke_starts, timed, _varies(p)
