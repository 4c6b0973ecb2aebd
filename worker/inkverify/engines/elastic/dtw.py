"""Dynamic time warping, sixteen cells at a time.

The cells of an anti-diagonal do not depend on each other. The table is cut into strips of sixteen rows, and
one vector walks along each as an anti-diagonal: at step `s`, lane `k` holds row `16 * strip + k` and column
`s - k`. With the columns' sequence stored in reverse, the frames that a step needs lie side by side.
"""

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.intrinsics import LANES, least, load, root, slide, spread, store
from inkverify.ink.jit import kernel

Floats = NDArray[np.float32]
Path = NDArray[np.int32]

_BLOCKED = np.float32(1e30)
_LAST = LANES - 1
# Steps that are taken together, and the blank columns that they may read before and after the frames.
_RUN = 4
LEAD, MARGINS = 2 * LANES, 3 * LANES


@kernel()
def aligned(size: int) -> Floats:
    """Like `np.empty`, starting on a cache line so that no vector straddles two."""
    room = np.empty(size + LANES, np.float32)
    skip = (-(np.int64(room.ctypes.data) // 4)) % LANES
    return room[skip : skip + size]


@kernel()
def as_rows(frames: Floats) -> Floats:
    """Frames by channels, laid out as the table's rows: [strip, channel, lane]."""
    n, channels = frames.shape
    strips = (n + LANES - 1) // LANES
    rows = aligned(strips * channels * LANES).reshape(strips, channels, LANES)
    rows[-1] = 0
    for i in range(n):
        for c in range(channels):
            rows[i >> 4, c, i & 15] = frames[i, c]
    return rows


@kernel()
def as_columns(frames: Floats) -> Floats:
    """Frames by channels, laid out as the table's columns: [channel, frame], reversed, with margins."""
    m, channels = frames.shape
    columns = np.zeros((channels, m + MARGINS), np.float32)
    for j in range(m):
        for c in range(channels):
            columns[c, LEAD + m - 1 - j] = frames[j, c]
    return columns


@kernel(heap=False)
def window(strip: int, n: int, m: int, band: int) -> tuple[int, int]:
    """The steps that a strip takes: those that cover every cell within `band` columns of the diagonal."""
    first = max(0, strip * LANES * m // n - band - 1)
    return first, min(m, (strip + 1) * LANES * m // n + band + 1) + LANES - 1


@kernel(heap=False)
def _sweep(
    rows: Floats,
    n: int,
    columns: Floats,
    low: int,
    high: int,
    penalty: float,
    band: int,
    table: Floats,
) -> float:
    """Fills `table`, [strip, step, lane] after one step's margin."""
    strips, channels, _ = rows.shape
    width = columns.shape[1]
    m = width - MARGINS
    pitch = table.shape[1] * LANES
    blocked, toll, zero = spread(_BLOCKED), spread(penalty), spread(0.0)
    here, ended = 0, 0
    for strip in range(strips):
        above, here = here, strip * pitch + LANES
        first, last = window(strip, n, m, band)
        store(table, here + (first - 1) * LANES, blocked)
        # Lanes left of the first column only ever see blocked cells, and so stay blocked themselves.
        left = blocked
        if strip == 0:
            corner = slide(zero, blocked, _LAST)
        else:
            corner = slide(load(table, above + (first + LANES - 2) * LANES), blocked, _LAST)
        # The steps of a run share their loads, and hide each other's latency.
        for step in range(first, last, _RUN):
            a = b = c = d = zero
            row, column = (strip * channels + low) * LANES, low * width + LEAD + m - 1 - step
            for _ in range(high - low):
                frames, later, own = load(rows, row), load(columns, column - LANES), load(columns, column)
                p, q = frames - own, frames - slide(later, own, 15)
                r, s = frames - slide(later, own, 14), frames - slide(later, own, 13)
                a, b, c, d = a + p * p, b + q * q, c + r * r, d + s * s
                row, column = row + LANES, column + width
            for at, square in enumerate((a, b, c, d), step):
                edge = load(table, above + (at + _LAST) * LANES) if at + _LAST < ended else blocked
                up, cost = slide(edge, left, _LAST), root(square)
                # `up` is the last to be ready, so it has the least left to do.
                left = least(least(corner + cost, left + (cost + toll)), up + (cost + toll))
                store(table, here + at * LANES, left)
                corner = up
        store(table, here + last * LANES, blocked)
        ended = last
    lane = (n - 1) % LANES
    return float(table[strips - 1, m + lane, lane])


@kernel()
def new_table(strips: int, m: int) -> Floats:
    return aligned(strips * (m + LANES + _RUN) * LANES).reshape(strips, -1, LANES)


@kernel(heap=False)
def _cell(table: Floats, i: int, j: int, n: int, m: int, band: int) -> float:
    first, last = window(i >> 4, n, m, band)
    step = j + (i & 15)
    return table[i >> 4, step + 1, i & 15] if first <= step < last else _BLOCKED  # type: ignore[return-value]


@kernel(heap=False)
def warp(
    rows: Floats,
    n: int,
    columns: Floats,
    low: int,
    high: int,
    penalty: float,
    band: int,
    table: Floats,
    path: Path,
) -> tuple[float, int]:
    """The least sum of Euclidean distances over channels `low` to `high`, and the length of its path.

    Each step off the diagonal costs `penalty`. `path` receives (row, column) pairs, last first.
    """
    total = _sweep(rows, n, columns, low, high, penalty, band, table)
    m = columns.shape[1] - MARGINS
    i, j, length, toll = n - 1, m - 1, 0, np.float32(penalty)
    cells, pitch = table.flat, table.shape[1]
    while i > 0 and j > 0:
        at, inside = ((i >> 4) * pitch + j + (i & 15)) * LANES + (i & 15), True
        while inside and j > 0:
            path[length, 0], path[length, 1] = i, j
            length, inside = length + 1, i & 15 > 0
            # Unsigned offsets spare each look-up a test for a negative index.
            left = float(cells[np.uint64(at)])
            if inside:
                up, corner = float(cells[np.uint64(at - 1)]), float(cells[np.uint64(at - LANES - 1)])
            else:
                up, corner = _cell(table, i - 1, j, n, m, band), _cell(table, i - 1, j - 1, n, m, band)
            # Each of the two steps is taken unless the other alone is cheapest.
            rises = not ((left + toll < corner) & (left < up))
            goes_left = not ((up + toll < corner) & (up <= left))
            i, j, at = i - rises, j - goes_left, at - rises * (LANES + 1) - goes_left * LANES
            inside &= i > 0
    while i + j >= 0:
        path[length, 0], path[length, 1] = i, j
        length += 1
        i, j = (i - 1, j) if i > 0 else (i, j - 1)
    return total, length


@kernel(heap=False, fastmath=True)
def costs_along(table: Floats, path: Path, penalty: float, costs: Floats) -> None:
    """Fills in the distance between each pair of frames on a path, read back from the table that `warp` filled."""
    before, reached = np.float32(0), 0
    for s in range(len(path) - 1, -1, -1):
        at = np.uint64(s)
        i, j = path[at, 0], path[at, 1]
        total = table[np.uint64(i >> 4), np.uint64(j + (i & 15) + 1), i & 15]
        costs[at] = total - before - np.float32(penalty) * np.float32(i + j - reached == 1)
        before, reached = total, i + j
