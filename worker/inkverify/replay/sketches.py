"""The bytes of a sketch: 64 points evenly spaced along the ink, each with its place and time.

Its words are one of format and duration, then one for each point: 10 bits of x, 10 of y, 12 of time. Format 1
stores the words as they are. Format 2 stores the first, then the second differences of x, y and time, Rice-coded.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from inkverify.ink import rice
from inkverify.ink.intrinsics import local
from inkverify.ink.jit import kernel
from inkverify.ink.packing import Octets
from inkverify.replay.fitting import POINTS, Floats
from inkverify.replay.pairing import stations

_PLAIN, _CODED = 1, 2
_PLAIN_BYTES = 4 * (1 + POINTS)
_POSITIONS, _MOMENTS = 2**10 - 1, 2**12 - 1
# The shift and mask of x, y and time.
_FIELDS = ((0, _POSITIONS), (10, _POSITIONS), (20, _MOMENTS))


@kernel()
def pack(x: Floats, y: Floats, t: Floats) -> Octets:
    points, numbers = stations(x, y, POINTS), local((3, POINTS), np.int32)
    for j in range(POINTS):
        i = min(int(points[2, j]), len(t) - 2)
        moment = t[i] + (points[2, j] - i) * (t[i + 1] - t[i])
        numbers[0, j] = int((points[0, j] + 0.5) * _POSITIONS + 0.5)
        numbers[1, j] = int((points[1, j] + 0.5) * _POSITIONS + 0.5)
        numbers[2, j] = int(moment / t[-1] * _MOMENTS + 0.5)
    for row in range(3):
        for first in (1, 2):
            for j in range(POINTS - 1, first - 1, -1):
                numbers[row, j] -= numbers[row, j - 1]
    head = np.array([_CODED | int(t[-1] + 0.5) << 8], np.uint32)
    return np.concatenate((head.view(np.uint8), rice.encode(numbers.ravel())))


def join(sketches: Sequence[bytes]) -> tuple[Octets, NDArray[np.int64]]:
    """As `unpack` takes them: their bytes, and the length of each."""
    return np.frombuffer(b"".join(sketches), np.uint8), np.array([*map(len, sketches)], np.int64)


@kernel(heap=False)
def _read(data: Octets, length: int, numbers: rice.Numbers) -> bool:
    """The whole numbers of the sketch that `data` begins with, and whether it is sound."""
    if length == _PLAIN_BYTES and data[0] == _PLAIN:
        for j in range(POINTS):
            word = 0
            for i in range(4):
                word |= int(np.int64(data[4 * (1 + j) + i])) << 8 * i
            for row, (shift, mask) in enumerate(_FIELDS):
                numbers[row * POINTS + j] = word >> shift & mask
        return True
    if length <= 4 or data[0] != _CODED or rice.decode(data[4:], numbers) != length - 4:
        return False
    for row, (_, mask) in enumerate(_FIELDS):
        last, step = numbers[row * POINTS], 0
        numbers[row * POINTS] = last & mask
        for j in range(row * POINTS + 1, (row + 1) * POINTS):
            step += numbers[np.uint64(j)]
            last += step
            numbers[np.uint64(j)] = last & mask
    return True


@kernel(fastmath=True)
def unpack(data: Octets, lengths: NDArray[np.int64], duration: float) -> Floats:
    """For each sketch, rows of x, y and time. Its clock is made to run from 0 to `duration`."""
    points, numbers, start = np.empty((len(lengths), 3, POINTS), np.float32), local(3 * POINTS, np.int32), 0
    for index in range(len(points)):
        if not _read(data[start:], lengths[index], numbers):
            raise ValueError("a stored sketch is damaged, or of a format that this version does not read")
        start += lengths[index]
        for j in range(POINTS):
            for axis in range(2):
                place = np.float32(numbers[axis * POINTS + j]) / np.float32(_POSITIONS)
                points[index, axis, j] = place - np.float32(0.5)
            points[index, 2, j] = np.float32(numbers[2 * POINTS + j]) * np.float32(duration / _MOMENTS)
    return points
