"""Warping one signature onto another, and their distance along the path."""

import numpy as np

from inkverify.engines.elastic.dtw import MARGINS, Floats, Path, as_columns, costs_along, new_table, warp
from inkverify.engines.elastic.encoder import MOTION_END, PRESSURE_END
from inkverify.ink.jit import kernel

# Chosen on held-out signers of SVC2004 Task 2, SUSIG Blind and SigComp 2009 NFI.
_STEP_PENALTY = 0.2
_BAND_SHARE, _LEAST_BAND, _MOST_BAND = 0.25, 4, 48
_END_PARTS = 12
_FLOOR = np.float32(0.03)
# The most gaps whose product is sure to fit a double.
_RUN = 32

# A distance is told in this many parts, each a stretch of the probe's frames.
PARTS = 5


@kernel()
def learned(pressure: bool) -> int:
    """How many of a frame's functions are compared."""
    return PRESSURE_END if pressure else MOTION_END


@kernel()
def band(frames: int) -> int:
    """How far a path may stray from the diagonal, against a reference of so many frames."""
    return min(int(frames * _BAND_SHARE) + _LEAST_BAND, _MOST_BAND)


@kernel()
def warp_onto(rows: Floats, n: int, columns: Floats, channels: int) -> tuple[Path, Floats]:
    """Pairs of a probe's and a reference's frames, last first, and the squared gap of each plus a floor for its log."""
    m = columns.shape[1] - MARGINS
    path, table = np.empty((n + m, 2), np.int32), new_table(len(rows), m)
    path = path[: warp(rows, n, columns, 0, channels, _STEP_PENALTY, band(m), table, path)[1]]
    gaps = costs_along(table, path, _STEP_PENALTY)
    for s in range(len(gaps)):
        gaps[s] = _FLOOR + gaps[s] * gaps[s]
    return path, gaps


@kernel()
def find_path(rows: Floats, n: int, reference: Floats, channels: int) -> tuple[Path, Floats]:
    """`warp_onto` a reference's frames. `rows` is `as_rows` of the probe's `n` frames."""
    return warp_onto(rows, n, as_columns(reference), channels)


@kernel()
def shares(steps: int) -> Floats:
    """How much each pair of a path counts. The two ends count double, since forgers miss them most."""
    end = steps // _END_PARTS
    weights = np.full(steps, 2 / (steps + 2 * end), np.float32)
    weights[end : steps - end] /= 2
    return weights


@kernel(fastmath=True)
def split_distance(path: Path, gaps: Floats) -> Floats:
    """The figure that the encoder is trained on, before each signature's own offset, in `PARTS` that add up to it.

    A mean of logarithms keeps one slip of the pen from outweighing a signature that otherwise agrees.
    """
    weights, parts, frames, s = shares(len(gaps)), np.zeros(PARTS, np.float32), path[0, 0] + 1, 0
    while s < len(gaps):
        # One logarithm serves a run of gaps that count the same towards the same part.
        part, weight, product, stop = path[s, 0] * PARTS // frames, weights[s], 1.0, min(s + _RUN, len(gaps))
        while s < stop and weights[s] == weight and path[s, 0] * PARTS >= part * frames:
            product, s = product * gaps[s], s + 1
        parts[part] += weight * np.log(product) / 2
    return parts
