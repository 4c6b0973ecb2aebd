"""Repairing time stamps.

A pad samples at a steady rate, and its host stamps the samples when it gets round to them. Uneven stamps may
therefore be noise, or true where points were left out. All work is on steps, the time to each sample from the
one before, so that one bad stamp or a clock that was set back spoils nothing after it.
"""

import numpy as np

from inkverify.ink.intrinsics import local
from inkverify.ink.jit import kernel
from inkverify.ink.outliers import Column, Flags

# Near the median pause between strokes in SVC2004 and SigComp.
NOMINAL_PAUSE_MS = 150.0
_LONGEST_TICK_MS = 250
# Stamps that are closer than this are not in milliseconds, or do not move within a stroke.
_SHORTEST_PERIOD_MS = 0.1
# Made-up time moves at about the mean speed of SVC2004, in sizes of the signature a millisecond.
_NOMINAL_SPEED = 0.0025
# At least this long, so that the grid keeps the detail of a wide, flat signature.
_SHORTEST_MADE_UP_MS = 1_500.0
_LONGEST_MADE_UP_MS = 20_000.0


@kernel(heap=False)
def _rate(steps: Column, first: Flags) -> tuple[float, float]:
    """The time between samples, and the longest step that is not a pause. Bursts set these far apart."""
    spent, rest = local(_LONGEST_TICK_MS + 1, np.float64), 0.0
    for tick in range(len(spent)):
        spent[tick] = 0
    for i in range(len(steps)):
        if not first[i] and 0 < steps[i] <= _LONGEST_TICK_MS:
            spent[int(np.ceil(steps[i]))] += steps[i]
            rest += steps[i] / 2
    tick = 0
    while rest > 0:
        tick += 1
        rest -= spent[tick]
    longest = 2.5 * tick
    total, count = 0.0, 0
    for i in range(len(steps)):
        if not first[i] and abs(steps[i]) <= longest:
            total += steps[i]
            count += 1
    return total / max(count, 1), longest


@kernel(heap=False)
def _is_noisy(steps: Column, lengths: Column, first: Flags, period: float, longest: float) -> bool:
    """Whether late stamps are made up for by early ones, and the pen moves more smoothly without either."""
    variance = covariance = rough_as_stamped = rough_if_steady = 0.0
    pairs = hurried = 0
    for i in range(2, len(steps)):
        a, b = steps[i - 1], steps[i]
        if first[i - 1] or first[i] or max(abs(a), abs(b)) > longest:
            continue
        pairs += 1
        hurried += b < 0.25 * period
        variance += (b - period) ** 2
        covariance += (a - period) * (b - period)
        a, b = max(a, 0.01), max(b, 0.01)
        rough_as_stamped += abs(lengths[i - 1] * b - lengths[i] * a) / (a + b)
        rough_if_steady += abs(lengths[i - 1] - lengths[i]) / 2
    # Independent errors in the stamps give neighbouring steps a correlation of -0.5, and points
    # left out while the pen is slow a positive one. Finger-app's is near -0.15.
    return (covariance < -0.05 * variance or hurried > 0.2 * pairs) and rough_if_steady < rough_as_stamped


@kernel(heap=False)
def _lengthen(steps: Column, first: Flags, period: float, start: int, stop: int) -> None:
    """Give a run of steps their period, and take the time back from a long step after or before it."""
    owed = 0.0
    for i in range(start, stop):
        owed += period - steps[i]
        steps[i] = NOMINAL_PAUSE_MS if first[i] and steps[i] < -2 * period else period
    for i in (stop, start - 1):
        if 0 < i < len(steps) and steps[i] > 1.25 * period:
            steps[i], owed = max(steps[i] - owed, period), max(owed - (steps[i] - period), 0.0)


@kernel()
def _steady(steps: Column, t: Column, first: Flags, period: float, longest: float) -> None:
    """Lay each unbroken run of samples on the line that fits its stamps best, with one slope for all runs."""
    n = len(t)
    edges, middles, runs = np.zeros(n + 1, np.int64), np.zeros(n), 0
    rise = spread = 0.0
    for i in range(1, n + 1):
        if i == n or first[i] or abs(t[i] - t[i - 1]) > longest:
            start = edges[runs]
            for j in range(start, i):
                place = j - (start + i - 1) / 2
                middles[runs] += t[j] / (i - start)
                rise, spread = rise + place * (t[j] - t[start]), spread + place * place
            runs += 1
            edges[runs] = i
    slope = rise / spread if abs(rise - period * spread) < 0.5 * period * spread else period
    for k in range(runs):
        start, stop = edges[k], edges[k + 1]
        steps[start + 1 : stop] = slope
        if k:
            pause = middles[k] - middles[k - 1] - slope * ((stop - edges[k - 1]) / 2 - 1)
            # Otherwise the clock was set between the runs, and the repaired step stands.
            if abs(pause - steps[start]) <= longest:
                steps[start] = max(pause, slope)


@kernel()
def repaired_steps(t: Column, lengths: Column, first: Flags) -> tuple[Column, bool]:
    """Positive steps, and whether the stamps say anything about the pen's speed."""
    n = len(t)
    steps = np.zeros(n)
    for i in range(1, n):
        steps[i] = t[i] - t[i - 1]
    period, longest = _rate(steps, first)
    usable = period >= _SHORTEST_PERIOD_MS
    period = max(period, _SHORTEST_PERIOD_MS)
    noisy = _is_noisy(steps, lengths, first, period, longest)
    shortest = min(0.4 * period, 3.0)
    run = 1
    for i in range(1, n + 1):
        if i == n or steps[i] >= shortest:
            if run < i:
                _lengthen(steps, first, period, run, i)
            run = i + 1
    if noisy:
        _steady(steps, t, first, period, longest)
    return steps, usable


@kernel()
def made_up_steps(lengths: Column, first: Flags, size: float) -> Column:
    """Steps at constant speed, for a capture without timing."""
    length = lengths.sum()
    speed = length / min(max(length / (_NOMINAL_SPEED * size), _SHORTEST_MADE_UP_MS), _LONGEST_MADE_UP_MS)
    steps = np.zeros(len(first))
    for i in range(1, len(first)):
        steps[i] = NOMINAL_PAUSE_MS if first[i] else max(lengths[i] / speed, 1e-3)
    return steps
