"""Drawing the points of a sketch onto a probe's own line by a robust affine fit, to see what is left over."""

import numpy as np

from inkverify.ink.intrinsics import LANES, greatest, least, least_lane, load, local, store, within
from inkverify.ink.jit import kernel
from inkverify.replay.fitting import POINTS, Floats, solve
from inkverify.replay.pairing import LIFT_MS, STATIONS, Pairs, Path, overlap, warp

_FEWEST_PAIRS = POINTS // 2
# A lower rate cuts the ends of strokes, and so moves the straight lines between them.
_WEIGHT_OF_LIFT = np.float32(0.3)
_OUTLIER = np.float32(0.03)
# After each round of fitting, how many times the tolerance a copy may still be away.
_HOPELESS = (5.5, 2.8, 1.8, 1.3, 1.15, 1.1, 1.0)


@kernel(heap=False, fastmath=True)
def _project(path: Path, posed: Floats, pairs: Pairs, feet: Floats) -> None:
    """For each point: its distance to the ink near its station, and the way there in x and y."""
    steps, pitch, found = path.steps, path.steps.shape[1], local((3, LANES), np.float32)
    for j in range(POINTS):
        start = int(path.stations[2, min(max(pairs[j] - 2, 0), STATIONS - 1)])
        stop = min(int(path.stations[2, min(max(pairs[j] + 2, 0), STATIONS - 1)]) + 1, pitch - LANES - 1)
        feet[0, j], feet[1, j], feet[2, j] = 1e9, 0, 0
        for at in range(start, stop, LANES):
            dx, dy = load(steps, 2 * pitch + at), load(steps, 3 * pitch + at)
            u, v = load(steps, at) - posed[0, j], load(steps, pitch + at) - posed[1, j]
            back = least(greatest((u * dx + v * dy) * load(steps, 4 * pitch + at), -1.0), 0.0)
            u, v = u - back * dx, v - back * dy
            squares = u * u + v * v + within(stop - at, LANES) * 1e9
            for row, values in enumerate((squares, u, v)):
                store(found, row * LANES, values)
            lane = least_lane(squares)
            if found[0, lane] < feet[0, j]:
                feet[0, j], feet[1, j], feet[2, j] = found[0, lane], found[1, lane], found[2, lane]
    for j in range(POINTS):
        feet[0, j] = np.sqrt(feet[0, j])


@kernel(heap=False, fastmath=True)
def _refit(posed: Floats, feet: Floats, start: int, stop: int, tolerance: float) -> None:
    """One Gauss-Newton step of the affine map. A point may slide along the ink; far points count less."""
    terms, system, step = local((7, POINTS), np.float32), local((6, 8), np.float64), local(6, np.float64)
    for j in range(POINTS):
        distance = feet[0, j] + np.float32(1e-7)
        weight = np.float32(start <= j < stop) / np.sqrt(
            np.float32(1) + (distance / np.float32(tolerance)) ** 2
        )
        u, v = feet[1, j] / distance * weight, feet[2, j] / distance * weight
        terms[0, j], terms[1, j], terms[2, j] = u * posed[0, j], u * posed[1, j], u
        terms[3, j], terms[4, j], terms[5, j] = v * posed[0, j], v * posed[1, j], v
        terms[6, j] = distance * weight
    for a in range(6):
        for b in range(8):
            product = np.float32(0)
            for j in range(POINTS if a <= b < 7 else 0):
                product += terms[a, j] * terms[b, j]
            system[a, b] = product + 0.005 * (a == b)
    solve(system, step)
    for j in range(POINTS):
        u, v = posed[0, j], posed[1, j]
        posed[0, j] += step[0] * u + step[1] * v + step[2]
        posed[1, j] += step[3] * u + step[4] * v + step[5]


@kernel(heap=False, fastmath=True)
def lies_on(t: Floats, path: Path, rough: Pairs, pairs: Pairs, posed: Floats, tolerance: float) -> bool:
    """Whether the posed points can be brought, in order, within about `tolerance` of the ink. It moves them."""
    feet, again = local((3, POINTS), np.float32), local(POINTS, np.int32)
    for fitted, hopeless in enumerate(_HOPELESS):
        if fitted == 2:
            warp(path.line, posed, rough, again)
            pairs = again
        start, stop = overlap(pairs)
        if stop - start < _FEWEST_PAIRS:
            return False
        _project(path, posed, pairs, feet)
        roots = weights = np.float32(0)
        for j in range(start, stop):
            sample = int(path.stations[2, min(max(pairs[j], 0), STATIONS - 1)])
            lifted = t[min(sample + 1, len(t) - 1)] - t[sample] >= LIFT_MS
            weight = _WEIGHT_OF_LIFT if lifted else np.float32(1)
            roots, weights = roots + weight * np.sqrt(min(feet[0, j], _OUTLIER)), weights + weight
        # The mean of roots forgives a few points that are far out.
        distance = float(roots / weights) ** 2
        if distance < tolerance:
            return True
        if distance > hopeless * tolerance:
            return False
        _refit(posed, feet, start, stop, 0.75 * distance)
    return False
