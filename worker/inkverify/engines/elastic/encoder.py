"""The learned time functions: a few dilated convolutions, run without a machine-learning library.

Motion and pressure go through separate networks, so that a signature encoded once can be compared with
pressure or without. `inkverify.lab.training.network` is the same arithmetic in JAX.
"""

from collections.abc import Mapping
from itertools import accumulate
from math import prod

import numpy as np

from inkverify.engines.elastic.dtw import Floats, aligned
from inkverify.engines.elastic.frames import MOTION, PRESSURE
from inkverify.ink.intrinsics import LANES, greatest, load, local, spread, store
from inkverify.ink.jit import kernel

# An encoded frame: learned functions of motion, then of pressure, then two figures that are averaged over the
# signature: how much it looks like a forgery as a probe, and how strict to be with it as a reference.
MOTION_END, PRESSURE_END = 8, 12
SUSPICION, STRICTNESS = 12, 13

DILATION = 2
_HIDDEN, _PRESSURE_HIDDEN = 3 * LANES, LANES
# Frames that are worked on together, and the blank ones before the first.
_BLOCK, _MARGIN = 16, DILATION

# Convolutions are [tap, input, output].
SHAPES = {
    "first": (3, MOTION, _HIDDEN),
    "first_bias": (_HIDDEN,),
    "second": (3, _HIDDEN, _HIDDEN),
    "second_bias": (_HIDDEN,),
    "out": (1, _HIDDEN, LANES),
    "skip": (1, MOTION, LANES),
    "pressure": (3, PRESSURE, _PRESSURE_HIDDEN),
    "pressure_bias": (_PRESSURE_HIDDEN,),
    "pressure_out": (3, _PRESSURE_HIDDEN, LANES),
}

# Nearly all the work is in `first` and `second`. Winograd's F(4, 3) halves it: four frames of a convolution with three
# taps take six products instead of twelve, once the taps are mixed by this matrix and the frames by their own.
_MIX = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_MIXED = ("first", "second")
# Where each array begins in the one that kernels take.
_FIRST, _FIRST_BIAS, _SECOND, _SECOND_BIAS, _OUT, _SKIP, _FELT, _FELT_BIAS, _FELT_OUT, _SIZE = accumulate(
    (prod(shape) * (2 if name in _MIXED else 1) for name, shape in SHAPES.items()), initial=0
)


def as_weights(arrays: Mapping[str, Floats]) -> Floats:
    weights = aligned(_SIZE)
    parts = [np.tensordot(_MIX, arrays[name], 1) if name in _MIXED else arrays[name] for name in SHAPES]
    weights[:] = np.concatenate(parts, axis=None)
    return weights


@kernel(heap=False)
def _clear(rows: Floats, start: int, stop: int) -> None:
    for at in range(start, stop, LANES):
        store(rows, at, 0.0)


