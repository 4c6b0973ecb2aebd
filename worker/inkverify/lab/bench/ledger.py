"""Whether one ledger keeps up with one worker, and what its size does to the console's views."""

import asyncio
import json
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from typing import Any

import psutil
import psycopg

from inkverify.lab.bench.arena import Arena, arena, cpu_s
from inkverify.lab.bench.backlog import drain
from inkverify.lab.bench.table import Table
from inkverify.lab.demo.cast import Customer
from inkverify.ledger.database import connection_info
from inkverify.local.process import LOOPBACK, Process
from inkverify.local.stack import Stack
from inkverify.store.api_keys import ApiKeys
from inkverify.store.layout import tag_of

Connection = psycopg.Connection[tuple[Any, ...]]

_SMALL = 20_000
_CHUNK = 50_000
_REPEATS = 15
# Decisions n of `total`, spread over 180 days: 200 terminals, 5 pad models, 500 cashiers, and 10 visits a signer.
# One in 20 is a review, and those of the last two days still wait. Each has the message of a real decision.
_GENERATE = """
    INSERT INTO decision_rows (decided_at, received_at, decision_id, signer_tag, signer_id, capture_id, terminal_id,
        pad, outcome, reason, fields, message, signature, verdict)
    SELECT at, at, md5(name), md5(signer), signer, md5(name || 'capture'), 'till-' || luck / 20 %% 200,
        'pad-' || luck / 20 %% 5,
        CASE luck %% 20 WHEN 0 THEN 'review' WHEN 1 THEN 'reject' ELSE 'accept' END,
        CASE luck %% 20 WHEN 0 THEN 'uncertain' WHEN 1 THEN 'mismatch' ELSE 'match' END,
        jsonb_build_object(
            'order', 'B-' || name, 'cashier', (luck / 20 %% 500)::text, 'amount', (luck %% 9973)::text),
        %(message)s, sha512(name::bytea),
        CASE WHEN luck %% 20 = 0 AND at < now() - interval '2 days' THEN 'genuine' END
    FROM generate_series(%(first)s::int, %(last)s::int) n, LATERAL (SELECT
        %(total)s || '.' || n AS name, 'guest-' || %(total)s || '.' || n %% (%(total)s / 10) AS signer,
        hashint4(n) & 2147483647 AS luck, now() - interval '180 days' * (1 - n::float8 / (%(total)s + 1)) AS at) made
"""
_BYTES = """
    SELECT (pg_total_relation_size('decision_rows') + pg_total_relation_size('terms')) / count(*) FROM decision_rows
"""
_INK_BYTES = """
    SELECT (SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('ink_rows'))::bigint / count(*)
    FROM ink_rows
"""


def _one(connection: Connection, query: str) -> Any:
    return connection.execute(query).fetchall()[0][0]


def _postgres_cpu_s(server: Process) -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process(server.pid).children())


def _await_stored(connection: Connection, count: int) -> None:
    deadline = time.monotonic() + 300
    while (
        min(_one(connection, f"SELECT count(*) FROM {table}") for table in ("decision_rows", "ink_rows"))
        < count
    ):
        if time.monotonic() > deadline:
            raise TimeoutError("the ledger did not store every decision")
        time.sleep(0.1)


def _keeping_up(place: Arena, ledger: Process, connection: Connection, count: int) -> Table:
    """The ledger waits for each of its statements, so PostgreSQL's time counts towards its own."""
    _await_stored(connection, warmed := int(place.metric("inkverify_score_count")))
    before = cpu_s(ledger), _postgres_cpu_s(place.stack.postgres)
    worker = drain(place, count).worker
    drained = time.monotonic()
    _await_stored(connection, warmed + count)
    late_s, after = time.monotonic() - drained, (cpu_s(ledger), _postgres_cpu_s(place.stack.postgres))
    own, postgres = (1e6 * (b - a) / count for a, b in zip(before, after, strict=True))
    table = Table(
        "One ledger beside one worker that drains a backlog",
        [
            "worker µs",
            "ledger µs",
            "PostgreSQL µs",
            "workers a ledger can follow",
            "s behind at the end",
            "ink bytes",
        ],
    )
    table.add(worker, own, postgres, worker / (own + postgres), late_s, _one(connection, _INK_BYTES))
    return table


