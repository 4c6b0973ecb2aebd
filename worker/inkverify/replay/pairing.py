"""Pairing the points of a sketch with places on a probe, whatever was done to its pose, clock or ends.

Both are followed by distance along the ink, pen lifts included, which no change of timing alters. A coarse
search finds the trim and an affine map, and a banded warp then moves each pair to where it fits best.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.arc_length import distance_along, resample_along
from inkverify.ink.intrinsics import (
    LANES,
    Lanes,
    greatest,
    lane_sum,
    least,
    least_lane,
    load,
    local,
    root,
    slide,
    spread,
    store,
    tag_of,
    tagged,
    within,
)
from inkverify.ink.jit import kernel
from inkverify.replay.fitting import POINTS, Floats, Matrix, lay_on

Pairs = NDArray[np.int32]

STATIONS = 4 * POINTS
# No step within a stroke is this long.
LIFT_MS = 16
# Distance is counted in chords at least this long, so that noise on a slow pen adds little to it.
_CHORD = 0.03
# How much of the probe one length of the sketch may span, and how far their middles may lie apart, in 128ths.
_SPANS = (0.88, 0.94, 1.0, 1.06, 1.13, 1.21, 1.3, 1.41, 1.55, 1.72)
_SHIFTS = 3 * LANES
_TAPS = 16
_WIDTH, _LINE = _SHIFTS + 4 * _TAPS, 3 * STATIONS
_BAND, _LAST = 2 * LANES, LANES - 1
_SLIP = 3
_TOLL = 0.01**2
_FAR = np.float32(0.08**2)


class Path(NamedTuple):
    """A probe's stations, in the forms that the search and the warp read."""

    stations: Floats
    # x and y of the places that a sketch of it would keep.
    even: Floats
    # For each span: x, y, and one over the spread of each window.
    windows: Floats
    # x, y, the ink's direction as x and y, and how far a point may slide from the station along it.
    # It has a far-off margin at both ends, so that no band runs out of it.
    line: Floats
    # From each sample to the next: x, y, the step in x and y, and one over its square. It has a margin at the end.
    steps: Floats


@kernel(fastmath=True)
def stations(x: Floats, y: Floats, count: int) -> Floats:
    """Rows of x, y and the fractional index of the sample, at `count` places evenly spaced along the ink."""
    return resample_along(x, y, distance_along(x, y, None, _CHORD), count)


@kernel(fastmath=True)
def _smoothed(v: Floats, t: Floats, reach: int) -> Floats:
    means = np.empty(len(v), np.float32)
    for i in range(len(v)):
        total, r = v[i], 1
        while r <= min(reach, i, len(v) - 1 - i) and t[i + r] - t[i - r] < 20 * r + LIFT_MS:
            total, r = total + v[i - r] + v[i + r], r + 1
        means[i] = total / (2 * r - 1)
    return means


@kernel(heap=False, fastmath=True)
def _fill_windows(places: Floats, windows: Floats) -> None:
    for s in range(len(_SPANS)):
        for k in range(_WIDTH):
            middle = STATIONS / 2 + (k - _SHIFTS / 2 - 2 * (_TAPS - 1)) * 2 * _SPANS[s]
            i = np.uint32(min(max(int(middle), 2), STATIONS - 3) - 2)
            windows[s, 0, k] = (places[0, i] + places[0, i + np.uint32(4)]) * np.float32(0.5)
            windows[s, 1, k] = (places[1, i] + places[1, i + np.uint32(4)]) * np.float32(0.5)
        for k in range(0, _SHIFTS, LANES):
            at = 3 * _WIDTH * s + k
            su = sv = squares = spread(0.0)
            for tap in range(_TAPS):
                u, v = load(windows, at + 4 * tap), load(windows, at + _WIDTH + 4 * tap)
                su, sv, squares = su + u, sv + v, squares + (u * u + v * v)
            store(windows, at + 2 * _WIDTH, greatest(squares - (su * su + sv * sv) * (1 / _TAPS), 1e-4))
        for k in range(_SHIFTS):
            windows[s, 2, k] = np.float32(1) / windows[s, 2, k]


