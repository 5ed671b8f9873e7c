"""Follows the hook's payloads, and has the hook replaced when it cannot be relied on."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime

from tidegate.apis.replies import RefusedError
from tidegate.tasks import wait
from tidegate_ingest.sources.airtable.hook import (
    SCOPES,
    Hook,
    Hooks,
    current_hook,
    has_lapsed,
    hook_note,
)
from tidegate_ingest.sources.airtable.link import Link, setup_error
from tidegate_ingest.sources.airtable.pacing import Pacing
from tidegate_ingest.sources.airtable.payloads import Reading, Translator, touches_schema
from tidegate_ingest.sources.airtable.rows import row_notes
from tidegate_ingest.sources.airtable.scan import rescans

_DOUBTFUL = (
    "this row was deleted through the API, and Airtable will not name the token's user, so the "
    "delete may be Tidegate's own; if it is not, send this event; then let the token call "
    "/v0/meta/whoami, and restart"
)


class Poller:
    def __init__(self, link: Link, hooks: Hooks, on_rescan: Callable[[], None]) -> None:
        self.tried = asyncio.Event()
        """Set once there is a hook, or the first try to make one has failed."""
        self._link = link
        self._hooks = hooks
        self._on_rescan = on_rescan
        self._pacing = Pacing(link.plan, time.monotonic())
        self._wake = asyncio.Event()
        self._user: str | None = None
        self._introduced = False

    def pinged(self) -> None:
        self._pacing.pinged()
        self._wake.set()

    async def step(self) -> None:
        """Wait until a poll is due, and poll."""
        try:
            hook = await self._working_hook()
        finally:
            self.tried.set()
        while (left := self._pacing.due() - time.monotonic()) > 0:
            await wait(self._wake, left)
        if self._pacing.check_due(time.monotonic()):
            await self._check(hook)
        else:
            await self._poll(hook)

    async def _working_hook(self) -> Hook:
        if not self._introduced:
            self._user = await self._own_user()
            await self._link.read_schema()
            self._introduced = True
        while (hook := current_hook(self._link)) is None or hook.fault:
            await self._replace(hook)
        return hook

    async def _own_user(self) -> str | None:
        try:
            user: str = (await self._link.get("whoami", "/v0/meta/whoami"))["id"]
        except RefusedError as refusal:
            reason = f"cannot learn the token's user ({refusal.code})"
            self._link.warn("a delete that may be Tidegate's own will be a dead letter", reason)
            return None
        return user

    async def _replace(self, old: Hook | None) -> None:
        link, now = self._link, datetime.now(UTC)
        if old:
            await link.read_schema()
        await self._hooks.replace(old, lambda new: rescans(link, old, new, now) if old else {})
        self._pacing.checked(time.monotonic())
        self._on_rescan()

    async def _check(self, hook: Hook) -> None:
        """Look at the hook, and poll: even one that has lapsed may have payloads left."""
        listed = (await self._hooks.index()).get(hook.id)
        if listed is None:
            await self._give_up(hook, "it is gone")
            return
        await self._poll(hook, to_the_end=True)
        if hook.fault:
            return
        if has_lapsed(listed):
            await self._give_up(hook, "it has lapsed")
        elif hook.position.cursor < listed["cursorForNextPayload"]:
            await self._give_up(hook, "payloads were missed")
        elif hook.url != self._hooks.url:
            await self._give_up(hook, "public_url has changed")
        else:
            await self._hooks.tend(listed)
            self._pacing.checked(time.monotonic())

    async def _poll(self, hook: Hook, *, to_the_end: bool = False) -> None:
        self._pacing.polling()
        edits = others = 0
        more = True
        while more and not hook.fault:
            try:
                reading, more = await self._read_page(hook)
            except RefusedError as refusal:
                await self._refused(hook, refusal)
                break
            edits, others = edits + reading.edits, others + reading.others
            pays = self._pacing.paged(time.monotonic(), reading.others, reading.span, more=more)
            more = more if to_the_end else pays
        self._pacing.polled(time.monotonic(), edits, others)

    async def _read_page(self, hook: Hook) -> tuple[Reading, bool]:
        link, page = self._link, await self._hooks.page(hook)
        if touches_schema(page["payloads"]):
            await link.read_schema()
        tables = list(link.tables.values())
        translator = Translator(link.door.name, hook.id, self._user, tables, link.pruned)
        reading = translator.read(page, hook.position)
        await link.door.emit(reading.events)
        for event in reading.doubtful:
            body = event.model_dump_json(exclude_defaults=True).encode()
            await link.door.bury(f"delete/{event.id}", "doubtful_delete", _DOUBTFUL, body)
        if reading.position != hook.position:
            hook.position, hook.fault = reading.position, reading.fault  # noted together
            notes = hook_note(hook)
            for table in tables:
                notes |= row_notes(link, table, reading.events, hook.id)
            await link.notes.put(notes)
        if reading.fault:
            await self._give_up(hook, reading.fault)
        return reading, page["mightHaveMore"]

    async def _refused(self, hook: Hook, refusal: RefusedError) -> None:
        """Airtable answers alike for a hook that is gone and for a token that may not read it."""
        listed = (await self._hooks.index()).get(hook.id)
        stale_cursor = refusal.status == 422 and hook.position.cursor > 1
        if listed and not has_lapsed(listed) and not stale_cursor:
            raise setup_error("read the webhook's payloads", refusal, SCOPES)
        await self._give_up(hook, f"Airtable answers {refusal.code}")

    async def _give_up(self, hook: Hook, fault: str) -> None:
        hook.fault = fault
        await self._link.notes.put(hook_note(hook))
        self._link.warn("the Airtable webhook will be replaced, and its tables rescanned", fault)
