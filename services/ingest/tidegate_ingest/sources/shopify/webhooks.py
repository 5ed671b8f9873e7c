"""Answers Shopify's webhooks. What needs a memory or the API goes on to the Post as a letter."""

import base64
import hmac
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from tidegate.web import read_body
from tidegate_ingest.sources.base import Door
from tidegate_ingest.sources.shopify import caches
from tidegate_ingest.sources.shopify.deliveries import (
    Delivery,
    Shape,
    fact_of,
    fault_in,
    letter_for,
)
from tidegate_ingest.sources.shopify.events import Cause, Events, Fact
from tidegate_ingest.sources.shopify.rush import Rush
from tidegate_schemas.config import Shopify

MAX_BODY_BYTES = 8 * 1024 * 1024

_PRIVACY = ("customers/redact", "customers/data_request", "shop/redact")
_OF_ORDERS = ("create", "updated", "delete", "paid", "cancelled", "fulfilled")
_ENTITIES = {
    **{f"orders/{action}": "order" for action in (*_OF_ORDERS, "partially_fulfilled")},
    **{f"customers/{a}": "customer" for a in ("create", "update", "delete", "enable", "disable")},
    "order_transactions/create": "payment",
    "fulfillments/create": "fulfillment",
    "fulfillments/update": "fulfillment",
}
"""By topic: those that become an event as they are."""

_Handler = Callable[[Door, Delivery], Awaitable[None]]


class _Person(Shape):
    id: int | None = None


class _Privacy(Shape):
    shop_domain: str
    customer: _Person | None = None
    orders_to_redact: list[int] | None = None
    orders_requested: list[int] | None = None


class Webhooks:
    def __init__(self, settings: Shopify, events: Events) -> None:
        secret = settings.webhook_secret or settings.client_secret
        self._secret = secret.get_secret_value().encode() if secret else None
        self._shop = settings.shop
        self._cached = caches.is_listening(settings)
        self._events = events
        self.rush = Rush()
        self._handlers = self._handlers_by_topic()

    async def answer(self, door: Door, request: Request) -> Response:
        """A signed body that cannot be used gets 200 too: Shopify would only send it again."""
        delivery = Delivery.of(request.headers, await self._verified(request))
        if self._cached:
            await caches.tell(door, delivery.topic, delivery.raw)
        try:
            if handle := self._handlers.get(delivery.topic):
                with self.rush.answering():
                    await handle(door, delivery)
        except ValueError as error:
            kept = None if delivery.topic in _PRIVACY else delivery.raw
            await door.bury(f"webhook/{delivery.id}", "malformed", fault_in(delivery, error), kept)
        return Response()

    async def _verified(self, request: Request) -> bytes:
        if self._secret is None:
            raise HTTPException(401, "the connection has no webhook_secret; set it")
        raw = await read_body(request, MAX_BODY_BYTES)
        expected = base64.b64encode(hmac.digest(self._secret, raw, "sha256"))
        given = request.headers.get("x-shopify-hmac-sha256", "").encode()
        if not hmac.compare_digest(given, expected):
            raise HTTPException(401, "the signature is wrong; check webhook_secret")
        if request.headers.get("x-shopify-shop-domain", "").lower() != self._shop:
            raise HTTPException(401, "X-Shopify-Shop-Domain is not this connection's `shop`")
        return raw

    def _handlers_by_topic(self) -> dict[str, _Handler]:
        wanted = self._events.wanted
        handlers: dict[str, _Handler] = {
            topic: self._entity for topic, entity in _ENTITIES.items() if entity in wanted
        }
        if wanted & {"product", "variant", "inventory"}:
            handlers |= {f"products/{a}": self._forward for a in ("create", "update", "delete")}
        if "inventory" in wanted:
            actions = ("connect", "update", "disconnect")
            handlers |= {f"inventory_levels/{action}": self._forward for action in actions}
            handlers["inventory_items/update"] = self._forward
        return handlers | {
            "customers/redact": self._redact_customer,
            "customers/data_request": self._request_data,
            "shop/redact": self._redact_shop,
        }

    async def _entity(self, door: Door, delivery: Delivery) -> None:
        """Never by letter, which a redaction could overtake."""
        fact = fact_of(delivery, _ENTITIES[delivery.topic])
        await door.emit(self._events.of([fact], Cause(delivery.id, size=len(delivery.raw))))

    async def _forward(self, door: Door, delivery: Delivery) -> None:
        await door.send(*letter_for(delivery))

    async def _redact_customer(self, door: Door, delivery: Delivery) -> None:
        request = self._privacy(delivery)
        orders = request.orders_to_redact or []
        keys: list[tuple[str, Any]] = [("order", id_) for id_ in orders]
        if request.customer and request.customer.id:
            keys.append(("customer", request.customer.id))
        facts = [Fact(entity, key, {}, delivery.triggered, "redact") for entity, key in keys]
        await door.emit(self._events.of(facts, Cause()))
        if orders and self._events.wanted & {"payment", "fulfillment"}:
            await door.send("redact", orders)

    async def _request_data(self, door: Door, delivery: Delivery) -> None:
        request = self._privacy(delivery)
        reason = (
            f"customer {request.customer.id if request.customer else None} asks for their data "
            f"(orders: {request.orders_requested or 'none'}); within 30 days, give the shop's "
            "owner what your destinations hold of them"
        )
        await door.bury(f"webhook/{delivery.id}", "data_request", reason)

    async def _redact_shop(self, door: Door, delivery: Delivery) -> None:
        if self._privacy(delivery).customer:
            raise ValueError("it is about a customer")
        reason = (
            f"{self._shop} removed the app and asks that its data be erased; remove the "
            "connection, erase what your destinations hold, and delete data_dir or the topics"
        )
        await door.bury(f"webhook/{delivery.id}", "shop_redact", reason)
        await door.send("forget", None)

    def _privacy(self, delivery: Delivery) -> _Privacy:
        """Headers are not signed, so for these the body must name the shop too."""
        request = _Privacy.model_validate_json(delivery.raw)
        if request.shop_domain.lower() != self._shop:
            raise ValueError("it names another shop")
        return request
