"""Stands between the socket and the services, so that no request notices them being replaced.

- While it is closed, new requests wait.
- A request whose body is still arriving has done nothing yet. It starts again on the new services.
- Any other request in hand is given time to end.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tidegate.web import ENTRANCES

_PATIENCE = 5
_PATIENCE_FOR_EVENTS = 60
_ON_BEHALF_OF_ANOTHER = "/v1/sink/"
"""The console's requests in hand cannot end without these."""
_CUT_SHORT = "cut this request short, and it may have taken effect; send it again"


class _Overtaken(BaseException):
    """Not an Exception, which the application would answer with a 500."""


class _Visit:
    """One request."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope = scope
        self.uploading = False
        self.overtaken = False
        self._deadline = asyncio.timeout(None)
        self._receive, self._send = receive, send
        self._body: list[Message] | None = []
        """What has come, until all of it has."""
        self._replay: deque[Message] = deque()
        self._answered = False

    async def pay(self, app: ASGIApp) -> None:
        self.overtaken, self._deadline = False, asyncio.timeout(None)
        self._replay, self._body = deque(self._body or ()), []
        try:
            async with self._deadline:
                await app(dict(self.scope), self._next, self._answer)
        except TimeoutError:
            if not self._deadline.expired():
                raise
            await self._cut_short("a reload")
        except asyncio.CancelledError:  # to which the server would answer 500
            if self._answered:
                raise
            await self._cut_short("a shutdown")

    async def _cut_short(self, cause: str) -> None:
        if not self._answered:
            reply = JSONResponse({"error": f"{cause} {_CUT_SHORT}"}, 503, {"Retry-After": "1"})
            await reply(self.scope, self._receive, self._send)

    def hurry(self) -> None:
        if self.uploading:
            self.overtaken = True
        elif self._deadline.when() is None:
            events = self.scope["path"].startswith(ENTRANCES)
            patience = _PATIENCE_FOR_EVENTS if events else _PATIENCE
            self._deadline.reschedule(asyncio.get_running_loop().time() + patience)

    async def _next(self) -> Message:
        if self._body is None:
            return await self._receive()
        self.uploading = True
        message = self._replay.popleft() if self._replay else await self._receive()
        self.uploading = False
        self._body.append(message)
        if self.overtaken:
            raise _Overtaken
        if not message.get("more_body"):
            self._body = None
        return message

    async def _answer(self, message: Message) -> None:
        self._answered = True
        await self._send(message)


class Doorway:
    def __init__(self, app: ASGIApp, lasting: Callable[[Scope], bool]) -> None:
        """`lasting` says which requests are for something that is not being replaced."""
        self.app = app
        self._lasting = lasting
        self._visits: set[_Visit] = set()
        self._open = asyncio.Event()
        self._open.set()
        self._emptying = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        visit = _Visit(scope, receive, send)
        while True:
            while not (self._open.is_set() or self._may_pass(scope)):
                await self._open.wait()
            self._visits.add(visit)
            try:
                with suppress(_Overtaken):
                    return await visit.pay(self.app)
            finally:
                self._visits.remove(visit)

    @asynccontextmanager
    async def closed(self) -> AsyncIterator[None]:
        """Begins once no request is using the services."""
        self._open.clear()
        try:
            await self._empty()
            yield
        finally:
            self._open.set()

    async def _empty(self) -> None:
        self._emptying = True
        while inside := [v for v in self._visits if not (v.overtaken or self._lasting(v.scope))]:
            for visit in inside:
                visit.hurry()
            await asyncio.sleep(0.005)
        self._emptying = False

    def _may_pass(self, scope: Scope) -> bool:
        needed = self._emptying and scope["path"].startswith(_ON_BEHALF_OF_ANOTHER)
        return needed or self._lasting(scope)
