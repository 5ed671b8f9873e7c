"""A busy server takes all the connections that wait, and outlives a lack of file descriptors."""

import asyncio
import errno
import socket
from contextlib import ExitStack

import pytest
import uvloop

from tidegate.tasks import background
from tidegate_cli.serving import accepting


class Listener(socket.socket):
    failures = 0

    def accept(self):
        if self.failures:
            self.failures -= 1
            raise OSError(errno.EMFILE, "Too many open files")
        return super().accept()


def turns_to_accept(count, failures=0):
    """How many turns of the loop it takes."""
    transports = []

    class Noting(asyncio.Protocol):
        def connection_made(self, transport):
            assert transport.get_extra_info("socket").getsockopt(
                socket.IPPROTO_TCP, socket.TCP_NODELAY
            )
            transports.append(transport)

    async def count_turns(listener):
        async with asyncio.timeout(10), background(accepting.keep_accepting(listener, Noting)):
            turns = 0
            while len(transports) < count:
                turns += 1
                await asyncio.sleep(0)
            for transport in transports:
                transport.close()
            return turns

    with ExitStack() as stack:
        listener = stack.enter_context(Listener())
        listener.failures = failures
        listener.bind(("127.0.0.1", 0))
        listener.listen(count)
        for _ in range(count):
            stack.enter_context(socket.create_connection(listener.getsockname()))
        return uvloop.run(count_turns(listener))


def test_a_hundred_waiting_connections_take_no_more_turns_of_the_loop_than_one():
    assert turns_to_accept(100) == turns_to_accept(1)


@pytest.mark.parametrize("turns", range(6))
def test_stopping_leaves_no_connection_half_open(turns):
    made = []

    class Noting(asyncio.Protocol):
        def __init__(self):
            made.append(self)

        def connection_made(self, transport):
            self.transport = transport

    async def stop_early(listener):
        async with background(accepting.keep_accepting(listener, Noting)):
            for _ in range(turns):
                await asyncio.sleep(0)
        for each in made:
            assert not each.transport.is_closing()
            each.transport.close()

    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(socket.create_connection(listener.getsockname()))
        uvloop.run(stop_early(listener))


def test_connections_wait_out_a_lack_of_file_descriptors(monkeypatch, caplog):
    monkeypatch.setattr(accepting, "_PAUSE", 0.01)
    turns_to_accept(3, failures=2)
    assert ["ulimit -n" in record.reason for record in caplog.records] == [True, True]
