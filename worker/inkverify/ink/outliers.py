"""Finding the samples that are no part of the writing: a palm, a sensor's glitch, a tap, a repeated point.

Nothing here knows the pad's units, so every distance is a share of the signature's own size. The constants
were set so that they almost never fire on the SVC2004, SUSIG and SigComp corpora.
"""

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.jit import kernel

Column = NDArray[np.float64]
Flags = NDArray[np.bool_]

# A leap is a step that no hand makes: long against the signature, the mean step and a step beside it.
_LEAP_OF_SIZE = 0.2
_LEAP_OF_MEAN = 8.0
_LEAP_OF_NEIGHBOUR = 6.0
_GLITCH_SAMPLES = 5
# A palm leaves a mark under a quarter of the writing's size. The smaller the mark, the nearer it may be:
# from half that size away down to a fifth for a mere spot.
_PALM_SIZE = 0.25
_PALM_DISTANCE, _SPOT_DISTANCE = 0.5, 0.2
_PALM_INK = 0.6
_DOT_SIZE = 0.02
# A pen that rests for fewer samples than this has bounced, or been reported as a single point.
_TAP_SAMPLES = 4
_SAME_MOMENT_MS = 2.0


@kernel(heap=False)
def extent(x: Column, y: Column, start: int, stop: int) -> tuple[float, float, float, float]:
    """Left, top, right and bottom."""
    left = right = x[start]
    top = bottom = y[start]
    for i in range(start + 1, stop):
        left, right = min(left, x[i]), max(right, x[i])
        top, bottom = min(top, y[i]), max(bottom, y[i])
    return left, top, right, bottom


@kernel()
def step_lengths(x: Column, y: Column, first: Flags) -> Column:
    """The distance to each sample from the one before it; 0 where a stroke starts, and after the last."""
    lengths = np.zeros(len(x) + 1)
    for i in range(1, len(x)):
        length = np.sqrt((x[i] - x[i - 1]) ** 2 + (y[i] - y[i - 1]) ** 2)
        lengths[i] = 0.0 if first[i] else length
    return lengths


@kernel(heap=False)
def shorter_neighbour(lengths: Column, first: Flags, i: int) -> float:
    """The shorter of the steps before and after step `i` in its stroke, or infinity if it has neither."""
    before = np.inf if first[i - 1] else lengths[i - 1]
    after = np.inf if i + 1 == len(first) or first[i + 1] else lengths[i + 1]
    return float(min(before, after))


@kernel()
def leaps(lengths: Column, first: Flags, size: float) -> Flags:
    """The samples that the pen cannot have reached from the one before."""
    least = max(_LEAP_OF_SIZE * size, _LEAP_OF_MEAN * lengths.sum() / len(first))
    found = np.zeros(len(first), np.bool_)
    for i in range(1, len(first)):
        if lengths[i] > least:
            found[i] = lengths[i] > _LEAP_OF_NEIGHBOUR * shorter_neighbour(lengths, first, i)
    return found


@kernel(heap=False)
def _size(box: Column) -> float:
    return float(max(box[2] - box[0], box[3] - box[1]))


@kernel(heap=False)
def _distance(a: Column, b: Column) -> float:
    return float(max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3]))


@kernel(heap=False)
def _enclose(body: Column, box: Column) -> None:
    body[0], body[1] = min(body[0], box[0]), min(body[1], box[1])
    body[2], body[3] = max(body[2], box[2]), max(body[3], box[3])


@kernel()
def _drop_palms(boxes: Column, kept: Flags) -> float:
    """Grow the writing from its largest mark, drop the small marks left outside, and return its size."""
    largest, largest_size = 0, 0.0
    for k in range(len(boxes)):
        if kept[k] and _size(boxes[k]) > largest_size:
            largest, largest_size = k, _size(boxes[k])
    body, outside, grown = boxes[largest].copy(), kept.copy(), True
    while grown:
        grown, ink, nearest, least = False, 0.0, 0, np.inf
        for k in range(len(boxes)):
            if not outside[k]:
                continue
            size, distance = _size(boxes[k]), _distance(boxes[k], body)
            reach = _SPOT_DISTANCE * _size(body) + (_PALM_DISTANCE - _SPOT_DISTANCE) * size / _PALM_SIZE
            if size >= _PALM_SIZE * _size(body) or distance <= reach:
                _enclose(body, boxes[k])
                outside[k], grown = False, True
            ink += size
            if distance < least:
                nearest, least = k, distance
        # Many small marks are another word, as in a Japanese name.
        if not grown and ink > _PALM_INK * _size(body):
            _enclose(body, boxes[nearest])
            outside[nearest], grown = False, True
    for k in range(len(boxes)):
        kept[k] = kept[k] and not outside[k]
    return _size(body)


@kernel(heap=False)
def _drop_second_dots(boxes: Column, kept: Flags, size: float) -> None:
    previous = -1
    for k in range(len(boxes)):
        if not kept[k]:
            continue
        if previous >= 0 and _size(boxes[k]) < _DOT_SIZE * size:
            apart = 0.0
            for side in range(4):
                apart = max(apart, abs(boxes[k, side] - boxes[previous, side]))
            kept[k] = apart > _DOT_SIZE * size / 4
        if kept[k]:
            previous = k


@kernel()
def writing(x: Column, y: Column, t: Column, first: Flags) -> Flags:
    """Which samples to keep. A mark is a stroke, or the part of one between leaps."""
    n = len(x)
    left, top, right, bottom = extent(x, y, 0, n)
    leapt = leaps(step_lengths(x, y, first), first, max(right - left, bottom - top))
    edges, marks = np.empty(n + 1, np.int64), 0
    for i in range(n):
        if first[i] or leapt[i]:
            edges[marks] = i
            marks += 1
    edges[marks] = n

    boxes, kept = np.empty((marks, 4)), np.empty(marks, np.bool_)
    for k in range(marks):
        start, stop = edges[k], edges[k + 1]
        boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3] = extent(x, y, start, stop)
        glitch = leapt[start] and stop < n and leapt[stop] and stop - start <= _GLITCH_SAMPLES
        kept[k] = (_size(boxes[k]) > 0 or stop - start >= _TAP_SAMPLES) and not glitch
    _drop_second_dots(boxes, kept, _drop_palms(boxes, kept))

    keep = np.zeros(n, np.bool_)
    for k in range(marks):
        if kept[k]:
            last = edges[k]
            keep[last] = True
            for i in range(last + 1, edges[k + 1]):
                if x[i] != x[last] or y[i] != y[last] or abs(t[i] - t[last]) >= _SAME_MOMENT_MS:
                    keep[i], last = True, i
    return keep


@kernel()
def single_ends(x: Column, y: Column, p: Column, first: Flags) -> Flags:
    """Which samples to keep, where the events for landing and lifting repeat a stroke's first or last point.

    A pen that really rests gives more than one repeat, or changes its pressure.
    """
    keep, start = np.ones(len(first), np.bool_), 0
    for stop in range(1, len(first) + 1):
        if stop == len(first) or first[stop]:
            for end, inwards in ((start, 1), (stop - 1, -1)):
                second, third = end + inwards, end + 2 * inwards
                if stop - start > 3 and x[end] == x[second] and y[end] == y[second]:
                    rests = x[end] == x[third] and y[end] == y[third]
                    keep[end] = rests or (p[end] != p[second] and p[end] != 0)
            start = stop
    return keep
