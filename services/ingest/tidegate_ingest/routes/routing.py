"""Applies the routes to an event. No I/O, and no clock: the event's stamp is its time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Sized
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pydantic_core import from_json

from tidegate.journal import Entry, unusable
from tidegate_ingest import tenancy
from tidegate_ingest.parsing import BadEventError
from tidegate_ingest.routes.loops import Loop, loops_in
from tidegate_ingest.routes.mapping import Mapper, Rule
from tidegate_ingest.routes.masking import Masker
from tidegate_schemas.base import Version, suggest
from tidegate_schemas.changes import MAX_CHANGE_BYTES, Change, Target
from tidegate_schemas.config import Config
from tidegate_schemas.events import MAX_EVENT_BYTES, Event

EFFORT_BETWEEN_PAUSES = 8
BYTES_AT_ONCE = 16 * 1024 * 1024
"""Of changes, for a reader of a topic to hold. Routes may make far more than they are given."""

_CLOCK_SKEW_MINUTES = 5
_LONGEST_NAME = 512
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


class Stamp(NamedTuple):
    """Where and when an event was appended."""

    time_ms: int
    partition: int
    offset: int


class Routed(NamedTuple):
    change: Change
    body: bytes


class Router:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._routes: dict[str, list[Rule]] = defaultdict(list)
        for route in config.routes:
            siblings = self._routes[route.from_]
            siblings.append(Rule(route, sum(other.settings.to == route.to for other in siblings)))
        self._masked = Masker(config.routes)
        self._tenants = config.tenants
        self._tables: dict[str, _Table] = {}

    def takes(self, source: str, entity: str, tenant: str = "") -> bool:
        rules = self._routes.get(f"{source}/{entity}", ())
        return any(self._config.carries(rule.settings, tenant) for rule in rules)

    def dead_letter(
        self,
        position: str,
        code: str,
        reason: str,
        message: bytes | None,
        tenant: str = "",
        *,
        offset: tuple[str, int, int] | None = None,
        events: Sequence[bytes] = (),
    ) -> Entry:
        """For a message that cannot be used. A retry needs its `offset`, or else its `events`."""
        whole = sum(map(len, events)) <= MAX_EVENT_BYTES and all(
            self._masked(e) == e for e in events
        )
        kept = [each.decode() for each in events] if events and whole else None
        quoted = self._masked(message)
        names = _names_in(self._masked(events[0]) if events else quoted if offset else None)
        return unusable(
            "ingest", position, code, reason, quoted, tenant, offset=offset, events=kept, **names
        )

    def rules(self) -> list[Rule]:
        return [rule for rules in self._routes.values() for rule in rules]

    def route(self, event: Event, stamp: Stamp, traceparent: str | None = None) -> list[Routed]:
        """The changes of every route that does not filter the event out."""
        changes = self._table(event.tenant or "").apply(
            event, version_of(event, stamp), traceparent
        )
        return [_encoded(change) for change in changes]

    def passed_over(self, event: Event, routed: Sequence[Routed]) -> list[Mapper]:
        """The routes that made no record's change of an event that has been routed."""
        mappers = self._table(event.tenant or "").mappers(event)
        if len(mappers) == 1 and routed and routed[0].change.items is None:
            return []
        used = {change.route for change, _ in routed if change.items is None}
        return [mapper for mapper in mappers if mapper.name not in used]

    def _table(self, tenant: str) -> _Table:
        """Made at a tenant's first event, so that an idle one costs nothing."""
        if tenant not in self._tables:
            if tenant and tenant not in self._tenants:
                raise tenancy.unknown(tenant, self._tenants)
            self._tables[tenant] = _Table(self._routes, tenant, self._config)
        return self._tables[tenant]


class _Table:
    """The routes as they apply to one tenant's events, or to those of none."""

    def __init__(self, routes: Mapping[str, Sequence[Rule]], tenant: str, config: Config) -> None:
        seen = config.seen_by(tenant)
        self._tenant = tenant
        self._refusals: dict[str, BadEventError] = {}
        self._routes: dict[str, list[Mapper]] = {}
        for origin, rules in routes.items():
            if refusal := tenancy.refusal([rule.settings for rule in rules], tenant, config):
                self._refusals[origin] = refusal
            else:
                meant = (rule for rule in rules if config.carries(rule.settings, tenant))
                self._routes[origin] = [Mapper(rule, seen) for rule in meant]
        self._loops = loops_in(self._routes, seen)
        self._loops_at: dict[Target, Loop] = {loop.target: loop for loop in self._loops.values()}

    def apply(self, event: Event, version: Version, traceparent: str | None) -> list[Change]:
        origin = f"{event.source}/{event.entity}"
        if not (routes := self._routes.get(origin)):
            raise self._refusal(origin)
        made = [(route, c) for route in routes for c in route.apply(event, version, traceparent)]
        for _, change in made if self._tenant or self._loops else ():
            if self._tenant:
                tenancy.check_apart(change, self._tenant)
            if loop := self._loops_at.get(change.target):
                loop.mark(change, event)
        loop = self._loops.get(origin)
        return loop.observe(event, version, made) if loop else [change for _, change in made]

    def mappers(self, event: Event) -> Sequence[Mapper]:
        return self._routes.get(f"{event.source}/{event.entity}", ())

    def _refusal(self, origin: str) -> BadEventError:
        if refusal := self._refusals.get(origin):
            return BadEventError(refusal.field, refusal.fix, refusal.code)
        known = self._routes if self._tenant else [*self._routes, *self._refusals]
        fix = f"{origin!r} has no route; add one, or {suggest(origin, known)}"
        return BadEventError("source/entity", fix, "no_route")


def effort_of(body: bytes, changes: Sized) -> int:
    """Roughly what routing took, in small events. A caller lets other work run every so often."""
    return max(len(changes), 1) + len(body) // 1024


def version_of(event: Event, stamp: Stamp) -> Version:
    at = stamp.time_ms * 1000
    if event.occurred_at:
        latest = at + _CLOCK_SKEW_MINUTES * 60_000_000
        at = max((event.occurred_at - _EPOCH) // _MICROSECOND, 0)
        if at > latest:
            raise BadEventError(
                "occurred_at",
                f"is over {_CLOCK_SKEW_MINUTES} minutes ahead, and would beat every later change; "
                "check the sender's clock and time zone, or schedule with not_before",
            )
    if event.not_before:
        at = max(at, (event.not_before - _EPOCH) // _MICROSECOND)
    return at, *stamp


def _names_in(event: bytes | None) -> dict[str, str]:
    """Its key and id, as far as it has them, by which a person finds its dead letter."""
    try:
        found = from_json(event or b"")
        names = {"key": found.get("key"), "event_id": found.get("id")}
    except ValueError, AttributeError:
        return {}
    return {n: str(v)[:_LONGEST_NAME] for n, v in names.items() if isinstance(v, str | int)}


def _encoded(change: Change) -> Routed:
    body = change.encode()
    if len(body) > MAX_CHANGE_BYTES:
        fix = f"grows past {MAX_CHANGE_BYTES:,} bytes on route {change.route!r}; send less data"
        raise BadEventError("data", fix, "too_large")
    return Routed(change, body)
