"""The bytes of a signature.

A head of twelve bytes holds the format, whether it is timed, whether it has pressure, and its counts of strokes and
samples. Then come each stroke's first index, first moment and last moment; and then x, y and any pressure.
Format 2 Rice-codes how each differs from the stroke or sample before, and for x and y how that step changes.
Format 1 has them as they are: four bytes each for the strokes, two for x and y, and one for pressure.
"""

import numpy as np
from numpy.typing import NDArray

from inkverify.ink import rice
from inkverify.ink.grid import POSITION_STEPS, PRESSURE_STEPS, Indices, Row, nearest, spread_time
from inkverify.ink.jit import kernel

Octets = NDArray[np.uint8]

FORMAT = 2
_HEAD = 12


@kernel(heap=False)
def _count(samples: int, strokes: int, pressed: bool) -> int:
    return 3 * strokes + (3 if pressed else 2) * samples


@kernel(heap=False)
def _number(data: Octets, at: int, size: int) -> int:
    number = 0
    for i in range(size):
        number |= int(np.int64(data[at + i])) << 8 * i
    return number


@kernel()
def pack(x: Row, y: Row, t: Row, p: Row, starts: Indices, timed: bool) -> Octets:
    """`p` may be empty."""
    n, table = len(x), 3 * len(starts)
    numbers = np.empty(_count(n, len(starts), len(p) > 0), np.int32)
    for k in range(len(starts)):
        last = (starts[k + 1] if k + 1 < len(starts) else n) - 1
        numbers[3 * k] = starts[k]
        numbers[3 * k + 1], numbers[3 * k + 2] = nearest(t[starts[k]]), nearest(t[last])
    positions, forces = numbers[table : table + 2 * n], numbers[table + 2 * n :]
    for i in range(n):
        positions[i], positions[n + i] = nearest(x[i] * POSITION_STEPS), nearest(y[i] * POSITION_STEPS)
    for i in range(len(p)):
        forces[i] = nearest(p[i] * PRESSURE_STEPS)
    for span, lag in ((numbers[:table], 3), (positions, 1), (positions, 1), (forces, 1)):
        for i in range(len(span) - 1, lag - 1, -1):
            span[i] -= span[i - lag]
    head = np.array([FORMAT | timed << 16 | (len(p) > 0) << 24, len(starts), n], np.uint32)
    return np.concatenate((head.view(np.uint8), rice.encode(numbers)))


@kernel(heap=False)
def _read_format_2(body: Octets, numbers: rice.Numbers, table: int, n: int) -> bool:
    if rice.decode(body, numbers) != len(body):
        return False
    for i in range(3, table):
        numbers[i] += numbers[i - 3]
    positions, forces = numbers[table : table + 2 * n], numbers[table + 2 * n :]
    step = position = force = 0
    for i in range(len(positions)):
        step += positions[i]
        positions[i] = position = position + step
    for i in range(len(forces)):
        forces[i] = force = force + forces[i]
    return True


@kernel(heap=False)
def _read_format_1(body: Octets, numbers: rice.Numbers, table: int, n: int) -> bool:
    at = 0
    for i in range(len(numbers)):
        size = 4 if i < table else 2 if i < table + 2 * n else 1
        if at + size > len(body):
            return False
        number = _number(body, at, size)
        numbers[i], at = np.int16(number) if size == 2 else number, at + size
    return at == len(body)


@kernel(heap=False)
def _fill(numbers: rice.Numbers, rows: Row, starts: Indices) -> bool:
    """Kernels trust `starts`, so it is checked."""
    n, expected, previous = rows.shape[1], 0, -1
    for k in range(len(starts)):
        start, begins, ends = numbers[3 * k], numbers[3 * k + 1], numbers[3 * k + 2]
        stop = numbers[3 * k + 3] if k + 1 < len(starts) else n
        if not (expected == start < stop <= n and previous < begins <= ends - (stop - start - 1)):
            return False
        starts[k], expected, previous = start, stop, ends
        spread_time(rows[2], start, stop, begins, ends)
    x = numbers[3 * len(starts) :]
    y, p = x[n:], x[2 * n :]
    for i in range(n):
        rows[0, i], rows[1, i] = x[i] / POSITION_STEPS, y[i] / POSITION_STEPS
    for i in range(len(p)):
        rows[3, i] = p[i] / PRESSURE_STEPS
    return True


@kernel()
def unpack(data: Octets) -> tuple[Row, Indices, bool, bool]:
    """The rows, where strokes start, and whether time and pressure are real."""
    if len(data) > _HEAD:
        version, strokes, n = _number(data, 0, 2), _number(data, 4, 4), _number(data, 8, 4)
        count = _count(n, strokes, data[3] > 0)
        if strokes and count <= 8 * len(data):
            numbers, body = np.empty(count, np.int32), data[_HEAD:]
            rows, starts = np.empty((4, n), np.float32), np.empty(strokes, np.int32)
            if (
                (version == FORMAT and _read_format_2(body, numbers, 3 * strokes, n))
                or (version == 1 and _read_format_1(body, numbers, 3 * strokes, n))
            ) and _fill(numbers, rows, starts):
                return rows, starts, data[2] > 0, data[3] > 0
    raise ValueError("a stored signature is damaged, or of a format that this version does not read")
