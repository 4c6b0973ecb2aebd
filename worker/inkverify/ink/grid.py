"""The regular grid on which a signature is kept.

Each stroke begins and ends on a whole millisecond, and its samples divide it evenly into steps as near to
10 ms as can be. Time therefore costs no bytes a sample. A signature's `rows` are x, y, t and p.
"""

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.jit import kernel
from inkverify.ink.outliers import Column, Flags, extent

Row = NDArray[np.float32]
Indices = NDArray[np.int32]

_PERIOD_MS = 10
POSITION_STEPS = 2.0**15
PRESSURE_STEPS = 255.0


@kernel(heap=False)
def nearest(value: float) -> float:
    """Rounds halves up, and a little below them too: whole numbers from a pad often land on a half."""
    return float(np.floor(value + 0.501))


@kernel(heap=False)
def spread_time(t: Row, start: int, stop: int, begins: int, ends: int) -> None:
    step = (ends - begins) / max(stop - start - 1, 1)
    for i in range(start, stop):
        t[i] = begins + (i - start) * step


@kernel(heap=False)
def _cubic(v: Column, before: int, i: int, after: int, share: float, lead: float, trail: float) -> float:
    """Between samples `i` and `i + 1`. Straight lines would give a slow pad a speed that moves in jerks."""
    a, b, c, d = v[np.uint64(before)], v[np.uint64(i)], v[np.uint64(i + 1)], v[np.uint64(after)]
    rise = c - b
    leaving, arriving = (c - a) * lead - rise, (d - b) * trail - rise
    return float(b + share * (rise + (1 - share) * (leaving * (1 - share) - arriving * share)))


@kernel()
def resample(x: Column, y: Column, t: Column, p: Column, first: Flags) -> tuple[Row, Indices]:
    """Rows on the grid, centred, scaled and rounded to what is stored, and where their strokes start."""
    edges, strokes = np.empty(len(x) + 1, np.int64), 0
    for i in range(len(x)):
        if first[i]:
            edges[strokes] = i
            strokes += 1
    edges[strokes] = len(x)

    starts, spans = np.zeros(strokes + 1, np.int32), np.empty((strokes, 2), np.int64)
    ends = -1
    for k in range(strokes):
        begins = max(int(nearest(t[edges[k]])), ends + 1)
        moves = edges[k + 1] - edges[k] > 1
        ends = max(int(nearest(t[edges[k + 1] - 1])), begins + 1) if moves else begins
        spans[k, 0], spans[k, 1] = begins, ends
        starts[k + 1] = starts[k] + 1 + max((ends - begins + _PERIOD_MS // 2) // _PERIOD_MS, int(moves))

    n = starts[strokes]
    rows, exact = np.empty((4, n), np.float32), np.empty((3, n))
    for k in range(strokes):
        spread_time(rows[2], starts[k], starts[k + 1], spans[k, 0], spans[k, 1])
        head, tail = edges[k], edges[k + 1] - 1
        if head == tail:
            exact[0, starts[k]], exact[1, starts[k]], exact[2, starts[k]] = x[head], y[head], p[head]
            continue
        i, step = head, (t[tail] - t[head]) / (starts[k + 1] - starts[k] - 1)
        for j in range(starts[k], starts[k + 1]):
            moment = t[head] + (j - starts[k]) * step
            while i + 1 < tail and t[i + 1] <= moment:
                i += 1
            before, after, span = max(i - 1, head), min(i + 2, tail), t[i + 1] - t[i]
            share, lead, trail = (
                (moment - t[i]) / span,
                span / (t[i + 1] - t[before]),
                span / (t[after] - t[i]),
            )
            exact[0, j] = _cubic(x, before, i, after, share, lead, trail)
            exact[1, j] = _cubic(y, before, i, after, share, lead, trail)
            exact[2, j] = max(p[i] + share * (p[i + 1] - p[i]), 0.0)

    left, top, right, bottom = extent(exact[0], exact[1], 0, n)
    scale = POSITION_STEPS / max(right - left, bottom - top, 1e-300)
    firmest = 1e-300
    for j in range(n):
        firmest = max(firmest, exact[2, j])
    for j in range(n):
        rows[0, j] = nearest((exact[0, j] - left - (right - left) / 2) * scale) / POSITION_STEPS
        rows[1, j] = nearest((exact[1, j] - top - (bottom - top) / 2) * scale) / POSITION_STEPS
        rows[3, j] = nearest(exact[2, j] / firmest * PRESSURE_STEPS) / PRESSURE_STEPS
    return rows, starts[:strokes]
