"""Whether a probe keeps the fine timing of a sketch: is its pen at each point at that point's moment?

A copy is taken to be the sketch under an affine map and a smooth change of clock, plus a wobble and noise. The
map and the clock are fitted by Gauss-Newton steps. The wobble is a Matérn-3/2 process in time, which a Kalman
filter takes out of every term of the fit. What is left is noise for a copy, and much more for a hand, which is
early or late by some milliseconds at each turn.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.arc_length import locate
from inkverify.ink.intrinsics import LANES, load, load_transposed, local, spread, store
from inkverify.ink.jit import kernel
from inkverify.replay.fitting import POINTS, Floats, lay_on, scales, solve
from inkverify.replay.pairing import LIFT_MS, STATIONS, Pairs, Path, unevenness


class Allowance(NamedTuple):
    """What may have been done to a copy. Distances are standard deviations."""

    # Legendre polynomials in the clock: 2 allow a delay and a change of pace.
    clock_terms: int
    # The wobble's rate, in radians a millisecond, is `rate` for a usual duration and falls as this power of it.
    rate: float
    slowing: float
    floor: float
    of_noise: float
    # A lower sampling rate cuts corners, and the ends of strokes.
    of_bend: float
    in_lift: float
    # The most that the fit may leave, over the root of what it explains. Both are in units of all the above.
    limit: float


ONE_PACE = Allowance(
    2, rate=0.008, slowing=0.0, floor=0.0014, of_noise=1.6, of_bend=0.4, in_lift=0.006, limit=0.356
)
# A clock that may be warped forgives much of what a hand does, so less of all else is allowed with it.
WARPED = Allowance(
    12, rate=0.004, slowing=0.5, floor=0.0015, of_noise=1.3, of_bend=0.13, in_lift=0.03, limit=0.285
)

_WOBBLE = 0.012
_USUAL_MS = 2500.0
_CLOCK_WARP = 0.033
_WEIGHT_OF_LIFT = 0.2
_OUTLIER = 3.0
# The filter lags behind a wobble, so what it leaves is less this share of what it left at the point before.
_CARRY = np.float32(0.3)
# After each step, how many times the limit a copy may still be away.
_HOPELESS = (2.4, 1.4, 1.15, 1.0)
# Any sketch fits a pen at rest, or one that runs straight, if it is squeezed far enough.
_LEAST_SCALE, _MOST_STRETCH = 0.5, 4.0
_TICKS = 512
# A point has an equation for x and one for y, and each fills one vector. First come the terms of the affine map
# (x, y and 1), then what they should add up to, and then the terms of the clock, which both share.
_MAP, _GOAL, _CLOCK = 3, 3, 4
_MOST_COLUMNS = 24


@kernel(heap=False, fastmath=True)
def glance(x: Floats, y: Floats, t: Floats, sketches: Floats, found: Floats) -> None:
    """A quick measure by which to rank sketches: their unevenness when kept in step from end to end."""
    ticks, before = local((_TICKS + 2, 2), np.float32), local(_TICKS + 2, np.uint32)
    targets, posed = local((2, POINTS), np.float32), local((2, POINTS), np.float32)
    locate(t, 0.0, t[-1] / _TICKS, before)
    for k in range(_TICKS + 2):
        i, after = before[k], before[k] + np.uint32(1)
        share = (t[-1] * np.float32(k / _TICKS) - t[i]) / (t[after] - t[i])
        ticks[k, 0], ticks[k, 1] = x[i] + share * (x[after] - x[i]), y[i] + share * (y[after] - y[i])
    rate = np.float32(_TICKS) / t[-1]
    for index in range(len(sketches)):
        for j in range(POINTS):
            tick = sketches[index, 2, j] * rate
            at, share = np.uint32(tick), tick - np.floor(tick)
            for axis in range(2):
                targets[axis, j] = ticks[at, axis] + share * (
                    ticks[at + np.uint32(1), axis] - ticks[at, axis]
                )
        lay_on(sketches[index], targets, 0, POINTS, posed)
        found[index] = unevenness(posed, targets, 0, POINTS)


@kernel(fastmath=True)
def moments_of(t: Floats, path: Path, pairs: Pairs) -> Floats:
    """When the probe's pen was at each paired station; negative where a point is off its ends."""
    moments = np.full(POINTS, -1, np.float32)
    for j in range(POINTS):
        if 1 < pairs[j] < STATIONS - 2:
            index = path.stations[2, pairs[j]]
            i = min(int(index), len(t) - 2)
            moments[j] = t[i] + (index - i) * (t[i + 1] - t[i])
    return moments


