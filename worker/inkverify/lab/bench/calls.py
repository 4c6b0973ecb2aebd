"""The kernel, and one verification in Python, beside dtaidistance's C code."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from inkverify.engines import load_engine
from inkverify.engines.elastic.comparison import find_path
from inkverify.engines.elastic.dtw import Floats, as_rows
from inkverify.engines.elastic.frames import MAX_FRAMES
from inkverify.ink.signature import Signature
from inkverify.lab.bench import peers
from inkverify.lab.bench.table import Table
from inkverify.lab.demo.cast import Customer
from inkverify_schemas.ink import Ink

Call = Callable[[], object]


def race(*sides: Sequence[Call], rounds: int = 5) -> list[float]:
    """Microseconds of CPU a call for each side: the best of rounds that take turns, after one to warm up."""
    best = [float("inf")] * len(sides)
    for _ in range(1 + rounds):
        for i, calls in enumerate(sides):
            began = time.process_time()
            for call in calls:
                call()
            best[i] = min(best[i], 1e6 * (time.process_time() - began) / len(calls))
    return best


def kernel() -> Table:
    """Ours also traces the path, which the engine needs and dtaidistance is not asked for."""
    table = Table(
        "DTW on the same arrays, 12 channels, our band", ["frames", "ours µs", "dtaidistance µs", "ratio"]
    )

    def ours(a: Floats, b: Floats) -> object:
        return find_path(as_rows(a), len(a), b, peers.CHANNELS)

    rng = np.random.default_rng(0)
    for frames in (50, 100, 200, MAX_FRAMES):
        a, b = rng.normal(size=(2, frames, peers.CHANNELS)).astype(np.float32)
        repeats = 4_000_000 // frames**2
        theirs = partial(peers.nearest, a.astype(np.float64), [b.astype(np.float64)])
        us, them = race([partial(ours, a, b)] * repeats, [theirs] * repeats)
        table.add(frames, us, them, them / us)
    return table


def stretched(ink: Ink, times: int) -> Ink:
    """The signature written this many times in a row."""
    width = 1.1 * float(np.ptp([x for stroke in ink.strokes for x in stroke["x"]]))
    duration = 200 + float(np.ptp([t for stroke in ink.strokes for t in stroke.get("t") or [0]]))
    strokes: list[Any] = [
        stroke
        | {"n": None, "x": [x + turn * width for x in stroke["x"]]}
        | {"t": [t + turn * duration for t in stroke.get("t") or ()] or None}
        for turn in range(times)
        for stroke in ink.strokes
    ]
    return Ink(strokes=strokes, device=ink.device)


def verification(cast: Sequence[Customer]) -> Table:
    """From a packed template and lists of numbers to a score. Our worker stores less, and rebuilds the template."""
    engine = load_engine("elastic")

    def clean(ink: Ink) -> Signature:
        return Signature.from_strokes(ink.strokes, ink.device)

    def verify(template: bytes, ink: Ink) -> object:
        return engine.verify(engine.unpack(template), clean(ink))

    def rebuild_and_verify(costly: bytes, references: list[bytes], ink: Ink) -> object:
        return engine.verify(engine.rebuild(costly, references), clean(ink))

    table = Table(
        "One verification against five references",
        [
            "length",
            "mean samples",
            "ours µs",
            "the peer µs",
            "ratio",
            "its DTW alone µs",
            "ours, rebuilding µs",
        ],
    )
    for times, probes in ((1, 10), (10, 1)):
        ours, theirs, their_dtw, rebuilding = [], [], [], []
        sizes: list[int] = []
        for customer in cast[:40]:
            references = [stretched(sample.ink, times) for sample in customer.references]
            inks = [stretched(sample.ink, times) for sample in customer.probes[:probes]]
            try:
                cleaned = [clean(ink) for ink in references]
                template = engine.enrol(cleaned)
                sizes += [len(clean(ink).x) for ink in inks]
            except ValueError:  # past the limits at this length
                continue
            made = [peers.features(ink.strokes) for ink in references]
            packed, costly = engine.pack(template), engine.condense(template)
            kept = [one.to_bytes() for one in cleaned]
            ours += [partial(verify, packed, ink) for ink in inks]
            rebuilding += [partial(rebuild_and_verify, costly, kept, ink) for ink in inks]
            theirs += [partial(peers.verify, peers.pack(made), ink.strokes) for ink in inks]
            their_dtw += [partial(peers.nearest, peers.features(ink.strokes), made) for ink in inks]
        if ours:
            us, them, dtw, rebuilt = race(ours, theirs, their_dtw, rebuilding)
            table.add(f"x{times}", round(np.mean(sizes)), us, them, them / us, dtw, rebuilt)
    return table
