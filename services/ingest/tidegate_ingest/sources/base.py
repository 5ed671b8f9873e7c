"""What a source is, and what it is given.

A source has two halves. Its `webhook` answers HTTP in every ingest process, through a Door. Its
`run` goes in exactly one, at a Post. It stores its events first and its cursor after, so a crash
repeats some events and loses none; `id` and `occurred_at` make the repeats harmless.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from tidegate.journal import Entry
from tidegate.limiter.client import Limiter
from tidegate_ingest.endpoint import Entrance
from tidegate_ingest.parsing import BadEventError, checked
from tidegate_ingest.routes.routing import Router
from tidegate_schemas.base import FORMAT
from tidegate_schemas.events import Event
from tidegate_schemas.state import Letter

SHARED = "shared/"
"""Notes whose names begin so can be read at every Door, a moment after they are written."""

BackfillState = Literal["running", "done", "failed"]

_EVENTS_BETWEEN_PAUSES = 4


def backfill_note(id_: str) -> str:
    return f"{SHARED}backfill/{id_}"


def backfill_progress(
    id_: str, state: BackfillState, records: int, detail: str | None
) -> dict[str, Any]:
    """The note that `tidegate backfill` watches."""
    return {backfill_note(id_): {"state": state, "records": records, "detail": detail}}


class Seat(NamedTuple):
    """Which source: a connection has one for each of its tenants."""

    connection: str
    tenant: str = ""

    def __str__(self) -> str:
        """The name that its notes and letters are stored under."""
        return "/".join(filter(None, self))

    @property
    def webhook_path(self) -> str:
        return "/v1/webhooks/" + "/".join(quote(part, safe="") for part in self if part)


class Exchange(Protocol):
    """Carries letters to a source, and its shared notes back."""

    async def send(self, seat: Seat, letter: Letter) -> None:
        """Returns once the letter is durable. Raises OSError if it may not be."""

    def peek(self, seat: Seat, name: str) -> Any: ...


class Memory(Protocol):
    """One source's durable notes, and its letters."""

    def get(self, name: str) -> Any:
        """None if there is no such note."""

    def under(self, prefix: str) -> dict[str, Any]: ...

    async def put(self, notes: Mapping[str, Any]) -> None:
        """All or nothing. A value is JSON, under 900 KiB; None deletes."""

    def letters(self) -> AsyncIterator[list[Letter]]:
        """In order, in batches. A batch comes again unless the next one has been asked for."""


@dataclass(frozen=True)
class Door:
    name: str
    """The connection's."""
    router: Router
    entrance: Entrance
    exchange: Exchange
    tenant: str = ""
    """Every event that passes is this tenant's."""

    @property
    def seat(self) -> Seat:
        return Seat(self.name, self.tenant)

    def wants(self, entity: str) -> bool:
        return self.router.takes(self.name, entity, self.tenant)

    async def emit(self, events: Iterable[Event]) -> None:
        """Returns once all are durable, or raises OSError.

        One that no route takes is dropped, and one that a route refuses becomes a dead letter.
        """
        accepted, dead = [], []
        for count, event in enumerate((each for each in events if self.wants(each.entity)), 1):
            event.tenant = self.tenant or event.tenant
            body = event.model_dump_json(exclude_defaults=True).encode()
            try:
                accepted.append(self.entrance.check(checked(event, body), body, None))
            except BadEventError as error:
                position = f"{event.entity}/{hashlib.sha256(body).hexdigest()[:16]}"
                dead.append(self._dead_letter(position, error.code, error.reason, body, [body]))
            if count % _EVENTS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
        if dead:
            await self.entrance.bury(dead)
        if accepted:
            await self.entrance.store(accepted, None)

    async def bury(self, position: str, code: str, reason: str, body: bytes | None = None) -> None:
        """A dead letter for something that could not be made an event."""
        await self.entrance.bury([self._dead_letter(position, code, reason, body)])

    async def send(self, kind: str, body: Any) -> None:
        """A durable letter to this source's Post."""
        await self.exchange.send(self.seat, Letter(format=FORMAT, kind=kind, body=body))

    def peek(self, name: str) -> Any:
        """The note `SHARED + name`."""
        return self.exchange.peek(self.seat, SHARED + name)

    def _dead_letter(
        self,
        position: str,
        code: str,
        reason: str,
        body: bytes | None,
        events: Sequence[bytes] = (),
    ) -> Entry:
        where = f"{self.seat}/{position}"
        return self.router.dead_letter(where, code, reason, body, self.tenant, events=events)


@dataclass(frozen=True)
class Post:
    door: Door
    memory: Memory
    limiter: Limiter


class Source(Protocol):
    async def run(self, post: Post) -> None:
        """Runs until cancelled. After a failure it is run again, from its notes."""

    async def webhook(self, door: Door, request: Request) -> Response:
        """Answers a POST to its seat's `webhook_path`, which needs no API key."""

    def check_backfill(self, entity: str) -> str | None:
        """Why the entity's history cannot be read, if it cannot.

        If it can, `run` gets a letter of kind `backfill` with the body {"id", "entity"}, and keeps
        its `backfill_progress` up to date.
        """
