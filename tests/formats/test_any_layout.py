"""One signature under many names, shapes, units and ways to mark a lift."""

import json
import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkverify import load_engine
from inkverify.formats import parse, parse_ink, read_ink
from inkverify.formats.reading import Hints
from inkverify.formats.signature_pad import to_strokes
from inkverify.ink.errors import InkError
from inkverify.ink.signature import Signature
from inkverify.ink.synthetic import SyntheticSigner

STROKES = SyntheticSigner(4).genuine(7)
POINTS = [list(zip(*(stroke[name] for name in "xytp"), strict=True)) for stroke in STROKES]


def cleaned(data, hints=Hints()):  # noqa: B008
    ink = parse_ink(data.encode() if isinstance(data, str) else json.dumps(data).encode(), hints)
    return Signature.from_strokes(ink.strokes, ink.device)


def plain(columns="xytp", y_up=False):
    return Signature.from_strokes([{name: s[name] for name in columns} for s in STROKES], {"y_up": y_up})


def assert_same(found, expected):
    assert (found.timed, found.p is None) == (expected.timed, expected.p is None)
    assert found.starts.tolist() == expected.starts.tolist()
    for name, within in zip("xytp" if found.p is not None else "xyt", (2e-4, 2e-4, 0.1, 0.005), strict=False):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=within)


PLACES = [
    ("x", "y"),
    ("X", "Y"),
    ("pos_x", "pos_y"),
    ("clientX", "clientY"),
    ("SPLINE_X", "SPLINE_Y"),
    ("X (mm)", "Y (mm)"),
]
TIMES = ["t", "time", "timeCount", "TIMECOUNT", "SENSOR_TIMESTAMP", "elapsed", "Zeit", "event time"]
PRESSURES = ["p", "pressure", "Force", "pen_pressure", "normalizedPressure"]
UNKNOWN = st.text("qwjk", min_size=2, max_size=5)
UNITS = {
    "ms": lambda t: t,
    "epoch": lambda t: t + 1.8e12,
    "s": lambda t: t / 1000,
    "ticks": lambda t: t / 10,
    "us": lambda t: t * 1e3 + 5e9,
    "ns": lambda t: t * 1e6,
    "time of day": lambda t: f"10:59:{58 + t / 1000:06.3f}" if t < 2000 else f"11:00:{t / 1000 - 2:06.3f}",
}
# The column's name; its value in a stroke's first, middle and last row; and in the air, if the pad reports that.
LIFTS = {
    "switch": ("pen_down", 1, 1, 1, 0),
    "switch in words": ("state", "down", "down", "down", "up"),
    "off on landing": ("button", 0, 1, 1, None),
    "off on lifting": ("buttons", 1, 1, 0, None),
    "pen up": ("penUp", False, False, True, None),
    "start mark": ("isStart", True, False, False, None),
    "end mark": ("eos", 0, 0, 1, None),
    "events": ("type", "pointerdown", "pointermove", "pointerup", "pointermove"),
    "taps": ("kind", "tap", "move", "move", None),
    "android's codes": ("action", 0, 2, 1, None),
    "a browser's button": ("button", 0, -1, 0, None),
}
MARKERS = {"-1": -1, "origin": 0, "65535": 65535, "empty": None}


def marked_rows(lift, unit):
    """The name of any fifth column, and the rows."""
    rows = []
    for n, points in enumerate(POINTS):
        for i, (x, y, t, p) in enumerate(points):
            mark = (
                [LIFTS[lift][1 + (i > 0) + (i == len(points) - 1)]]
                if lift in LIFTS
                else [n][: lift == "label"]
            )
            rows.append([x, y, unit(t), p, *mark])
        if lift in MARKERS:
            rows.append([MARKERS[lift], MARKERS[lift], unit(t), 0])
        elif lift == "no pressure" or (lift in LIFTS and LIFTS[lift][4] is not None):
            rows += [[x + k, y - k, unit(t + 10 * k), 0, *LIFTS.get(lift, ())[4:]] for k in (1, 2, 3, 4)]
    return [LIFTS[lift][0]] if lift in LIFTS else ["idx"][: lift == "label"], rows


def as_table(names, rows, separator=","):
    return "".join(separator.join("" if c is None else str(c) for c in row) + "\n" for row in [names, *rows])


