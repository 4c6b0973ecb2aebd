"""Time functions: a signature on a regular grid, with pen lifts bridged, whatever its size."""

import numpy as np
from numpy.typing import NDArray

from inkverify.engines.elastic.dtw import Floats
from inkverify.ink.arc_length import locate
from inkverify.ink.intrinsics import LANES, load_transposed, local, slide, store
from inkverify.ink.jit import kernel
from inkverify.ink.signature import Signature

# The frame period and the handling of lifts were chosen on held-out signers of SVC2004 Task 2.
FRAME_MS = 20.0
# A longer pause counts by its logarithm: how long the pen hovers varies too much to be compared.
_LIFT_MS = 80.0
_LANDING_MS = 15.0
# Chosen on SUSIG Blind. Where more of the ink has no pressure, the pad is more likely just slow to feel it.
_HOVER_SAMPLES, _MOST_HOVER = 3, 0.4
_MIN_FRAMES = 4
# A longer signature is sampled more coarsely, which bounds the cost of comparing it.
MAX_FRAMES = 400
_MOST_INSTANTS = 2 * MAX_FRAMES

# A frame holds two instants, and each instant has these functions.
VX, VY, SPEED, COS, SIN, X, Y, LIFTED, SURGE, TURN, BEND = range(11)
FORCE, FORCE_CHANGE, FORCE_LIFTED, FORCE_SPEED = range(4)
MOTION = 2 * (BEND + 1)
PRESSURE = 2 * (FORCE_SPEED + 1)
_FORCES = MOTION // 2

_TINY = np.float32(1e-6)

Ink = tuple[Floats, Floats, Floats, Floats, NDArray[np.int32]]


def columns(signature: Signature) -> Ink:
    """As kernels take it: absent pressure is an empty array."""
    x = signature.x
    return x, signature.y, signature.t, x[:0] if signature.p is None else signature.p, signature.starts


@kernel(heap=False)
def _find_hovering(p: Floats, hovering: NDArray[np.bool_]) -> int:
    """Some pads go on reporting a pen that has left them, without ending the stroke: a run of no pressure."""
    run = count = 0
    for i in range(len(p)):
        run = run + 1 if p[i] == 0 else 0
        if run >= _HOVER_SAMPLES:
            count += _HOVER_SAMPLES if run == _HOVER_SAMPLES else 1
            hovering[i + 1 - _HOVER_SAMPLES : i + 1] = True
    return count


@kernel(heap=False, fastmath=True)
def _sample(
    x: Floats,
    y: Floats,
    t: Floats,
    p: Floats,
    lifted: NDArray[np.bool_],
    clock: NDArray[np.float64],
    trace: Floats,
) -> None:
    before, period = local(_MOST_INSTANTS, np.uint32)[: trace.shape[1]], clock[-1] / (trace.shape[1] - 1)
    locate(clock, 0.0, period, before)
    on = np.uint32(len(x) > 1)
    for k in range(len(before)):
        i, j = before[k], before[k] + on
        span = np.float32(clock[j] - clock[i]) + _TINY
        part, contact = np.float32(k * period - clock[i]) / span, np.float32(1)
        if lifted[j]:
            contact = np.float32(max(0.0, 1 - float(np.minimum(part, 1 - part) * span) / _LANDING_MS))
        trace[0, k], trace[1, k] = x[i] + part * (x[j] - x[i]), y[i] + part * (y[j] - y[i])
        trace[2, k] = (p[i] + part * (p[j] - p[i])) * contact if len(p) else np.float32(0)
        trace[3, k], trace[4, k] = contact, t[i] + part * (t[j] - t[i])


@kernel(fastmath=True)
def trace_of(x: Floats, y: Floats, t: Floats, p: Floats, starts: NDArray[np.int32]) -> Floats:
    """Rows of x, y, pressure, contact (0 to 1) and real time, at two instants a frame."""
    lifted, hovering = np.zeros(len(x), np.bool_), np.zeros(len(p), np.bool_)
    for start in starts:
        lifted[start] = True
    if 0 < _find_hovering(p, hovering) < _MOST_HOVER * len(x):
        lifted[1:] |= hovering[:-1]
        x, y, t, p, lifted = x[~hovering], y[~hovering], t[~hovering], p[~hovering], lifted[~hovering]
    clock = np.empty(len(x))
    clock[0] = now = 0.0
    for i in range(1, len(x)):
        step = np.float64(t[i] - t[i - 1])
        if lifted[i] and step > _LIFT_MS:
            step = _LIFT_MS * (1 + 0.5 * np.log(step / _LIFT_MS))
        clock[i] = now = now + step
    trace = np.empty((5, 2 * min(max(round(now / FRAME_MS), _MIN_FRAMES), MAX_FRAMES)), np.float32)
    _sample(x, y, t, p, lifted, clock, trace)
    return trace


