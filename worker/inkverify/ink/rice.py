"""Rice coding of whole numbers that are mostly small. On ink it is smaller than deflate, and ten times as quick.

Bits fill each byte from its low end. A block of numbers begins with its width `k` in five bits. Each number, its
sign moved to the lowest bit, is then as many ones as its high part, a zero, and its low `k` bits.
"""

import numpy as np
from numpy.typing import NDArray

from inkverify.ink.intrinsics import load_word, local, trailing_ones
from inkverify.ink.jit import kernel

Numbers = NDArray[np.int32]

_BLOCK = 16
# What one look at the data is sure to show, and so the most ones that it may hold before the widest low part.
_SEEN = 56
_MOST_ONES = _SEEN - 32


@kernel(heap=False)
def _width(block: NDArray[np.int64]) -> int:
    """The one that takes fewest bits."""
    k, total = 0, block.sum()
    while total >> k > len(block):
        k += 1
    while k:
        longer = 0
        for number in block:
            longer += (number >> (k - 1)) - (number >> k)
        if longer >= len(block):
            break
        k -= 1
    return k


@kernel()
def encode(numbers: Numbers) -> NDArray[np.uint8]:
    """For numbers of less than 2 ** 30."""
    data, block = np.empty(5 * len(numbers) + 8, np.uint8), local(_BLOCK, np.int64)
    size = bits = held = 0
    for start in range(0, len(numbers), _BLOCK):
        count = min(_BLOCK, len(numbers) - start)
        for i in range(count):
            number = np.int64(numbers[start + i])
            block[i] = (number << 1) ^ (number >> 63)
        k = _width(block[:count])
        bits, held = bits | k << held, held + 5
        for i in range(count):
            ones = block[i] >> k
            while ones >= 0:
                # At most a byte of ones at a time, and with the last of them the rest of the number.
                low = (block[i] & ((1 << k) - 1)) << (ones + 1) if ones < 8 else 0
                bits |= (low | ((1 << min(ones, 8)) - 1)) << held
                held += ones + 1 + k if ones < 8 else 8
                ones -= 8
                while held >= 8:
                    data[size] = bits & 255
                    size, bits, held = size + 1, bits >> 8, held - 8
    data[size] = bits
    return data[: size + (held > 0)]


@kernel(heap=False, forceinline=True)
def _bits_at(data: NDArray[np.uint8], at: int) -> int:
    """With zeros past the end."""
    byte, word = at >> 3, 0
    if byte + 8 <= len(data):
        word = load_word(data, byte)
    else:
        for i in range(byte, len(data)):
            word |= int(np.int64(data[i])) << 8 * (i - byte)
    return word >> (at & 7)


@kernel(heap=False)
def decode(data: NDArray[np.uint8], numbers: Numbers) -> int:
    """Fills `numbers`, and returns how many bytes they took. That is more than `data` has if it is cut short."""
    at = 0
    for start in range(0, len(numbers), _BLOCK):
        k, at, block = _bits_at(data, at) & 31, at + 5, numbers[start : start + _BLOCK]
        bits = seen = 0
        for i in range(len(block)):
            # Looking again at fixed turns, and not only when the bits run out, keeps the branches predictable.
            if i & 3 == 0:
                bits, seen = _bits_at(data, at), at + _SEEN
            high = ones = trailing_ones(bits)
            if at + ones + k >= seen:
                high = 0
                while trailing_ones(_bits_at(data, at)) >= _MOST_ONES:
                    high, at = high + _MOST_ONES, at + _MOST_ONES
                bits = _bits_at(data, at)
                ones = trailing_ones(bits)
                high, seen = high + ones, at + _SEEN
            number = high << k | bits >> 1 >> ones & ((1 << k) - 1)
            bits, at = bits >> (k + 1) >> ones, at + k + 1 + ones
            block[i] = (number >> 1) ^ -(number & 1)
    return (at + 7) >> 3
