"""Least squares, small enough that a call into LAPACK would cost more than the work."""

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.intrinsics import LANES, lane_sum, load, spread, store, within
from inkverify.ink.jit import kernel

POINTS = 64

Floats = NDArray[np.float32]
# The x and y of the image of (1, 0), then those of (0, 1).
Matrix = tuple[float, float, float, float]


@kernel(heap=False, fastmath=True)
def solve(system: NDArray[np.float64], weights: NDArray[np.float64]) -> None:
    """Normal equations, given as their upper triangle with the right side as one more column."""
    count = len(weights)
    for a in range(count):
        pivot = 1 / system[a, a]
        for b in range(a + 1, count):
            factor = system[a, b] * pivot
            # Whole rows, although part of each is never read: a loop of one length is several times as quick.
            for c in range(system.shape[1]):
                system[b, c] -= factor * system[a, c]
    for a in range(count - 1, -1, -1):
        rest = system[a, count]
        for b in range(a + 1, count):
            rest -= system[a, b] * weights[b]
        weights[a] = rest / system[a, a]


@kernel(heap=False, fastmath=True)
def scales(matrix: Matrix) -> tuple[float, float]:
    """The most and the least by which it multiplies a length."""
    a, b, c, d = matrix
    turning, mirroring = np.sqrt((a + d) ** 2 + (b - c) ** 2), np.sqrt((a - d) ** 2 + (b + c) ** 2)
    return (turning + mirroring) / 2, abs(turning - mirroring) / 2


@kernel(heap=False, fastmath=True)
def lay_on(points: Floats, targets: Floats, start: int, stop: int, posed: Floats) -> Matrix:
    """Fill `posed` with all the points, under the affine map that takes a range of them nearest to their targets."""
    sx = sy = su = sv = xx = xy = yy = xu = xv = yu = yv = spread(0.0)
    for at in range(0, POINTS, LANES):
        counts = within(start - at, stop - at)
        x, y = counts * load(points, at), counts * load(points, POINTS + at)
        u, v = counts * load(targets, at), counts * load(targets, POINTS + at)
        sx, sy, su, sv, xx, xy, yy = sx + x, sy + y, su + u, sv + v, xx + x * x, xy + x * y, yy + y * y
        xu, xv, yu, yv = xu + x * u, xv + x * v, yu + y * u, yv + y * v
    sx, sy, su, sv, xx, xy = (
        lane_sum(sx),
        lane_sum(sy),
        lane_sum(su),
        lane_sum(sv),
        lane_sum(xx),
        lane_sum(xy),
    )
    yy, xu, xv, yu, yv = lane_sum(yy), lane_sum(xu), lane_sum(xv), lane_sum(yu), lane_sum(yv)
    count, least = np.float32(max(stop - start, 1)), np.float32(1e-4)
    mx, my, mu, mv = sx / count, sy / count, su / count, sv / count
    xx, xy, yy = xx - sx * mx + least, xy - sx * my, yy - sy * my + least
    xu, xv, yu, yv, area = xu - sx * mu, xv - sx * mv, yu - sy * mu, yv - sy * mv, xx * yy - xy * xy
    a, b = (xu * yy - yu * xy) / area, (xv * yy - yv * xy) / area
    c, d = (yu * xx - xu * xy) / area, (yv * xx - xv * xy) / area
    for at in range(0, POINTS, LANES):
        x, y = load(points, at) - mx, load(points, POINTS + at) - my
        store(posed, at, a * x + c * y + mu)
        store(posed, POINTS + at, b * x + d * y + mv)
    return float(a), float(b), float(c), float(d)