def as_points(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


def as_columns(names, rows):
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


FLAT = {
    "csv": as_table,
    "tsv": lambda names, rows: as_table(names, rows, "\t"),
    "points": as_points,
    "columns": as_columns,
    "wrapped": lambda names, rows: {"id": 7, "capture": {"samples": as_points(names, rows)}},
    "a point a line": lambda names, rows: "\n".join(map(json.dumps, as_points(names, rows))),
}
GROUPED = {
    "strokes of points": lambda names, strokes: [as_points(names, rows) for rows in strokes],
    "strokes of columns": lambda names, strokes: {"strokes": [as_columns(names, rows) for rows in strokes]},
    "groups": lambda names, strokes: {
        "lines": [{"color": "red", "points": as_points(names, r)} for r in strokes]
    },
    "columns of strokes": lambda names, strokes: {
        name: [[row[n] for row in rows] for rows in strokes] for n, name in enumerate(names)
    },
}


@settings(max_examples=150)
@given(
    st.sampled_from(PLACES),
    st.sampled_from(TIMES) | UNKNOWN.map("t".__add__),
    st.sampled_from(PRESSURES) | UNKNOWN,
    st.sampled_from(sorted(UNITS)),
    st.sampled_from([*FLAT, *GROUPED]),
    st.sampled_from([*LIFTS, *MARKERS, "label", "no pressure"]),
    st.permutations(range(5)),
)
def test_any_layout_scores_the_same_or_is_refused_for_the_name_that_is_unknown(
    score, place, time, pressure, unit, shape, lift, order
):
    names = [*place, time, pressure]
    if shape in GROUPED:
        data = GROUPED[shape](
            names, [[(x, y, UNITS[unit](t), p) for x, y, t, p in points] for points in POINTS]
        )
    else:
        more, rows = marked_rows(lift, UNITS[unit])
        order = [n for n in order if n < len(rows[0])]
        data = FLAT[shape]([[*names, *more][n] for n in order], [[row[n] for n in order] for row in rows])
    if time not in TIMES or pressure not in PRESSURES:
        unknown, role = (time, "t") if time not in TIMES else (pressure, "p")
        with pytest.raises(InkError, match=f"--map {role}={unknown},"):
            cleaned(data)
        found = cleaned(data, Hints.parse([f"t={time},p={pressure}"]))
    else:
        found = cleaned(data)
    assert_same(found, plain())
    assert score(found) == pytest.approx(score(plain()), abs=0.05)


@pytest.fixture(scope="module")
def score():
    engine = load_engine()
    template = engine.enrol([Signature.from_strokes(SyntheticSigner(4).genuine(n)) for n in range(3)])
    return lambda probe: engine.verify(template, probe).score


EVERY = [point for points in POINTS for point in points]
STEPS = np.diff(EVERY, axis=0, prepend=0).tolist()
FIRSTS = [i == 0 for points in POINTS for i in range(len(points))]
LASTS = [int(first) for first in [*FIRSTS[1:], True]]
SEGMENTS = [(a, b) for points in POINTS for a, b in zip(points, points[1:], strict=False)]  # noqa: RUF007
SHAPES = {
    "tuples": ([[list(point) for point in points] for points in POINTS], "xytp"),
    "tuples with pressure before time": (
        [[[x, y, p, t] for x, y, t, p in points] for points in POINTS],
        "xytp",
    ),
    "tuples with time first": ([[[t, x, y] for x, y, t, _ in points] for points in POINTS], "xyt"),
    "unnamed columns": ({"word": "a", "drawing": [[s["x"], s["y"], s["t"]] for s in STROKES]}, "xyt"),
    "flat numbers": ([{"points": [v for point in points for v in point[:2]]} for points in POINTS], "xy"),
    "triples": ([[x, y, "tap" if f else "move"] for (x, y, *_), f in zip(EVERY, FIRSTS, strict=True)], "xy"),
    "nulls": (
        [row for points in POINTS for row in [*({"dx": x, "dy": y} for x, y, *_ in points), None]],
        "xy",
    ),
    "segments": ([{"lx": b[0], "ly": b[1], "mx": a[0], "my": a[1]} for a, b in SEGMENTS], "xy"),
    "timed segments": (
        [dict(zip(("x1", "y1", "x2", "y2", "t"), (*a[:2], *b[:3]), strict=True)) for a, b in SEGMENTS],
        "xyt",
    ),
    "steps": (
        as_table(["dx", "dy", "dt", "end"], [[*s[:3], e] for s, e in zip(STEPS, LASTS, strict=True)]),
        "xyt",
    ),
    "nested places": (
        [
            [{"location": [x, y], "timeOffset": t / 1000, "force": p} for x, y, t, p in points]
            for points in POINTS
        ],
        "xytp",
    ),
    "lists beside the points": (
        [
            {"x": 0, "y": 0, "points": list(zip(s["x"], s["y"], strict=True)), "pressures": s["p"]}
            for s in STROKES
        ],
        "xyp",
    ),
    "a clock for each stroke": (
        [
            {"startTime": 9e9 + s["t"][0], "x": s["x"], "y": s["y"], "t": [t - s["t"][0] for t in s["t"]]}
            for s in STROKES
        ],
        "xyt",
    ),
    "steps of time under a clock's name": (
        as_table("xyt", [[*p[:2], s[2]] for p, s in zip(EVERY, STEPS, strict=True)]),
        "xyt",
    ),
    "words between rows": (
        "x,y\n" + "".join(as_table(["PEN DOWN"], [p[:2] for p in points]) + "PEN UP\n" for points in POINTS),
        "xy",
    ),
    "numbered strokes": ({f"stroke{n}": stroke for n, stroke in enumerate(STROKES)}, "xytp"),
    "JSON in a string": (json.dumps(json.dumps(STROKES)), "xytp"),
    "an eraser": (
        [*STROKES, {"compositeOperation": "destination-out", "points": as_points("xytp", POINTS[0][:30])}],
        "xytp",
    ),
    "the same place three ways": (
        [
            as_points(
                ["clientX", "clientY", "pageX", "pageY", "tiltX"], [(x, y, x + 8, y, p) for x, y, _, p in s]
            )
            for s in POINTS
        ],
        "xy",
    ),
    "blank lines": (
        "x y\n" + "\n".join(as_table([], [p[:2] for p in points], " ")[1:] for points in POINTS),
        "xy",
    ),
    "no header": (as_table([], [[*point, end] for point, end in zip(EVERY, LASTS, strict=True)])[1:], "xytp"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shape_gives_the_plain_signature(shape):
    data, columns = SHAPES[shape]
    assert_same(cleaned(data), plain(columns))


def test_gateway_leaves_out_an_eraser_too():
    groups = [{"points": as_points(["x", "y", "time", "pressure"], points)} for points in POINTS]
    assert to_strokes([{**groups[0], "compositeOperation": "destination-out"}, *groups]) == STROKES


def test_bad_cell_in_an_unnamed_column_is_refused_and_shifts_nothing():
    drawing = [[["?", *s["x"][1:]], s["y"], s["t"]] for s in STROKES]
    with pytest.raises(InkError, match=r"`0\.0\.0` is not a number"):
        cleaned(drawing)


def counted(layout, air):
    lines = []
    for points in POINTS:
        lines += [air.format(x=points[0][0], y=k, t=points[0][2] - 10 * k) for k in range(9, 0, -1) if air]
        lines += [layout.format(x=x, y=y, t=t, p=round(p * 1000)) for x, y, t, p in points]
    return "\n".join([str(len(lines)), *lines])


@pytest.mark.parametrize(
    ("layout", "air", "columns", "y_up"),
    [
        ("{x} {y} {t} {p}", "{x} {y} {t} 0", "xytp", True),
        ("{x} {y} {t} 255", "", "xyt", False),
        ("{x} {y} {t} {p} {x} {p}", "{x} {y} {t} 4 {y} 0", "xytp", True),
        ("{x} {y} 0 0 0 0 {p}", "{x} {y} 0 0 0 0 0", "xyp", True),
        ("{x} {y} {t} 1 1200 600 {p}", "{x} {y} {t} 0 1200 600 0", "xytp", True),
    ],
    ids=["pen", "finger", "angles", "no time", "hovering"],
)
def test_rows_under_a_count_are_not_taken_for_svc2004(layout, air, columns, y_up):
    assert parse(counted(layout, air).encode())[1].format != "SVC2004"
    assert_same(cleaned(counted(layout, air)), plain(columns, y_up))


@pytest.mark.parametrize("side", [2, 4])
@pytest.mark.parametrize(
    ("rest", "columns"), [("", "xyt"), (" 1200 600 {p}", "xytp")], ids=["task 1", "task 2"]
)
def test_svc2004_pen_that_hovers_with_a_side_button_held_is_not_ink(side, rest, columns):
    rows = []
    for n, points in enumerate(POINTS):
        held, (x, _, t, _) = side if n else 0, points[0]
        rows += [(x, k, t - k, held, 0) for k in range(9, 0, -1) if held]
        rows += [(x, y, t, held + (k > 0), round(p * 1000)) for k, (x, y, t, p) in enumerate(points)]
    rows += [(k, k, rows[-1][2] + k, side, 0) for k in range(1, 9)]
    lines = [f"{x} {y} {t} {button}{rest.format(p=p)}" for x, y, t, button, p in rows]
    text = "\n".join([str(len(lines)), *lines])
    assert parse(text.encode())[1].format == "SVC2004"
    assert_same(cleaned(text), plain(columns, True))


def test_unipen_has_its_rate_and_its_pen_in_the_air():
    text = ".COORD X Y P\n.POINTS_PER_SECOND 200\n.COMMENT 1 2\n3 4\n"
    text += ".PEN_DOWN\n1 2 7\n3 4 8\n.PEN_UP\n5 5 0\n.PEN_DOWN\n6 6 9\n"
    assert parse_ink(text.encode()).strokes == [
        {"n": 0, "x": [1, 3], "y": [2, 4], "t": [0, 5], "p": [7, 8]},
        {"n": 1, "x": [6], "y": [6], "t": [15], "p": [9]},
    ]


def test_stated_unit_settles_a_counter_and_leaves_other_files_alone():
    counter = [{**STROKES[0], "t": list(range(len(STROKES[0]["t"])))}]
    assert not cleaned(counter).timed
    for unit in ("10ms", "100Hz"):
        assert_same(cleaned(counter, Hints.parse(time_unit=unit)), Signature.from_strokes(STROKES[:1]))
    for unit in ("10ms", "200Hz", "s", "us"):
        assert_same(cleaned(STROKES, Hints.parse(time_unit=unit)), plain())


def test_stated_rate_times_rows_that_have_no_time():
    table = as_table("xy", [point[:2] for point in POINTS[0]])
    assert parse_ink(table.encode(), Hints.parse(time_unit="200Hz")).strokes[0]["t"][:3] == [0, 5, 10]


def test_map_names_columns_by_heading_or_number_and_flips_y():
    table = as_table(["a", "b", "c", "d"], POINTS[0])
    with pytest.raises(InkError, match="no x and y among `a`, `b`, `c`, `d`"):
        cleaned(table)
    expected = Signature.from_strokes([{name: STROKES[0][name] for name in "xyt"}], {"y_up": True})
    assert_same(cleaned(table, Hints.parse(["x=a,y=-B", "time=c", "ignore=d"])), expected)
    bare = as_table([], [point[:3] for point in POINTS[0]], " ")
    assert_same(cleaned(bare, Hints.parse(["t=3,y=-2"])), expected)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([STROKES, STROKES], "several signatures"),
        ({"first": STROKES, "second": STROKES}, "both `first` and `second` hold ink"),
        ([[[x, y, t, p, x] for x, y, t, p in points] for points in POINTS], "`4` may be pressure"),
        (
            as_table(["x", "y", "state"], [[1, 2, "down"], [2, 3, "move"]]).replace("state", "pen") + "4,5,?",
            "line 4",
        ),
    ],
    ids=["list", "object", "two levels", "unknown event"],
)
def test_ambiguous_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(InkError, match=cause):
        cleaned(data)


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        ({"strokes": STROKES, "device": {"rotate": 90}}, "`rotate` is not used"),
        ({"points": [point[:2] for point in EVERY], "times": [1, 2]}, "`times` is not used"),
        ([{**STROKES[0], "p": None}, STROKES[1]], "only some strokes have `p`"),
        ([{**STROKES[0], "t": list(range(len(STROKES[0]["t"])))}], "--time-unit"),
    ],
    ids=["device", "times", "pressure", "counter"],
)
def test_nothing_that_matters_is_dropped_in_silence(data, warning, tmp_path, caplog):
    (tmp_path / "ink").write_text(json.dumps(data))
    with caplog.at_level(logging.WARNING):
        read_ink(tmp_path / "ink")
    assert warning in caplog.text


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 9)
    | st.floats()
    | st.sampled_from(["", "up", "tap", "1:00", 10**400]),
    lambda inner: (
        st.lists(inner, max_size=5)
        | st.dictionaries(
            st.sampled_from(
                [
                    "x",
                    "y",
                    "t",
                    "p",
                    "n",
                    "dx",
                    "dy",
                    "dt",
                    "mx",
                    "my",
                    "points",
                    "strokes",
                    "device",
                    "type",
                    "1",
                    "hz",
                ]
            ),
            inner,
        )
    ),
    max_leaves=25,
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=500)
@given(JSON)
def test_any_json_gives_strokes_or_a_reason(value):
    try:
        assert parse_ink(json.dumps(value).encode()).strokes
    except InkError as error:
        assert len(str(error)) < 250  # noqa: PT017
