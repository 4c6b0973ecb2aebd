"""Telling timing that a hand can produce from timing that runs too fast.

However slowly or quickly people sign, their pen changes course only so often. The bounds clear every genuine
signature of SVC2004 Task 2, SUSIG Blind and SigComp 2009 to 2013, whose highest agitation is 0.69.
"""

import numpy as np

from inkverify.ink.arc_length import Numbers
from inkverify.ink.grid import Indices
from inkverify.ink.jit import kernel

_HIGHEST_AGITATION = 0.75
_INSTANT_MS = 9.0
# Noise is agitated too, so the pen must also be thrown about or lifted too often. The corpora reach 372 sizes of
# the signature a second squared, or 487 with noise of 1% of that size added, and 7 lifts a second.
_HIGHEST_ACCELERATION = 500.0
_MOST_LIFTS_A_SECOND = 10.0


@kernel(heap=False, fastmath=True)
def movement(x: Numbers, y: Numbers, t: Numbers, starts: Indices) -> tuple[float, float]:
    """The pen's agitation and its mean speed on the pad, for time in milliseconds.

    Agitation is how much its velocity changes in about 10 ms, as a share of that velocity: from 0 to 2.
    It is 1 where every stroke is over too soon to tell.
    """
    change = speeds = length = time = 1e-30
    for k in range(len(starts)):
        last, vx, vy, speed = starts[k], 0.0, 0.0, 0.0
        for i in range(starts[k] + 1, starts[k + 1] if k + 1 < len(starts) else len(x)):
            step = abs(t[i] - t[last])
            if step < _INSTANT_MS:
                continue
            ux, uy = (x[i] - x[last]) / step, (y[i] - y[last]) / step
            now = np.sqrt(ux * ux + uy * uy)
            if last > starts[k]:
                change += np.sqrt((ux - vx) ** 2 + (uy - vy) ** 2)
                speeds += (now + speed) / 2
            length, time = length + now * step, time + step
            last, vx, vy, speed = i, ux, uy, now
    return change / speeds, length / time


@kernel(heap=False)
def is_too_fast(x: Numbers, y: Numbers, t: Numbers, starts: Indices) -> bool:
    """Of a signature on the grid, whose longer side is 1."""
    agitation, speed = movement(x, y, t, starts)
    acceleration, lifts = agitation * speed * 1e5, (len(starts) - 1) * 1000 / t[-1]
    hurried = acceleration > _HIGHEST_ACCELERATION or lifts > _MOST_LIFTS_A_SECOND
    # A stroke of two or three samples shows no agitation, so twice as many lifts need none.
    return bool((hurried and agitation > _HIGHEST_AGITATION) or lifts > 2 * _MOST_LIFTS_A_SECOND)