@kernel(heap=False, fastmath=True)
def _fill_line(places: Floats, line: Floats) -> None:
    for row in range(5):
        for i in range(3 * STATIONS):
            line[row, i] = 9 if row == 0 else 0
    for axis in range(2):
        own, way = line[axis, STATIONS:], line[2 + axis, STATIONS:]
        for i in range(STATIONS):
            own[i] = places[axis, i]
        for i in range(STATIONS - 2):
            way[i + 1] = own[i + 2] - own[i]
        way[0], way[STATIONS - 1] = own[1] - own[0], own[STATIONS - 1] - own[STATIONS - 2]
    for at in range(STATIONS, 2 * STATIONS):
        length = np.sqrt(line[2, at] ** 2 + line[3, at] ** 2) + np.float32(1e-6)
        line[2, at], line[3, at], line[4, at] = (
            line[2, at] / length,
            line[3, at] / length,
            length * np.float32(0.25),
        )


@kernel(heap=False, fastmath=True)
def _fill_steps(x: Floats, y: Floats, steps: Floats) -> None:
    for i in range(len(x) - 1):
        dx, dy = x[i + 1] - x[i], y[i + 1] - y[i]
        steps[0, i], steps[1, i], steps[2, i], steps[3, i] = x[i], y[i], dx, dy
        steps[4, i] = np.float32(1) / (dx * dx + dy * dy + np.float32(1e-12))


@kernel(fastmath=True)
def follow(x: Floats, y: Floats, t: Floats, reach: int) -> Path:
    """For its stations, each sample is first averaged with `reach` others of its stroke on either side."""
    places = (
        stations(_smoothed(x, t, reach), _smoothed(y, t, reach), STATIONS)
        if reach
        else stations(x, y, STATIONS)
    )
    path = Path(
        places,
        np.empty((2, POINTS), np.float32),
        np.empty((len(_SPANS), 3, _WIDTH), np.float32),
        np.empty((5, 3 * STATIONS), np.float32),
        np.zeros((5, len(x) + LANES), np.float32),
    )
    for axis in range(2):
        for j in range(POINTS):
            path.even[axis, j] = (places[axis, 4 * j + 1] + places[axis, 4 * j + 2]) * np.float32(0.5)
    _fill_windows(places, path.windows)
    _fill_line(places, path.line)
    _fill_steps(x, y, path.steps)
    return path


@kernel(heap=False)
def _add_tap(sums: tuple[Lanes, ...], x: float, y: float, windows: Floats, at: int) -> tuple[Lanes, ...]:
    u, v = load(windows, at), load(windows, at + _WIDTH)
    return sums[0] + x * u, sums[1] + x * v, sums[2] + y * u, sums[3] + y * v


