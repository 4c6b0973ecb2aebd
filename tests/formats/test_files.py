"""Telling formats apart, and reading back what is written."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from inkverify.cli import main
from inkverify.formats import WRITERS, parse_ink, read_ink, read_signature
from inkverify.ink.errors import InkError
from inkverify.ink.signature import Signature
from inkverify.ink.synthetic import SyntheticSigner
from inkverify_schemas.ink import Device, Ink
from inkverify_schemas.packet import Packet

STROKES = [
    {
        **s,
        **{
            name: np.round(np.multiply(s[name], by)).tolist()
            for name, by in zip("xytp", (20, 20, 1, 1000), strict=True)
        },
    }
    for s in SyntheticSigner(4).genuine(0)
]
INK = Ink(strokes=STROKES)
READ_BACK = sorted(WRITERS.keys() - {"svg"})


def cleaned(ink):
    return Signature.from_strokes(ink.strokes, ink.device).to_bytes()


def rows(layout):
    return [
        layout.format(x=x, y=y, up=-y, t=t, p=p, later=int(i > 0), last=int(i == len(s["x"]) - 1))
        for s in STROKES
        for i, (x, y, t, p) in enumerate(zip(*(map(int, s[name]) for name in "xytp"), strict=True))
    ]


def hwr_rows():
    """At 200 Hz, with the pen in the air between strokes."""
    lines = []
    for s in STROKES:
        lines += ["0 0 0"] * (int(s["t"][0]) // 5 - len(lines))
        moments = np.arange(s["t"][0], s["t"][-1] + 1, 5)
        lines += [
            f"{x} {-y} {p}"
            for x, y, p in zip(*(np.interp(moments, s["t"], s[c]) for c in "xyp"), strict=True)
        ]
    return lines


def text(*lines):
    return "\r\n".join(lines).encode()


POINTS = [
    [
        {"x": x, "y": y, "time": t + 1.8e12, "pressure": p}
        for x, y, t, p in zip(*(s[c] for c in "xytp"), strict=True)
    ]
    for s in STROKES
]
FILES = {
    **{name: WRITERS[name](INK) for name in READ_BACK},
    "svc2004": text(str(len(rows(""))), *rows("{x} {up} {t} {later} 1350 490 {p}")),
    "susig": text("", "X, Y, TStamp, Pres., EndPts", "DataSize: 7", *rows("{x} {y} {t} {p} {last}")),
    "hwr": text(*hwr_rows()),
    "hwr with angles": text("NFI-001 12", *(f"\t {row} 1120 520" for row in hwr_rows())),
    "signature_pad": json.dumps([{"penColor": "black", "points": points} for points in POINTS]).encode(),
    "list of strokes": json.dumps(STROKES).encode(),
    "packet": json.dumps({"v": 1, "seq": 0, "strokes": STROKES, "end": "done"}).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_one_signature_is_the_same_in_every_format(name, tmp_path):
    path = tmp_path / "no-ending"
    path.write_bytes(FILES[name])
    assert read_signature(path).to_bytes() == cleaned(INK)


@pytest.mark.parametrize("name", sorted(FILES.keys() - {"iso"}))
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_by_windows_read_the_same(name, encoding):
    assert cleaned(parse_ink(FILES[name].decode().encode(encoding))) == cleaned(INK)


@pytest.mark.parametrize("name", READ_BACK)
def test_how_the_pad_was_held_survives_writing(name):
    ink = Ink(strokes=STROKES, device=Device(rotation=90, y_up=True))
    assert cleaned(parse_ink(WRITERS[name](ink))) == cleaned(ink) != cleaned(INK)


@given(st.sampled_from(READ_BACK), st.integers(0, 999), st.floats(1e-3, 1e3), st.floats(-1e6, 1e12))
def test_any_units_survive_writing(name, seed, scale, origin):
    strokes = [
        {
            **s,
            "x": [x * scale for x in s["x"]],
            "y": [y * scale for y in s["y"]],
            "t": [t + origin for t in s["t"]],
        }
        for s in SyntheticSigner(seed).genuine(0)
    ]
    ink = parse_ink(WRITERS[name](Ink(strokes=strokes)))
    found, expected = Signature.from_strokes(ink.strokes, ink.device), Signature.from_strokes(strokes)
    for column, within in zip("xytp", (1e-4, 1e-4, 0.1, 0.005), strict=True):
        assert getattr(found, column) == pytest.approx(getattr(expected, column), abs=within)


def test_task_1_file_has_no_pressure():
    ink = parse_ink(text("3", "1 2 0 0", "3 4 10 1", "5 6 90 2", "7 8 100 3"))
    assert ink.strokes == [
        {"n": 0, "x": [1, 3], "y": [2, 4], "t": [0, 10]},
        {"n": 1, "x": [5, 7], "y": [6, 8], "t": [90, 100]},
    ]


@pytest.mark.parametrize(
    ("lines", "times"),
    [
        (["1 1 700 0 0", "2 2 702 0 0", "3 3 703 0 1"], [7000, 7020, 7030]),
        (["1 1 0 9 0", "2 2 4294977 9 0", "3 3 20 9 1"], [0, 10, 20]),
    ],
    ids=["finger app counts hundredths", "counter wraps"],
)
def test_susig_time_comes_out_in_milliseconds(lines, times):
    assert parse_ink(text("X, Y, TStamp, Pres., EndPts", "DataSize: 9", *lines)).strokes[0]["t"] == times


@pytest.mark.parametrize(
    "data",
    [
        b"image/jsignature;base30,3E2Z1_kY0a_1_2",
        b"3E2Z1_kY0a_1_2\n",
        b'["image/jsignature;base30","3E2Z1_kY0a_1_2"]',
    ],
)
def test_base30_is_steps_with_a_sticky_sign(data):
    assert parse_ink(data).strokes == [
        {"n": 0, "x": [100, 102, 101], "y": [20, 20, 30]},
        {"n": 1, "x": [1], "y": [2]},
    ]


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n",
        b"\xff\xd8\xff\xe0",
        b"%PDF-1.7",
        b"data:image/png;base64,iVBORw0KGgo",
        b'["image/svg+xml;base64","PHN2Zz4="]',
        b'<?xml version="1.0"?>\n<!DOCTYPE svg>\n<svg viewBox="0 0 9 9"/>',
        WRITERS["svg"](INK),
    ],
)
def test_image_is_told_that_movement_is_needed(data):
    with pytest.raises(InkError, match="pen's movement"):
        parse_ink(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"Dear Sir,", "no known format"),
        (FILES["json"][:-9], "not valid JSON"),
        (b"// till 4\n" + FILES["json"], "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"ink": []}', "`strokes`"),
        (b'{"strokes": [{"x": [1, NaN], "y": [1, 2]}]}', "`strokes.0.x.1`"),
        (b'{"strokes": [{"x": [1, 2], "y": [1]}]}', "`y` has 1"),
        (b'[{"points": [{"x": 1, "y": "two"}]}]', "`0.points.0.y`"),
        (b"image/jsignature;base30,3E2Z1", "base30"),
        (FILES["svc2004"][:-12], "cut short"),
        (text("300", *rows("{x} {y} {t} {later}")[:9]), "announces 300"),
        (text(*rows("{x} {y} {t}")), "add the header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal_names_the_file_and_the_cause(data, cause, tmp_path):
    path = tmp_path / "bad"
    path.write_bytes(data)
    with pytest.raises(InkError) as caught:
        read_ink(path)
    assert str(caught.value).startswith(str(path))
    assert cause in str(caught.value)


SPLINTERS = st.one_of(
    st.binary(max_size=3),
    st.sampled_from([*"\n\r\t ,;\"'<>[]{}-.#*?_0\0\u0663\xb2", "1e999", "9" * 400, "null", "NaN"]).map(
        str.encode
    ),
)


@settings(max_examples=1500)
@given(
    st.sampled_from([*FILES.values(), b"image/jsignature;base30,3E2Z1a5Y7_kY0a3Z21_12_25"]),
    st.lists(
        st.tuples(st.one_of(st.integers(0, 60), st.integers(0, 600)), st.integers(0, 30), SPLINTERS),
        max_size=3,
    ),
    st.none() | st.integers(0, 900),
)
def test_damaged_file_gives_a_signature_or_a_reason(data, edits, length):
    for position, removed, inserted in edits:
        data = data[:position] + inserted + data[position + removed :]
    try:
        ink = parse_ink(data[:length])
        signature = Signature.from_strokes(ink.strokes, ink.device)
    except InkError as error:
        assert len(str(error)) < 250  # noqa: PT017
    else:
        assert np.isfinite([signature.x, signature.y, signature.t]).all()


def convert(*arguments):
    return CliRunner().invoke(main, ["convert", *map(str, arguments)])


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "U1S1.TXT"
    path.write_bytes(FILES["svc2004"])
    return path


@pytest.mark.parametrize("name", READ_BACK)
def test_convert_takes_the_format_from_the_ending(source, name):
    target = source.with_suffix(f".{name.upper()}")
    assert convert(source, target).exit_code == 0
    assert read_signature(target).to_bytes() == cleaned(INK)


def test_convert_prints_without_a_target(source):
    assert cleaned(parse_ink(convert(source).stdout_bytes)) == cleaned(INK)
    assert convert(source, "--to", "svg").stdout.count("<polyline") == len(STROKES)


def test_convert_replaces_a_file_only_by_force(source):
    assert "--force" in convert(source, source, "--to", "csv").output
    assert source.read_bytes() == FILES["svc2004"]
    assert convert(source, source, "--to", "csv", "--force").exit_code == 0
    assert source.read_bytes() == FILES["csv"]


def test_convert_asks_for_a_format_that_it_cannot_tell(source):
    result = convert(source, source.with_suffix(".png"))
    assert result.exit_code == 2
    assert "--to" in result.output


@settings(max_examples=500)
@given(st.lists(st.tuples(st.integers(0, 700), st.integers(0, 8), SPLINTERS), max_size=3))
def test_damaged_packet_gives_a_signature_or_a_reason(edits):
    names = {"capture_id": "c", "signer_id": "s", "terminal_id": "t", "device": {"rotation": 90}}
    pieces = [{"n": 0, **{name: s[name][::9] for name in "xytp"}} for s in STROKES]
    data = json.dumps({"v": 1, "seq": 0, **names, "strokes": pieces}).encode()
    for position, removed, inserted in edits:
        data = data[:position] + inserted + data[position + removed :]
    try:
        packet = Packet.model_validate_json(data)
        signature = Signature.from_strokes(packet.strokes, packet.device)
    except (ValidationError, InkError):
        assert edits
    else:
        assert np.isfinite([signature.x, signature.y, signature.t]).all()
