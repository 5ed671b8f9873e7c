"""One webhook as it came, and what its body says. No I/O."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import to_json
from starlette.datastructures import Headers

from tidegate import exact
from tidegate_ingest.sources.shopify import shapes, stock, times
from tidegate_ingest.sources.shopify.catalog import Sight
from tidegate_ingest.sources.shopify.events import Body, Fact, fit
from tidegate_schemas.base import check_storable

UNREAD = "webhook"
"""The kind of letter that holds a delivery as it came."""

_LONGEST_UNREAD = 100 * 1024  # escaped, it may grow sixfold
_ROOM_IN_LETTER = 700 * 1024
_VARIANTS_IN_BODY = 100

_Time = Annotated[int, BeforeValidator(lambda text: times.parse(str(text)))]


class Shape(BaseModel):
    """The parts of a body that we rely on."""

    model_config = ConfigDict(hide_input_in_errors=True)


class _Thing(Shape):
    id: int
    updated_at: _Time | None = None


class _Variant(_Thing):
    sku: str | None = None
    admin_graphql_api_id: str | None = None
    inventory_item_id: int | None = None


class _Listed(Shape):
    admin_graphql_api_id: str
    updated_at: _Time | None = None


class _Product(_Thing):
    variants: list[_Variant] | None = None
    variant_gids: list[_Listed] | None = None


class _Level(Shape):
    inventory_item_id: int
    location_id: int
    updated_at: _Time | None = None


@dataclass(frozen=True)
class Delivery:
    topic: str
    id: str
    triggered: int
    raw: bytes

    @classmethod
    def of(cls, headers: Headers, raw: bytes) -> Delivery:
        try:
            triggered = times.parse(headers.get("x-shopify-triggered-at", ""))
        except ValueError:
            triggered = times.now()
        topic = headers.get("x-shopify-topic", "")
        id_ = (
            headers.get("x-shopify-webhook-id") or hashlib.sha256(topic.encode() + raw).hexdigest()
        )
        return cls(topic, id_[:100], triggered, raw)

    @property
    def deletes(self) -> bool:
        return self.topic.endswith(("/delete", "/disconnect"))

    def body(self) -> Body:
        body: Body = exact.load(self.raw)
        check_storable([body])
        return body

    def time_of(self, *parts: _Thing | _Level | _Listed) -> int:
        """That of the part which changed last."""
        updated = max((part.updated_at for part in parts if part.updated_at), default=None)
        if self.deletes or updated is None:
            return self.triggered
        return times.of_webhook(updated, self.triggered)


def sight_of(delivery: Delivery) -> Sight:
    """Raises ValueError."""
    product = _Product.model_validate_json(delivery.raw, strict=True)
    at = delivery.time_of(product, *product.variants or (), *product.variant_gids or ())
    if delivery.deletes:
        return Sight(product.id, at, None, delivery=delivery.id)
    body, partial = fit(delivery.body(), _ROOM_IN_LETTER)
    members, given = _members(product), product.variants
    if given is not None and (members is None or len(members) > len(given)):
        partial = [*partial, "variants"]
    return Sight(product.id, at, body, members, partial, delivery.id, delivery.triggered)


def _members(product: _Product) -> list[int] | None:
    if product.variants is None:
        return None
    ids = [each.id for each in product.variants]
    if not product.variant_gids:
        return ids if len(ids) < _VARIANTS_IN_BODY else None
    given = {v.admin_graphql_api_id or shapes.gid("ProductVariant", v.id) for v in product.variants}
    listed = (each.admin_graphql_api_id for each in product.variant_gids)
    return ids + [shapes.number(each) for each in listed if each not in given]


def fact_of(delivery: Delivery, entity: str) -> Fact:
    """For a body that becomes an event as it is. Raises ValueError."""
    body = exact.load(delivery.raw)
    thing = _Thing.model_validate(body)
    fact = Fact(entity, thing.id, body, delivery.time_of(thing))
    return fact._replace(op="delete", data={"id": thing.id}) if delivery.deletes else fact


def letter_for(delivery: Delivery) -> tuple[str, Any]:
    """The kind and the body. The reply need not wait for a body of the usual size to be read."""
    if len(delivery.raw) > _LONGEST_UNREAD:
        return letter_about(delivery)
    return UNREAD, [delivery.topic, delivery.id, delivery.triggered, delivery.raw.decode()]


def unread(body: Any) -> Delivery:
    topic, id_, triggered, text = body
    return Delivery(topic, id_, triggered, text.encode())


def letter_about(delivery: Delivery) -> tuple[str, Any]:
    """The kind and the body for a product, a stock level or an item. Raises ValueError."""
    if delivery.topic.startswith("products/"):
        sight = sight_of(delivery)
        if len(delivery.raw) > _ROOM_IN_LETTER and len(to_json(sight.body)) > _ROOM_IN_LETTER:
            raise ValueError(f"product {sight.id} is too large even without its lists")
        return "product", vars(sight)
    if delivery.topic.startswith("inventory_items/"):
        item = _Thing.model_validate_json(delivery.raw)
        return "item", {"id": item.id, "at": delivery.time_of(item)}
    at = delivery.time_of(_Level.model_validate_json(delivery.raw, strict=True))
    fact = stock.fact_of(delivery.body(), at)
    if len(to_json(fact)) > _ROOM_IN_LETTER:
        raise ValueError("it is too large for a stock level")
    fact = fact._replace(op="delete") if delivery.deletes else fact
    return "level", {"fact": fact, "delivery": delivery.id}


def fault_in(delivery: Delivery, error: ValueError) -> str:
    fault = str(error)[:200]
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        fault = f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
    return f"the body of this {delivery.topic} webhook is not usable: {fault}"
