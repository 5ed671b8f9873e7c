"""Takes what was redacted out of embedded mode's journal: events, receipts and dead letters.

The journal has no index by key, so it is read through, a part at a time. A note keeps each purge
until it is done.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from pydantic_core import from_json, to_json

from tidegate.journal import Entry
from tidegate_schemas.changes import Change
from tidegate_sinks.ledger import redaction
from tidegate_sinks.ledger.draft import Draft, Purge, digest
from tidegate_sinks.ledger.file import Ledger
from tidegate_sinks.ledger.keeper import Keeper

_NOTES = "purge"
_ENTRIES_AT_ONCE = 5000


def request(draft: Draft) -> None:
    """Keep forbidden events out of the journal, and note what to take out of it."""
    if offsets := {b"%d" % version[-1] for version in draft.forbidden}:
        draft.journal = [e for e in draft.journal if e.topic != "events" or e.key not in offsets]
    for purge in draft.purges:
        draft.put_note(f"{_NOTES}/{digest(purge)}", purge)


def screen(draft: Draft, entries: Sequence[Entry], changes: Sequence[Change]) -> Sequence[Entry]:
    """Leaves out late events about what was redacted, that routes filtered out or refused."""
    if not redaction.has_any(draft):
        return entries
    routed = {b"%d" % change.version[-1] for change in changes}

    def is_forbidden(entry: Entry) -> bool:
        unrouted = entry.topic == "dead" or (entry.topic == "events" and entry.key not in routed)
        return unrouted and redaction.covers(draft, _about(from_json(entry.body)))

    return [entry for entry in entries if not is_forbidden(entry)]


async def keep_purging(keeper: Keeper) -> NoReturn:
    while True:
        for note in keeper.ledger.notes_under(_NOTES):
            await _carry_out(keeper, Purge(*note.value))
        await asyncio.sleep(1)


async def _carry_out(keeper: Keeper, purge: Purge) -> None:
    span = keeper.ledger.journal_span()
    for start in range(0, len(span), _ENTRIES_AT_ONCE):
        _purge_part(keeper.ledger, purge, span[start : start + _ENTRIES_AT_ONCE])
        await asyncio.sleep(0.001)
    await keeper.commit(lambda draft: draft.put_note(f"{_NOTES}/{digest(purge)}", None))
    keeper.ledger.scrub()


def _purge_part(ledger: Ledger, purge: Purge, numbers: range) -> None:
    named = {tuple(each) for each in (purge.event, *purge.records)}
    spelt = {to_json(key)[1:-1] for *_, key in named}
    found = (entry for text in spelt for entry in ledger.journal_with(text, numbers))
    ledger.drop_from_journal({n for n, body in found if _about(from_json(body)) in named})


def _about(entry: dict[str, Any]) -> tuple[object, ...]:
    if "event" in entry or entry.get("message"):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            event = entry.get("event") or from_json(entry["message"], allow_partial=True)
            tenant = event.get("tenant") or entry.get("tenant") or ""
            return str(tenant), str(event["source"]), str(event["entity"]), str(event["key"])
    return entry.get("tenant") or "", entry.get("connection"), entry.get("target"), entry.get("key")
