"""Reading and cleaning, on real signatures. Run with -s to see the table that docs/input.md quotes.

The shipped model has seen these signers, so with it the losses only guard against a change for the worse. For
figures to report, set FOLDS to the folder that `inkverify train --keep-folds` wrote.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from inkverify import load_engine
from inkverify.formats import WRITERS, parse_ink, read_signature
from inkverify.ink.errors import InkError
from inkverify.ink.samples import join
from inkverify.ink.signature import Signature
from inkverify.lab.corpora import load_corpus
from inkverify.lab.metrics import eer
from tests.ink import alterations as alter

REFERENCES = 5


def jittered(strokes, rng):
    return alter.changed(strokes, "t", lambda t: t + rng.normal(0, 4, len(t)))


# What is done to each probe, and by how many points the EER may rise.
CAPTURES = {
    "as recorded": (lambda s, rng: s, 0),
    "240 Hz": (lambda s, rng: alter.at_rate(s, 240), 1),
    "60 Hz": (lambda s, rng: alter.at_rate(s, 60), 1.5),
    "30 Hz": (lambda s, rng: alter.at_rate(s, 30), 2.5),
    "points under 5 px dropped": (lambda s, rng: alter.thinned(s), 1.5),
    "slant of 10 degrees": (lambda s, rng: alter.turned(s, rng.choice([-10, 10])), 1),
    "slant of 20 degrees": (lambda s, rng: alter.turned(s, rng.choice([-20, 20])), 2),
    "stamps jitter by 4 ms": (jittered, 1),
    "stamps in bursts of 40 ms": (lambda s, rng: alter.in_bursts(s, 40), 1.5),
    "time restarts with each stroke": (lambda s, rng: alter.changed(s, "t", lambda t: t - t[0]), 3),
    "palm": (alter.with_palm, 0.2),
    "pen lifts not reported": (lambda s, rng: alter.as_one_stroke(s), 1),
    "no pressure": (lambda s, rng: alter.without(s, "p"), 2),
}


@pytest.fixture(scope="module")
def engine():
    return load_engine()


@pytest.fixture(scope="module")
def held_out():
    """For each signer of Task 2, the fold's engine that has not seen them. Empty without FOLDS."""
    if "FOLDS" not in os.environ:
        return {}
    folder, engines = Path(os.environ["FOLDS"]), {}
    for name, signers in json.loads((folder / "folds.json").read_text()).items():
        engines |= dict.fromkeys(signers["svc2004-task2"], load_engine("elastic", folder / name))
    return engines


@pytest.fixture(scope="module")
def task2(corpora):
    return load_corpus(corpora / "svc2004-task2.tar.xz")


def test_every_corpus_file_reads_and_keeps_its_ink(corpora):
    files = shortened = 0
    for archive in sorted(corpora.glob("*.tar.xz")):
        for signer in load_corpus(archive):
            for specimen in signer.genuine + signer.forged:
                ink = specimen.ink
                raw, signature = join(ink.strokes), Signature.from_strokes(ink.strokes, ink.device)
                assert signature.timed
                # One forger of SigComp 2011 gave up after a single stroke of 160 ms.
                assert (300 if specimen in signer.genuine else 150) < signature.t[-1] < 120_000
                in_strokes = [np.delete(np.diff(s.t), s.starts[1:] - 1).sum() for s in (raw, signature)]
                files, shortened = files + 1, shortened + (in_strokes[1] < 0.9 * in_strokes[0])
    print(f"\n{files} files read; {shortened} lost over a tenth of their writing time", end="")
    assert files == 10_994
    assert shortened <= 0.002 * files


def test_real_inkml_and_iso_files_read(corpora):
    paths = sorted((corpora.parent / "formats").glob("*/*"))
    assert len(paths) == 6
    for path in paths:
        if path.name == "NOT_ISO.sign":
            with pytest.raises(InkError, match="no known format"):
                read_signature(path)
        else:
            assert read_signature(path).timed == (path.suffix == ".sign")


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "svg"])
def test_real_signatures_score_the_same_in_every_format(engine, task2, name):
    for signer in task2:
        template = engine.enrol([specimen.signature for specimen in signer.genuine[:REFERENCES]])
        for specimen in (signer.genuine[-1], signer.forged[0]):
            ink = parse_ink(WRITERS[name](specimen.ink))
            score = engine.verify(template, Signature.from_strokes(ink.strokes, ink.device)).score
            assert score == pytest.approx(engine.verify(template, specimen.signature).score, abs=0.01)


CLOCKS = {
    "seconds": (lambda t: t / 1000, 0.95),
    "hundredths of a second": (lambda t: t // 10, 0.9),
    "a count of samples": (lambda t: np.arange(len(t)), 0),
    "five times too fast": (lambda t: t / 5, 0),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_time_in_another_unit_helps_no_forger(engine, task2, clock):
    """References and probes are both altered. Where the unit is plain, owners are accepted as before."""
    change, share = CLOCKS[clock]

    def accepted(change):
        genuine = forged = 0
        for signer in task2:
            inks = [specimen.ink for specimen in signer.genuine[:10] + signer.forged[:10]]
            made = [
                Signature.from_strokes(alter.changed(alter.as_arrays(i.strokes), "t", change), i.device)
                for i in inks
            ]
            template = engine.enrol(made[:REFERENCES])
            passed = [engine.verify(template, probe).outcome == "accept" for probe in made[REFERENCES:]]
            genuine, forged = genuine + sum(passed[:5]), forged + sum(passed[5:])
        return genuine, forged

    (genuine, forged), (usually_genuine, usually_forged) = accepted(change), accepted(np.copy)
    assert forged <= usually_forged + 1
    assert genuine >= share * usually_genuine if share else genuine == forged == 0


def test_poor_captures_cost_little(engine, held_out, task2):
    """References are as recorded, and every probe is altered."""
    rng = np.random.default_rng(0)
    matches = {name: ([], []) for name in CAPTURES}
    for signer in task2:
        engine = held_out[signer.id] if held_out else engine
        draws = [rng.permutation(len(signer.genuine))[:REFERENCES] for _ in range(3)]
        templates = [
            engine.enrol([each.signature for each in held], sittings=[each.sitting for each in held])
            for held in ([signer.genuine[n] for n in draw] for draw in draws)
        ]
        for n, specimen in enumerate(signer.genuine + signer.forged):
            ink = specimen.ink
            for name, (capture, _) in CAPTURES.items():
                probe = Signature.from_strokes(capture(alter.as_arrays(ink.strokes), rng), ink.device)
                matches[name][n >= len(signer.genuine)].extend(
                    engine.verify(template, probe)
                    for template, draw in zip(templates, draws, strict=True)
                    if n not in draw
                )

    scores = {name: [np.array([m.score for m in side]) for side in sides] for name, sides in matches.items()}
    accepted = {
        name: [100 * np.mean([m.outcome == "accept" for m in side]) for side in sides]
        for name, sides in matches.items()
    }
    errors = {name: 100 * eer(*sides) for name, sides in scores.items()}
    print("\n| Probe | EER | Genuine accepted | Forgeries accepted | Median change of a genuine score |")
    for name in CAPTURES:
        change = np.median(scores[name][0] - scores["as recorded"][0])
        print(
            f"| {name} | {errors[name]:.1f}% | {accepted[name][0]:.1f}% | {accepted[name][1]:.1f}% | {change:+.2f} |"
        )
    for name, (_, most) in CAPTURES.items():
        assert errors[name] <= errors["as recorded"] + most, name
        assert accepted[name][1] <= accepted["as recorded"][1] + 1, f"{name} helps a forger"
