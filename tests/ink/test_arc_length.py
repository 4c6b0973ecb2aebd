import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkverify.ink.arc_length import distance_along, locate, resample_along

X, Y = np.float32([0, 1, 1, 4, 10, 10]), np.float32([0, 0, 0, 0, 0, 4])


def test_points_are_evenly_spaced_however_the_pen_hurried():
    x, y, index = resample_along(X, Y, distance_along(X, Y, None, 0.0), 7)
    assert x == pytest.approx([1, 3, 5, 7, 9, 10, 10])
    assert y == pytest.approx([0, 0, 0, 0, 0, 1, 3])
    assert np.interp(index, np.arange(len(X)), X) == pytest.approx(x)


def test_the_way_between_strokes_gets_no_points():
    x, y, _ = resample_along(X, Y, distance_along(X, Y, np.int32([0, 4]), 0.0), 4)
    assert (x.tolist(), y.tolist()) == ([1, 3, 10, 10], [0, 0, 1, 3])


def test_chords_keep_noise_out_of_the_distance():
    x, y = np.linspace(0, 1, 1000, dtype=np.float32), np.float32([0, 0.002] * 500)
    assert distance_along(x, y, None, 0.0)[-1] > 2
    assert distance_along(x, y, None, 0.03)[-1] == pytest.approx(1, abs=0.01)


@given(st.lists(st.integers(0, 9), min_size=2, max_size=30), st.integers(1, 40))
def test_locate_equals_a_binary_search(gaps, count):
    marks, found = np.cumsum(gaps, dtype=float), np.empty(count, np.uint32)
    locate(marks, 0.35, 3.1, found)
    expected = np.searchsorted(marks[1:-1], 0.35 + 3.1 * np.arange(count))
    assert found.tolist() == expected.tolist()
