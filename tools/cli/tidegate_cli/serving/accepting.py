"""Accepts every waiting connection at once.

uvloop's own server takes one for each turn of the loop. The turns of a busy loop are long, so
senders that open a connection for each request would queue for seconds, and share no checkpoint.
"""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

log = logging.getLogger("tidegate")

BACKLOG = 2048

_PAUSE = 1


async def keep_accepting(
    listener: socket.socket, protocol: Callable[[], asyncio.Protocol]
) -> NoReturn:
    loop = asyncio.get_running_loop()
    listener.setblocking(False)

    async def adopt(connection: socket.socket) -> None:
        with suppress(OSError):  # the client has gone already
            await loop.connect_accepted_socket(protocol, connection)

    async with asyncio.TaskGroup() as group:
        while True:
            try:
                group.create_task(adopt((await loop.sock_accept(listener))[0]))
                for _ in range(BACKLOG):
                    group.create_task(adopt(listener.accept()[0]))
            except BlockingIOError, ConnectionAbortedError:
                pass
            except OSError as error:
                reason = f"{error.strerror}; if it is files that have run out, raise `ulimit -n`"
                log.warning("new connections must wait", extra={"reason": reason})
                await asyncio.sleep(_PAUSE)
    raise AssertionError
