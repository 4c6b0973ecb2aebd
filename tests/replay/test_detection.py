from base64 import b64decode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkverify.ink.signature import Signature
from inkverify.ink.synthetic import SyntheticSigner
from inkverify.lab.synthesis.writer import SyntheticWriter
from inkverify.replay.detection import is_replay, sketch
from inkverify.replay.sketches import join, unpack
from tests.ink import alterations as alter

clean = Signature.from_strokes
LEAST_OF_40 = {
    **{kind: 40 for kind in alter.COPIES if kind.startswith(("exact", "moved", "resampled", "mirrored"))},
    **{kind: 34 for kind in alter.COPIES if kind.startswith(("wobbled", "swayed", "bent", "any wobble"))},
    # These hands are so smooth that their own signatures differ by little more than a wobble.
    "any wobble and noise of 0.3%": 25,
    "any wobble, time warped": 20,
    "all at once": 6,
    "trimmed, noised, turned and stripped": 28,
}
# Of SyntheticSigner(1).genuine(0).
FORMAT_1 = b64decode(
    "AdIKABokSQIdnLgEJhTYBjWYJwkxHAcOElQnEAHMtxEEWDgTFsy4FDMYaRZVOMkYdzj5G5kcWR632CggzGz4Idfs"
    "xyTWXOgy3NQ3Nu24tz0F2fdEGWF3SDUZh0tXJddNcYHHT3gJuFFtifhTVu1YV5Rt2GCk9adku+0XbNVR6G/wubhz"
    "Ch6ZdyIKKXw1luh+QBaYgUWO14UrfiiPQHKIllt6WJ98igiokAoYq6Sah625Lrew0c72ttlmt7reFsi95MLYwOlu"
    "6cP06pjG/2oIyAzrR8kbb4fKLfvmy0efls1oo7bPgA+X0YqTR9OMGwjVh6No167LSOnE60jx24PY9PEXqPk="
)


def history(signer, count):
    return [sketch(clean(signer.genuine(n))) for n in range(count)]


@pytest.mark.parametrize("kind", alter.COPIES)
def test_copy_is_found_among_other_sketches(kind):
    rng = np.random.default_rng(0)
    caught = 0
    for seed in range(40):
        signer = SyntheticSigner(seed)
        copy = alter.COPIES[kind](alter.as_arrays(signer.genuine(seed % 4)), rng)
        caught += is_replay(clean(copy), history(signer, 4))
    assert caught >= LEAST_OF_40.get(kind, 38)


@given(st.integers(0, 999), st.floats(-180, 180), st.floats(0.01, 100), st.floats(50, 240))
def test_no_pose_or_rate_hides_a_copy(seed, degrees, scale, hertz):
    strokes = alter.as_arrays(SyntheticSigner(seed).genuine(0))
    copy = alter.mapped(alter.turned(alter.at_rate(strokes, hertz), degrees), lambda z: z * scale + 77)
    assert is_replay(clean(copy), [sketch(clean(strokes))])


def test_original_is_a_replay_of_its_untimed_copy():
    strokes = alter.as_arrays(SyntheticSigner(1).genuine(0))
    assert is_replay(clean(strokes), [sketch(clean(alter.without(strokes, "t")))])


def test_copy_with_its_pen_lifts_drawn_in_is_a_replay():
    strokes = alter.as_arrays(SyntheticSigner(1).genuine(0))
    assert is_replay(clean(alter.at_rate(alter.as_one_stroke(strokes), 120)), [sketch(clean(strokes))])


@pytest.mark.parametrize("missing", ["", "t"], ids=["timed", "untimed"])
def test_new_signatures_of_one_hand_are_not_replays(missing):
    for seed in range(30):
        signatures = [clean(alter.without(SyntheticSigner(seed).genuine(n), missing)) for n in range(40)]
        sketches = [sketch(signature) for signature in signatures]
        assert not any(is_replay(signature, sketches[:n]) for n, signature in enumerate(signatures))


def test_pen_at_rest_does_not_keep_step_with_every_sketch():
    signer = SyntheticSigner(2)
    first, *rest = alter.as_arrays(signer.genuine(7))
    held = np.arange(-6000, 0, 10.0)
    first = {name: np.append(held if name == "t" else held * 0 + v[0], v) for name, v in first.items()}
    assert not is_replay(clean([first, *rest]), history(signer, 5))


def in_format_1(sketched):
    x, y, t = unpack(*join([sketched]), 4095.0)[0]
    x, y, t = np.rint([(x + 0.5) * 1023, (y + 0.5) * 1023, t]).astype("<u4")
    return b"\1" + sketched[1:4] + (x | y << 10 | t << 20).tobytes()


def test_sketch_is_small_and_survives_storage():
    signature = clean(SyntheticSigner(1).genuine(0))
    assert len(sketch(signature)) <= 220
    assert sketch(Signature.from_bytes(signature.to_bytes())) == sketch(signature)


def test_format_2_holds_what_format_1_did():
    assert in_format_1(sketch(clean(SyntheticSigner(1).genuine(0)))) == FORMAT_1


@pytest.mark.parametrize("kind", ["exact", "mirrored and turned", "stretched", "wobbled"])
def test_sketch_of_format_1_gives_away_a_copy_among_newer_ones(kind):
    signer = SyntheticSigner(1)
    copy = clean(alter.COPIES[kind](alter.as_arrays(signer.genuine(0)), np.random.default_rng(0)))
    _, *newer = history(signer, 5)
    assert is_replay(copy, [*newer, FORMAT_1])
    assert not is_replay(copy, newer)


@pytest.mark.parametrize("stored", [lambda s: s, in_format_1], ids=["format 2", "format 1"])
@pytest.mark.parametrize("damage", [lambda s: s[:-1], lambda s: b"", lambda s: b"\3" + s[1:]])
def test_damaged_sketch_is_an_error_and_not_a_pass(damage, stored):
    signature = clean(SyntheticSigner(1).genuine(0))
    with pytest.raises(ValueError, match="sketch"):
        is_replay(signature, [damage(stored(sketch(signature)))])


@given(st.binary(min_size=259, max_size=259))
def test_arbitrary_sketch_matches_nothing(body):
    assert not is_replay(clean(SyntheticSigner(1).genuine(0)), [b"\1" + body])


def test_copy_of_a_lifelike_signature_is_found_in_a_full_history_and_no_new_one_is():
    rng = np.random.default_rng(0)
    for seed in range(10):
        writer = SyntheticWriter(seed)
        signatures = [writer.genuine(n // 10, n) for n in range(60)]
        sketches = [sketch(signature) for signature in signatures]
        assert not any(is_replay(signature, sketches[:n]) for n, signature in enumerate(signatures))
        doctored = alter.in_turn(alter.slanted, alter.stretched, alter.mirrored, alter.resampled)
        assert is_replay(clean(doctored(alter.strokes_of(signatures[seed]), rng)), sketches)
