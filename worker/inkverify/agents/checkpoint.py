"""The order of steps that lets a worker die at any moment and lose nothing."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from redis.exceptions import OutOfMemoryError, RedisError

from inkverify import telemetry
from inkverify.agents.shard_queues import BATCH, ShardQueues
from inkverify.clock import now_ms
from inkverify.kafka.offsets import Hold
from inkverify.kafka.publisher import Message, Publisher
from inkverify.signers.batch import SignerBatch
from inkverify.signers.cases import Case, needs_ledger
from inkverify.signers.policy import Policy, RefusalError
from inkverify.signers.requests import CommandRequest, Request
from inkverify.signers.signer import Signer
from inkverify.store.nodes import UnsafeRedisError
from inkverify.store.sealed_ink import CaptureInk, seal_ink
from inkverify.store.signers import Change, Loaded, SignerStore, Wanted
from inkverify_schemas.command import AuditEvent, Command
from inkverify_schemas.decision import Decision

__all__ = ["BATCH", "Checkpoint", "Job"]

log = logging.getLogger(__name__)

# By signer id and decision id. It raises ConnectionError while PostgreSQL is away.
FindCases = Callable[[Sequence[tuple[str, str]]], Awaitable[Mapping[tuple[str, str], Case]]]

_LONGEST_PAUSE_S = 1.0
_MOST_PADS = 50

_FULL = RefusalError("storage_full", "Redis has no room for more references")
_LEDGER_AWAY = RefusalError("ledger_away", "only the ledger has that decision, and it cannot be reached now")
_OVERLOADED = RefusalError("overloaded")


class Job(NamedTuple):
    request: Request
    hold: Hold
    traceparent: str | None = None


class Checkpoint:
    def __init__(
        self,
        store: SignerStore,
        publisher: Publisher,
        policy: Policy,
        tasks: asyncio.TaskGroup,
        publishes_ink: bool,
        find_cases: FindCases | None,
    ) -> None:
        self._store, self._publisher, self._policy = store, publisher, policy
        self._publishes_ink, self._find_cases = publishes_ink, find_cases
        # Apart, so that no capture waits for the ledger and no erasure for a capture.
        self._captures = ShardQueues(tasks, self._persist, self._give_up)
        self._commands = ShardQueues(tasks, self._persist)
        self._pads: set[str] = set()

    async def settle(self, jobs: Sequence[Job]) -> None:
        """Answer jobs of one kind. Those whose shard is away go on waiting for it after this has returned."""
        if jobs:
            queues = self._commands if isinstance(jobs[0].request, CommandRequest) else self._captures
            shard_of = self._store.shard_of
            await queues.put([(shard_of(job.request.signer_id), job, job.request.size()) for job in jobs])

    def abandon(self) -> None:
        """What still waits is still held, so the partition's next owner answers it."""
        self._captures.abandon()
        self._commands.abandon()

    async def _persist(self, jobs: Sequence[Job]) -> None:
        """While Redis is away this waits; only losing a job's partition ends that."""
        pauses, full = 0, False
        with ExitStack() as outage:
            while jobs := [job for job in jobs if not job.hold.lease.ended]:
                try:
                    jobs = await self._attempt(jobs, full)
                except (RedisError, UnsafeRedisError) as error:
                    log.warning("waiting for Redis: %s", error)
                    full = full or (isinstance(error, OutOfMemoryError) and _refuse_growth(jobs))
                    if not pauses:
                        outage.enter_context(telemetry.WAITING.labels("redis").track_inprogress())
                    pauses += 1
                    await asyncio.sleep(min(0.1 * pauses, _LONGEST_PAUSE_S))

    async def _attempt(self, jobs: Sequence[Job], even_if_full: bool) -> list[Job]:
        """Returns the jobs of signers who changed meanwhile, to be loaded and decided again."""
        by_signer: dict[str, list[Job]] = {}
        for job in jobs:
            by_signer.setdefault(job.request.signer_id, []).append(job)

        # 1. Load the signers, with any replies that these requests already have.
        loaded = await self._store.load(
            [Wanted.of(id, [job.request for job in own], self._policy) for id, own in by_signer.items()]
        )
        await self._ask_ledger(jobs, loaded)

        # 2. Decide. Nothing outside has changed yet, so a crash here costs only the work.
        batches, now = [], now_ms()
        for found, own in zip(loaded, by_signer.values(), strict=True):
            batch = SignerBatch(found.signer, found.replies)
            batches.append((found, batch, own, self._answer(batch, own, now)))

        # 3. Store each signer's replies and changes atomically, and wait until they are durable.
        #    From here on, whoever reads these messages again finds the replies and repeats them.
        began = time.perf_counter()
        changes = [Change(found, batch.signer, batch.new, batch.repeated) for found, batch, _, _ in batches]
        stored = await self._store.commit(changes, even_if_full)
        telemetry.DURABLE_WRITE.observe(time.perf_counter() - began)

        messages, inks, holds, again = [], [], [], []
        for ok, (found, batch, own, answers) in zip(stored, batches, strict=True):
            if ok:
                messages += answers
                inks += _sealed_inks(found, batch) if self._publishes_ink else []
                holds += [job.hold for job in own]
                self._count(batch)
            else:
                telemetry.CONFLICTS.inc()
                again += own

        # 4. Publish. 5. Once the broker has them, the publisher releases the holds and offsets may pass.
        await self._publisher.post(messages + inks, holds)
        return again

    def _answer(self, batch: SignerBatch, jobs: Sequence[Job], now: int) -> list[Message]:
        key = batch.signer.id.encode()
        return [
            (topic, key, value, job.traceparent)
            for job in jobs
            for topic, value in batch.take(job.request, now, self._policy)
        ]

    async def _ask_ledger(self, jobs: Sequence[Job], loaded: Sequence[Loaded]) -> None:
        """For commands about a decision of which Redis has too little."""
        if self._find_cases is None or not isinstance(jobs[0].request, CommandRequest):
            return
        signers, asking = {found.signer.id: found.signer for found in loaded}, []
        for request, _, _ in jobs:
            assert isinstance(request, CommandRequest)
            command = request.command
            if isinstance(command, Command) and needs_ledger(signers[request.signer_id], command):
                asking.append((request, (request.signer_id, command.decision_id or "")))
        try:
            cases = await self._find_cases([name for _, name in asking]) if asking else {}
        except ConnectionError:
            for request, _ in asking:
                request.obstacle = _LEDGER_AWAY
        else:
            for request, name in asking:
                request.case = cases.get(name)

    async def _give_up(self, jobs: Sequence[Job]) -> None:
        """Answer without Redis, and store nothing."""
        messages = []
        for job in jobs:
            job.request.obstacle = _OVERLOADED
            messages += self._answer(batch := SignerBatch(Signer(job.request.signer_id), {}), [job], 0)
            self._count(batch)
        await self._publisher.post(messages, [job.hold for job in jobs])

    def _count(self, batch: SignerBatch) -> None:
        if batch.repeated:
            telemetry.REPEATS.inc(len(batch.repeated))
        for answer in batch.answers:
            if isinstance(answer, AuditEvent):
                telemetry.COMMANDS.labels(answer.action, answer.reason).inc()
                continue
            telemetry.DECISIONS.labels(answer.outcome, answer.reason).inc()
            if answer.score is not None:
                pad = self._pad_label(answer)
                telemetry.SCORES.observe(answer.score)
                telemetry.PAD_SCORES.labels(pad).observe(answer.score)
                telemetry.PAD_DECISIONS.labels(pad, answer.outcome).inc()
                telemetry.LATENCY.observe(time.time() - answer.received_at.timestamp())
            level = logging.INFO if answer.outcome == "error" or answer.reason == "replay" else logging.DEBUG
            if log.isEnabledFor(level):
                fields = {"capture_id", "decision_id", "terminal_id", "outcome", "reason"}
                log.log(level, "decided", extra={"fields": answer.model_dump(include=fields)})

    def _pad_label(self, decision: Decision) -> str:
        """Tills name their pads, so the number of names is bounded."""
        pad = (decision.device and decision.device.model) or "unknown"
        if len(self._pads) < _MOST_PADS:
            self._pads.add(pad)
        return pad if pad in self._pads else "other"


def _refuse_growth(jobs: Sequence[Job]) -> bool:
    """Whether these may go on in a full Redis. Commands do, or an erasure would wait behind an enrolment."""
    commands = [job.request for job in jobs if isinstance(job.request, CommandRequest)]
    for request in commands:
        if request.command.action in ("enrol", "confirm"):
            request.obstacle = _FULL
    return bool(commands)


def _sealed_inks(loaded: Loaded, batch: SignerBatch) -> list[Message]:
    signer_id, messages = loaded.signer.id, list[Message]()
    for decision_id, received_at, samples, references in batch.inks:
        ink = CaptureInk(samples, None if references is None else [one.ink for one in references])
        value = seal_ink(loaded.seal, decision_id, received_at, ink)
        messages.append(("ink", signer_id.encode(), value, None))
    return messages