@kernel(heap=False)
def _median(values: Floats) -> np.float32:
    """By ranking each, which for so few is quicker than sorting."""
    low, high = np.float32(-np.inf), np.float32(np.inf)
    for value in values:
        below = above = np.int32(0)
        for k in range(len(values)):
            below, above = np.int32(below + (values[k] < value)), np.int32(above + (values[k] > value))
        low = max(low, value) if 2 * below < len(values) else low
        high = min(high, value) if 2 * above < len(values) else high
    return np.float32((low + high) / 2)


@kernel(fastmath=True)
def at_one_pace(times: Floats, moments: Floats) -> Floats:
    """The moments on the straight line that most of them are near, so that a few false pairs do no harm."""
    own, found = times[moments >= 0], moments[moments >= 0]
    half = len(own) // 2
    if not half:
        return moments
    pace = _median((found[-half:] - found[:half]) / np.maximum(own[-half:] - own[:half], np.float32(1)))
    return pace * times + _median(found - pace * own)


@kernel(heap=False, fastmath=True)
def _legendre(times: Floats, count: int, clock: Floats) -> None:
    """For each point, the clock's polynomials in the lanes of their terms, and 0 in the others."""
    rows = local((LANES, POINTS), np.float32)
    for at in range(0, rows.size, LANES):
        store(rows, at, 0.0)
    first, scale = times[0], np.float32(2) / max(times[-1] - times[0], np.float32(1))
    for j in range(POINTS):
        rows[_CLOCK, j], rows[_CLOCK + 1, j] = 1, (times[j] - first) * scale - np.float32(1)
    for m in range(2, count):
        rise, fall = np.float32((2 * m - 1) / m), np.float32((m - 1) / m)
        last, before, row = rows[_CLOCK + m - 1], rows[_CLOCK + m - 2], rows[_CLOCK + m]
        for j in range(POINTS):
            row[j] = rise * rows[_CLOCK + 1, j] * last[j] - fall * before[j]
    for start in range(0, POINTS, LANES):
        for k, point in enumerate(load_transposed(rows, start, POINTS)):
            store(clock, (start + k) * LANES, point)


