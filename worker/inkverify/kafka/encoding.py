"""Quicker encoding of the requests that a busy client sends a hundred times a second.

aiokafka makes three calls for every number in them. Here each run of numbers takes one, by the library's own schemas.
"""

import struct
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from itertools import starmap
from typing import Any

from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.types import Array, Bytes, Int8, Int16, Int32, Int64, Schema

_CODES = {Int8: "b", Int16: "h", Int32: "i", Int64: "q"}
_COUNT = struct.Struct(">i")


class Rows(Array):  # type: ignore[misc]
    """An array of records. The count that begins an inner array or bytes joins the run of numbers before it."""

    def __init__(self, schema: Schema) -> None:
        self.array_of = schema
        self._runs: list[tuple[struct.Struct, Any]] = []
        codes = ">"
        for field in schema.fields:
            codes += _CODES.get(field, "i")
            if field not in _CODES:
                self._runs.append((struct.Struct(codes), field))
                codes = ">"
        self._runs += [(struct.Struct(codes), None)] * (len(codes) > 1)
        self._plain = self._runs[0][0] if self._runs[0][1] is None else None

    def encode(self, items: Sequence[Any] | None) -> bytes:
        if items is None or self._plain is None:
            return bytes(super().encode(items))
        return _COUNT.pack(len(items)) + b"".join(starmap(self._plain.pack, items))

    def decode(self, data: BytesIO) -> list[Any] | None:
        return self._decode(data, *_COUNT.unpack(data.read(4)))

    def _decode(self, data: BytesIO, count: int) -> list[Any] | None:
        rows, read = [], data.read
        for _ in range(count):
            row: list[Any] = []
            for numbers, field in self._runs:
                row += numbers.unpack(read(numbers.size))
                if field is None:
                    continue
                if (size := row[-1]) < 0:
                    row[-1] = None
                elif field is not Bytes:
                    row[-1] = field._decode(data, size) if size else []
                elif len(value := read(size)) == size:
                    row[-1] = value
                else:
                    raise ValueError("a response is cut short")
            rows.append(tuple(row))
        return None if count < 0 else rows


def quickened(field: Any) -> Any:
    """The same schema or array, with `Rows` wherever they can serve."""
    if isinstance(field, Schema):
        return Schema(*zip(field.names, map(quickened, field.fields), strict=True))
    if type(field) is not Array or not isinstance(field.array_of, Schema):
        return field
    inner = quickened(field.array_of)
    fits = all(one in _CODES or one is Bytes or isinstance(one, Rows) for one in inner.fields)
    return Rows(inner) if fits else Array(inner)


@cache
def install() -> None:
    """For the whole process. Every schema reads and writes the same bytes as before."""
    for request in (*FetchRequest._CLASSES, *ProduceRequest._CLASSES):
        for message in (request, request.RESPONSE_TYPE):
            message.SCHEMA = quickened(message.SCHEMA)
