import json
import os
import signal
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from inkverify.cli.showing import json_flag

if TYPE_CHECKING:
    from inkverify.lab.bench.table import Table

_USUAL = ("kernel", "verify", "memory", "throughput", "latency")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*_USUAL, "gateway", "load", "scale", "ledger"]))
@click.option(
    "--corpus", type=click.Path(exists=True, path_type=Path), help="Real signatures, not synthetic ones"
)
@click.option(
    "--captures",
    type=click.IntRange(120, 30_000),
    default=6000,
    help="Of each contestant's backlogs together",
)
@click.option("--seconds", type=click.FloatRange(1, 60), default=10, help="Of each round; `load` takes half")
@click.option("--signers", type=click.IntRange(1000), default=100_000, help="The large size for `scale`")
@click.option(
    "--decisions", type=click.IntRange(40_000), default=2_000_000, help="The large size for `ledger`"
)
@click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Where `load` saves its picture"
)
@json_flag
def command(
    parts: Sequence[str],
    corpus: Path | None,
    captures: int,
    seconds: float,
    signers: int,
    decisions: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Measure ours beside dtaidistance, a lean aiokafka loop, textbook Faust and a bare echo.

    It starts its own Apache Kafka and Redis. With no PARTS it runs kernel, verify, memory, throughput and latency.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    from inkverify.lab.bench import backlog, calls, latency, ledger, memory
    from inkverify.lab.demo.cast import corpus_cast, synthetic_cast
    from inkverify.local.stack import local_stack

    parts = parts or _USUAL
    cast = [
        c for c in (corpus_cast(corpus, 5)[0] if corpus else synthetic_cast(40, 5)) if len(c.probes) >= 10
    ]
    if not cast:
        raise ValueError("the bench needs signers with 15 signatures or more")
    click.echo(f"Signatures: {corpus.name if corpus else 'synthetic'}\n", err=True)

    def tables() -> Iterator["Table"]:
        if "kernel" in parts:
            yield calls.kernel()
        if "verify" in parts:
            yield calls.verification(cast)
        if set(parts) <= {"kernel", "verify"}:
            return
        with TemporaryDirectory(prefix="inkverify-") as folder, local_stack(Path(folder)) as servers:
            if "memory" in parts:
                yield memory.memory(servers, cast)
            if "throughput" in parts:
                yield backlog.throughput(servers, cast, captures)
            if "latency" in parts:
                yield latency.latency(servers, cast, seconds)
            if "gateway" in parts:
                yield latency.gateway_cost(servers, cast, seconds)
            if "load" in parts:
                yield latency.load_curve(servers, cast, seconds / 2, plot)
            if "scale" in parts:
                yield backlog.scale(servers, cast, captures, signers)
            if "ledger" in parts:
                yield from ledger.ledger(servers, cast, captures, decisions)

    for table in tables():
        click.echo(json.dumps(asdict(table)) if as_json else table.markdown())