@kernel(heap=False)
def _pad(values: Floats, padded: Floats) -> None:
    start = _MARGIN * values.shape[1]
    _clear(padded, 0, start)
    _clear(padded, (start + values.size) // LANES * LANES, len(padded))
    source, target = values.flat, padded[start:]
    for at in range(values.size):
        target[at] = source[at]


@kernel(heap=False)
def _convolve(
    source: Floats, inputs: int, frames: int, weights: Floats, taps: int, dilation: int, target: Floats
) -> None:
    """Adds to the sixteen channels of `target`. Eight frames share each load of weights."""
    for frame in range(_MARGIN, _MARGIN + frames, 8):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0.0)
        for tap in range(taps):
            start = (frame + (tap - taps // 2) * dilation) * inputs
            for i in range(inputs):
                w, at, on = load(weights, (tap * inputs + i) * LANES), np.uint64(start + i), np.uint64(inputs)
                s0, at = s0 + source[at] * w, at + on
                s1, at = s1 + source[at] * w, at + on
                s2, at = s2 + source[at] * w, at + on
                s3, at = s3 + source[at] * w, at + on
                s4, at = s4 + source[at] * w, at + on
                s5, at = s5 + source[at] * w, at + on
                s6, at = s6 + source[at] * w, at + on
                s7 = s7 + source[at] * w
        for k, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
            store(target, (frame + k) * LANES, load(target, (frame + k) * LANES) + total)


@kernel(heap=False)
def _multiply(rows: Floats, inputs: int, weights: Floats) -> None:
    """Four rows, in place, by a matrix. Twelve sums share seven loads."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = spread(0.0)
    for i in range(inputs):
        a, b, c = (
            load(weights, i * _HIDDEN),
            load(weights, i * _HIDDEN + LANES),
            load(weights, i * _HIDDEN + 2 * LANES),
        )
        a0, b0, c0 = a0 + rows[0, i] * a, b0 + rows[0, i] * b, c0 + rows[0, i] * c
        a1, b1, c1 = a1 + rows[1, i] * a, b1 + rows[1, i] * b, c1 + rows[1, i] * c
        a2, b2, c2 = a2 + rows[2, i] * a, b2 + rows[2, i] * b, c2 + rows[2, i] * c
        a3, b3, c3 = a3 + rows[3, i] * a, b3 + rows[3, i] * b, c3 + rows[3, i] * c
    for k, total in enumerate((a0, b0, c0, a1, b1, c1, a2, b2, c2, a3, b3, c3)):
        store(rows, k * LANES, total)


@kernel(heap=False)
def _hidden_layer(
    source: Floats, inputs: int, frames: int, weights: Floats, bias: Floats, dilation: int, target: Floats
) -> None:
    """A rectified convolution to `_HIDDEN` channels. A block is four tiles, each of four frames `dilation` apart."""
    mixed, apart = local((6, 4, _HIDDEN), np.float32), 4 * _HIDDEN
    firsts = (0, 4, 8, 12) if dilation == 1 else (0, 1, 8, 9)
    for block in range(_MARGIN, _MARGIN + frames, _BLOCK):
        for tile in range(4):
            for channel in range(0, inputs, LANES):
                at, on = (block + firsts[tile]) * inputs + channel, dilation * inputs
                a, b, c = load(source, at - on), load(source, at), load(source, at + on)
                d, e, f = load(source, at + 2 * on), load(source, at + 3 * on), load(source, at + 4 * on)
                p, q, r, s = e - 4 * c, d - 4 * b, e - c, 2 * (d - b)
                for k, value in enumerate((4 * a - 5 * c + e, p + q, p - q, r + s, r - s, 4 * b - 5 * d + f)):
                    store(mixed, k * apart + tile * _HIDDEN + channel, value)
        for k in range(6):
            _multiply(mixed[k], inputs, weights[k * inputs * _HIDDEN :])
        for tile in range(4):
            for channel in range(0, _HIDDEN, LANES):
                at = tile * _HIDDEN + channel
                a, b, c = (
                    load(mixed, at),
                    load(mixed, at + apart) + load(bias, channel),
                    load(mixed, at + 2 * apart),
                )
                d, e, f = (
                    load(mixed, at + 3 * apart),
                    load(mixed, at + 4 * apart),
                    load(mixed, at + 5 * apart),
                )
                p, q, r, s = b + c, b - c, d + e, d - e
                for k, value in enumerate((a + p + r, q + 2 * s, p + 4 * r, q + 8 * s + f)):
                    frame = block + firsts[tile] + k * dilation
                    store(target, frame * _HIDDEN + channel, greatest(value, 0.0))
    _clear(target, 0, _MARGIN * _HIDDEN)
    _clear(target, (_MARGIN + frames) * _HIDDEN, len(target))


@kernel(heap=False)
def _run(motion: Floats, pressure: Floats, weights: Floats, room: Floats, encoded: Floats) -> None:
    n, rows = len(motion), len(encoded) // LANES
    padded, first, hidden = (
        room[: rows * _HIDDEN],
        room[rows * _HIDDEN : 2 * rows * _HIDDEN],
        room[2 * rows * _HIDDEN :],
    )
    _clear(encoded, 0, len(encoded))
    _pad(motion, padded[: rows * 2 * LANES])
    _hidden_layer(padded, MOTION, n, weights[_FIRST:], weights[_FIRST_BIAS:], 1, first)
    _hidden_layer(first, _HIDDEN, n, weights[_SECOND:], weights[_SECOND_BIAS:], DILATION, hidden)
    for at in range(0, len(hidden), LANES):
        store(hidden, at, load(hidden, at) + load(first, at))
    _convolve(hidden, _HIDDEN, n, weights[_OUT:], 1, 1, encoded)
    _convolve(padded, MOTION, n, weights[_SKIP:], 1, 1, encoded)

    felt, start, stop = first[: rows * LANES], _MARGIN * LANES, (_MARGIN + n) * LANES
    _pad(pressure, padded[: rows * LANES])
    _clear(felt, 0, len(felt))
    _convolve(padded, PRESSURE, n, weights[_FELT:], 3, 1, felt)
    for at in range(start, stop, LANES):
        store(felt, at, greatest(load(felt, at) + load(weights, _FELT_BIAS), 0.0))
    _clear(felt, stop, len(felt))
    _convolve(felt, _PRESSURE_HIDDEN, n, weights[_FELT_OUT:], 3, DILATION, encoded)


@kernel()
def encode(motion: Floats, pressure: Floats, weights: Floats) -> Floats:
    """A vector of sixteen for each frame."""
    rows = len(motion) + _BLOCK + 2 * _MARGIN
    encoded = aligned(rows * LANES)
    _run(motion, pressure, weights, aligned(3 * rows * _HIDDEN), encoded)
    return encoded.reshape(rows, LANES)[_MARGIN : _MARGIN + len(motion)]
