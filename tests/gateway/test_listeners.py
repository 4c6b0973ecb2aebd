"""What the decisions of other gateways cost a gateway, on real Kafka."""

import asyncio

from inkverify.captures.capture import Name
from inkverify.client import Client
from inkverify.kafka.reader import Reader
from inkverify_schemas.decision import Decision
from inkverify_schemas.fields import moment

NAME = Name("ours", "till", "c")
OURS = Decision(
    decision_id="d", **NAME._asdict(), purpose="verify", outcome="accept", reason="match",
    received_at=moment(0), decided_at=moment(0),
)  # fmt: skip


async def test_other_signers_decisions_are_left_unparsed_and_a_partition_unfetched_until_an_answer_is_due_there(
    stack, monkeypatch, caplog
):
    fetched, poll = [], Reader.poll

    async def counted(reader):
        fetched.extend(records := await poll(reader))
        return records

    monkeypatch.setattr(Reader, "poll", counted)
    for name in (
        "client.listeners._CROWDED_FOR_S",
        "kafka.pacing._LONGEST_REST_S",
        "kafka.pacing._MOST_WAITING",
    ):
        monkeypatch.setattr(f"inkverify.{name}", 1e6)
    async with Client.connect(stack.settings, ["decisions"]) as client, asyncio.timeout(60):
        for n in range(30):
            await client.publish("decisions", f"theirs-{n}", [b"parsing this would log a warning"])
            while not fetched:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        assert len(fetched) == 1
        with client.listeners.expecting(NAME, lambda _: True) as answer:
            await client.publish("decisions", NAME.signer_id, [OURS.model_dump_json().encode()])
            assert await answer == OURS
        assert {record.partition for record in fetched[1:]} == {await client.partition_for(NAME.signer_id)}
    assert "skipped" not in caplog.text


async def test_among_others_a_decision_is_heard_though_none_is_due_and_on_whatever_partition(stack):
    heard = asyncio.Queue()
    async with Client.connect(stack.settings, ["decisions"]) as client, asyncio.timeout(60):

        async def crowd():
            while True:
                await client.publish("decisions", "theirs", [b"{}"])
                await asyncio.sleep(0.01)

        others = asyncio.create_task(crowd())
        with client.listeners.listening(NAME, heard.put_nowait):
            for partition in (0, 1, 0):
                await client.publish(
                    "decisions", NAME.signer_id, [OURS.model_dump_json().encode()], partition
                )
                assert await heard.get() == OURS
        others.cancel()
