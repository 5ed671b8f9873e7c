"""Forgets a person's data, and keeps it from coming back.

Only a digest of what was redacted stays, for good, and every later change for it is dropped.
"""

from collections.abc import Sequence

from tidegate_schemas.base import FORMAT
from tidegate_schemas.changes import Change
from tidegate_schemas.replays import Subject
from tidegate_schemas.state import Row
from tidegate_sinks.ledger import keys, lists, schedule
from tidegate_sinks.ledger.draft import Draft, Purge, digest
from tidegate_sinks.ledger.file import Ledger
from tidegate_sinks.records import merge

_ANY = "redacted"
"""The note that spares a ledger with no redaction from looking for one."""


def screen(draft: Draft, changes: Sequence[Change]) -> Sequence[Change]:
    """Carries out the redactions, and returns the changes that none of them forbids."""
    asked = (change for change in changes if change.op == "redact")
    if redactions := [c for c in asked if not (c.replayed and draft.note(_note(c)))]:
        draft.put_note(_ANY, True)
        for change in redactions:
            draft.put_note(_note(change), True)
            _redact(draft, change)
        notes = {_note(change) for change in redactions}
        schedule.cancel(draft, lambda change: _note(change) in notes)
    if not has_any(draft):
        return changes
    ids = [_note(change) for change in changes]
    redacted = draft.notes(set(ids))
    named = list(zip(ids, changes, strict=True))
    draft.forbidden.update(change.version for id_, change in named if id_ in redacted)
    return [change for id_, change in named if id_ not in redacted]


def has_any(draft: Draft) -> bool:
    return draft.note(_ANY) is not None


def covers(draft: Draft, subject: Sequence[object]) -> bool:
    return draft.note(_subject_note(subject)) is not None


def among(ledger: Ledger, subjects: Sequence[Subject]) -> list[Subject]:
    """Those that were redacted on any route, even one that has since been given another target."""
    ids = {_subject_note(each): each for each in subjects} if ledger.notes([_ANY]) else {}
    return [ids[id_] for id_ in ledger.notes(ids)]


def _subject_note(subject: Sequence[object]) -> str:
    return f"redacted/{digest(*subject)}"


def _note(change: Change) -> str:
    return f"redacted/{digest(change.target, change.source, change.owner or change.key)}"


def _redact(draft: Draft, change: Change) -> None:
    target = draft.register(change.target)
    found = lists.forget(draft, change) if change.parent else keys.forget(draft, change)
    draft.load(f"{target}/{key}" for key in found)
    gone = []
    for key in found:
        row = draft.rows.get(f"{target}/{key}") or Row(FORMAT, target, key)
        if merge.owns(change, row):
            merge.redact(row, change, draft.next_place(), draft.now)
            draft.rows[f"{target}/{key}"] = row
            gone.append(key)
    draft.arrivals.setdefault(target, 0)
    about, (connection, tenant, _, name, _) = change.fields, change.target
    event = (about.get("tenant", ""), change.source, about["entity"], about["key"])
    records = [(tenant, connection, name, key) for key in gone]
    draft.put_note(_subject_note(event), True)
    draft.purges.append(Purge(event, records))
