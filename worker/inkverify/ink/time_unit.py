"""The unit of a signature's time stamps. Files, packets and the Python call all have it settled here."""

import re

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.samples import Samples

# Milliseconds in each unit, by the words that name it.
UNITS = {
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1.0),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1e3),
    **dict.fromkeys(("us", "\N{GREEK SMALL LETTER MU}s", "usec", "micros", "microseconds"), 1e-3),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1e-6),
}
# Pads sample 4 to 4,000 times a second, so the step between stamps shows their unit: (least step, unit).
# The units are seconds, milliseconds, microseconds, the 100 ns ticks of Windows, and nanoseconds.
_BY_STEP = ((2.5e8, None), (4e5, 1e-6), (4e4, 1e-4), (250, 1e-3), (0.25, 1.0), (2.5e-4, 1e3))
# Smaller steps are milliseconds at over 550 Hz, or hundredths of a second at over 55 Hz.
_LONGEST_TICK_STEP = 1.8
_TICK_MS = 10.0
# Just above any genuine signature's, because more pads count hundredths than sample that fast.
_TICK_AGITATION = 0.7
_LONGEST_BURST = 20
_LEAST_STEP_MS, _LEAST_PLAIN_STEP_MS, _LONGEST_STEP_MS = 0.25, 3.5, 250


def parse_unit(text: str) -> float:
    """Milliseconds in a unit such as `s`, `10ms` or, for a count of samples, `200Hz`."""
    found = re.fullmatch(r"(\d{1,6}(?:\.\d{1,9})?)? ?(\w+)", text.strip().casefold())
    if found and (count := float(found[1] or 1)):
        if found[2] in UNITS:
            return count * UNITS[found[2]]
        if found[2] == "hz" and found[1]:
            return 1000 / count
    raise ValueError(
        f"{text!r} is no unit of time: write s, ms, us, ns, a tick like 10ms, or a rate like 200Hz"
    )


def unit_of(samples: Samples, stated: float | None = None) -> float | None:
    """Milliseconds in one unit of `samples.t`, or None for stamps that only count the samples.

    Stamps that show no unit are left as milliseconds, for cleaning to repair or to disbelieve. A unit that the
    user has `stated` holds, unless it gives a rate that no pad has or stretches stamps that are plainly
    milliseconds: it may be meant for another file.
    """
    t = samples.t
    if t is None or (stated is None and _plainly_milliseconds(t)):
        return 1.0
    with np.errstate(all="ignore"):
        steps = np.diff(t)
        step = usual_step(np.delete(steps, samples.starts[1:] - 1))
    if stated is not None and _LEAST_STEP_MS <= step * stated < _LONGEST_STEP_MS:
        plain = _LEAST_PLAIN_STEP_MS <= step < _LONGEST_STEP_MS
        if not plain or (stated < 1 and step * stated >= _LEAST_PLAIN_STEP_MS):
            return stated
    if (
        (steps == 1).any()
        and ((steps == 1) | (steps <= 0)).all()
        and (steps == 0).sum() < len(samples.starts)
    ):
        return None
    unit = next((unit for least, unit in _BY_STEP if step >= least), None) or 1.0
    if unit == 1 and _LEAST_STEP_MS <= step <= _LONGEST_TICK_STEP:
        # Numba is slow to import, and reading a file seldom needs it.
        from inkverify.ink.tempo import movement

        if movement(samples.x, samples.y, t, samples.starts.astype(np.int32))[0] > _TICK_AGITATION:
            return _TICK_MS
    return unit


def _plainly_milliseconds(t: NDArray[np.float64]) -> bool:
    """A look at five steps, which spares nearly every capture the rest."""
    plain, stride, stamps = 0, len(t) // 5 + 1, t.data
    for i in range(stride // 2, len(t) - 1, stride):
        plain += _LEAST_PLAIN_STEP_MS <= stamps[i + 1] - stamps[i] < _LONGEST_STEP_MS
    return plain >= 4


def usual_step(steps: NDArray[np.float64]) -> float:
    """The median of running means, which neither bursts of stamps nor a few wild ones move."""
    if not len(steps):
        return 0.0
    width = min(len(steps) // 4 + 1, _LONGEST_BURST)
    return float(np.median(np.convolve(steps, np.ones(width), "valid"))) / width
