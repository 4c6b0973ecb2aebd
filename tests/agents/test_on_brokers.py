"""One contract for Apache Kafka and the embedded broker, with packets from another client library."""

import json
from random import Random

import pytest
from confluent_kafka import Producer

from inkverify import load_engine
from inkverify.captures.capture import Name
from inkverify.client import Client, Upload, cut_into_packets
from inkverify.client.upload import encode
from inkverify.local.stack import local_stack
from inkverify_schemas.decision import Decision
from tests.acting import clean, collect, forged, fresh_id, genuine, references


@pytest.fixture(scope="module", params=["kafka", "embedded"])
def running(request, tmp_path_factory):
    if request.param == "kafka":
        yield request.getfixturevalue("live")
        return
    with local_stack(tmp_path_factory.mktemp("embedded"), "embedded") as stack:
        stack.create_topics()
        stack.launch_worker("--capture-timeout-s", "2").wait_ready()
        yield stack


@pytest.fixture
async def client(running):
    async with Client.connect(running.settings) as client:
        yield client


def produce(running, messages, topic="packets", **config):
    producer = Producer({"bootstrap.servers": running.kafka.address, **config})
    for key, value in messages:
        producer.produce(running.settings.topic(topic), value, key)
    assert producer.flush(30) == 0


async def decisions_of(running, signers, count):
    def ours(values):
        return [d for d in map(Decision.model_validate_json, values) if d.signer_id in signers]

    return ours(
        await collect(
            running.settings, "decisions", lambda got: len({d.decision_id for d in ours(got)}) >= count
        )
    )


@pytest.mark.parametrize("compression", ["none", "lz4", "zstd"])
async def test_shuffled_doubled_and_interleaved_packets_get_the_python_calls_scores(
    running, client, compression
):
    engine, rng, expected, messages = load_engine("elastic"), Random(0), {}, []
    signers = {fresh_id(): hand for hand in range(1, 5)}
    for signer, hand in signers.items():
        assert (await client.command(signer, "enrol", signatures=references(hand=hand))).ok
        template = engine.enrol([clean(ink) for ink in references(hand=hand)])
        for till, ink in enumerate([genuine(0, hand), genuine(1, hand), forged(0, hand), forged(1, hand)]):
            name, match = Name(signer, f"till-{till}", "c-1"), engine.verify(template, clean(ink))
            expected[name] = (match.score, match.outcome)
            messages += [
                (signer, encode(packet)) for packet in cut_into_packets(ink, name, rng.randint(5, 60))
            ] * 2
    rng.shuffle(messages)
    produce(running, messages, **{"compression.type": compression})
    decided = await decisions_of(running, signers, len(expected))
    assert {Name(d.signer_id, d.terminal_id, d.capture_id): (d.score, d.outcome) for d in decided} == expected
    assert len({d.model_dump_json() for d in decided}) == len(expected)


async def test_garbage_goes_to_the_dead_letters_and_the_next_capture_is_decided(running, client):
    signer = fresh_id()
    await client.command(signer, "enrol", signatures=references())
    head = {"v": 1, "signer_id": signer, "terminal_id": "t", "capture_id": "bad", "seq": 0}
    garbage = [
        b"\x00\xff",
        None,
        json.dumps(head | {"v": 9}),
        json.dumps(head | {"strokes": [{"x": ["271828"], "y": [1]}]}),
    ]
    good = cut_into_packets(genuine(0), Name(signer, "t", "good"))
    produce(running, [(signer, value) for value in [*garbage, *map(encode, good)]])
    decided = await decisions_of(running, [signer], 2)
    assert {d.capture_id: d.reason for d in decided} == {"bad": "invalid", "good": "match"}
    letters = await collect(running.settings, "dead-letters", lambda got: b"strokes.0.x.0" in b"".join(got))
    assert b"271828" not in b"".join(letters)
    letters = await collect(running.settings, "dead-letters", lambda got: len(got) >= 4)
    last = sorted(map(json.loads, letters[-4:]), key=lambda letter: letter["offset"])
    assert [letter["reason"] for letter in last] == ["not_json", "not_json", "unknown_version", "invalid"]
    assert {letter["topic"] for letter in last} == {running.settings.topic("packets")}


async def test_a_capture_with_no_last_packet_times_out_on_a_silent_partition(running):
    signer = fresh_id()
    produce(running, [(signer, encode(cut_into_packets(genuine(0), Name(signer, "t", "c"), 20)[0]))])
    (decision,) = await decisions_of(running, [signer], 1)
    assert (decision.outcome, decision.reason, decision.retry) == ("error", "incomplete", True)


async def test_a_till_is_told_accept_only_for_what_it_sent_on_whatever_partition(client):
    signer = fresh_id()
    await client.command(signer, "enrol", signatures=references())
    honest, other = (
        Upload(cut_into_packets(ink, Name(signer, "t", "c"), 30)) for ink in (genuine(0), forged(0))
    )
    first = await client.submit(honest, 30, partition=0)
    assert (first.outcome, first.digest) == ("accept", honest.digest)
    assert not other.is_answered_by(first)
    assert (await client.submit(other, 30)).reason == "capture_id_reused"
    assert await client.submit(honest, 30, partition=1) == first
