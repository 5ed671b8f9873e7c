"""Runs an HTTP application, and the work behind it, until a signal ends them."""

import asyncio
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tidegate.errors import SetupError
from tidegate.tasks import background, error_in, first_to_end, stop
from tidegate_cli.serving.accepting import BACKLOG, keep_accepting
from tidegate_schemas.config import Address, address

log = logging.getLogger("tidegate")

_MAX_HEAD_BYTES = 128 * 1024
_TIME_TO_STOP = 9.5


class _Http(HttpToolsProtocol):
    """uvicorn's own keeps a request's headers however many come, and before any key is checked."""

    _head = 0

    def data_received(self, data: bytes | memoryview) -> None:
        self._head += len(data)
        super().data_received(data)
        if self._head > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"the URL and the headers are over {_MAX_HEAD_BYTES:,} bytes")

    def on_headers_complete(self) -> None:
        self._head = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head = 0
        super().on_body(body)


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        protocol = partial(_Http, self.config, self.server_state, self.lifespan.state)
        self._accepting = [
            asyncio.create_task(keep_accepting(listener, protocol)) for listener in sockets or ()
        ]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await stop(*self._accepting)
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would end the process before the services have stopped


def option_address(option: str, text: str) -> Address:
    try:
        return address(text)
    except ValueError as error:
        raise SetupError(f"{option}: {error}") from None


def bind(where: Address) -> socket.socket:
    try:
        return socket.create_server(
            where, family=socket.AF_INET6 if ":" in where.host else socket.AF_INET, backlog=BACKLOG
        )
    except OSError as error:
        reason = f"cannot listen on {where}: {error.strerror}; choose another with --listen"
        raise SetupError(reason) from None


def _begin_to_stop(server: uvicorn.Server) -> None:
    """Each step of stopping has a limit, but several that all hang would add up to too much."""
    server.should_exit = True
    deadline = threading.Timer(_TIME_TO_STOP, _stop_at_once)
    deadline.daemon = True
    deadline.start()


def _stop_at_once() -> None:
    log.error("stopping took too long and was cut short; as after a crash, nothing is lost")
    os._exit(1)


async def run_server(
    app: ASGIApp, listener: socket.socket, work: Callable[[], Coroutine[Any, Any, object]]
) -> None:
    """On SIGTERM or SIGINT: finish the requests in hand, then stop the work."""
    settings = uvicorn.Config(
        app,
        http=_Http,
        log_config=None,
        access_log=False,
        lifespan="off",
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
        ws="websockets-sansio",
        ws_max_size=64 * 1024,
    )
    server = _Server(settings)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, _begin_to_stop, server)
    try:
        async with background(work()) as working:
            serving = asyncio.create_task(server.serve([listener]))
            try:
                await first_to_end(working, serving)
            finally:
                server.should_exit = True
                await serving
    except ExceptionGroup as errors:
        raise error_in(errors, SetupError) or errors from None