@kernel(heap=False, fastmath=True)
def _search(windows: Floats, points: Floats, pairs: Pairs) -> None:
    """Pair by the span and shift under which the sketch's middle fits best, turned and perhaps mirrored."""
    taps, fits = local((2, _TAPS), np.float32), local(len(_SPANS) * _SHIFTS, np.float32)
    for axis in range(2):
        mean = np.float32(0)
        for j in range(_TAPS, 3 * _TAPS):
            mean += points[axis, j] / np.float32(2 * _TAPS)
        for tap in range(_TAPS):
            middle = points[axis, _TAPS + 2 * tap] + points[axis, _TAPS + 2 * tap + 1]
            taps[axis, tap] = middle * np.float32(0.5) - mean
    zero, best = spread(0.0), np.int32(0)
    for s in range(len(_SPANS)):
        # All the shifts at once, so that no sum waits for the one before.
        left = centre = right = (zero, zero, zero, zero)
        for tap in range(_TAPS):
            x, y, at = taps[0, tap], taps[1, tap], 3 * _WIDTH * s + 4 * tap
            left = _add_tap(left, x, y, windows, at)
            centre = _add_tap(centre, x, y, windows, at + LANES)
            right = _add_tap(right, x, y, windows, at + 2 * LANES)
        for k, (a, b, c, d) in enumerate((left, centre, right)):
            fit = greatest((a + d) * (a + d) + (b - c) * (b - c), (a - d) * (a - d) + (b + c) * (b + c))
            store(fits, s * _SHIFTS + k * LANES, fit * load(windows, (3 * s + 2) * _WIDTH + k * LANES))
    for k in range(len(fits)):
        # The place rides in the low bits, since a plain maximum is vectorised and a search for one is not.
        best = max(best, np.int32(np.int32(fits[k] * np.float32(2**17)) << 9 | k))
    span, shift = _SPANS[(best & 511) // _SHIFTS], (best & 511) % _SHIFTS
    for j in range(POINTS):
        pairs[j] = np.floor(STATIONS / 2 + (2 * (shift - _SHIFTS / 2) + 4 * (j - (POINTS - 1) / 2)) * span)


@kernel(heap=False, fastmath=True)
def overlap(pairs: Pairs) -> tuple[int, int]:
    """The range of points whose stations are on the probe."""
    start, stop = 0, POINTS
    while start < stop and pairs[start] < 2:
        start += 1
    while start < stop and pairs[stop - 1] > STATIONS - 3:
        stop -= 1
    return start, stop


@kernel(heap=False, fastmath=True)
def _find_targets(places: Floats, pairs: Pairs, targets: Floats) -> None:
    for j in range(POINTS):
        i = np.uint32(min(max(pairs[j], np.int32(0)), np.int32(STATIONS - 1)))
        targets[0, j], targets[1, j] = places[0, i], places[1, i]


@kernel(heap=False, fastmath=True)
def unevenness(posed: Floats, targets: Floats, start: int, stop: int) -> float:
    """How much the way from a point to its target changes from one point to the next, on average."""
    if stop - start < POINTS // 2:
        return 1.0
    total = u = v = spread(0.0)
    for at in range(0, POINTS, LANES):
        last_u, last_v = u, v
        u, v = load(posed, at) - load(targets, at), load(posed, POINTS + at) - load(targets, POINTS + at)
        du, dv = u - slide(last_u, u, _LAST), v - slide(last_v, v, _LAST)
        total = total + root(du * du + dv * dv) * within(start + 1 - at, stop - at)
    return float(lane_sum(total)) / (stop - start)


@kernel(heap=False)
def _cost(line: Floats, x: float, y: float, at: int) -> Lanes:
    """Of a point at each of sixteen stations."""
    dx, dy = x - load(line, at), y - load(line, at + _LINE)
    along = dx * load(line, at + 2 * _LINE) + dy * load(line, at + 3 * _LINE)
    along = greatest(along, 0 - along)
    slid = least(along, load(line, at + 4 * _LINE))
    return least(slid * (slid - (along + along)) + (dx * dx + dy * dy), _FAR)


@kernel(heap=False)
def _cheapest(below: Lanes, own: Lanes, above: Lanes) -> Lanes:
    """The least cost of coming to each shift from those within `_SLIP` of it, tagged with the slip plus `_SLIP`."""
    one = least(tagged(slide(below, own, 15) + _TOLL, 2), tagged(slide(own, above, 1) + _TOLL, 4))
    two = least(tagged(slide(below, own, 14) + 3 * _TOLL, 1), tagged(slide(own, above, 2) + 3 * _TOLL, 5))
    three = least(tagged(slide(below, own, 13) + 6 * _TOLL, 0), tagged(slide(own, above, 3) + 6 * _TOLL, 6))
    return least(least(tagged(own, 3), one), least(two, three))


@kernel(heap=False)
def _costs(
    line: Floats, posed: Floats, pairs: Pairs, start: int, stop: int, stride: int, came: Floats
) -> tuple[float, int]:
    """The least mean cost of warping these points, and the last one's shift. `came` gets the way to each shift."""
    low = high = spread(1e-20)  # a tag would make 0 a denormal number, which is slow
    blocked, n = spread(1e9), 0
    for j in range(start, stop, stride):
        x, y, at = posed[0, np.uint64(j)], posed[1, np.uint64(j)], STATIONS + pairs[np.uint64(j)] - LANES
        low, high = _cheapest(blocked, low, high), _cheapest(low, high, blocked)
        store(came, j * _BAND, low)
        store(came, j * _BAND + LANES, high)
        low, high, n = low + _cost(line, x, y, at), high + _cost(line, x, y, at + LANES), n + 1
    total = local(_BAND, np.float32)
    store(total, 0, low)
    store(total, LANES, high)
    lower, upper = least_lane(low), LANES + least_lane(high)
    shift = upper if total[upper] < total[lower] else lower
    return float(total[shift]) / max(n, 1), shift


@kernel(heap=False, fastmath=True)
def pair_roughly(path: Path, points: Floats, pairs: Pairs, posed: Floats) -> float:
    """Fill `pairs` with evenly spaced stations, and `posed` with the points laid on them.

    Returns a quick measure by which to rank sketches: the mean cost of warping every third point.
    """
    targets, whole = local((2, POINTS), np.float32), local((2, POINTS), np.float32)
    came = local((POINTS, _BAND), np.float32)
    # The search sees only the middle, and can slip by a letter where end to end fits better.
    lay_on(points, path.even, 0, POINTS, whole)
    end_to_end = unevenness(whole, path.even, 0, POINTS)
    _search(path.windows, points, pairs)
    start, stop = overlap(pairs)
    _find_targets(path.stations, pairs, targets)
    lay_on(points, targets, _TAPS, 3 * _TAPS, posed)
    if end_to_end < unevenness(posed, targets, start, stop):
        start, stop = 0, POINTS
        for j in range(POINTS):
            pairs[j], posed[0, j], posed[1, j] = 4 * j + 2, whole[0, j], whole[1, j]
    return _costs(path.line, posed, pairs, start, stop, 3, came)[0]


@kernel(heap=False, fastmath=True)
def warp(line: Floats, posed: Floats, rough: Pairs, pairs: Pairs) -> None:
    """Fill `pairs` with each rough one moved to a nearer station, by at most `_SLIP` more than the one before it."""
    came = local((POINTS, _BAND), np.float32)
    k = _costs(line, posed, rough, 0, POINTS, 1, came)[1]
    for j in range(POINTS - 1, -1, -1):
        pairs[j] = rough[j] + k - LANES
        k = (k + tag_of(came[j, k]) - _SLIP) & (_BAND - 1)


@kernel(heap=False, fastmath=True)
def pair_closely(
    path: Path, points: Floats, rough: Pairs, pairs: Pairs, posed: Floats
) -> tuple[Matrix, float]:
    """Fill `pairs` by warping the rough ones, and lay the points on them anew.

    Returns the map, and how far the steps from point to point differ, which a wobble hardly changes.
    """
    line, targets = path.line, local((2, POINTS), np.float32)
    warp(line, posed, rough, pairs)
    start, stop = overlap(pairs)
    _find_targets(path.stations, pairs, targets)
    for j in range(np.uint64(start), np.uint64(stop)):
        at = np.uint32(STATIONS + pairs[j])
        along = (posed[0, j] - targets[0, j]) * line[2, at] + (posed[1, j] - targets[1, j]) * line[3, at]
        slid = min(max(along, -line[4, at]), line[4, at])
        targets[0, j], targets[1, j] = targets[0, j] + slid * line[2, at], targets[1, j] + slid * line[3, at]
    return lay_on(points, targets, start, stop, posed), unevenness(posed, targets, start, stop)