@kernel(heap=False, fastmath=True)
def _mean(a: Floats, b: Floats | None, contact: Floats) -> np.float32:
    """Of `a`, or of its product with `b`, while the pen is down."""
    total, weight = np.float32(0), _TINY
    for k in range(len(contact)):
        total += a[k] * contact[k] if b is None else a[k] * b[k] * contact[k]
        weight += contact[k]
    return total / weight


@kernel(heap=False, fastmath=True)
def _change(values: Floats, change: Floats) -> None:
    for k in range(len(values) - 2):
        change[k + 1] = values[k + 2] - values[k]
    change[0], change[len(values) - 1] = 2 * (values[1] - values[0]), 2 * (values[-1] - values[-2])


@kernel(heap=False, fastmath=True)
def _functions(trace: Floats, rows: Floats) -> None:
    """A row for each function of motion, and then of pressure. The factors bring each near unit variance."""
    f, n = np.float32, trace.shape[1]
    p, contact = trace[2], trace[3]
    x, y, vx, vy, speed, quick = rows[X], rows[Y], rows[VX], rows[VY], rows[SPEED], rows[LANES - 1]
    cos, sin, force_change = rows[COS], rows[SIN], rows[_FORCES + FORCE_CHANGE]
    down = _mean(contact, contact, contact) + _TINY
    left, top = _mean(trace[0], contact, contact) / down, _mean(trace[1], contact, contact) / down
    for k in range(n):
        x[k], y[k] = trace[0, k] - left, trace[1, k] - top
    _change(x[:n], vx)
    _change(y[:n], vy)
    _change(p, force_change)
    for k in range(n):
        speed[k] = np.sqrt(vx[k] * vx[k] + vy[k] * vy[k])
    pace, force = _mean(speed, None, contact) + _TINY, _mean(p, None, contact) + _TINY
    wide, tall = _mean(x, x, contact), _mean(y, y, contact)
    width, height = f(np.sqrt(wide + 0.02 * tall) + 1e-3), f(np.sqrt(tall + 0.02 * wide) + 1e-3)

    for k in range(n):
        # Roots keep a flourish from outweighing the rest. Direction fades out where the pen all but stands.
        quick[k] = np.sqrt(min(speed[k] / pace, f(25)))
        damping = np.sqrt(quick[k] * quick[k] + f(0.3)) / (speed[k] + f(0.3) * pace)
        heading = f(1.4) / (speed[k] + f(0.1) * pace)
        cos[k], sin[k], vx[k], vy[k] = vx[k] * heading, vy[k] * heading, vx[k] * damping, vy[k] * damping
        x[k], y[k] = x[k] / width, y[k] / height
        speed[k] = rows[_FORCES + FORCE_SPEED, k] = f(2.5) * (quick[k] - f(0.9))
    for k in range(n):
        rows[LIFTED, k] = rows[_FORCES + FORCE_LIFTED, k] = f(2) - f(2) * contact[k]
        rows[_FORCES + FORCE, k] = min(p[k] * (f(3) / force) - f(3) * contact[k], f(9))
        force_change[k] = min(max(force_change[k] * (f(2) / force), f(-9)), f(9))
    # From the instant before to the one after, or at either end to the only neighbour.
    for start, stop, back, on in ((0, 1, 0, 1), (1, n - 1, 1, 1), (n - 1, n, 1, 0)):
        for k in range(np.uint64(start), np.uint64(stop)):
            a, b = k - np.uint64(back), k + np.uint64(on)
            turn = f(1.2) * (cos[a] * sin[b] - sin[a] * cos[b])
            rows[SURGE, k], rows[TURN, k], rows[BEND, k] = (
                f(3) * (quick[b] - quick[a]),
                turn,
                abs(turn) - f(0.5),
            )


@kernel()
def time_functions(trace: Floats) -> tuple[Floats, Floats]:
    """Frames of motion and of pressure."""
    rows, instants = local((LANES, _MOST_INSTANTS), np.float32), trace.shape[1]
    _functions(trace, rows)
    # Each store spills into the next instant, which then overwrites it.
    room = instants // 2 + LANES
    motion, pressure = np.empty((room, MOTION), np.float32), np.empty((room, PRESSURE), np.float32)
    for start in range(0, instants, LANES):
        for k, instant in enumerate(load_transposed(rows, start, _MOST_INSTANTS)):
            store(motion, (start + k) * (MOTION // 2), instant)
            store(pressure, (start + k) * (PRESSURE // 2), slide(instant, instant, _FORCES))
    return motion[: instants // 2], pressure[: instants // 2]
