"""Telling a copy of an earlier signature from a new one by the same hand.

An engine's distance cannot, since it is built to forgive. But no hand repeats its own rhythm to a few
milliseconds, or retraces its own line to a sixth of a percent of its size, and a copy does one or the other.
So a probe is a replay if it keeps step with a sketch (`timing`), or if a sketch lies on its ink (`overlay`).
Both tests see through any affine map. Only the few sketches that quicker measures rank first get them.

Distances are shares of the signature's longer side. The constants of this package were tuned on SVC2004 Task 2,
SigComp2009 NFI, SigComp2011 Chinese, SigWiComp2013 and finger-app.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.intrinsics import LANES, load, local, store
from inkverify.ink.jit import kernel
from inkverify.ink.packing import Octets
from inkverify.ink.signature import Signature
from inkverify.replay.fitting import POINTS, Floats, Matrix, scales
from inkverify.replay.overlay import lies_on
from inkverify.replay.pairing import Pairs, Path, follow, pair_closely, pair_roughly
from inkverify.replay.sketches import join, pack, unpack
from inkverify.replay.timing import ONE_PACE, WARPED, at_one_pace, glance, keeps_step, moments_of
from inkverify.replay.tolerance import roughness, tolerance_for

# For each this much noise, one more sample on either side is averaged before the ink is measured.
_NOISE_TO_SMOOTH = 0.003
# How many sketches are paired closely: more for a long signature, which 64 points rank less surely.
_SHORTLIST, _SAMPLES_FOR_ONE_MORE = 4, 50
# How many are paired once more and get every test, and how far behind the first they may be.
_FINALISTS = 2
_CLOSE_BEHIND = 1.2
# A stretch changes distances along the ink, and with them the pairs. One in this range is undone for a second look.
_LEAST_STRETCH, _MOST_STRETCH = 1.25, 4.0


def sketch(signature: Signature) -> bytes:
    """What a signer's record keeps of a signature in order to know it again."""
    return pack(signature.x, signature.y, signature.t).tobytes()


def is_replay(probe: Signature, sketches: Sequence[bytes], own: bytes | None = None) -> bool:
    """Whether the probe is a copy, perhaps doctored, of one of the sketched signatures.

    `own` is the probe's sketch, for a caller that has made it already.
    """
    if not sketches:
        return False
    return _copies_any(probe.x, probe.y, probe.t, probe.timed, *join([own or sketch(probe), *sketches]))


@kernel()
def _best(measures: Floats, count: int, behind: float) -> NDArray[np.int64]:
    """The indices of the `count` least, in order, as far as they are within `behind` times the first."""
    left, found = measures.copy(), np.empty(min(count, len(measures)), np.int64)
    for rank in range(len(found)):
        found[rank] = np.argmin(left)
        if measures[found[rank]] > behind * measures[found[0]]:
            return found[:rank]
        left[found[rank]] = np.inf
    return found


@kernel(heap=False)
def _pair_all(path: Path, sketches: Floats, rough: Pairs, posed: Floats, misfits: Floats) -> None:
    for index in range(len(sketches)):
        misfits[index] = pair_roughly(path, sketches[index], rough[index], posed[index])


@kernel(fastmath=True)
def _look(x: Floats, y: Floats, t: Floats, timed: bool, sketches: Floats, first: bool) -> tuple[bool, Matrix]:
    """Whether the probe copies a sketch, and the map that lays the nearest sketch on it."""
    # Made-up time turns every corner at full speed, which would pass for noise.
    noise = roughness(x, y, t, 1) if timed else 0.0
    path = follow(x, y, t, min(int(noise / _NOISE_TO_SMOOTH), 3))
    on_ink, in_step = tolerance_for(x, y, t, timed, noise, path.even)
    matrix, misfits = (1.0, 0.0, 0.0, 1.0), np.empty(len(sketches), np.float32)
    pairs, moved = local(POINTS, np.int32), local((2, POINTS), np.float32)

    # A copy with its ends and its clock whole needs no pairing along the ink.
    if timed and first:
        glance(x, y, t, sketches, misfits)
        for index in _best(misfits, _FINALISTS, _CLOSE_BEHIND):
            if keeps_step(x, y, t, sketches[index], sketches[index, 2], noise, ONE_PACE, in_step):
                return True, matrix

    rough = np.empty((len(sketches), POINTS), np.int32)
    posed = np.empty((len(sketches), 2, POINTS), np.float32)
    _pair_all(path, sketches, rough, posed, misfits)
    shortlist = _best(misfits, _SHORTLIST + len(x) // _SAMPLES_FOR_ONE_MORE, 1e9)
    uneven = np.empty(len(shortlist), np.float32)
    for rank, index in enumerate(shortlist):
        uneven[rank] = pair_closely(path, sketches[index], rough[index], pairs, posed[index])[1]
        for at in range(0, moved.size, LANES):
            store(moved, at, load(posed, index * moved.size + at))
        if lies_on(t, path, rough[index], pairs, moved, on_ink):
            return True, matrix

    for place, rank in enumerate(_best(uneven, _FINALISTS, _CLOSE_BEHIND)):
        index = shortlist[rank]
        points = sketches[index]
        laid = pair_closely(path, points, rough[index], pairs, posed[index])[0]
        matrix = matrix if place else laid
        if lies_on(t, path, rough[index], pairs, posed[index], on_ink):
            return True, matrix
        if timed:
            moments = moments_of(t, path, pairs)
            if keeps_step(x, y, t, points, at_one_pace(points[2], moments), noise, ONE_PACE, in_step):
                return True, matrix
            if keeps_step(x, y, t, points, moments, noise, WARPED, in_step):
                return True, matrix
    return False, matrix


@kernel(fastmath=True)
def _undone(x: Floats, y: Floats, matrix: Matrix) -> tuple[Floats, Floats]:
    """Under the inverse map, with the longer side 1 again."""
    a, b, c, d = matrix
    x, y = np.float32(d) * x - np.float32(c) * y, np.float32(a) * y - np.float32(b) * x
    size = max(x.max() - x.min(), y.max() - y.min())
    return x / size, y / size


@kernel(fastmath=True)
def _copies_any(
    x: Floats, y: Floats, t: Floats, timed: bool, data: Octets, lengths: NDArray[np.int64]
) -> bool:
    """The first sketch is the probe's own."""
    everyone = unpack(data, lengths, t[-1])
    own, sketches = everyone[0], everyone[1:]
    # An exact copy never depends on a search.
    for index in range(len(sketches)):
        if sketches[index, 0, 0] == own[0, 0] and (sketches[index] == own).all():
            return True
    for look in range(2):
        found, matrix = _look(x, y, t, timed, sketches, look == 0)
        longest, shortest = scales(matrix)
        if found or not _LEAST_STRETCH * shortest < longest < _MOST_STRETCH * shortest:
            break
        x, y = _undone(x, y, matrix)
    return found
