"""What a running gateway holds, for its routes to use. None of it is state that another gateway would need."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from starlette.requests import HTTPConnection

from inkverify.client import Client
from inkverify.gateway.access import Access
from inkverify.gateway.console.ink_view import InkView
from inkverify.gateway.rate_limits import RateLimits
from inkverify.gateway.settings import GatewaySettings
from inkverify.gateway.tills.decision_lookup import DecisionLookup
from inkverify.gateway.tills.outbox import Outbox
from inkverify.ledger.database import Database
from inkverify.store.api_keys import ApiKeys
from inkverify.store.signers import SignerStore

T = TypeVar("T")


@dataclass
class Services:
    settings: GatewaySettings
    client: Client
    store: SignerStore
    api_keys: ApiKeys
    access: Access
    rate_limits: RateLimits
    lookup: DecisionLookup
    ledger: Database | None
    ink_view: InkView
    outbox: Outbox
    background: set[asyncio.Task[Any]] = field(default_factory=set)

    def in_background(self, job: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self.background.add(task := asyncio.create_task(job))
        task.add_done_callback(self.background.discard)
        return task


def services_of(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services
