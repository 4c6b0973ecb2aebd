"""The encoder's loss, and its gradient by the encoded frames. The warping path counts as fixed."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from inkverify.engines.elastic.comparison import find_path, learned, share, split_distance
from inkverify.engines.elastic.dtw import Floats, Path, as_rows
from inkverify.engines.elastic.encoder import STRICTNESS, SUSPICION
from inkverify.ink.intrinsics import LANES, load, store
from inkverify.ink.jit import kernel
from inkverify.lab.protocol import Kind
from inkverify.lab.training.batches import KIND, PRESSED, PROBE, REFERENCE, Batch

# In log distance, and chosen on held-out signers of SVC2004 Task 2. A sharp loss, which attends only to the
# pairs near the line, did better than a soft one.
_SOFTNESS, _MARGIN, _RANDOM_MARGIN = 0.05, 0.1, 0.35
_THRESHOLD_SHARE = 0.3
# Pressure adds functions, and so distance.
_WITH_PRESSURE = 0.1


@kernel(fastmath=True)
def distances(
    encoded: Floats, spans: NDArray[np.int64], pairs: NDArray[np.int64]
) -> tuple[NDArray[np.float64], list[tuple[Path, Floats]]]:
    """Each pair's distance as the engine finds it, and its path with the gaps along it."""
    rows = [as_rows(encoded[spans[i, 0] : spans[i, 1]]) for i in range(len(spans))]
    found, paths = np.empty(len(pairs)), []
    for k in range(len(pairs)):
        a, b, channels = pairs[k, PROBE], pairs[k, REFERENCE], learned(pairs[k, PRESSED] > 0)
        probe, reference = encoded[spans[a, 0] : spans[a, 1]], encoded[spans[b, 0] : spans[b, 1]]
        paths.append(find_path(rows[a], len(probe), reference, channels))
        found[k] = split_distance(*paths[k]).sum()
        found[k] += probe[:, SUSPICION].mean() + reference[:, STRICTNESS].mean()
    return found, paths


@kernel(fastmath=True)
def pull(
    encoded: Floats,
    spans: NDArray[np.int64],
    pair: NDArray[np.int64],
    path: Path,
    gaps: Floats,
    slope: float,
    gradient: Floats,
) -> None:
    """Adds `slope` times the gradient of one pair's distance."""
    a, b, channels = spans[pair[PROBE]], spans[pair[REFERENCE]], learned(pair[PRESSED] > 0)
    wanted = (np.arange(LANES) < channels).astype(np.float32)
    for s in range(len(path)):
        i, j, force = (
            (a[0] + path[s, 0]) * LANES,
            (b[0] + path[s, 1]) * LANES,
            slope * share(s, len(path)) / gaps[s],
        )
        gap = (load(encoded, i) - load(encoded, j)) * load(wanted, 0)
        store(gradient, i, load(gradient, i) + gap * force)
        store(gradient, j, load(gradient, j) - gap * force)
    gradient[a[0] : a[1], SUSPICION] += slope / (a[1] - a[0])
    gradient[b[0] : b[1], STRICTNESS] += slope / (b[1] - b[0])


def _slopes(found: NDArray[np.float64], pairs: NDArray[np.int64]) -> NDArray[np.float64]:
    """Of two softplus losses. A forgery should lie further from a signature than its owner's others do, and
    every pair should lie on its own side of 0, which is what lets one threshold serve all signers."""
    found = found - _WITH_PRESSURE * pairs[:, PRESSED]
    genuine, skilled, random = (pairs[:, KIND] == kind for kind in Kind)
    anchors = pairs[skilled, REFERENCE]
    shared = (pairs[genuine, PROBE, None] == anchors) | (pairs[genuine, REFERENCE, None] == anchors)
    misplaced = (
        expit((found[genuine, None] - found[skilled] + _MARGIN) / _SOFTNESS) * shared / max(shared.sum(), 1)
    )
    slopes = np.zeros(len(pairs))
    slopes[genuine], slopes[skilled] = misplaced.sum(1), -misplaced.sum(0)
    for side, sign, margin in (
        (genuine, 1, _MARGIN / 2),
        (skilled, -1, _MARGIN / 2),
        (random, -1, _RANDOM_MARGIN),
    ):
        slopes[side] += (
            sign * _THRESHOLD_SHARE * expit((sign * found[side] + margin) / _SOFTNESS) / side.sum()
        )
    return slopes / _SOFTNESS


def loss_gradient(encoded: Floats, batch: Batch) -> Floats:
    found, paths = distances(encoded, batch.spans, batch.pairs)
    slopes, gradient = _slopes(found, batch.pairs), np.zeros_like(encoded)
    for k in np.flatnonzero(np.abs(slopes) > 1e-4):
        pull(encoded, batch.spans, batch.pairs[k], *paths[k], slopes[k], gradient)
    return gradient
