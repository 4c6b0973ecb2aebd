"""One probe against a template: the kernels, put in order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkverify.engines.elastic import evidence, fusion, pose
from inkverify.engines.elastic import template as kept
from inkverify.engines.elastic.comparison import PARTS, learned, split_distance, warp_onto
from inkverify.engines.elastic.dtw import MARGINS, Floats, Path, as_rows, new_table
from inkverify.engines.elastic.frames import trace_of
from inkverify.ink.jit import kernel


class Findings(NamedTuple):
    kind: int
    terms: fusion.Terms
    contributions: NDArray[np.float64]
    nearest: int
    measures: NDArray[np.float64]
    differs: tuple[float, float]


@kernel()
def compare(
    probe: Floats, suspicion: Floats, summaries: Floats, frames: kept.Bytes, pressure: bool
) -> tuple[Floats, Path, Floats, NDArray[np.int64]]:
    """For each reference: its distance in parts, its path and gaps, and how many steps of those count."""
    channels, rows, n, count = learned(pressure), as_rows(probe), len(probe), len(summaries)
    longest = int(summaries[:, kept.FRAMES].max())
    paths, gaps = np.empty((count, n + longest, 2), np.int32), np.empty((count, n + longest), np.float32)
    parts, steps, table = (
        np.empty((count, PARTS), np.float32),
        np.empty(count, np.int64),
        new_table(len(rows), longest),
    )
    for r in range(count):
        columns = np.zeros((channels, int(summaries[r, kept.FRAMES]) + MARGINS), np.float32)
        start, end = kept.span(summaries, r)
        kept.restore(frames[start:end], columns)
        steps[r] = warp_onto(rows, n, columns, channels, table, paths[r], gaps[r])
        along = split_distance(paths[r], gaps[r, : steps[r]])
        for k in range(PARTS):
            parts[r, k] = along[k] + suspicion[k] + summaries[r, kept.AS_REFERENCE] / PARTS
    return parts, paths, gaps, steps


@kernel()
def find_pose(trace: Floats, summaries: Floats, outlines: kept.Bytes) -> tuple[pose.Pose, float]:
    """What takes a trace into the references' pose, and its outline's distance from the one that it was fitted to."""
    points, own = pose.outline(trace)
    r, fitted, distance = pose.fit_nearest(points, outlines * kept.OUTLINE_STEP)
    return pose.compose(kept.shared_pose(summaries[r]), pose.compose(fitted, own)), distance


@kernel()
def examine(
    x: Floats,
    y: Floats,
    t: Floats,
    p: Floats,
    starts: NDArray[np.int32],
    weights: Floats,
    fusing: Floats,
    summaries: Floats,
    outlines: kept.Bytes,
    frames: kept.Bytes,
) -> tuple[int, fusion.Terms, NDArray[np.float64], int, NDArray[np.float64], tuple[float, float]]:
    """The `Findings` where both sides have timing, in one call."""
    pressure = len(p) > 0 and summaries[0, kept.PRESSED] > 0
    kind = fusion.WITH_PRESSURE if pressure else fusion.WITHOUT_PRESSURE
    trace, duration = trace_of(x, y, t, p, starts), np.log(t[-1] + 1.0)
    found, shape = find_pose(trace, summaries, outlines)
    pose.move(trace[0], trace[1], found)
    probe, suspicion, _ = kept.describe(trace, weights)
    parts, paths, all_gaps, steps = compare(probe, suspicion, summaries, frames, pressure)
    terms, nearest = fusion.gather(parts, duration, summaries, kind)
    (start, end), path, gaps = (
        kept.span(summaries, nearest),
        paths[nearest, : steps[nearest]],
        all_gaps[nearest],
    )
    return (
        kind,
        terms,
        fusion.weigh(terms, parts, nearest, fusing[kind]),
        nearest,
        evidence.measure(shape, probe, frames[start:end], path, duration - summaries[nearest, kept.DURATION]),
        evidence.worst_part(path, gaps, trace[4, ::2].copy(), float(t[-1])),
    )


def examine_outline(trace: Floats, duration: float, fusing: Floats, template: kept.Template) -> Findings:
    """Shape alone, for a probe or references without timing. It tells `review` from `reject`, no more."""
    points, _ = pose.outline(trace)
    warps = [pose.fit(points, outline)[1:] for outline in template.outlines * kept.OUTLINE_STEP]
    parts = np.array([split_distance(*warp) for warp in warps])
    terms, nearest = fusion.gather(parts, 0.0, template.summaries, fusion.UNTIMED)
    times = np.interp(2 * points[2], np.arange(trace.shape[1]), trace[4]).astype(np.float32)
    return Findings(
        fusion.UNTIMED,
        terms,
        fusion.weigh(terms, parts, nearest, fusing[fusion.UNTIMED]),
        nearest,
        np.full(len(evidence.MEASURES), terms[fusion.NEAREST]),
        evidence.worst_part(*warps[nearest], times, duration),
    )
