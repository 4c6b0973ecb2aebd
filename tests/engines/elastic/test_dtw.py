import numpy as np
import pytest
from dtaidistance import dtw_ndim
from hypothesis import given
from hypothesis import strategies as st

from inkverify.engines.elastic.dtw import as_columns, as_rows, costs_along, new_table, warp

lengths = st.integers(1, 70)


def pair(n, m, channels=5):
    rng = np.random.default_rng([n, m])
    return (rng.normal(size=(length, channels)).cumsum(0).astype(np.float32) for length in (n, m))


def slow_warp(a, b, penalty, allowed=lambda i, j: True):
    table = np.full((len(a) + 1, len(b) + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(len(a), len(b)):
        if allowed(i, j):
            best = min(table[i, j], table[i, j + 1] + penalty, table[i + 1, j] + penalty)
            table[i + 1, j + 1] = best + np.linalg.norm(a[i] - b[j])
    return table[-1, -1]


def fast_warp(a, b, penalty, band, low=0, high=5):
    rows, path = as_rows(a), np.empty((len(a) + len(b), 2), np.int32)
    table = new_table(len(rows), len(b))
    table[:] = -1e6  # whatever an earlier comparison left there must not matter
    total, length = warp(rows, len(a), as_columns(b), low, high, penalty, band, table, path)
    costs_along(table, path[:length], penalty, costs := np.empty(length, np.float32))
    return total, path[:length][::-1], costs[::-1]


@given(lengths, lengths, st.integers(1, 14))
def test_distance_equals_dtaidistance(n, m, channels):
    a, b = pair(n, m, channels)
    theirs = dtw_ndim.distance_fast(a.astype(float), b.astype(float), inner_dist="euclidean")
    assert fast_warp(a, b, 0.0, m, 0, channels)[0] == pytest.approx(theirs, rel=1e-5)


@given(lengths, lengths, st.floats(0, 3))
def test_warp_equals_the_obvious_loop_over_the_chosen_channels(n, m, penalty):
    a, b = pair(n, m)
    assert fast_warp(a, b, penalty, m, 1, 4)[0] == pytest.approx(
        slow_warp(a[:, 1:4], b[:, 1:4], penalty), rel=1e-5
    )


@given(lengths, lengths, st.integers(0, 30))
def test_banded_path_joins_the_corners_and_costs_the_total(n, m, band):
    a, b = pair(n, m)
    total, path, costs = fast_warp(a, b, 0.5, band)
    steps = np.diff(path, axis=0)
    assert path[[0, -1]].tolist() == [[0, 0], [n - 1, m - 1]]
    assert {tuple(step) for step in steps} <= {(0, 1), (1, 0), (1, 1)}
    cost = np.linalg.norm(a[path[:, 0]] - b[path[:, 1]], axis=1).sum() + 0.5 * (steps.sum(1) == 1).sum()
    assert total == pytest.approx(cost, rel=1e-5)
    assert costs == pytest.approx(np.linalg.norm(a[path[:, 0]] - b[path[:, 1]], axis=1), abs=1e-3)


@given(lengths, lengths, st.integers(0, 30))
def test_band_misses_no_path_that_lies_inside_it(n, m, band):
    a, b = pair(n, m)
    inside = slow_warp(a, b, 0.5, lambda i, j: abs(j - i * m / n) <= band)
    assert slow_warp(a, b, 0.5) * 0.9999 <= fast_warp(a, b, 0.5, band)[0] <= inside * 1.0001
