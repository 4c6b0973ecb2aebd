from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inkverify.engines.elastic.encoder import (
    DILATION,
    MOTION_END,
    SHAPES,
    STRICTNESS,
    SUSPICION,
    as_weights,
    encode,
)
from inkverify.engines.elastic.frames import MOTION, PRESSURE
from inkverify.engines.model_file import read_model


def inputs(frames, seed=0):
    rng = np.random.default_rng([frames, seed])
    return [rng.standard_normal((frames, width), np.float32) for width in (MOTION, PRESSURE)]


def slow_convolve(frames, weights, dilation):
    out = np.zeros((len(frames), weights.shape[2]))
    for i, tap in np.ndindex(len(frames), 3):
        if 0 <= (source := i + (tap - 1) * dilation) < len(frames):
            out[i] += frames[source] @ weights[tap]
    return out


@given(st.integers(1, 40))
def test_the_kernel_equals_the_obvious_network(frames):
    rng = np.random.default_rng(frames)
    w = SimpleNamespace(**{name: rng.normal(0, 0.2, shape) for name, shape in SHAPES.items()})
    motion, pressure = inputs(frames)
    hidden = np.maximum(slow_convolve(motion, w.first, 1) + w.first_bias, 0)
    hidden += np.maximum(slow_convolve(hidden, w.second, DILATION) + w.second_bias, 0)
    felt = np.maximum(slow_convolve(pressure, w.pressure, 1) + w.pressure_bias, 0)
    expected = hidden @ w.out[0] + motion @ w.skip[0] + slow_convolve(felt, w.pressure_out, DILATION)
    np.testing.assert_allclose(encode(motion, pressure, as_weights(vars(w))), expected, atol=1e-4)


def test_pressure_does_not_reach_what_is_compared_without_it():
    weights, (motion, pressure) = as_weights(read_model("elastic").arrays), inputs(30)
    one, other = encode(motion, pressure, weights), encode(motion, inputs(30, 1)[1], weights)
    blind = [*range(MOTION_END), SUSPICION, STRICTNESS]
    assert (one[:, blind] == other[:, blind]).all()
    assert (one != other).any()
