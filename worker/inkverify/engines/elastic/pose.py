"""Laying a signature over another, however its pad was turned, mirrored or stretched.

An outline is the ink at equal steps, stretched so that the pen travels equally far in every direction. Two outlines
of one signature then differ only by a turn and perhaps a mirror, whatever the pad did to either.
"""

import numpy as np

from inkverify.engines.elastic.comparison import find_path, split_distance
from inkverify.engines.elastic.dtw import Floats, Path, as_rows
from inkverify.ink.arc_length import distance_along, resample_along
from inkverify.ink.jit import kernel

# A linear map of the plane: (a, b) takes the point z to a * z + b * conj(z). It mirrors where |b| > |a|.
Pose = tuple[complex, complex]

POINTS = 64
_CHANNELS = 4
_ROUNDS = 4
# How far a fit may stretch one outline towards another, as |b / a|. Unlike outlines would be flattened.
_MOST_STRETCH = 0.15
# A turn that leaves less than this share of the error of its mirror needs no second look. Chosen on SVC2004 Task 2,
# SUSIG Blind and SigComp 2011 Dutch.
_CLEAR = 0.4
_TINY = np.float32(1e-9)


@kernel(heap=False)
def compose(second: Pose, first: Pose) -> Pose:
    (a, b), (c, d) = second, first
    return a * c + b * d.conjugate(), a * d + b * c.conjugate()


@kernel(heap=False)
def invert(pose: Pose) -> Pose:
    """But for the size, which nothing depends on. For a pose that does not mirror."""
    return pose[0].conjugate(), -pose[1]


@kernel(heap=False, fastmath=True)
def move(x: Floats, y: Floats, pose: Pose) -> None:
    """In place, and to about the same size."""
    size = 1 / (
        np.sqrt(pose[0].real ** 2 + pose[0].imag ** 2 + pose[1].real ** 2 + pose[1].imag ** 2) + 1e-30
    )
    a, b = np.complex64(pose[0] * size), np.complex64(pose[1] * size)
    xx, xy, yx, yy = a.real + b.real, b.imag - a.imag, a.imag + b.imag, a.real - b.real
    for i in range(len(x)):
        x[i], y[i] = xx * x[i] + xy * y[i], yx * x[i] + yy * y[i]


@kernel(fastmath=True)
def outline(trace: Floats) -> tuple[Floats, Pose]:
    """Rows of x, y and the frame of each point, and the pose that takes the trace to them."""
    x, y, pose = trace[0, ::2].copy(), trace[1, ::2].copy(), (1 + 0j, 0j)
    for _ in range(_ROUNDS):
        wide, slanted, travel = np.float32(0), np.float32(0), _TINY
        for i in range(len(x) - 1):
            dx, dy = x[i + 1] - x[i], y[i + 1] - y[i]
            step = np.sqrt(dx * dx + dy * dy) + _TINY
            wide, slanted, travel = wide + (dx * dx - dy * dy) / step, slanted + dx * dy / step, travel + step
        uneven = complex(wide / travel, 2 * slanted / travel)
        evening = (1 + 0j, -0.7 * uneven)
        move(x, y, evening)
        pose = compose(evening, pose)
    points = resample_along(x, y, distance_along(x, y, None, 0.0), POINTS)
    left = top = size = np.float32(0)
    for k in range(POINTS):
        left, top = left + points[0, k], top + points[1, k]
    for k in range(POINTS):
        points[0, k] -= left / POINTS
        points[1, k] -= top / POINTS
        size += points[0, k] ** 2 + points[1, k] ** 2
    scale = np.float32(1 / (np.sqrt(size / POINTS) + _TINY))
    for k in range(POINTS):
        points[0, k] *= scale
        points[1, k] *= scale
    return points, pose


@kernel()
def upright(points: Floats, pose: Pose) -> Pose:
    """From an outline back to its own proportions, turned so that the writing advances to the right."""
    a, b = invert(pose)
    advance = 1e-9 + 0j
    for k in range(POINTS):
        z = complex(points[0, k], points[1, k])
        advance += (a * z + b * z.conjugate()) * (k - (POINTS - 1) / 2)
    return compose((advance.conjugate() / abs(advance), 0j), (a, b))


