"""Synthetic ink, packets and requests for tests."""

import asyncio
import time
import uuid
from functools import cache

from click.testing import CliRunner

from inkverify.agents.warmup import load_policy
from inkverify.captures.assembly import Assembly
from inkverify.captures.capture import Capture, Name
from inkverify.cli import main
from inkverify.client import cut_into_packets
from inkverify.ink.signature import Signature
from inkverify.ink.synthetic import SyntheticSigner
from inkverify.kafka.reader import follow
from inkverify.settings import WorkerSettings
from inkverify.signers.requests import CaptureRequest, CommandRequest
from inkverify_schemas.command import Command
from inkverify_schemas.ink import Ink

T0 = 1_800_000_000_000


def fresh_id():
    return uuid.uuid4().hex[:12]


def genuine(n, hand=1):
    return Ink(strokes=SyntheticSigner(hand).genuine(n))


def forged(n, hand=1):
    """Another hand's slow attempt, which any engine rejects."""
    return Ink(strokes=SyntheticSigner(hand + 1000).forgery(n))


def references(count=5, hand=1):
    return [genuine(100 + n, hand) for n in range(count)]


def clean(ink):
    return Signature.from_strokes(ink.strokes, ink.device)


def without(ink, column):
    return Ink(
        strokes=[{key: value for key, value in stroke.items() if key != column} for stroke in ink.strokes]
    )


@cache
def policy(**settings):
    return load_policy(WorkerSettings(**settings))


def capture_request(ink, at=T0, capture_id=None, signer="s", terminal="till", **head):
    name = Name(signer, terminal, capture_id or fresh_id())
    assembly = Assembly()
    for packet in cut_into_packets(ink, name, **head):
        assembly.add(packet)
    read, digest, samples = assembly.read()
    return CaptureRequest(Capture(name, read, at, at, samples, digest))


def command_request(action, at=T0, command_id=None, signer="s", offset=0, **fields):
    command = Command(v=1, command_id=command_id or fresh_id(), signer_id=signer, action=action, **fields)
    return CommandRequest(command, at, offset)


async def collect(settings, topic, enough, seconds=60):
    """The values of a topic from its start, until `enough(values)`."""
    values = []
    async with follow(settings, topic, since_ms=0) as reader, asyncio.timeout(seconds):
        while not enough(values):
            values += [record.value for record in await reader.poll(200)]
    return values


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def run(stack, *arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), env=stack.env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def save(folder, inks):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{fresh_id()}.json" for _ in inks]
    for path, ink in zip(paths, inks, strict=True):
        path.write_text(ink.model_dump_json())
    return paths
