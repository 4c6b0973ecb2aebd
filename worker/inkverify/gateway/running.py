"""A gateway from start to drain."""

import asyncio
import gc
import logging
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress

import uvicorn
from prometheus_client import start_http_server
from redis.exceptions import RedisError

from inkverify.client import Client
from inkverify.gateway import metrics
from inkverify.gateway.access import Access
from inkverify.gateway.app import build_app
from inkverify.gateway.console.ink_view import InkView
from inkverify.gateway.protocols import protocols
from inkverify.gateway.rate_limits import RateLimits
from inkverify.gateway.services import Services
from inkverify.gateway.settings import GatewaySettings
from inkverify.gateway.tills.decision_lookup import DecisionLookup
from inkverify.gateway.tills.outbox import Outbox
from inkverify.gateway.tls import Certificate
from inkverify.ledger.database import Database
from inkverify.recovery.watch import recovering
from inkverify.store.api_keys import ApiKeys
from inkverify.store.signers import SignerStore
from inkverify_schemas.limits import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

# Longer than proxies keep an idle connection, so that the gateway is never the one to close it under a request.
_KEEP_ALIVE_S = 75
_DRAIN_S = 5


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own would raise the signal again, before Kafka's clients were closed."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.handle_exit, number, None)
        yield


def _server(services: Services) -> _Server:
    settings = services.settings
    certificate = (
        Certificate(settings.tls_cert_file, settings.tls_key_file) if settings.tls_cert_file else None
    )
    config = uvicorn.Config(
        build_app(services),
        **protocols(settings),
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_DRAIN_S,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        ws_ping_interval=2 * settings.patience_s,
        ws_ping_timeout=2 * settings.patience_s,
        ssl_context_factory=(lambda *_: certificate.context) if certificate else None,
    )
    return _Server(config)


def _serve_metrics(services: Services, exits: AsyncExitStack) -> None:
    """On a port of its own, since it takes no key."""
    settings, rate_limits = services.settings, services.rate_limits
    metrics.STREAMS.set_function(lambda: rate_limits.streams)
    metrics.HELD_BYTES.set_function(lambda: rate_limits.held)
    try:
        server, _ = start_http_server(settings.metrics_port, settings.metrics_host, metrics.REGISTRY)
    except OSError as error:
        raise OSError(f"cannot serve metrics on port {settings.metrics_port}: {error.strerror}") from None
    exits.callback(server.shutdown)
    log.info("metrics on %s:%d", settings.metrics_host, server.server_port)


async def _forget_idle_callers(rate_limits: RateLimits) -> None:
    while True:
        await asyncio.sleep(5)
        rate_limits.forget_idle(time.monotonic())


async def _serve(services: Services) -> None:
    settings, server = services.settings, _server(services)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with socket.create_server((settings.host, settings.port), family=family) as listener:
        log.info("listening on %s:%d", *listener.getsockname()[:2])
        # What start-up made lives for ever, and a full collection of it would stall every till.
        gc.freeze()
        gc.set_threshold(20_000, 20, 50)
        async with asyncio.TaskGroup() as tasks:
            chores = [
                tasks.create_task(services.store.keys.stay_current()),
                tasks.create_task(services.access.watch_revocations()),
                tasks.create_task(_forget_idle_callers(services.rate_limits)),
            ]
            await server.serve([listener])
            for chore in chores:
                chore.cancel()
    services.outbox.flush()
    if services.background:
        await asyncio.wait(services.background, timeout=1)


async def run_gateway(settings: GatewaySettings) -> None:
    """Until SIGTERM or SIGINT. Wrong settings, keys or servers raise before it listens."""
    async with AsyncExitStack() as exits:
        store = await exits.enter_async_context(SignerStore.connect(settings, settings.horizon_s))
        api_keys = ApiKeys(store.nodes, settings.namespace)
        client = await exits.enter_async_context(Client.connect(settings))
        services = Services(
            settings,
            client,
            store,
            api_keys,
            Access(api_keys, store.keys.keyring),
            RateLimits(settings.rate_limit, settings.max_streams, settings.max_held_mb * 2**20),
            DecisionLookup(store),
            await exits.enter_async_context(Database.open(settings)) if settings.ledger else None,
            InkView(settings.engine, settings.model),
            Outbox(client),
        )
        exits.callback(services.ink_view.close)
        await exits.enter_async_context(recovering(settings, store))
        await services.client.partition_for("")  # the first till should not wait for the topic's metadata
        _serve_metrics(services, exits)
        try:
            await _serve(services)
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        with suppress(RedisError):
            await store.keys.leave()
    log.info("stopped")
