"""What holds for every signature, whatever came in."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkverify import load_engine
from inkverify.ink.errors import InkError
from inkverify.ink.samples import join
from inkverify.ink.signature import Signature
from inkverify.ink.synthetic import SyntheticSigner
from inkverify.replay.detection import is_replay, sketch
from tests.ink import alterations as alter

SIGNER = SyntheticSigner(5)
SIGNATURE = Signature.from_strokes(SIGNER.genuine(0))
NUMBERS = st.one_of(st.integers(-50, 50), st.floats(-1e4, 1e4), st.floats(-1e30, 1e30))
STEPS = st.one_of(st.sampled_from([0, 1, 10, 10, 10, 17, -10, 300]), st.floats(-5e3, 5e3))


@st.composite
def wild_strokes(draw):
    places, strokes, clock = draw(st.sampled_from([st.integers(0, 300), NUMBERS])), [], 0.0
    names = draw(st.sampled_from(["xy", "xyt", "xytp"]))
    for count in draw(st.lists(st.integers(1, 25), min_size=1, max_size=5)):
        stroke = {name: draw(st.lists(places, min_size=count, max_size=count)) for name in "xyp"}
        stroke["t"] = clock + np.cumsum(draw(st.lists(STEPS, min_size=count, max_size=count)))
        clock = stroke["t"][-1]
        strokes.append({name: stroke[name] for name in names})
    return strokes


@pytest.fixture(scope="module")
def engine():
    return load_engine()


@settings(max_examples=300)
@given(wild_strokes())
def test_any_ink_is_refused_or_sound_and_scores(engine, strokes):
    try:
        signature = Signature.from_strokes(strokes)
    except InkError:
        return
    assert max(np.ptp(signature.x), np.ptp(signature.y)) == pytest.approx(1, abs=1e-4)
    assert max(np.abs(signature.x).max(), np.abs(signature.y).max()) <= 0.5
    assert signature.t[0] == signature.starts[0] == 0
    assert (np.diff(signature.t) > 0).all()
    assert (np.diff(signature.starts, append=len(signature.t)) > 0).all()
    assert signature.p is None or 0 <= signature.p.min() <= signature.p.max() <= 1

    stored = Signature.from_bytes(signature.to_bytes())
    for name in ("x", "y", "t", "p", "starts", "timed"):
        assert np.array_equal(getattr(stored, name), getattr(signature, name))

    assert np.isfinite(engine.judge(engine.enrol([SIGNATURE]), signature).score)
    assert np.isfinite(engine.judge(engine.enrol([signature]), SIGNATURE).score)
    assert is_replay(signature, [sketch(SIGNATURE), sketch(signature)])


@given(st.lists(st.integers(0, 40), max_size=12))
def test_samples_do_not_depend_on_how_strokes_were_cut(cuts):
    strokes = SIGNER.genuine(1)
    edges = [0, *sorted(cuts), None]
    pieces = [
        {"n": s["n"], **{name: s[name][start:stop] for name in "xytp"}}
        for start, stop in pairwise(edges)
        for s in strokes
    ]
    whole, joined = join(strokes), join(pieces)
    for name in ("x", "y", "t", "p", "starts"):
        assert getattr(joined, name).tobytes() == getattr(whole, name).tobytes()


def test_lists_tuples_and_arrays_are_the_same_ink():
    arrays = alter.as_arrays(SIGNER.genuine(0))
    tuples = [{name: tuple(values) for name, values in s.items()} for s in arrays]
    assert Signature.from_strokes(arrays).to_bytes() == SIGNATURE.to_bytes()
    assert Signature.from_strokes(iter(tuples)).to_bytes() == SIGNATURE.to_bytes()


def test_stored_signature_takes_under_four_bytes_a_sample():
    assert len(SIGNATURE.to_bytes()) < 4 * len(SIGNATURE.x)


@given(st.integers(0, 47), st.integers(0, 255))
def test_damaged_bytes_are_refused_or_still_safe_to_index(position, byte):
    data = bytearray(SIGNATURE.to_bytes())
    data[position] = byte
    try:
        signature = Signature.from_bytes(bytes(data))
    except ValueError:
        return
    assert signature.starts[0] == 0
    assert (np.diff(signature.starts, append=len(signature.x)) > 0).all()


@pytest.mark.parametrize("length", [0, 5, 12, 40, -1])
def test_bytes_cut_short_are_refused(length):
    with pytest.raises(ValueError, match="damaged"):
        Signature.from_bytes(SIGNATURE.to_bytes()[:length])


def test_bytes_of_a_later_format_are_refused():
    with pytest.raises(ValueError, match="a format that this version does not read"):
        Signature.from_bytes(b"\3" + SIGNATURE.to_bytes()[1:])


def test_samples_stay_out_of_tracebacks():
    for shown in (repr(SIGNATURE), repr(join(SIGNER.genuine(0)))):
        assert "." not in shown.replace("inkverify.ink.samples.", "")
