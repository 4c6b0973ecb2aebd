"""How near a copy must come, which depends on the probe: its noise loosens the tests, and plainness tightens them."""

from typing import NamedTuple

import numpy as np

from inkverify.ink.jit import kernel
from inkverify.replay.fitting import POINTS, Floats
from inkverify.replay.pairing import LIFT_MS

_FLOOR = 0.0016
_OF_ROUGHNESS = 0.58
_LOOSEST = 0.01
# Without timing a probe is never accepted, so this one errs on the side of the genuine.
_UNTIMED = 0.0019
# Noise is about as rough at 50 Hz as at 100 Hz, and a quick hand's own turns are ten times rougher.
_MOST_ROUGHER = 4.0
# The roughness of cut corners, beyond which a hand that is as quick can pass for its own copy.
_ROUGHEST_TURNS = 0.0064
_UNCROWDED_SAMPLES = 300
_MOST_CROWDING = 0.65
# The shorter or flatter a shape is than these, the more nearly a hand can repeat it.
_PLAIN_SAMPLES = 85
_FLAT_CURL = 0.28
_PLAIN_CURL_ON_INK, _PLAIN_CURL_IN_STEP = 0.17, 0.45


class Tolerance(NamedTuple):
    on_ink: float
    # A share of the limit of each `timing.Allowance`.
    in_step: float


@kernel(heap=False, fastmath=True)
def roughness(x: Floats, y: Floats, t: Floats, stride: int) -> float:
    """The noise on a sample, from fourth differences within strokes, of samples `stride` apart."""
    n = max(len(x) - 4 * stride, 0)
    roots, count = np.float32(0), 0
    for start in range(n):
        a, b, c = np.uint64(start), np.uint64(start + stride), np.uint64(start + 2 * stride)
        d, e = np.uint64(start + 3 * stride), np.uint64(start + 4 * stride)
        across = x[a] + x[e] - np.float32(4) * (x[b] + x[d]) + np.float32(6) * x[c]
        down = y[a] + y[e] - np.float32(4) * (y[b] + y[d]) + np.float32(6) * y[c]
        in_stroke = t[e] - t[a] < np.float32(40 * stride + LIFT_MS / 2)
        roots += np.sqrt(np.sqrt(across * across + down * down)) * np.float32(in_stroke)
        count += in_stroke
    # The mean of roots pays little heed to a few corners; for unit noise its square is 9.7.
    return float((roots / max(count, 1)) ** 2 / 9.7)


@kernel(heap=False, fastmath=True)
def _curl(points: Floats) -> float:
    """The root of the area that the line's turns span. It is small for a line that is flat, or straight."""
    area = np.float32(0)
    for j in range(1, POINTS - 1):
        u, v = points[0, j] - points[0, j - 1], points[1, j] - points[1, j - 1]
        area += abs(u * (points[1, j + 1] - points[1, j]) - v * (points[0, j + 1] - points[0, j]))
    return float(np.sqrt(area))


@kernel(heap=False, fastmath=True)
def tolerance_for(x: Floats, y: Floats, t: Floats, timed: bool, noise: float, points: Floats) -> Tolerance:
    """`points` are evenly spaced along the probe's ink."""
    if not timed:
        return Tolerance(_UNTIMED, 0.0)
    # Every other sample, so as to see noise that was added at a lower rate, and turns that such a rate cuts.
    rough = min(roughness(x, y, t, 2), _MOST_ROUGHER * noise, max(_ROUGHEST_TURNS, 1.2 * noise))
    # The more samples a line has, the nearer one of them is to any point, of a copy or not.
    crowding = min(max(np.sqrt(_UNCROWDED_SAMPLES / len(x)), _MOST_CROWDING), 1.0)
    length, curl = min(len(x) / _PLAIN_SAMPLES, 1.0), _curl(points)
    # A flat, smooth line leaves a copy little room to stray, and a hand too.
    floor = min(_FLOOR, max(_FLOOR * (curl / _FLAT_CURL) ** 2, rough))
    on_ink = min(np.hypot(floor, _OF_ROUGHNESS * rough * crowding), _LOOSEST)
    on_ink *= length * min(curl / _PLAIN_CURL_ON_INK, 1.0)
    return Tolerance(on_ink, np.sqrt(length * min(curl / _PLAIN_CURL_IN_STEP, 1.0)))
