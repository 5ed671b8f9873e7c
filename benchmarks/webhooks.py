"""Shopify's webhooks at a flash sale's rate."""

import asyncio
import gc
import json
import time
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urlsplit

import uvloop

from benchmarks.airtable import written
from benchmarks.figures import Figure, latencies
from benchmarks.harness import Log, until
from tests.support.webhooks import headers_for, start_reading

_SECONDS = 20
_CONNECTIONS = 400
_VARIANTS = 3
_MIX = ("orders/create", "products/update", "inventory_levels/update", "customers/update")
"""What one sale sends. Every body is about a new thing, so that none merges with another."""
_RECORDS_OF_A_SALE = len(_MIX) + _VARIANTS


def _money(name, amount):
    money = {"amount": amount, "currency_code": "USD"}
    return {name: amount, f"{name}_set": {"shop_money": money, "presentment_money": money}}


def _address(n):
    names = ("first_name", "last_name", "name", "company", "address1", "address2", "city", "zip")
    return {name: f"{name} {n}" for name in (*names, "province", "country", "phone")}


def _thing(type_, id_, now):
    gid = f"gid://shopify/{type_}/{id_}"
    return {"id": id_, "admin_graphql_api_id": gid, "created_at": now, "updated_at": now}


def _customer(n, now):
    details = {"email": f"buyer{n}@example.com", "first_name": "Ann", "last_name": "Lee"}
    addresses = {"default_address": _address(n), "addresses": [_address(n)]}
    return _thing("Customer", n, now) | details | addresses


def _order(n, now):
    lines = [
        _thing("LineItem", 10 * n + line, now)
        | {"sku": f"SKU-{n}-{line}", "title": "Organic cotton tee", "quantity": 1}
        | _money("price", "19.99")
        | _money("total_discount", "0.00")
        | {"tax_lines": [{"title": "State tax", "rate": 0.06} | _money("price", "1.20")]}
        for line in range(4)
    ]
    order = _thing("Order", n, now) | {"name": f"#{n}", "financial_status": "paid"}
    for total in ("total_price", "subtotal_price", "total_tax", "total_discounts", "total_duties"):
        order |= _money(total, "84.76") | _money(f"current_{total}", "84.76")
    addresses = {"billing_address": _address(n), "shipping_address": _address(n)}
    return order | addresses | {"customer": _customer(n, now), "line_items": lines}


def _product(n, now):
    variants = [
        _thing("ProductVariant", 10 * n + v, now)
        | {"product_id": n, "sku": f"SKU-{n}-{v}", "title": size, "option1": size, "position": v}
        | {"price": "19.99", "compare_at_price": None, "barcode": None, "taxable": True}
        | {"inventory_item_id": 10 * n + v, "inventory_quantity": 7, "inventory_policy": "deny"}
        for v, size in enumerate("SML"[:_VARIANTS], 1)
    ]
    gids = [{k: v[k] for k in ("admin_graphql_api_id", "updated_at")} for v in variants]
    details = {"title": f"Tee {n}", "handle": f"tee-{n}", "body_html": "<p>Soft.</p>" * 50}
    return _thing("Product", n, now) | details | {"variants": variants, "variant_gids": gids}


def _requests(count, location):
    """As the bytes on the wire, made beforehand, since the sender shares the cores."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    for n in range(1, count // len(_MIX) + 1):
        level = {"inventory_item_id": 10 * n + 1, "location_id": location, "available": 7}
        bodies = (_order(n, now), _product(n, now), level | {"updated_at": now}, _customer(n, now))
        for topic, body in zip(_MIX, bodies, strict=True):
            content = json.dumps(body, separators=(",", ":")).encode()
            headers = headers_for(topic, content) | {
                "host": "bench",
                "content-length": len(content),
            }
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            yield f"POST /v1/webhooks/shop HTTP/1.1\r\n{lines}\r\n".encode() + content


async def _send(url, requests, rate, pooled):
    """Open loop: a reply's time counts from when its request was due, however late it left."""
    address, idle, seconds, refused = urlsplit(url), asyncio.Queue(), [], 0
    connect = partial(asyncio.open_connection, address.hostname, address.port)
    for _ in range(_CONNECTIONS if pooled else 0):
        idle.put_nowait(await connect())

    async def one(request, due):
        nonlocal refused
        reader, writer = connection = await (idle.get() if pooled else connect())
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
        seconds.append(time.monotonic() - due)
        refused += not head.startswith(b"HTTP/1.1 200")
        if pooled:
            idle.put_nowait(connection)
        else:
            writer.close()

    started, tasks = time.monotonic(), []
    for number, request in enumerate(requests):
        due = started + number / rate
        if due > time.monotonic():
            await asyncio.sleep(due - time.monotonic())
        tasks.append(asyncio.create_task(one(request, due)))
    await asyncio.gather(*tasks)
    while not idle.empty():
        idle.get_nowait()[1].close()
    return seconds, refused


def sale(rig, scale):
    """1,000 signed webhooks a second for 20 s: orders, products, stock levels and customers."""
    return _sale(rig, scale, rate=1000, pooled=True)


def unpooled(rig, scale):
    """500 a second, each on a new connection, as from a proxy that keeps none open."""
    return _sale(rig, scale, rate=500, pooled=False)


def _sale(rig, scale, rate, pooled):
    start_reading(rig, ["order", "product", "variant", "inventory", "customer"])
    location = int(rig.sandbox.shop()["locations"]["Main"].rpartition("/")[2])
    requests = list(_requests(int(rate * _SECONDS * scale), location))
    gc.disable()  # the sender's own pauses would count as slow replies
    try:
        seconds, refused = uvloop.run(_send(rig.service("ingest").url, requests, rate, pooled))
    finally:
        gc.enable()
    sent_at, log = time.monotonic(), Log(rig)
    yield from latencies("reply", seconds, ("under", 0.25))
    yield Figure("replies that were not 200", refused, target=("at most", 0))

    def records():
        return len(written(log())) + rig.waiting()

    until(lambda: records() >= len(requests) // len(_MIX) * _RECORDS_OF_A_SALE)
    yield Figure("until every record is in the ledger", time.monotonic() - sent_at, "{:.1f} s")
    yield Figure("dead letters", len(rig.dead()), target=("at most", 0))
