"""When a consumer fetches, and from which partitions. It overrides a private part of aiokafka.

A fetch costs as much CPU as some fifty records, and each partition in it costs even when it has nothing.
"""

import time
from collections.abc import Set as AbstractSet
from types import SimpleNamespace
from typing import Any, Self

from aiokafka import TopicPartition
from aiokafka.consumer.fetcher import Fetcher

GATHER_BYTES = 2**17
# Below this many records a second from each broker, waiting would gather too few to pay for the empty fetches.
_BUSY_RATE = 500
_COUNT_FOR_S = 0.25
# Partitions out of focus are read this often, and oftener if more records would wait in them.
_LONGEST_REST_S, _MOST_WAITING = 0.25, 200


class PacedFetcher(Fetcher):  # type: ignore[misc]
    """While it is `busy`, each broker gathers records for `gather_ms` before it answers."""

    busy: bool
    gather_ms: int
    _focus: AbstractSet[TopicPartition] | None
    _usual_wait_ms: int
    _counted: int
    _counting_since: float
    _rest_s: float

    @classmethod
    def replacing(cls, fetcher: Any, gather_ms: int) -> Self:
        paced: Self = fetcher
        paced.__class__, paced._usual_wait_ms = cls, fetcher._fetch_max_wait_ms
        paced.busy, paced.gather_ms, paced._focus = False, min(gather_ms, paced._usual_wait_ms), None
        paced._counted, paced._counting_since, paced._rest_s = 0, time.monotonic(), _LONGEST_REST_S
        return paced

    def count(self, records: int) -> None:
        self._counted += records
        if (elapsed := time.monotonic() - self._counting_since) >= _COUNT_FOR_S:
            rate, self._counted, self._counting_since = self._counted / elapsed, 0, time.monotonic()
            self.busy = rate >= _BUSY_RATE * len(self._client.cluster.brokers())
            self._rest_s = min(_MOST_WAITING / (rate + 1), _LONGEST_REST_S)

    def focus(self, partitions: AbstractSet[TopicPartition] | None) -> None:
        """Somebody waits on these, and the others may rest. None stands for all."""
        if partitions != self._focus:
            self._focus = partitions
            self._notify(self._wait_consume_future)

    def _get_actions_per_node(self, assignment: Any) -> Any:
        # A connection answers in order, so a fetch that leaves partitions out must not be held for long.
        brief = self.busy or self._focus is not None
        self._fetch_max_wait_ms = self.gather_ms if brief else self._usual_wait_ms
        self._fetch_min_bytes = GATHER_BYTES if self.busy else 1
        if self._focus is None:
            return super()._get_actions_per_node(assignment)
        state_of, rested = assignment.state_value, 1000 * (time.time() - self._rest_s)
        if all((state_of(other).timestamp or 0) > rested for other in assignment.tps - self._focus):
            assignment = SimpleNamespace(tps=assignment.tps & self._focus, state_value=state_of)
        fetches, resets, timeout_s, *rest = super()._get_actions_per_node(assignment)
        return fetches, resets, min(timeout_s, self._rest_s / 2), *rest
