"""Handles the letters that the doors send to the Post."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from tidegate.tasks import together
from tidegate_ingest.sources.base import Post
from tidegate_ingest.sources.shopify import (
    deliveries,
    documents,
    parking,
    poll,
    products,
    shapes,
    stock,
    subscriptions,
    times,
)
from tidegate_ingest.sources.shopify.backfill import Backfills
from tidegate_ingest.sources.shopify.catalog import Sight
from tidegate_ingest.sources.shopify.events import Cause, Events, Fact
from tidegate_ingest.sources.shopify.reader import Reader
from tidegate_ingest.sources.shopify.rush import Rush
from tidegate_ingest.sources.troubles import Troubles
from tidegate_schemas.state import Letter

_PARTS_OF_ORDERS = {
    "payment": (documents.PAYMENTS, "transactions"),
    "fulfillment": (documents.SHIPPED, "fulfillments"),
}
_NOTES_AT_ONCE = 1000


@dataclass(frozen=True)
class Letters:
    post: Post
    events: Events
    reader: Reader
    products: products.Products
    stock: stock.Stock
    backfills: Backfills
    troubles: Troubles
    rush: Rush

    async def run(self) -> None:
        handlers: dict[str, parking.Handler] = {
            "backfill": self._backfills,
            "item": self._items,
            "product": self._products,
            "long product": self._products,
            "level": self._levels,
            "redact": self._redact,
            "forget": self._forget,
        }
        parked = parking.Parking(self.post.memory, self.troubles, handlers)
        await together(self._read(handlers, parked), parked.run())

    async def _read(self, kinds: Collection[str], parked: parking.Parking) -> None:
        """A batch is handled kind by kind, so that its letters share their reads and writes."""
        async for letters in self.post.memory.letters():
            await self.rush.lull()
            bodies = defaultdict(list)
            for letter in letters:
                if opened := await self._open(letter):
                    kind, body = opened
                    long = kind == "product" and "variants" in body["partial"]
                    bodies["long product" if long else kind].append(body)
            for kind in kinds:
                if bodies[kind]:
                    await parked.handle(kind, bodies[kind])

    async def _open(self, letter: Letter) -> tuple[str, Any] | None:
        """Its kind and its body, or None if it has become a dead letter."""
        if letter.kind != deliveries.UNREAD:
            return letter.kind, letter.body
        await asyncio.sleep(0)
        delivery = deliveries.unread(letter.body)
        try:
            return deliveries.letter_about(delivery)
        except ValueError as error:
            reason = deliveries.fault_in(delivery, error)
            await self.post.door.bury(f"webhook/{delivery.id}", "malformed", reason, delivery.raw)
            return None

    async def _backfills(self, bodies: Sequence[Any]) -> None:
        for body in bodies:
            await self.backfills.add(body["id"], body["entity"])

    async def _items(self, bodies: Sequence[Any]) -> None:
        """An item's SKU may have changed, and no webhook repeats its stock under the new one."""
        changed = {body["id"]: body["at"] for body in sorted(bodies, key=itemgetter("at"))}
        await self.stock.doubt(changed)
        facts = await self.stock.levels_of(changed)
        await self.post.door.emit(self.events.of(facts, Cause(snapshot=True)))

    async def _products(self, bodies: Sequence[Any]) -> None:
        sights = [Sight(**body) for body in bodies]
        if "inventory" in self.events.wanted:
            await self.stock.learn(sights)
        if self.events.wanted & {"product", "variant"}:
            await self.products.take(await self.products.complete(sights))

    async def _levels(self, bodies: Sequence[Any]) -> None:
        facts = await self.stock.describe([Fact(*body["fact"]) for body in bodies])
        await self.post.door.emit(
            event
            for fact, body in zip(facts, bodies, strict=True)
            for event in self.events.of([fact], Cause(body["delivery"]))
        )

    async def _redact(self, bodies: Sequence[Any]) -> None:
        """The payments and fulfilments of redacted orders, which hold names and addresses too."""
        gids = [shapes.gid("Order", id_) for ids in bodies for id_ in ids]
        for entity in self.events.wanted & _PARTS_OF_ORDERS.keys():
            kind, field = _PARTS_OF_ORDERS[entity]
            parts = [
                each for order in await self.reader.by_ids(kind, gids) for each in order[field]
            ]
            facts = [Fact(entity, shapes.number(p["id"]), {}, times.now(), "redact") for p in parts]
            await self.post.door.emit(self.events.of(facts, Cause()))

    async def _forget(self, _: Sequence[Any]) -> None:
        prefixes = (products.NOTES, stock.NOTES, poll.NOTES, parking.NOTES, subscriptions.NOTES)
        names = [name for prefix in prefixes for name in self.post.memory.under(prefix)]
        for start in range(0, len(names), _NOTES_AT_ONCE):
            await self.post.memory.put(dict.fromkeys(names[start : start + _NOTES_AT_ONCE]))
