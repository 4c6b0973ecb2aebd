"""Round trips to one Redis server.

redis-py's pool and pipeline would cost several times the round trip itself, in locks, timers and a task for each write.
So this keeps its connections in a list, and gives each round trip one deadline.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.connection import Connection
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import ResponseError
from redis.exceptions import TimeoutError as RedisTimeoutError

from inkverify.store.durability import Call
from inkverify.store.topology import Address

_MOST_CONNECTIONS = 32
# Beyond `socket_timeout`, for each call.
_CALL_S = 0.002


class Connections:
    """`run_id` is the server's, as the newest connection found it."""

    def __init__(self, address: Address, options: dict[str, Any]) -> None:
        self._address, self._timeout_s = address, options["socket_timeout"]
        own: dict[str, Any] = {
            "host": address[0],
            "port": address[1],
            "socket_timeout": None,
            "redis_connect_func": self._greet,
        }
        pool = ConnectionPool(**options | own)
        self._new: Callable[[], Connection] = pool.make_connection
        self._read = Redis(connection_pool=pool).parse_response
        self._idle: list[Connection] = []
        self._room = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._deadlines: set[asyncio.Timeout] = set()
        self._silence = "did not answer"
        self.run_id: str | None = None

    async def send(self, calls: Sequence[Call]) -> list[Any]:
        """The results in order. Of the calls that Redis refused, the first raises."""
        try:
            async with asyncio.timeout(self._timeout_s + _CALL_S * len(calls)) as deadline:
                self._deadlines.add(deadline)
                try:
                    async with self._room:
                        return await self._exchange(self._idle.pop() if self._idle else self._new(), calls)
                finally:
                    self._deadlines.discard(deadline)
        except TimeoutError:
            raise RedisTimeoutError("{}:{} {}".format(*self._address, self._silence)) from None

    async def _exchange(self, connection: Connection, calls: Sequence[Call]) -> list[Any]:
        results, refusal = [], None
        try:
            if connection.is_connected and await _is_stale(connection):
                await connection.disconnect(nowait=True)
            await connection.send_packed_command(connection.pack_commands(calls), check_health=False)
            for call in calls:
                try:
                    results.append(await self._read(connection, call[0]))
                except ResponseError as error:
                    refusal = refusal or error
        except BaseException:
            await connection.disconnect(nowait=True)  # or the next caller would read these answers
            raise
        self._idle.append(connection)
        if refusal:
            raise refusal
        return results

    async def _greet(self, connection: Connection) -> None:
        """A connection is made again without a word, so each asks whether the server is the same one."""
        await connection.on_connect()
        await connection.send_command("INFO", "server")
        info: Any = await self._read(connection, "INFO")
        self.run_id = info.get("run_id")

    def abandon(self, why: str) -> None:
        """Round trips that are under way fail at once, since a frozen server would keep them for seconds."""
        self._silence = why
        while self._deadlines:
            if not (deadline := self._deadlines.pop()).expired():
                deadline.reschedule(0)

    async def disconnect(self) -> None:
        """Those that are idle."""
        while self._idle:
            await self._idle.pop().disconnect(nowait=True)


async def _is_stale(connection: Connection) -> bool:
    """Whether the server closed it while it was idle."""
    try:
        return bool(await connection.can_read())
    except (RedisConnectionError, OSError):
        return True
