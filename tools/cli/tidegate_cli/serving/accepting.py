"""Accepts every waiting connection at once.

uvloop's own server takes one for each turn of the loop. The turns of a busy loop are long, so
senders that open a connection for each request would queue for seconds, and share no checkpoint.
"""

import asyncio
import logging
import socket
from collections.abc import Callable
from typing import NoReturn

log = logging.getLogger("tidegate")

BACKLOG = 2048

_PAUSE = 1


async def keep_accepting(
    listener: socket.socket, protocol: Callable[[], asyncio.Protocol]
) -> NoReturn:
    """When this has been cancelled, each connection that it accepted has met its protocol."""
    loop, opening = asyncio.get_running_loop(), set[asyncio.Task[object]]()
    listener.setblocking(False)

    def adopt(connection: socket.socket) -> None:
        opening.add(task := loop.create_task(loop.connect_accepted_socket(protocol, connection)))
        task.add_done_callback(opening.remove)

    try:
        while True:
            await _readable(listener)
            try:
                for _ in range(BACKLOG):
                    adopt(listener.accept()[0])
            except BlockingIOError, ConnectionAbortedError:
                pass
            except OSError as error:
                reason = f"{error.strerror}; if it is files that have run out, raise `ulimit -n`"
                log.warning("new connections must wait", extra={"reason": reason})
                await asyncio.sleep(_PAUSE)
    finally:
        await asyncio.gather(*opening, return_exceptions=True)


async def _readable(listener: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(listener)