@kernel(heap=False, fastmath=True)
def _turns(probe: Floats, reference: Floats) -> tuple[complex, complex]:
    """The best turn of one outline towards another, as it is and mirrored. A perfect fit has the size `POINTS`."""
    xx = xy = yx = yy = np.float32(0)
    for k in range(POINTS):
        xx, xy = xx + probe[0, k] * reference[0, k], xy + probe[0, k] * reference[1, k]
        yx, yy = yx + probe[1, k] * reference[0, k], yy + probe[1, k] * reference[1, k]
    return complex(xx + yy + 1e-9, xy - yx), complex(xx - yy + 1e-9, xy + yx)


@kernel(fastmath=True)
def _features(points: Floats, pose: Pose) -> Floats:
    """Position and direction at each point. Direction fades out where the ink turns back on itself."""
    x, y, steps = points[0].copy(), points[1].copy(), np.empty(POINTS, np.float32)
    move(x, y, pose)
    features, travel = np.empty((POINTS, _CHANNELS), np.float32), _TINY
    for k in range(POINTS):
        before, after = max(k - 1, 0), min(k + 1, POINTS - 1)
        dx, dy = x[after] - x[before], y[after] - y[before]
        features[k, 0], features[k, 1], features[k, 2], features[k, 3] = x[k], y[k], dx, dy
        steps[k] = np.sqrt(dx * dx + dy * dy)
        travel += steps[k]
    for k in range(POINTS):
        scale = 1 / (steps[k] + travel * np.float32(0.3 / POINTS))
        features[k, 2] *= scale
        features[k, 3] *= scale
    return features


@kernel(heap=False, fastmath=True)
def _refit(probe: Floats, reference: Floats, path: Path) -> Pose:
    """Least squares, between the points that the path pairs."""
    size, square, straight, crossed = 1e-9, 0j, 1e-9 + 0j, 0j
    for s in range(len(path)):
        i, j = path[s, 0], path[s, 1]
        for c in (0, 2):
            z, w = complex(probe[i, c], probe[i, c + 1]), complex(reference[j, c], reference[j, c + 1])
            size, square = size + z.real**2 + z.imag**2, square + z * z
            straight, crossed = straight + z.conjugate() * w, crossed + z * w
    a, b = straight * size * 1.001 - crossed * square.conjugate(), crossed * size - straight * square
    return a / abs(a), b / max(abs(a), abs(b) / _MOST_STRETCH)


@kernel(heap=False, fastmath=True)
def _cost(gaps: Floats) -> float:
    total = np.float32(0)
    for s in range(len(gaps)):
        total += np.sqrt(gaps[s])
    return float(total)


@kernel()
def fit(probe: Floats, reference: Floats) -> tuple[Pose, Path, Floats]:
    """The pose that lays one outline on another, the path between them, and the squared gaps along it.

    Points at equal shares of the ink give the turn, but the wrong mirror one time in twenty. Warping does not.
    """
    straight, mirrored = _turns(probe, reference)
    turn, other = (straight, 0j), (0j, mirrored)
    if abs(mirrored) > abs(straight):
        turn, other = other, turn
    theirs, ours = _features(reference, (1 + 0j, 0j)), _features(probe, turn)
    path, gaps = find_path(as_rows(ours), POINTS, theirs, _CHANNELS)
    if POINTS - max(abs(straight), abs(mirrored)) > _CLEAR * (POINTS - min(abs(straight), abs(mirrored))):
        flipped = _features(probe, other)
        other_path, other_gaps = find_path(as_rows(flipped), POINTS, theirs, _CHANNELS)
        if _cost(other_gaps) < _cost(gaps):
            turn, ours, path, gaps = other, flipped, other_path, other_gaps
    return compose(_refit(ours, theirs, path), turn), path, gaps


@kernel()
def fit_nearest(probe: Floats, references: Floats) -> tuple[int, Pose, float]:
    """The reference whose outline is most like the probe's, the `fit` to it, and its distance."""
    nearest, most = 0, 0.0
    for r in range(len(references)):
        straight, mirrored = _turns(probe, references[r])
        if max(abs(straight), abs(mirrored)) > most:
            nearest, most = r, max(abs(straight), abs(mirrored))
    pose, path, gaps = fit(probe, references[nearest])
    return nearest, pose, float(split_distance(path, gaps).sum())


def common_poses(outlines: list[tuple[Floats, Pose]]) -> list[Pose]:
    """For each outline, the pose that lays it on the most typical of them, set upright."""
    fits = [[fit(points, anchor) for points, _ in outlines] for anchor, _ in outlines]
    typical = int(np.argmin([sum(_cost(gaps) for _, _, gaps in row) for row in fits]))
    frame = upright(*outlines[typical])
    return [compose(frame, pose) for pose, _, _ in fits[typical]]
