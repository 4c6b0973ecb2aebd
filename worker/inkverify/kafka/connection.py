"""From settings to aiokafka's clients."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any, TypeVar

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2

from inkverify.kafka.compression import MAX_RECORD_BYTES
from inkverify.kafka.consumer import FETCH_BYTES, Consumer, Producer, knows_brokers
from inkverify.kafka.login import login_options, token_source
from inkverify.settings import Settings

KafkaClient = TypeVar("KafkaClient", Consumer, Producer, AIOKafkaAdminClient)

_REQUEST_MS = 15_000


def kafka_options(settings: Settings) -> dict[str, Any]:
    if (settings.kafka_ca_file or settings.kafka_cert_file) and not settings.kafka_tls:
        raise ValueError("a certificate for Kafka is set, but kafka_tls is not")
    login = login_options(settings)
    options: dict[str, Any] = login | {
        "bootstrap_servers": settings.kafka.replace(",", " ").split(),
        "client_id": settings.namespace,
        "request_timeout_ms": _REQUEST_MS,
        "metadata_max_age_ms": 15_000,
        "security_protocol": ("SASL_" if login else "") + ("SSL" if settings.kafka_tls else "PLAINTEXT"),
    }
    if settings.kafka_tls:
        options["ssl_context"] = context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file)
    return options


def new_producer(settings: Settings) -> Producer:
    """Every message here may safely arrive twice, so a failed send is simply sent again.

    Idempotence would do harm: aiokafka uses up sequence numbers on a batch that expires without a leader,
    after which the broker refuses everything from that producer.
    """
    return Producer(
        acks="all", max_batch_size=2**17, max_request_size=MAX_RECORD_BYTES, **kafka_options(settings)
    )


@lru_cache(1024)  # the hash is pure Python
def partition_of(key: bytes, partitions: int) -> int:
    """Where aiokafka and Java put a record with this key."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


def new_consumer(settings: Settings, **options: Any) -> Consumer:
    """Every reader is one of these, so none sees an aborted transaction or takes in more than it can hold."""
    defaults = kafka_options(settings) | {
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        "fetch_max_wait_ms": settings.kafka_fetch_wait_ms,
        "fetch_max_bytes": FETCH_BYTES,
        "max_poll_records": 1500,
        # Joining a group is one request, which lasts as long as the rebalance.
        "request_timeout_ms": max(_REQUEST_MS, options.get("rebalance_timeout_ms", 0) + 5000),
    }
    return Consumer(**defaults | options)


def new_admin(settings: Settings) -> AIOKafkaAdminClient:
    return AIOKafkaAdminClient(**kafka_options(settings))


@asynccontextmanager
async def connected(client: KafkaClient, settings: Settings) -> AsyncIterator[KafkaClient]:
    """Start and stop a client. Kafka's errors leave as ConnectionError, naming the brokers."""
    try:
        if tokens := token_source(settings):
            await tokens.token()  # aiokafka would hide why there is none
        await client.start()
        if not knows_brokers(client):
            raise ConnectionError(
                f"Kafka at {settings.kafka} has no broker yet, or it refused the SASL token"
            )
        yield client
    except KafkaError as error:
        # aiokafka gives this one message whether the broker is absent or turned the client away.
        unreached = "Unable to bootstrap" in str(error)
        cause = "no broker answered, or it refused the TLS or SASL settings" if unreached else error
        raise ConnectionError(f"Kafka at {settings.kafka}: {cause}") from error
    finally:
        # With its broker away, a producer waits for ever and a consumer raises a stray CancelledError.
        ending = asyncio.create_task(
            client.close() if isinstance(client, AIOKafkaAdminClient) else client.stop()
        )
        ending.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.wait([ending], timeout=3)
        ending.cancel()
