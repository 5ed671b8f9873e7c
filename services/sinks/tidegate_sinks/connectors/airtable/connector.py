"""Packs one table's waiting records into Airtable's calls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from tidegate.apis.airtable import AirtableApi
from tidegate.apis.replies import RefusedError
from tidegate.limiter.client import Limiter
from tidegate_schemas.changes import Target
from tidegate_schemas.config import Airtable, Route
from tidegate_sinks.connectors.airtable import memos
from tidegate_sinks.connectors.airtable.columns import Column
from tidegate_sinks.connectors.airtable.forms import Forms, forms_of
from tidegate_sinks.connectors.airtable.links import Links
from tidegate_sinks.connectors.airtable.lookup import KEPT_FOR, KEYS_PER_LOOKUP, Ids, key_problem
from tidegate_sinks.connectors.airtable.reads import Comparer
from tidegate_sinks.connectors.airtable.refusals import raise_if_setup
from tidegate_sinks.connectors.airtable.schema import Schema, StaleSchemaError, Table
from tidegate_sinks.connectors.airtable.sizes import Size
from tidegate_sinks.connectors.airtable.surveys import Surveyor
from tidegate_sinks.connectors.airtable.writes import Batch
from tidegate_sinks.jobs import (
    Done,
    Item,
    Job,
    Missing,
    Refused,
    Report,
    Steps,
    Verdict,
    without_call,
)
from tidegate_sinks.work import Work

_PATIENCE = 0.5

Kind = Literal["upsert", "update", "delete"]


class AirtableConnector:
    def __init__(self, settings: Airtable, routes: Sequence[Route], limiter: Limiter) -> None:
        self.api = AirtableApi(limiter, settings)
        self._schema = Schema(settings.base)
        self._ids = Ids()
        self._forms = forms_of(settings, routes)
        self._batch_size = settings.batch_size
        self._links: dict[Target, Links] = {}
        self._surveyors: dict[Target, Surveyor] = {}
        self._linked_to = {t for forms in self._forms.values() for t in forms.links.values()}

    def plan(self, work: Work) -> Job | None:
        return self._with_schema(work, self._plan)

    def page(self, target: Target) -> int:
        return KEYS_PER_LOOKUP

    def check(self, work: Work, items: Sequence[Item]) -> Job | None:
        def plan(work: Work, table: Table, forms: Forms) -> Job:
            return Job(items, self._comparer(work, table, forms, items).check)

        return self._with_schema(work, plan)

    def _with_schema(
        self, work: Work, plan: Callable[[Work, Table, Forms], Job | None]
    ) -> Job | None:
        self._schema.note_time(work.now)
        forms = self._forms.get(work.target) or Forms()
        if (target := work.target) not in self._links:
            self._links[target] = Links(forms.links)
            self._surveyors[target] = Surveyor(self._ids, linked_to=target in self._linked_to)
        try:
            return plan(work, self._table(work, work.target), forms)
        except StaleSchemaError:
            return self._schema.reading(work, {*self._forms, *self._linked_to, work.target})

    def _table(self, work: Work, target: Target) -> Table:
        forms = self._forms.get(target)
        return self._schema.table(work, target, forms.named if forms else ())

    def _plan(self, work: Work, table: Table, forms: Forms) -> Job | None:
        kind, typecast = _way(next(work.oldest()))
        size = Size(work, kind, self._batch_size)
        items = work.items(size.most, wanted=lambda item: _way(item) == (kind, typecast))
        if verdicts := [(i, v) for i in items for v in self._objections(work, table, i)]:
            return without_call(verdicts)
        if (surveyor := self._surveyors[work.target]).is_due(work, items):
            return surveyor.plan(work, partial(self._comparer, work, table, forms), size.most)
        if any(self._must_look_up(item, forms, work.now) for item in items):
            return self._lookup(work, table, forms)
        if verdicts := [(i, v) for i in items if (v := self._as_found(table, forms, i, work.now))]:
            return without_call(verdicts)
        found = {item: self._ids.of(item, work.now) for item in items if kind != "upsert"}
        linked_to = work.target if work.target in self._linked_to else None
        ids = {item: each[0] for item, each in found.items() if each}
        batch = Batch(self._schema, self._ids, table, size, ids, linked_to)
        patience = _PATIENCE if len(items) < size.most else 0
        job = Job(items, batch.delete, patience=patience, locks=size.locks(len(items)))
        return job if kind == "delete" else self._write(work, forms, batch, job, typecast)

    def _write(self, work: Work, forms: Forms, batch: Batch, job: Job, typecast: bool) -> Job:
        items, links = job.items, self._links[work.target]
        for item in items:  # `typecast` holds for a whole call, so fields without it go apart
            cells = item.row.cells
            item.values = {n: v for n, v in item.values.items() if cells[n].typecast == typecast}
        if before := links.prepare(work, items, partial(self._table, work)):
            return before
        linked = links.resolve(work, items)
        for item in items:
            waiting = forms.links.keys() - linked[item].keys()
            item.values = {n: v for n, v in item.values.items() if n not in waiting}

        def steps(report: Report) -> Steps[None]:
            self._surveyors[work.target].survey.wrote(len(items))
            yield from batch.write(forms, links, linked, typecast, work.now, report)

        return replace(job, steps=steps)

    def _comparer(self, work: Work, table: Table, forms: Forms, items: Sequence[Item]) -> Comparer:
        return Comparer(self._schema, table, forms, self._links[work.target].resolve(work, items))

    def _must_look_up(self, item: Item, forms: Forms, now: float) -> bool:
        unsure = memos.left_to_people(item, forms) and not item.row.remote_id
        return bool(_way(item)[0] != "upsert" or unsure) and self._ids.of(item, now) is None

    def _as_found(self, table: Table, forms: Forms, item: Item, now: float) -> Verdict | None:
        """What needs no write, given which rows have the item's key."""
        found = self._ids.of(item, now) or []
        if _way(item)[0] != "upsert" and len(found) != 1:
            self._ids.forget([item])
            return _not_one(table, item, found)
        if (found or item.row.remote_id) and (theirs := memos.left_to_people(item, forms)):
            return Done(theirs, superseded=True)
        return None

    def _objections(self, work: Work, table: Table, item: Item) -> Iterator[Verdict]:
        if problem := key_problem(table, item.key):
            self._schema.insist(work.now)
            yield Refused("invalid_key", problem)
            return
        for name, value in item.values.items():
            column = table.column(name)
            if column is None:
                self._schema.insist(work.now)
                yield Refused("UNKNOWN_FIELD_NAME", table.lacks(name), [name])
            elif column.computed:
                self._schema.insist(work.now)
                words = (
                    f"Airtable computes column {name!r}; leave it out, or give the route `fields`"
                )
                yield Refused("computed_column", words, [name])
            elif column == table.key and not _is_key(column, value, item.key):
                words = (
                    f"{name!r} is the key_field, and differs from the key; set the route's `key`"
                )
                yield Refused("key_conflict", words, [name])
            elif column.would_round(value):
                self._schema.insist(work.now)
                words = f"column {name!r} ({column.type}) would round this number; make it text"
                yield Refused("inexact_number", words, [name])

    def _lookup(self, work: Work, table: Table, forms: Forms) -> Job:
        def needs_id(item: Item) -> bool:
            return self._must_look_up(item, forms, work.now) and not key_problem(table, item.key)

        def steps(report: Report) -> Steps[None]:
            try:
                yield from self._ids.look_up(table, items, work.now)
            except RefusedError as refusal:
                self._schema.doubt()
                raise_if_setup(table, refusal)
                report.isolate(items, refusal)

        items = work.items(KEYS_PER_LOOKUP, wanted=needs_id)
        patience = _PATIENCE if len(items) < KEYS_PER_LOOKUP else 0
        return Job(items, steps, patience=patience, fresh_for=KEPT_FOR)


def _way(item: Item) -> tuple[Kind, bool]:
    """Records can share a call only if this is the same for them."""
    if item.row.deleting:
        return "delete", False
    typecast = all(item.row.cells[name].typecast for name in item.values)
    return "upsert" if item.row.create else "update", typecast


def _is_key(column: Column, value: Any, key: str) -> bool:
    return str(column.sent_as(value)) == str(column.sent_as(key))


def _not_one(table: Table, item: Item, ids: list[str]) -> Verdict:
    if ids:
        words = f"several rows have this {table.key.name} ({', '.join(ids)}); delete all but one"
        return Refused("duplicate_key", words)
    if item.row.deleting:
        return Done()
    return Missing(f"no row has this {table.key.name}, and the route says `create: false`")
