"""Makes events of facts: gives each its id, and keeps it within the limit of size."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from tidegate.routes import fires_action
from tidegate_ingest.sources.shopify import times
from tidegate_schemas.config import Config, Shopify
from tidegate_schemas.events import MAX_EVENT_BYTES, Event

log = logging.getLogger("tidegate.ingest")

Body = dict[str, Any]
"""An entity as a webhook gives it."""

_ROOM_FOR_DATA = MAX_EVENT_BYTES - 4096
_SURELY_FITS = _ROOM_FOR_DATA // 5  # 1e15 is written out in full
_CUT_FIRST = "variant_gids"
"""It only repeats what `variants` holds."""
_BACKFILL_PRIORITY = 6
_REMEMBERED = ("product", "variant")
"""Their repeats are dropped before they become events, so records need no id for it."""


class Fact(NamedTuple):
    entity: str
    key: int | str
    data: Body
    at: int
    op: Literal["upsert", "delete", "redact"] = "upsert"
    partial: Sequence[str] = ()


@dataclass(frozen=True)
class Cause:
    """How a fact became known. By default, from a poll."""

    delivery: str | None = None
    """A webhook's id."""
    snapshot: bool = False
    priority: int | None = None
    size: float = math.inf
    """Of the JSON that its data was read from."""


POLL, BACKFILL = Cause(), Cause(snapshot=True, priority=_BACKFILL_PRIORITY)


class Events:
    def __init__(self, name: str, settings: Shopify, config: Config) -> None:
        routes = [route for route in config.routes if route.source == name]
        self.wanted = frozenset(route.entity for route in routes)
        self._name = name
        self._polled = settings.poll is not None
        self._acted_on = {route.entity for route in routes if fires_action(route, config)}

    def of(self, facts: Iterable[Fact], cause: Cause) -> list[Event]:
        wanted = (fact for fact in facts if fact.entity in self.wanted)
        return [event for fact in wanted for event in self._of_one(fact, cause)]

    def _of_one(self, fact: Fact, cause: Cause) -> list[Event]:
        """A poll and a webhook must not both fire an action, so they name a change alike.

        Two changes within a second then share the name, and the second is dropped as a repeat.
        A snapshot beside each carries it to the routes that keep records.
        """
        acts = fact.entity in self._acted_on
        if cause.snapshot:
            return [self._event(fact, None, cause)]
        if acts and self._polled and fact.op == "upsert":
            mark = fact.data.get("status") if fact.entity == "payment" else fact.at // times.SECOND
            named = self._event(fact, f"{fact.entity}/{fact.key}/{mark}", cause)
            return [named, named.model_copy(update={"id": None, "snapshot": True})]
        if fact.entity not in _REMEMBERED:
            return [self._event(fact, cause.delivery, cause)]
        id_ = f"{cause.delivery}/{fact.key}" if acts and cause.delivery else None
        return [self._event(fact, id_, cause)]

    def _event(self, fact: Fact, id_: str | None, cause: Cause) -> Event:
        """Not checked here: the door makes a dead letter of one that is unusable."""
        data, cut = (fact.data, []) if cause.size < _SURELY_FITS else fit(fact.data, _ROOM_FOR_DATA)
        if cut:
            about = {"connection": self._name, "entity": fact.entity, "lists": cut}
            log.warning("an event is too large, so for_each sees part of its list", extra=about)
        return Event.model_construct(
            source=self._name,
            entity=fact.entity,
            key=str(fact.key),
            data=data,
            op=fact.op,
            id=id_,
            occurred_at=times.moment(fact.at),
            priority=cause.priority,
            snapshot=cause.snapshot,
            partial=sorted({*fact.partial, *cut}),
        )


def fit(body: Body, room: int) -> tuple[Body, list[str]]:
    """Shortens the largest lists until the body fits, and names them.

    A body that would not fit even without its lists is left as it is.
    """
    excess = len(to_json(body)) - room
    if excess <= 0:
        return body, []
    lists = {name: list(value) for name, value in body.items() if isinstance(value, list)}
    sizes = {name: len(to_json(items)) - 2 for name, items in lists.items()}
    if excess > sum(sizes.values()):
        return body, []
    while excess > 0:
        name = _CUT_FIRST if sizes.get(_CUT_FIRST) else max(sizes, key=sizes.__getitem__)
        freed = len(to_json(lists[name].pop())) + bool(lists[name])
        sizes[name] -= freed
        excess -= freed
    return body | lists, [name for name, items in lists.items() if len(items) < len(body[name])]
