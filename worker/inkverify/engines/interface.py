"""What every engine offers. Enrolling and verifying share their checks and their last step here."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import floor
from typing import ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from inkverify.engines.calibration import Calibration, Verdict, verdict
from inkverify.ink.scribbles import refuse_scribble
from inkverify.ink.signature import Signature
from inkverify_schemas.decision import Thresholds
from inkverify_schemas.fields import Level
from inkverify_schemas.limits import MAX_REFERENCES

Template = TypeVar("Template")


@dataclass(slots=True)
class Measurement:
    """An engine's own view of a probe, before calibration."""

    raw: float
    parts: dict[str, float]  # of `raw`; what they leave over is the same for every probe
    evidence: dict[str, float]
    references: int
    nearest: int  # index of the reference most like the probe
    pressure: bool  # whether pressure was compared
    timed: bool  # whether the probe and the references both have real timing
    withheld: bool = False  # whether the references have pressure and the probe has none


@dataclass(slots=True)
class Match:
    """`score` is a log-likelihood ratio, higher for more alike; `raw` is the engine's own figure.

    `contributions` add up to the score. `evidence` only describes the probe, and has no part in it.
    """

    score: float
    raw: float
    outcome: Verdict
    thresholds: Thresholds
    contributions: dict[str, float]
    evidence: dict[str, float]
    nearest: int
    timed: bool


@dataclass(slots=True)
class Alignment:
    """Pairs of sample indices that an engine took to correspond, and how far apart each pair is (0 to 1)."""

    reference: NDArray[np.intp]
    probe: NDArray[np.intp]
    difference: NDArray[np.float64]


def _short(figures: dict[str, float], factor: float = 1) -> dict[str, float]:
    """To four decimals, which keeps a stored decision small. `round` would take several times as long."""
    return {name: floor(value * factor * 1e4 + 0.5) / 1e4 for name, value in figures.items()}


class Engine(ABC, Generic[Template]):
    name: ClassVar[str]
    min_references: ClassVar[int] = 1
    max_references: ClassVar[int] = MAX_REFERENCES
    # One fingerprint for each corpus signer that the model was trained or calibrated on.
    fitted_to: frozenset[str] = frozenset()
    # The value of each option that `load_engine` takes for this engine.
    options: Mapping[str, object] = {}

    def __init__(self, model: str, calibration: Calibration) -> None:
        # Names everything that shapes a template or a score. Cached templates are keyed by it.
        self.model = model
        self.calibration = calibration
        self._thresholds: dict[tuple[Level, int], Thresholds] = {}

    def check_references(self, count: int) -> None:
        if not self.min_references <= count <= self.max_references:
            raise ValueError(
                f"{self.name} takes {self.min_references} to {self.max_references} references, not {count}"
            )

    def enrol(
        self,
        references: Sequence[Signature],
        forgeries: Sequence[Signature] = (),
        sittings: Sequence[Hashable] | None = None,
    ) -> Template:
        """References with equal `sittings` were written on one visit. Without them, all were."""
        self.check_references(len(references))
        if sittings is None:
            sittings = [0] * len(references)
        if len(sittings) != len(references):
            raise ValueError(f"there are {len(references)} references and {len(sittings)} sittings")
        return self._enrol(references, forgeries, [list(sittings).index(sitting) for sitting in sittings])

    def thresholds(self, level: Level = "standard", styles: int = 1) -> Thresholds:
        if (level, styles) not in self._thresholds:
            self._thresholds[level, styles] = self.calibration.thresholds_at(level, styles)
        return self._thresholds[level, styles]

    def verify(
        self,
        template: Template,
        probe: Signature,
        level: Level = "standard",
        earlier: Match | float | None = None,
        styles: int = 1,
    ) -> Match:
        """`earlier` is the first try of this visit, or just its score if it had timing.

        `styles` is the number of templates that the probe is tried against, any of which may accept it.
        Raises `InkError` for a probe as simple as a tick or a circle, which anyone could draw.
        """
        refuse_scribble(probe)
        return self.judge(template, probe, level, earlier, styles)

    def judge(
        self,
        template: Template,
        probe: Signature,
        level: Level = "standard",
        earlier: Match | float | None = None,
        styles: int = 1,
    ) -> Match:
        """`verify` of any probe, however simple."""
        thresholds, found = self.thresholds(level, styles), self.measure(template, probe)
        slope, offset = self.calibration.line(found.references, found.pressure, found.withheld)
        score, timed = slope * found.raw + offset, found.timed
        contributions = _short(found.parts, slope)
        contributions["baseline"] = score - sum(contributions.values())
        if isinstance(earlier, Match):
            timed, earlier = timed and earlier.timed, earlier.score
        if earlier is not None:
            contributions["first_try"] = float(self.calibration.from_earlier(earlier, score))
            score += contributions["first_try"]
        outcome = verdict(score, thresholds, timed)
        return Match(
            score, found.raw, outcome, thresholds, contributions, _short(found.evidence), found.nearest, timed
        )

    @abstractmethod
    def _enrol(
        self, references: Sequence[Signature], forgeries: Sequence[Signature], sittings: Sequence[int]
    ) -> Template: ...

    @abstractmethod
    def measure(self, template: Template, probe: Signature) -> Measurement: ...

    @abstractmethod
    def align(self, reference: Signature, probe: Signature) -> Alignment:
        """For pictures; verifying does not need it."""

    @abstractmethod
    def pack(self, template: Template) -> bytes:
        """Bytes from which `unpack` makes a template that scores exactly the same."""

    @abstractmethod
    def unpack(self, data: bytes) -> Template: ...

    def condense(self, template: Template) -> bytes:
        """The part of a template that is costly to find again from its references."""
        return self.pack(template)

    def rebuild(self, condensed: bytes, references: Sequence[bytes]) -> Template:
        """A template that scores exactly the same. `references` are `Signature.to_bytes`, in the order enrolled."""
        return self.unpack(condensed)
