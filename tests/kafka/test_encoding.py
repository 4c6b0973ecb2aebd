"""The quick encoding against aiokafka's own, for every version of the requests that it serves."""

from io import BytesIO

import pytest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.types import Array, Bytes, Int8, Int16, Int32, Int64, Schema, String
from hypothesis import given, settings
from hypothesis import strategies as st

from inkverify.kafka.encoding import Rows, quickened

REQUESTS = (*FetchRequest._CLASSES, *ProduceRequest._CLASSES)
MESSAGES = [message for request in REQUESTS for message in (request, request.RESPONSE_TYPE)]
BITS = {Int8: 7, Int16: 15, Int32: 31, Int64: 63}


def plain(field):
    """As aiokafka has it, even if a client in this process has installed ours."""
    if isinstance(field, Schema):
        return Schema(*zip(field.names, map(plain, field.fields), strict=True))
    return Array(plain(field.array_of)) if isinstance(field, Array) else field


def values(field):
    if isinstance(field, Schema):
        return st.tuples(*map(values, field.fields))
    if isinstance(field, Array):
        return st.lists(values(field.array_of), max_size=3) | st.none()
    if isinstance(field, String):
        return st.text("aé", max_size=3) | st.none()
    return st.binary(max_size=5) | st.none() if field is Bytes else st.integers(-1, 2 ** BITS[field] - 1)


@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: message.__name__)
@settings(max_examples=12)
@given(data=st.data())
def test_it_reads_and_writes_the_same_bytes(message, data):
    theirs = plain(message.SCHEMA)
    value = data.draw(values(theirs))
    assert quickened(theirs).encode(value) == (encoded := theirs.encode(value))
    assert quickened(theirs).decode(BytesIO(encoded)) == value


def test_the_partitions_of_a_fetch_are_quick_and_none_is_read_from_a_response_cut_short():
    schema = quickened(plain(FetchRequest._CLASSES[-1].RESPONSE_TYPE.SCHEMA))
    assert isinstance(schema.fields[-1].array_of.fields[-1], Rows)
    encoded = schema.encode((0, 0, 0, [("topic", [(0, 0, 9, 9, 0, [(5, 6)], -1, b"records")])]))
    with pytest.raises(ValueError, match="cut short"):
        schema.decode(BytesIO(encoded[:-1]))