def _grow(connection: Connection, size: int, message: str) -> None:
    total = size - _one(connection, "SELECT count(*) FROM decision_rows")
    for first in range(1, total + 1, _CHUNK):
        span = {"first": first, "last": min(first + _CHUNK - 1, total), "total": total}
        connection.execute(_GENERATE, span | {"message": message})
    connection.execute("VACUUM ANALYZE decision_rows, terms, daily_counts")


def _views(order: str, signer_id: str, decision_id: str) -> dict[str, list[str]]:
    """The requests that each view makes when it opens."""
    month = datetime.now(UTC) - timedelta(90)
    lists = {
        "Decisions": "",
        "Search for an order": f"search={order}",
        "Filter by context.order": f"context.order={order}",
        "Filter by cashier": "context.cashier=7",
        "Filter by terminal": "terminal_id=till-7",
        "Rejects at a terminal": "terminal_id=till-7&outcome=reject",
        "Between two dates": f"since={month:%F}&until={month + timedelta(30):%F}",
    }
    signer = f"signers/{signer_id}"
    views = {name: [f"decisions?{query}", f"outcomes?{query}"] for name, query in lists.items()} | {
        "Review queue": ["decisions?waiting=true&order=oldest"],
        "Rates by terminal": ["rates?by=terminal"],
        "Rates by pad model": ["rates?by=pad"],
        "Rates by cashier": ["rates?by=context.cashier"],
        "A decision": [f"decisions/{decision_id}", f"{signer}/decisions/{decision_id}/ink"],
        "A signer": [signer, f"decisions?signer_id={signer_id}", f"{signer}/events"],
    }
    return {name: ["ledger", *paths] for name, paths in views.items()}


def _view_ms(gateway: HTTPConnection, key: str, paths: Sequence[str]) -> float:
    times = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        for path in paths:
            gateway.request("GET", f"/v1/{path}", headers={"Authorization": f"Bearer {key}"})
            response = gateway.getresponse()
            if (text := response.read()) and response.status != 200:
                raise OSError(f"{path}: {text.decode()}")
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


async def _analyst_key(stack: Stack) -> str:
    async with ApiKeys.connect(stack.settings) as keys:
        return (await keys.create("bench", "analyst"))[1]


def _views_by_size(stack: Stack, connection: Connection, large: int) -> Table:
    port = stack.launch("gateway", "--port", "--rate-limit", "100000").wait_ready().port
    key = asyncio.run(_analyst_key(stack))
    real = json.loads(message := _one(connection, "SELECT message FROM decision_rows LIMIT 1"))
    # The captures were all of one moment, which would make the latest decisions the same at both sizes.
    connection.execute("DELETE FROM decision_rows WHERE signer_tag <> %s", [tag_of(real["signer_id"])])
    connection.execute("VACUUM FULL decision_rows, terms")
    times, views = [], None
    for size in (_SMALL, large):
        _grow(connection, size, message)
        order = _one(connection, "SELECT fields ->> 'order' FROM decision_rows ORDER BY decided_at LIMIT 1")
        views = views or _views(order, real["signer_id"], real["decision_id"])
        with closing(HTTPConnection(LOOPBACK, port, timeout=300)) as gateway:
            times.append([_view_ms(gateway, key, paths) for paths in views.values()])
    table = Table(
        f"The console's views, in ms. A decision takes {_one(connection, _BYTES):,} bytes without its ink",
        ["view", f"{_SMALL:,} decisions", f"{large:,} decisions", "as a multiple"],
    )
    for name, small_ms, large_ms in zip(views or (), *times, strict=True):
        table.add(name, small_ms, large_ms, large_ms / small_ms)
    return table


def ledger(
    servers: Stack, cast: Sequence[Customer], captures: int, decisions: int = 2_000_000
) -> Iterator[Table]:
    with arena(servers.with_ledger(), cast, "ours", signers=captures + 120) as place:
        process = place.stack.launch_ledger().wait_ready()
        with psycopg.connect(connection_info(place.stack.settings), autocommit=True) as connection:
            yield _keeping_up(place, process, connection, captures)
            yield _views_by_size(place.stack, connection, decisions)