@kernel(heap=False, fastmath=True)
def _find_steps(t: Floats, moments: Floats, steps: NDArray[np.uint32]) -> None:
    """The sample before each moment, by halving for all of them together."""
    for j in range(POINTS):
        steps[j] = 0
    span = len(t) - 1
    while span > 1:
        half = np.uint32(span // 2)
        for j in range(POINTS):
            steps[j] += half * np.uint32(t[steps[j] + half] < moments[j])
        span -= span // 2


@kernel(heap=False, fastmath=True)
def _linearise(
    ink: tuple[Floats, Floats, Floats],
    points: Floats,
    clock: Floats,
    moments: Floats,
    noise: float,
    allowed: Allowance,
    equations: Floats,
    spreads: Floats,
) -> int:
    """The equations about these moments, and each point's variance and weight, which are 0 off the probe's ends.

    Returns how many points are on the probe.
    """
    (x, y, t), steps, count = ink, local(POINTS, np.uint32), 0
    _find_steps(t, moments, steps)
    for j in range(POINTS):
        spreads[0, j] = spreads[1, j] = 0
        if not 0 <= moments[j] <= t[-1]:
            continue
        i, count = int(np.int64(steps[j])), count + 1
        step = t[i + 1] - t[i]
        vx, vy = (x[i + 1] - x[i]) / step, (y[i + 1] - y[i]) / step
        for axis, (place, speed) in enumerate(((x[i], vx), (y[i], vy))):
            store(equations, (2 * j + axis) * LANES, -speed * load(clock, j * LANES))
            row = equations[j, axis]
            row[0], row[1], row[2], row[_GOAL] = (
                points[0, j],
                points[1, j],
                1,
                place + speed * (points[2, j] - t[i]),
            )
        c = min(max(i + int(moments[j] - t[i] > step / 2), 1), len(t) - 2)
        if step >= LIFT_MS:
            before = max(i - 1, 0)
            cut = allowed.in_lift**2 + allowed.of_bend**2 * (
                (x[i] - x[before]) ** 2 + (y[i] - y[before]) ** 2
            )
        elif t[c + 1] - t[c - 1] < 2 * LIFT_MS:
            cut = allowed.of_bend**2 * (
                (x[c - 1] - 2 * x[c] + x[c + 1]) ** 2 + (y[c - 1] - 2 * y[c] + y[c + 1]) ** 2
            )
        else:
            cut = (allowed.of_bend * step) ** 2 * (vx * vx + vy * vy)
        spreads[0, j] = allowed.floor**2 + (allowed.of_noise * noise) ** 2 + cut
        spreads[1, j] = _WEIGHT_OF_LIFT if step >= LIFT_MS else 1
    return count


@kernel(heap=False, fastmath=True)
def _remove_wobble(equations: Floats, variances: Floats, times: Floats, rate: float) -> None:
    """Leaves of each term what the wobble so far fails to predict, in standard deviations."""
    x = y = x_slope = y_slope = spread(0.0)
    # The state's covariance, less that of a wobble of which nothing is known. Time is in radians.
    vv = vs = ss = 0.0
    last = times[0]
    for j in range(POINTS):
        x_surprise = y_surprise = spread(0.0)
        if variances[j]:
            gap, last = max(rate * (times[j] - last), 0.0), times[j]
            fade = np.exp(-gap)
            a, b, d = fade * (1 + gap), fade * gap, fade * (1 - gap)
            vv, vs, ss = (
                a * a * vv + 2 * a * b * vs + b * b * ss,
                (a * d - b * b) * vs + b * (d * ss - a * vv),
                b * b * vv - 2 * b * d * vs + d * d * ss,
            )
            own = vv + _WOBBLE**2
            share = 1 / (own + variances[j])
            gain, slope_gain, unit = own * share, vs * share, np.sqrt(share)
            vv, vs, ss = vv - gain * own, vs - gain * vs, ss - slope_gain * vs
            x, x_slope = a * x + b * x_slope, d * x_slope - b * x
            y, y_slope = a * y + b * y_slope, d * y_slope - b * y
            x_surprise, y_surprise = (
                load(equations, 2 * j * LANES) - x,
                load(equations, (2 * j + 1) * LANES) - y,
            )
            x, x_slope, x_surprise = (
                x + gain * x_surprise,
                x_slope + slope_gain * x_surprise,
                unit * x_surprise,
            )
            y, y_slope, y_surprise = (
                y + gain * y_surprise,
                y_slope + slope_gain * y_surprise,
                unit * y_surprise,
            )
        store(equations, 2 * j * LANES, x_surprise)
        store(equations, (2 * j + 1) * LANES, y_surprise)


@kernel(heap=False, fastmath=True)
def _fit(equations: Floats, clock_terms: int, duration: float, fitted: Floats) -> None:
    """By least squares, what each term counts in the equations for x and in those for y. The goal counts -1."""
    products = local((2, LANES, LANES), np.float32)
    system, unknowns = (
        local((2 * _MAP + LANES, _MOST_COLUMNS), np.float64),
        local(2 * _MAP + LANES, np.float64),
    )
    terms, count = _CLOCK + clock_terms, 2 * _MAP + clock_terms
    for a in range(0, terms, 2):
        xa = xb = ya = yb = spread(0.0)
        for j in range(POINTS):
            x, y = load(equations, 2 * j * LANES), load(equations, (2 * j + 1) * LANES)
            xa, xb = xa + equations[j, 0, a] * x, xb + equations[j, 0, a + 1] * x
            ya, yb = ya + equations[j, 1, a] * y, yb + equations[j, 1, a + 1] * y
        for at, sums in ((a, xa), (a + 1, xb), (LANES + a, ya), (LANES + a + 1, yb)):
            store(products, at * LANES, sums)
    for a in range(count + 1):
        for b in range(_MOST_COLUMNS):
            system[a, b] = 0
    for axis in range(2):
        for a in range(terms):
            for b in range(terms):
                system[_unknown(axis, a, count), _unknown(axis, b, count)] += products[axis, a, b]
    for a in range(count):
        m = a - 2 * _MAP
        system[a, a] += 1e-2 if m < 0 else 1e-8 if m < 2 else (m / (_CLOCK_WARP * duration)) ** 2
    solve(system, unknowns[:count])
    unknowns[count] = -1
    for axis in range(2):
        for a in range(LANES):
            fitted[axis, a] = unknowns[_unknown(axis, a, count)] if a < terms else 0


@kernel(heap=False)
def _unknown(axis: int, term: int, count: int) -> np.uint64:
    return np.uint64(
        axis * _MAP + term if term < _MAP else count if term == _GOAL else 2 * _MAP + term - _CLOCK
    )


@kernel(heap=False, fastmath=True)
def _combine(rows: Floats, offset: int, pitch: int, weights: Floats, sums: Floats) -> None:
    """For each point, the weighted sum of the first terms in its row."""
    columns = local((LANES, LANES), np.float32)
    for start in range(0, POINTS, LANES):
        for k, column in enumerate(load_transposed(rows, offset + start * pitch, pitch)):
            store(columns, k * LANES, column)
        total = spread(0.0)
        for k in range(len(weights)):
            total = total + weights[k] * load(columns, k * LANES)
        store(sums, start, total)


@kernel(heap=False, fastmath=True)
def _size(equations: Floats, fitted: Floats, terms: int, weights: Floats, most: float) -> float:
    """The mean over the points of what their first `terms` add up to."""
    x, y = local(POINTS, np.float32), local(POINTS, np.float32)
    _combine(equations, 0, 2 * LANES, fitted[0, :terms], x)
    _combine(equations, LANES, 2 * LANES, fitted[1, :terms], y)
    total = count = np.float32(1e-6)
    for j in range(1, POINTS):
        u, v, weight = x[j] - _CARRY * x[j - 1], y[j] - _CARRY * y[j - 1], min(weights[j], weights[j - 1])
        total += weight * min(np.sqrt((u * u + v * v) * np.float32(0.5)), np.float32(most))
        count += weight
    return float(total / count)


@kernel(heap=False, fastmath=True)
def keeps_step(
    x: Floats,
    y: Floats,
    t: Floats,
    points: Floats,
    moments: Floats,
    noise: float,
    allowed: Allowance,
    share: float,
) -> bool:
    """Whether the fit leaves less than that `share` of the limit. `moments` guess when the pen was at each point."""
    clock, equations = local((POINTS, LANES), np.float32), local((POINTS, 2, LANES), np.float32)
    spreads, fitted = local((2, POINTS), np.float32), local((2, LANES), np.float32)
    refitted = local(POINTS, np.float32)
    _legendre(points[2], allowed.clock_terms, clock)
    rate = allowed.rate * (_USUAL_MS / t[-1]) ** allowed.slowing
    for hopeless in _HOPELESS:
        if _linearise((x, y, t), points, clock, moments, noise, allowed, equations, spreads) < POINTS // 2:
            return False
        _remove_wobble(equations, spreads[0], points[2], rate)
        _fit(equations, allowed.clock_terms, t[-1], fitted)
        left = _size(equations, fitted, LANES, spreads[1], _OUTLIER)
        # A smooth, slow hand differs from itself by little more than a wobble, so it must leave less.
        away = left / (share * allowed.limit * np.sqrt(_size(equations, fitted, _MAP, spreads[1], 1e9)))
        if away < 1:
            longest, shortest = scales((fitted[0, 0], fitted[1, 0], fitted[0, 1], fitted[1, 1]))
            return _LEAST_SCALE < longest < _MOST_STRETCH * shortest
        if away > hopeless:
            return False
        _combine(clock, 0, LANES, fitted[0], refitted)
        for j in range(POINTS):
            refitted[j] += points[2, j]
        moments = refitted
    return False
