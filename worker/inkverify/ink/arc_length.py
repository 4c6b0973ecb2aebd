"""Resampling by distance along the ink, which no change of timing alters. Kernels can call these functions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.jit import kernel

Numbers = NDArray[np.floating[Any]]


@kernel(fastmath=True)
def distance_along(
    x: Numbers, y: Numbers, starts: NDArray[np.integer[Any]] | None, chord: float
) -> NDArray[np.float32]:
    """How far the pen has travelled at each sample.

    With the `starts` of the strokes, the way between them is left out; with None it counts as a straight line.
    Distance is measured in chords at least `chord` long, so that noise on a slow pen adds little to it.
    """
    along, stroke = np.empty(len(x), np.float32), 1
    left, top, reached, last = x[0], y[0], np.float32(0), np.float32(0)
    for i in range(len(x)):
        if starts is not None and stroke < len(starts) and starts[stroke] == i:
            left, top, reached, stroke = x[i], y[i], last, stroke + 1
        length = np.sqrt((x[i] - left) ** 2 + (y[i] - top) ** 2)
        along[i] = last = max(last, np.float32(reached + length))
        if chord == 0 or length >= chord:
            left, top, reached = x[i], y[i], last
    return along


@kernel(heap=False, fastmath=True)
def locate(marks: Numbers, first: float, step: float, found: NDArray[np.uint32]) -> None:
    """For the values from `first` in equal steps, between which of the rising `marks` and the next each lies.

    Walking both in turn would be simpler, but the processor would guess wrong at every other step.
    """
    count, scale = len(found), 1 / max(step, 1e-30)
    for k in range(count):
        found[k] = 0
    for i in range(1, len(marks) - 1):
        beyond = max((marks[i] - first) * scale + 1, 0.0)
        if beyond < count:
            found[np.uint32(beyond)] = i
    index = np.uint32(0)
    for k in range(count):
        found[k] = index = max(index, found[k])


@kernel(fastmath=True)
def resample_along(x: Numbers, y: Numbers, along: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """Rows of x, y and the fractional index of the sample, at the middles of `count` equal lengths of ink.

    `along` comes from `distance_along`, for two samples or more.
    """
    found, before, step = np.empty((3, count), np.float32), np.empty(count, np.uint32), along[-1] / count
    locate(along, step / 2, step, before)
    for k in range(count):
        i, after = before[k], before[k] + np.uint32(1)
        share = (step * (k + 0.5) - along[i]) / max(along[after] - along[i], 1e-9)
        found[0, k] = x[i] + share * (x[after] - x[i])
        found[1, k] = y[i] + share * (y[after] - y[i])
        found[2, k] = i + share
    return found
