import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inkverify.ink.rice import decode, encode

NUMBERS = st.lists(
    st.integers(-3, 3) | st.integers(-300, 300) | st.integers(1 - 2**30, 2**30 - 1), min_size=1, max_size=50
)


def coded(numbers):
    return np.frombuffer(encode(np.array(numbers, np.int32)).tobytes(), np.uint8)


@given(NUMBERS, st.binary(max_size=12))
def test_numbers_come_back_exactly_whatever_follows_and_not_from_bytes_cut_short(numbers, more):
    data = coded(numbers)
    found = np.empty(len(numbers), np.int32)
    assert decode(np.frombuffer(data.tobytes() + more, np.uint8), found) == len(data)
    assert found.tolist() == numbers
    assert decode(data[:-1], found) >= len(data)


def test_the_bits_are_those_of_format_2():
    # Width 2, then 3 -> 10|10, -1 -> 0|01 and 4 -> 110|00, each with its low bits first.
    assert coded([3, -1, 4]).tobytes() == bytes([0b001_00010, 0b0011_010_1, 0b0])


@given(st.sampled_from([0, 1, -2]), st.integers(1, 2**30 - 1), st.integers(0, 15))
def test_one_large_number_among_small_ones_comes_back(small, large, place):
    numbers, found = [small] * 20, np.empty(20, np.int32)
    numbers[place] = large
    assert decode(data := coded(numbers), found) == len(data)
    assert found.tolist() == numbers


@given(st.binary(max_size=40) | st.just(b"\xff" * 40), st.integers(0, 400))
def test_any_bytes_are_read_to_an_end_and_each_number_takes_a_bit(data, count):
    assert 8 * decode(np.frombuffer(data, np.uint8), np.empty(count, np.int32)) >= count
