import asyncio
import json
import subprocess
import sys

import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from inkverify.cli import COMMANDS
from inkverify.client import Client
from inkverify.kafka.connection import connected, kafka_options
from inkverify.kafka.topics import read_config
from inkverify.store.sealing import new_key
from tests.acting import collect, forged, fresh_id, genuine, references, run, save


@pytest.mark.parametrize("name", COMMANDS)
def test_help_loads_no_heavy_library(name):
    code = f"import sys, inkverify.cli as c; c.main([{name!r}, '-h'], standalone_mode=False); print(*sys.modules)"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert said.startswith("Usage:")
    assert not {"numba", "faust", "sklearn", "matplotlib", "aiokafka", "jax"} & set(
        said.splitlines()[-1].split()
    )


def test_a_signers_whole_life(live, tmp_path):
    signer, held = fresh_id(), save(tmp_path, references())
    probe, other, at_till = save(tmp_path, [genuine(0), genuine(1), genuine(2)])
    assert "references: 5" in run(live, "enrol", signer, *held)
    assert "already_enrolled" in run(live, "enrol", signer, other, status=1)
    decision = json.loads(run(live, "verify", signer, probe, "--json"))
    assert decision["outcome"] == "accept"
    assert (
        decision["score"] == json.loads(run(live, "compare", "--reference", *held, probe, "--json"))["score"]
    )
    assert "replay" in run(live, "verify", signer, probe)
    assert (
        json.loads(run(live, "tail", "--since", 600, "--signer", signer, "--count", 1, "--json")) == decision
    )
    assert "references: 6" in run(live, "signer", "confirm", signer, decision["decision_id"])
    assert "confirmed" in run(live, "signer", "show", signer)
    assert "references: 5" in run(live, "signer", "report-fraud", signer, decision["decision_id"])
    run(live, "signer", "open-enrolment", signer, "till-4")
    assert "enrolled" in run(live, "verify", signer, at_till, "--terminal", "till-4", "--purpose", "enrol")
    run(live, "signer", "unlock", signer)
    seen = json.loads(run(live, "signer", "show", signer, "--json"))
    assert (len(seen["references"]), len(seen["captures"]), seen["failures"]) == (6, 2, [])
    run(live, "signer", "erase", signer)
    assert f"{signer}: erased" in run(live, "signer", "show", signer, status=1)
    assert "unknown_signer" in run(live, "verify", signer, other)


def test_bulk_enrolment_lists_its_failures_and_enrols_the_rest(live, tmp_path):
    good, odd, broken = (fresh_id() for _ in range(3))
    save(tmp_path / good, references(3))
    save(tmp_path / odd, [*references(2), forged(0)])
    save(tmp_path / broken, references(1))[0].write_text("not ink")
    report = json.loads(run(live, "enrol", "--from", tmp_path, "--json", status=1))
    assert (report["enrolled"], set(report["failures"])) == (1, {odd, broken})
    assert "inconsistent" in report["failures"][odd]
    assert "references: 3" in run(live, "signer", "show", good)


def test_restore_into_an_empty_redis_leaves_out_whom_the_audit_topic_knows_as_erased(stack, tmp_path):
    worker = stack.launch_worker().wait_ready()
    for signer in ("kept", "erased"):
        run(stack, "enrol", signer, *save(tmp_path, references()))
    assert "wrote 2 signers" in run(stack, "backup", tmp_path / "backup")
    assert "never overwrites" in run(stack, "backup", tmp_path / "backup", status=1)
    run(stack, "signer", "erase", "erased")
    assert worker.stop() == 0
    with stack.redis.client() as redis:
        redis.delete(*redis.keys(f"{stack.settings.namespace}:*"))
    assert "restored 1 signers; 0 were already there, 1 have" in run(stack, "restore", tmp_path / "backup")
    assert "references: 5" in run(stack, "signer", "show", "kept")
    run(stack, "signer", "show", "erased", status=1)
    events = asyncio.run(collect(stack.settings, "audit", lambda got: b'"restore"' in b"".join(got)))
    assert [e["signer_id"] for e in map(json.loads, events) if e["action"] == "restore"] == ["kept"]


async def test_a_key_is_rotated_under_traffic_and_only_once_every_worker_has_it(stack, tmp_path):
    old, new = stack.settings.key_file.read_text(), new_key()
    (tmp_path / "both").write_text(old + new)
    (tmp_path / "new").write_text(new)
    both, only_new = stack.branch(key_file=tmp_path / "both"), stack.branch(key_file=tmp_path / "new")

    lacking, holding = stack.launch_worker(), both.launch_worker()
    for worker in (lacking, holding):
        await asyncio.to_thread(worker.wait_ready)
    async with Client.connect(stack.settings) as client:
        await client.command("s", "enrol", signatures=references())
        refusal = await asyncio.to_thread(run, both, "secret", "rotate", status=1)
        assert f"/{lacking.pid}/" in refusal
        assert f"/{holding.pid}/" not in refusal
        await asyncio.to_thread(lacking.stop)
        rotation, decided = asyncio.create_task(asyncio.to_thread(run, both, "secret", "rotate")), []
        while not rotation.done() or len(decided) < 3:
            decided.append(await client.verify("s", genuine(len(decided)), terminal_id="t", timeout_s=30))
        await rotation
    assert all(decision.score is not None for decision in decided)
    assert "references: 5" in await asyncio.to_thread(run, only_new, "signer", "show", "s")
    assert "wrong encryption key" in await asyncio.to_thread(run, stack, "signer", "show", "s", status=1)


def test_topics_are_checked_and_mended_without_losing_the_operators_settings(servers):
    stack = servers.branch(namespace=f"topics-{fresh_id()}")
    name = stack.settings.topic("packets")

    async def as_admin(act):
        async with connected(AIOKafkaAdminClient(**kafka_options(stack.settings)), stack.settings) as admin:
            return await act(admin)

    own = {"retention.ms": "-1", "max.message.bytes": "2000000"}
    asyncio.run(as_admin(lambda admin: admin.create_topics([NewTopic(name, 1, 1, topic_configs=own)])))
    said = run(stack, "topics", status=1)
    assert "audit: missing" in said
    assert "retention.ms is -1" in said
    assert run(stack, "topics", "--apply", "--partitions", 1).count(": ok") == 6
    topic = ConfigResource(ConfigResourceType.TOPIC, name)
    config = asyncio.run(as_admin(lambda admin: read_config(admin, topic))).values
    assert (config["max.message.bytes"], config["message.timestamp.type"]) == ("2000000", "LogAppendTime")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["signer", "unlock", "s" * 200], "signer_id"),
        (["signer", "unlock", "s", "--namespace", "absent"], "topics --apply"),
        (["signer", "unlock", "s", "--namespace", "a b"], "setting namespace"),
        (["worker", "--engine", "magic"], "unknown engine"),
    ],
)
def test_a_mistake_ends_in_one_line_that_names_it(live, monkeypatch, arguments, message):
    monkeypatch.setattr("inkverify.telemetry.configure_logs", lambda level: None)
    (line,) = run(live, *arguments, status=1).splitlines()
    assert message in line
