"""Finds records' ids by key, for deletes, links, and writes that depend on whether a row exists.

What it finds is used for a minute at most: people edit tables, and an old id could name a row
that has since been given another key.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from tidegate import values
from tidegate.apis.replies import Call
from tidegate_sinks.connectors.airtable.columns import Column
from tidegate_sinks.connectors.airtable.schema import Table
from tidegate_sinks.jobs import Item, Steps

KEYS_PER_LOOKUP = 100
KEPT_FOR = 60


class Ids:
    def __init__(self) -> None:
        self._found: dict[str, tuple[list[str], float]] = {}

    def of(self, item: Item, now: float) -> list[str] | None:
        """The ids of the rows that have the item's key, or None if that must be looked up."""
        ids, at = self._found.get(item.id, (None, now))
        return ids if now - at < KEPT_FOR else None

    def forget(self, items: Sequence[Item]) -> None:
        for item in items:
            self._found.pop(item.id, None)

    def look_up(self, table: Table, items: Sequence[Item], now: float) -> Steps[None]:
        ids = yield from find(table, [item.key for item in items])
        self.keep({item: ids.get(item.key, []) for item in items}, now)

    def keep(self, found: Mapping[Item, list[str]], now: float) -> None:
        self._found = {id_: kept for id_, kept in self._found.items() if now - kept[1] < KEPT_FOR}
        self._found |= {item.id: (ids, now) for item, ids in found.items()}


def find(table: Table, keys: Sequence[str]) -> Steps[dict[str, list[str]]]:
    """The ids of the rows that have each key, for the keys that any has."""
    found = yield from rows_with(table, keys, ())
    return {key: [row["id"] for row in rows] for key, rows in found.items()}


def rows_with(
    table: Table, keys: Sequence[str], columns: Sequence[Column]
) -> Steps[dict[str, list[dict[str, Any]]]]:
    query = {
        "filterByFormula": f"OR({','.join(_has_key(table, key) for key in keys)})",
        "fields": list(dict.fromkeys(column.id for column in (table.key, *columns))),
        "returnFieldsByFieldId": table.columns is not None,
    }
    path, rows = f"{table.path}/listRecords", defaultdict(list)
    while True:
        page = yield Call("airtable find", "POST", path, query, writes=False)
        for record in page["records"]:
            if (cell := record["fields"].get(table.key.id)) is not None:
                rows[_key_in(cell)].append(record)
        if "offset" not in page:
            return dict(rows)
        query = query | {"offset": page["offset"]}


def key_problem(table: Table, key: str) -> str | None:
    """A key that the column would alter could be confused with another."""
    try:
        stored = table.key.convert(key)
        exact = not isinstance(stored, int) or abs(stored) <= 2**53
        if isinstance(stored, list) or (exact and values.text(stored) == key):
            return None
    except ValueError:
        pass
    return (
        f"column {table.key.name!r} ({table.key.type}) cannot hold this key exactly; make it text"
    )


def _has_key(table: Table, key: str) -> str:
    column = f"{{{table.key.id}}}"
    if table.key.type == "number":
        return f"{column}={values.text(values.number(key))}"
    if table.key.type == "date":
        column = f"DATESTR({column})"
    escaped = key.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
    return f"{column}='{escaped}'"


def _key_in(cell: Any) -> str:
    return ", ".join(map(values.text, cell)) if isinstance(cell, list) else values.text(cell)
