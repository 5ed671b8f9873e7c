"""Turns a hook's payloads into events. No I/O.

Within a hook, an event's time never goes backwards, and reading a page again from the same
position gives the same events.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from tidegate_ingest.sources.airtable.cells import is_empty
from tidegate_ingest.sources.airtable.tables import Table
from tidegate_schemas.events import Event

Payload = Mapping[str, Any]
_RESHAPING = {"changedFieldsById", "destroyedFieldIds"}
_OF_THE_SCHEMA = {*_RESHAPING, "createdFieldsById", "changedMetadata"}


class Position(BaseModel):
    """How far a hook has been read."""

    cursor: int = 1
    at: datetime = datetime.min.replace(tzinfo=UTC)
    reshaping: int | None = None
    """The last transaction that changed or deleted a column. It may span several payloads."""


@dataclass
class Reading:
    """What a page of payloads came to."""

    position: Position
    events: list[Event] = field(default_factory=list)
    edits: int = 0
    """Payloads in which someone else changed a table that routes read."""
    others: int = 0
    span: float = 0
    """Seconds from the first payload to the last."""
    doubtful: list[Event] = field(default_factory=list)
    """Deletes that may or may not be our own."""
    fault: str | None = None
    """Why the hook can no longer be relied on."""


def touches_schema(payloads: Sequence[Payload]) -> bool:
    return any(
        payload.get("createdTablesById")
        or payload.get("destroyedTableIds")
        or _has(payload, _OF_THE_SCHEMA)
        for payload in payloads
    )


@dataclass(frozen=True)
class Translator:
    source: str
    hook: str
    user: str | None
    """The token's user. If None, any API call may be our own."""
    tables: Collection[Table]
    pruned: Collection[str]
    """The ids of the tables from which we may delete rows."""

    def read(self, page: Mapping[str, Any], start: Position) -> Reading:
        position = start.model_copy(update={"cursor": page["cursor"]})
        reading, first = Reading(position), page["cursor"] - len(page["payloads"])
        if first > start.cursor:
            reading.fault = "payloads were missed"
        times = [datetime.fromisoformat(payload["timestamp"]) for payload in page["payloads"]]
        for number, (payload, at) in enumerate(zip(page["payloads"], times, strict=True), first):
            if payload.get("error"):
                reading.fault = f"Airtable reports {payload.get('code')}"
            position.at = max(position.at, at)
            if _has(payload, _RESHAPING) or payload.get("destroyedTableIds"):
                position.reshaping = payload["baseTransactionNumber"]
            self._sort(payload, list(self._events(payload, number, position)), reading)
        reading.others = len(page["payloads"]) - reading.edits
        reading.span = (max(times) - min(times)).total_seconds() if times else 0
        return reading

    def _sort(self, payload: Payload, events: list[Event], reading: Reading) -> None:
        """Our own writes are told by their values, in the ledger, but a delete has none."""
        ours = self._is_ours(payload)
        pruned = {table.entity for table in self.tables if ours and table.id in self.pruned}
        for event in events:
            if event.op != "delete" or event.entity not in pruned:
                reading.events.append(event)
            elif self.user is None:
                reading.doubtful.append(event)
        reading.edits += bool(events) and not ours

    def _events(self, payload: Payload, number: int, position: Position) -> Iterator[Event]:
        clears = payload.get("baseTransactionNumber", -1) != position.reshaping
        for table in self.tables:
            for record, parts in _changes(table, payload, clears):
                yield Event(
                    source=self.source,
                    entity=table.entity,
                    key=record,
                    id=f"{self.hook}/{number}/{record}",
                    occurred_at=position.at,
                    **parts,
                )

    def _is_ours(self, payload: Payload) -> bool:
        action = payload.get("actionMetadata", {})
        user = action.get("sourceMetadata", {}).get("user", {}).get("id")
        return action.get("source") == "publicApi" and self.user in (user, None)


def _has(payload: Payload, parts: Collection[str]) -> bool:
    tables = payload.get("changedTablesById", {}).values()
    return any(changes.get(part) for changes in tables for part in parts)


def _changes(table: Table, payload: Payload, clears: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record that has news, with the fields of its event."""
    changes = payload.get("changedTablesById", {}).get(table.id, {})
    new_table = payload.get("createdTablesById", {}).get(table.id, {})
    created = new_table.get("recordsById", {}) | changes.get("createdRecordsById", {})
    for record, cells in created.items():
        data = table.row(cells.get("cellValuesByFieldId", {}))
        if changed := [name for name, value in data.items() if not is_empty(value)]:
            yield record, {"data": data, "changed": changed}
    for record, change in changes.get("changedRecordsById", {}).items():
        data, changed = _update(table, change, clears)
        if changed:
            yield record, {"data": data, "changed": changed}
    for record in changes.get("destroyedRecordIds", ()):
        yield record, {"op": "delete"}


def _update(table: Table, change: Payload, clears: bool) -> tuple[dict[str, Any], list[str]]:
    """The row and the columns that changed. Without `clears`, emptied cells are left out."""
    current, previous, unchanged = (
        change.get(part, {}).get("cellValuesByFieldId", {})
        for part in ("current", "previous", "unchanged")
    )
    data, before = table.row(unchanged | current), table.row(previous)
    changed = []
    for name, value in list(data.items()):
        id_ = table.columns[name].id
        if id_ in previous and name in before and before[name] == value:
            continue  # as when a linked row is renamed
        if id_ in current or id_ in previous:
            if clears or not is_empty(value):
                changed.append(name)
            else:
                del data[name]
    return data, changed
