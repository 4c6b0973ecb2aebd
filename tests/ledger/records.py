"""Made-up records, and a ledger to write them to without Kafka."""

import os
import uuid
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

from inkverify.ink.samples import join
from inkverify.ink.synthetic import SyntheticSigner
from inkverify.ledger.database import Database, connect
from inkverify.ledger.migrating import migrate
from inkverify.ledger.rows import DecisionRow, EventRow, InkRow
from inkverify.ledger.signing import read_or_make_signing_key
from inkverify.ledger.upkeep import expire_ink
from inkverify.ledger.writing import Writer
from inkverify.settings import Settings
from inkverify.store.layout import tag_of
from inkverify.store.sealed_ink import CaptureInk, seal_ink
from inkverify.store.sealing import Keyring, Seal
from inkverify_schemas.command import AuditEvent
from inkverify_schemas.decision import Decision
from inkverify_schemas.fields import moment

NOW = round(datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0).timestamp() * 1000)
DAY = 86_400_000
KEYRING = Keyring([os.urandom(32)])
SAMPLES = join(SyntheticSigner(1).genuine(0))


def decision(id, signer="s", at=NOW, **fields):
    fields = {"capture_id": f"c-{id}", "terminal_id": "t", "outcome": "accept", "reason": "match"} | fields
    times = {"received_at": moment(at), "decided_at": moment(at + 5)}
    made = Decision(decision_id=id, signer_id=signer, purpose="verify", **times, **fields)
    return DecisionRow.of(made.model_dump_json().encode())


def event(action, decision_id=None, signer="s", at=NOW + 1000, ok=True, **fields):
    about = {"signer_id": signer, "decision_id": decision_id, "action": action, "ok": ok, "reason": "-"}
    made = AuditEvent(event_id=uuid.uuid4().hex, at=moment(at), **about, **fields)
    return EventRow.of(made.model_dump_json().encode())


def sealed(id, signer="s", at=NOW, references=()):
    return seal_ink(Seal(KEYRING, tag_of(signer)), id, at, CaptureInk(SAMPLES, references))


def ink(*arguments, **options):
    return InkRow.of(sealed(*arguments, **options))


@asynccontextmanager
async def fresh_ledger(postgres):
    settings = Settings(ledger=postgres.url, namespace=f"Test.{uuid.uuid4().hex[:8]}")
    migrate(settings)
    async with connect(settings) as connection, Database.open(settings) as database:
        await expire_ink(connection, 180, moment(NOW))
        key = await read_or_make_signing_key(connection, KEYRING)

        async def column(query):
            return [next(iter(row.values())) for row in await database.rows(query)]

        write = Writer(connection, key).write
        yield SimpleNamespace(
            settings=settings, connection=connection, database=database, key=key, write=write, column=column
        )
