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


@kernel(heap=False)
def learned(pressure: bool) -> int:
    """How many of a frame's functions are compared."""
    return PRESSURE_END if pressure else MOTION_END


@kernel(heap=False)
def band(frames: int) -> int:
    """How far a path may stray from the diagonal, against a reference of so many frames."""
    return min(int(frames * _BAND_SHARE) + _LEAST_BAND, _MOST_BAND)


@kernel(heap=False)
def warp_onto(
    rows: Floats, n: int, columns: Floats, channels: int, table: Floats, path: Path, gaps: Floats
) -> int:
    """Fills `path` with pairs of a probe's and a reference's frames, last first, and returns how many.

    `gaps` gets the squared gap of each, plus a floor for its log.
    """
    steps = warp(rows, n, columns, 0, channels, _STEP_PENALTY, band(columns.shape[1] - MARGINS), table, path)[
        1
    ]
    costs_along(table, path[:steps], _STEP_PENALTY, gaps)
    for s in range(steps):
        gaps[s] = _FLOOR + gaps[s] * gaps[s]
    return steps


@kernel()
def find_path(rows: Floats, n: int, reference: Floats, channels: int) -> tuple[Path, Floats]:
    """`warp_onto` a reference's frames. `rows` is `as_rows` of the probe's `n` frames."""
    m = len(reference)
    path, gaps = np.empty((n + m, 2), np.int32), np.empty(n + m, np.float32)
    steps = warp_onto(rows, n, as_columns(reference), channels, new_table(len(rows), m), path, gaps)
    return path[:steps], gaps[:steps]


@kernel(heap=False)
def share(step: int, steps: int) -> np.float32:
    """How much a pair of a path counts. The two ends count double, since forgers miss them most."""
    end = steps // _END_PARTS
    return np.float32((1 if end <= step < steps - end else 2) / (steps + 2 * end))


@kernel(fastmath=True)
def split_distance(path: Path, gaps: Floats) -> Floats:
    """The figure that the encoder is trained on, before each signature's own offset, in `PARTS` that add up to it.

    A mean of logarithms keeps one slip of the pen from outweighing a signature that otherwise agrees.
    """
    parts, frames, steps, s = np.zeros(PARTS, np.float32), path[0, 0] + 1, len(gaps), 0
    end = steps // _END_PARTS
    while s < steps:
        # One logarithm serves a run of gaps that count the same towards the same part.
        part, weight, product = path[s, 0] * PARTS // frames, share(s, steps), 1.0
        stop = min(s + _RUN, end if s < end else steps - end if s < steps - end else steps)
        while s < stop and path[np.uint64(s), 0] * PARTS >= part * frames:
            product, s = product * gaps[np.uint64(s)], s + 1
        parts[part] += weight * np.log(product) / 2
    return parts
