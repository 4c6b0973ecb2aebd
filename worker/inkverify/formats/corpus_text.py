"""The text files of research corpora: rows of numbers under a count, SUSIG's header, or SigComp's HWR.

Many corpora share SVC2004's count line and width but not its meaning, so the values decide what a column is.
"""

import io
import re

import numpy as np

from inkverify.formats.cells import Cells
from inkverify.formats.columns import Column, Flags, check_rows
from inkverify.formats.names import Role
from inkverify.formats.reading import Hints, Reading
from inkverify.formats.roles import look
from inkverify.formats.strokes import read_cells
from inkverify.ink.errors import InkError
from inkverify_schemas.ink import Device

_FIRST_ROW = re.compile(r"^[ \t]*-?\d[\d.]*(?:[ \t]+-?\d[\d.]*){2,6}[ \t]*$", re.MULTILINE)
_LONGEST_HEAD = 400
_HWR_PERIOD_MS = 5.0
# SUSIG's recorder counted microseconds in 32 bits, and some stamps are off by one turn of that counter.
_SUSIG_WRAP_MS = 2**32 // 1000


def read(text: str, hints: Hints) -> Reading | None:
    """None unless the lines above the first row, and its width, are those of a corpus."""
    row = _FIRST_ROW.search(text, 0, _LONGEST_HEAD)
    if row is None:
        return None
    head, width, body = text[: row.start()].strip(), len(row[0].split()), text[row.start() :]
    if head.isdecimal():
        return _counted(_rows(body), int(head), hints)
    if re.match(r"X,? *Y,? *TStamp,? *Pres", head, re.IGNORECASE) and width == 5:
        return _susig(_rows(body), hints)
    if (re.fullmatch(r"\S+ +\d+", head) and width == 5) or (not head and width == 3):
        return _hwr(_rows(body), hints)
    return None


def _rows(body: str) -> Column:
    check_rows(body.count("\n"))
    try:
        return np.loadtxt(io.StringIO(body), ndmin=2, comments=None)
    except ValueError:
        raise InkError("invalid", "a row of numbers is cut short, or holds something else") from None


def _cells(rows: Column, *roles: Role) -> Cells:
    return Cells(
        {str(n): column for n, column in enumerate(rows.T, 1)},
        lambda row, name: f"row {row + 1}: column {name}",
        {str(n): role for n, role in enumerate(roles, 1)},
    )


def _counted(rows: Column, count: int, hints: Hints) -> Reading:
    """`x y t`, perhaps a button and the pen's angles, and pressure last, as in SVC2004, DeepSignDB and PaHaW."""
    if len(rows) < count / 2:
        raise InkError("invalid", f"the file announces {count} samples and holds {len(rows)}")
    width, button = rows.shape[1], None
    if width in (4, 7) and set(rows[:, 3]) <= set(range(8)):
        rows = rows[~_hovers_with_side_button(rows[:, 3])]
        button = rows[:, 3]
    cells = _cells(rows, "x", "y")
    svc2004 = button is not None and _starts_strokes(button % 2 == 0) and look(cells, "3") != "level"
    if width > 4 and look(cells, "3") != "level":
        for n in range(4 + (width in (5, 7)), width):
            cells.roles[str(n)] = "ignore"
        if look(cells, str(width)) != "switch":
            cells.roles[str(width)] = "p"
    if button is not None and svc2004:
        cells.columns["4"] = 1 - button % 2
        cells.roles |= {"3": "t", "4": "start"}
    reading = read_cells(cells, hints, Reading("SVC2004" if svc2004 else "rows under a count"))
    # A pen tablet's y points up. A screen, which has neither pressure nor a button, has it pointing down.
    pressure = reading.used.get("p")
    tablet = (
        svc2004
        or "down" in reading.used
        or (pressure is not None and len(set(cells.numbers(pressure)) - {0}) > 1)
    )
    reading.device = Device(y_up=tablet)
    return reading


def _hovers_with_side_button(button: Column) -> Flags:
    """While a side button (2 or 4) is held, SVC2004 also has the pen in the air. The last such row starts a stroke."""
    even = button % 2 == 0
    # Other files use the same numbers as codes of events, in which 2 can be every move.
    if not (even[0] and even.mean() < 0.5 and np.isin(button, (3, 5, 7)).any()):
        return np.zeros(len(button), bool)
    return np.asarray(even & (button > 0) & np.append(even[1:], True))


def _starts_strokes(even: Flags) -> bool:
    """SVC2004's button is even in a stroke's first row only. Elsewhere it is 0 all the while the pen hovers."""
    return bool(even[0] and not even.all() and (even[1:] & even[:-1]).sum() <= even.sum() / 2)


def _susig(rows: Column, hints: Hints) -> Reading:
    """`x y t pressure end`, where `end` marks a stroke's last sample."""
    t, p, end = rows.T[2:]
    t -= np.round((t - t[0]) / _SUSIG_WRAP_MS) * _SUSIG_WRAP_MS
    cells, reading = _cells(rows, "x", "y", "t", "p", "end"), Reading("SUSIG", device=Device())
    cells.first = np.roll(end == 1, 1)
    end[:] = end == 1
    # Finger apps that borrow this layout have no pressure and count hundredths of a second.
    if not p.any() and len(t) > 1 and 0 < np.median(np.diff(t)) <= 3:
        reading.unit_ms = 10.0
    return read_cells(cells, hints, reading)


def _hwr(rows: Column, hints: Hints) -> Reading:
    """`x y pressure`, perhaps with the pen's angles, at 200 Hz. Pressure 0 is the pen in the air."""
    cells = _cells(rows, "x", "y", "p", "ignore", "ignore")
    third = look(cells, "3")
    # Three bare columns could as well be `x y t`, and would then be given a rate that they never had.
    grows = third in ("clock", "counter") and (np.diff(rows[:, 2]) < 0).mean() < 0.01 and rows[-1, 2] > 0
    if len(rows) > 20 and grows and "3" not in hints.roles:
        raise InkError(
            "invalid", "the third column only grows; if it is time, add the header `x y t` or --map t=3"
        )
    if hints.roles.get("3", "p") != "p" or (len(rows) > 20 and third in ("switch", "runs")):
        cells.roles.clear()
        return read_cells(cells, hints, Reading("table"))
    cells.period_ms = _HWR_PERIOD_MS
    return read_cells(cells, hints, Reading("HWR", device=Device(y_up=True)))
