"""Enrolling and verifying."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from inkverify.engines.elastic import encoder, evidence, format_1, fusion, pose
from inkverify.engines.elastic import template as kept
from inkverify.engines.elastic.comparison import find_path, learned
from inkverify.engines.elastic.dtw import Floats, as_rows
from inkverify.engines.elastic.examination import Findings, compare, examine, examine_outline, find_pose
from inkverify.engines.elastic.frames import columns, trace_of
from inkverify.engines.elastic.template import Template
from inkverify.engines.interface import Alignment, Engine, Measurement
from inkverify.engines.model_file import ModelFile
from inkverify.ink.signature import Signature

# Part of the model's name, and so of the key of cached templates. Raise it with any change to the time
# functions, the template's layout or the arithmetic of a score.
_REVISION = "5"
# The distance between two frames that `align` shows as wholly different.
_FAR = 3.0

SHAPES = encoder.SHAPES | {"fusion": fusion.SHAPE, "evidence": evidence.SHAPE}


def current_arrays(model: ModelFile) -> dict[str, Floats]:
    """Its arrays as this engine takes them."""
    arrays = model.arrays
    if np.shape(arrays.get("fusion", ())) == format_1.SHAPE:
        arrays = format_1.migrate(arrays)
    for name, shape in SHAPES.items():
        if np.shape(arrays.get(name, ())) != shape:
            raise ValueError(
                f"the model does not fit this elastic engine: it needs {name!r} of shape {shape}"
            )
    return arrays


def lay_out(references: Sequence[Signature]) -> Template:
    """A template of their outlines and the pose that they share, which is all that `find_pose` needs."""
    outlines = [pose.outline(trace_of(*columns(reference))) for reference in references]
    summaries = np.zeros((len(references), kept.SUMMARY), np.float32)
    summaries[:, kept.POSE :] = np.array(pose.common_poses(outlines)).view(np.float64)
    stored = np.empty((len(references), 2, pose.POINTS), np.int8)
    for (points, _), place in zip(outlines, stored, strict=True):
        kept.store_outline(points, place)
    return kept.frozen(summaries, stored, np.empty(0, np.int8))


def posed_trace(signature: Signature, template: Template) -> Floats:
    trace = trace_of(*columns(signature))
    pose.move(trace[0], trace[1], find_pose(trace, template.summaries, template.outlines)[0])
    return trace


class ElasticEngine(Engine[Template]):
    name = "elastic"

    def __init__(self, model: ModelFile) -> None:
        arrays = current_arrays(model)
        super().__init__(model.name(_REVISION), model.calibration)
        self.fitted_to = frozenset(model.fitted_to)
        self._weights, self._fusion = encoder.as_weights(arrays), arrays["fusion"]
        self._evidence = list(zip(evidence.MEASURES, *arrays["evidence"].tolist(), strict=True))

    def _enrol(
        self, references: Sequence[Signature], forgeries: Sequence[Signature], sittings: Sequence[int]
    ) -> Template:
        timed = [r for r, reference in enumerate(references) if reference.timed]
        used = timed or range(len(references))
        references = [references[r] for r in used]
        template = lay_out(references)
        summaries = template.summaries.copy()
        summaries[:, kept.INDEX], summaries[:, kept.SITTING] = used, [sittings[r] for r in used]
        if not timed:
            return kept.frozen(summaries, template.outlines, template.frames)
        traces = [trace_of(*columns(reference)) for reference in references]
        summaries[:, kept.FRAMES] = lengths = [trace.shape[1] // 2 for trace in traces]
        *edges, size = accumulate(length * kept.CHANNELS for length in lengths)
        outlines, stored = template.outlines.copy(), np.empty(size, np.int8)
        described = [
            kept.keep(trace, template.summaries[r], self._weights, outlines[r], place)
            for r, (trace, place) in enumerate(zip(traces, np.split(stored, edges), strict=True))
        ]
        summaries[:, kept.AS_REFERENCE] = [strictness for _, _, strictness in described]
        summaries[:, kept.DURATION] = np.log([reference.t[-1] + 1.0 for reference in references])
        summaries[:, kept.PRESSED] = pressed = all(reference.p is not None for reference in references)
        template = kept.frozen(summaries, outlines, stored)
        for r, (frames, suspicion, _) in enumerate(described) if len(timed) > 1 else ():
            for pressure in range(1 + pressed):
                parts = compare(frames, suspicion, template.summaries, template.frames, bool(pressure))[0]
                others = [distance for other, distance in enumerate(parts.sum(1).tolist()) if other != r]
                summaries[r, kept.SPREAD + pressure] = sum(others) / len(others)
                summaries[r, kept.CLOSEST + pressure] = min(others)
        return template

    def condense(self, template: Template) -> bytes:
        return template.summaries.tobytes()

    def rebuild(self, condensed: bytes, references: Sequence[bytes]) -> Template:
        count, rest = divmod(len(condensed), 4 * kept.SUMMARY)
        summaries = np.ndarray((0 if rest else count, kept.SUMMARY), np.float32, condensed)
        inks, edges = (
            np.frombuffer(b"".join(references), np.uint8),
            np.array([0, *accumulate(map(len, references))]),
        )
        return kept.frozen(summaries, *kept.rebuild(inks, edges, summaries, self._weights))

    def examine(self, template: Template, probe: Signature) -> Findings:
        if probe.timed and len(template.frames):
            return Findings._make(examine(*columns(probe), self._weights, self._fusion, *template))
        return examine_outline(trace_of(*columns(probe)), float(probe.t[-1]), self._fusion, template)

    def measure(self, template: Template, probe: Signature) -> Measurement:
        kind, _, contributions, nearest, measures, differs = self.examine(template, probe)
        parts = contributions.tolist()
        told = zip(self._evidence, measures.tolist(), strict=True)
        described = {name: offset + slope * value for (name, offset, slope), value in told}
        if kind == fusion.UNTIMED:
            described = {"shape": described["shape"]}
        elif kind == fusion.WITHOUT_PRESSURE:
            del described["pressure"]
        described["differs_from"], described["differs_to"] = differs
        return Measurement(
            raw=sum(parts),
            parts=dict(zip(fusion.CONTRIBUTIONS, parts, strict=True)),
            evidence=described,
            references=len(template.summaries),
            nearest=int(template.summaries.item(nearest, kept.INDEX)),
            pressure=kind == fusion.WITH_PRESSURE,
            timed=kind != fusion.UNTIMED,
            withheld=probe.p is None and template.summaries.item(0, kept.PRESSED) > 0,
        )

    def align(self, reference: Signature, probe: Signature) -> Alignment:
        template = lay_out([reference])
        ours, theirs = posed_trace(reference, template), posed_trace(probe, template)
        reference_frames, frames = (kept.describe(trace, self._weights)[0] for trace in (ours, theirs))
        channels = learned(reference.p is not None and probe.p is not None)
        path, gaps = find_path(as_rows(frames), len(frames), reference_frames, channels)
        return Alignment(
            _samples(reference, ours[4, 2 * path[::-1, 1]]),
            _samples(probe, theirs[4, 2 * path[::-1, 0]]),
            np.minimum(np.sqrt(gaps[::-1], dtype=np.float64) / _FAR, 1),
        )

    def pack(self, template: Template) -> bytes:
        return kept.pack(*template)

    def unpack(self, data: bytes) -> Template:
        return kept.unpack(data)


def _samples(signature: Signature, times: Floats) -> NDArray[np.intp]:
    return np.rint(np.interp(times, signature.t, np.arange(len(signature.t)))).astype(np.intp)
