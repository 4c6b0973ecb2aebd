"""The encoder in JAX, and its training."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from inkverify.engines.elastic.dtw import Floats
from inkverify.engines.elastic.encoder import (
    DILATION,
    MOTION_END,
    PRESSURE_END,
    SHAPES,
    STRICTNESS,
    SUSPICION,
)
from inkverify.ink.intrinsics import LANES
from inkverify.lab.training.batches import batches
from inkverify.lab.training.loss import loss_gradient
from inkverify.lab.training.trials import Hand

Weights = Mapping[str, Any]  # by their names in `SHAPES`

# Chosen on held-out signers of SVC2004 Task 2.
_RATE, _DECAY = 4e-3, 0.15
_GAINS = {"first": 1.4, "second": 0.7, "out": 0.2, "skip": 0.2, "pressure": 1.4, "pressure_out": 0.2}
# A model that is trained further should stay near what many more signers taught it.
_FURTHER_RATE = 3e-4

# How fast each output may learn. The zeros keep pressure out of the functions that are compared without it.
_LANE = np.arange(LANES)
_REACH = {
    "out": (_LANE < MOTION_END) + 0.1 * np.isin(_LANE, (SUSPICION, STRICTNESS)),
    "skip": (_LANE < MOTION_END) * 1.0,
    "pressure_out": ((_LANE >= MOTION_END) & (_LANE < PRESSURE_END)) * 1.0,
}


def _convolve(frames: Any, weights: Any, dilation: int) -> Any:
    padded = jnp.pad(frames, ((dilation, dilation), (0, 0)))
    taps = jnp.concatenate([padded[: -2 * dilation], frames, padded[2 * dilation :]], axis=1)
    return taps @ weights.reshape(-1, weights.shape[2])


def forward(w: Weights, motion: Any, pressure: Any, inside: Any) -> Any:
    hidden = jax.nn.relu(_convolve(motion, w["first"], 1) + w["first_bias"]) * inside
    hidden += jax.nn.relu(_convolve(hidden, w["second"], DILATION) + w["second_bias"]) * inside
    felt = jax.nn.relu(_convolve(pressure, w["pressure"], 1) + w["pressure_bias"]) * inside
    return hidden @ w["out"][0] + motion @ w["skip"][0] + _convolve(felt, w["pressure_out"], DILATION)


def initial_arrays(rng: np.random.Generator) -> dict[str, Floats]:
    def drawn(name: str, shape: tuple[int, ...]) -> Floats:
        scale = _GAINS.get(name, 0) / np.sqrt(np.prod(shape[:-1])) * _REACH.get(name, 1)
        return np.array(rng.standard_normal(shape) * scale, np.float32)

    return {name: drawn(name, shape) for name, shape in SHAPES.items()}


def _with_pullback(weights: Weights, *inputs: Floats) -> Any:
    return jax.vjp(lambda w: forward(w, *inputs), weights)


# Not as a decorator, which mypy refuses where JAX is not installed.
_encode = jax.jit(_with_pullback)


@cache
def _optimiser(rate: float, steps: int) -> tuple[Any, Any]:
    """Cached, so that all folds share one compiled step."""
    reach = {name: np.asarray(_REACH.get(name, 1), np.float32) for name in SHAPES}
    optimiser = optax.chain(
        optax.clip_by_global_norm(3.0),
        optax.scale_by_adam(),
        optax.stateless(lambda updates, _: jax.tree.map(jnp.multiply, updates, reach)),
        optax.add_decayed_weights(_DECAY),
        optax.scale_by_learning_rate(
            optax.warmup_cosine_decay_schedule(0, rate, steps // 20, steps, rate / 50)
        ),
    )

    def step(weights: Weights, state: Any, backward: Any, gradient: Floats) -> Any:
        updates, state = optimiser.update(backward(gradient)[0], state, weights)
        return optax.apply_updates(weights, updates), state

    return optimiser.init, jax.jit(step)


def train_encoder(
    hands: Sequence[Hand],
    start: Mapping[str, Floats] | None,
    steps: int,
    seed: Sequence[int],
    progress: Callable[[], object],
    imitations: bool = True,
) -> dict[str, Floats]:
    """From nothing, or further from the arrays of `start`. `progress` is called after each step."""
    rng = np.random.default_rng(seed)
    arrays = start or initial_arrays(rng)
    weights = {name: arrays[name] for name in SHAPES}
    begin, step = _optimiser(_FURTHER_RATE if start else _RATE, steps)
    state = begin(weights)
    for batch in islice(batches(hands, rng, imitations), steps):
        encoded, backward = _encode(weights, batch.motion, batch.pressure, batch.inside)
        weights, state = step(weights, state, backward, loss_gradient(np.array(encoded), batch))
        progress()
    return {name: np.array(array) for name, array in weights.items()}
