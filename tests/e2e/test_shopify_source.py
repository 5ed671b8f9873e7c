"""Shopify as a source: its webhooks, backfills and polls, against the sandbox."""

import json
from collections import Counter
from datetime import datetime
from pathlib import Path

from tests.support.processes import eventually, until_equal
from tests.support.shop import act, deliveries, product
from tests.support.webhooks import (
    SHOWN,
    ended,
    events,
    post,
    start_backfill,
    start_reading,
    subscribed,
    values,
)

SAMPLES = Path(__file__).parents[3] / "shared" / "shopify" / "webhooks"
ERRORS = "userErrors { message }"
CARD = f"""mutation {{ giftCardCreate(input: {{initialAmount: {{amount: "25", currencyCode: USD}}}})
{{ {ERRORS} }} }}"""
CUSTOMERS_ORDER = f"""mutation {{ orderCreate(order: {{
    lineItems: [{{title: "Gift wrap", quantity: 2,
        priceSet: {{shopMoney: {{amount: "1.5", currencyCode: USD}}}}}}]
    customer: {{toUpsert: {{email: "ann@example.com", firstName: "Ann"}}}}
    shippingAddress: {{firstName: "Ann", address1: "1 High St", countryCode: GB}}
    tags: ["a", "b"], customAttributes: [{{key: "gift", value: "yes"}}]
}}) {{ {ERRORS} }} }}"""


def as_another_app(rig, document):
    path, headers = "/admin/api/2026-10/graphql.json", {"X-Shopify-Access-Token": "other"}
    reply = rig.sandbox.http.post(path, json={"query": document}, headers=headers).json()
    [payload] = reply["data"].values()
    return payload["userErrors"]


def subscribe(rig, topic, uri):
    arguments = f'topic: {topic}, webhookSubscription: {{uri: "{uri}"}}'
    document = f"mutation {{ webhookSubscriptionCreate({arguments}) {{ {ERRORS} }} }}"
    return as_another_app(rig, document)


def number(thing):
    return thing["id"].rpartition("/")[2]


def in_shop(rig):
    products = rig.sandbox.shop()["products"].values()
    prices = {number(v): v["price"] for each in products for v in each["variants"]}
    return {number(each): each["title"] for each in products}, prices


def until_tables_match(rig):
    until_equal(lambda: (values(rig, "product"), values(rig, "variant")), in_shop(rig))


def within(part, whole):
    """`whole`, without the fields that `part` lacks."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return {name: within(part[name], whole[name]) for name in part if name in whole}
    if isinstance(part, list) and isinstance(whole, list) and len(part) == len(whole):
        return [within(*pair) for pair in zip(part, whole, strict=True)]
    return whole


def in_utc(value):
    if isinstance(value, dict):
        return {
            name: datetime.fromisoformat(each) if name.endswith("_at") and each else in_utc(each)
            for name, each in value.items()
        }
    return [in_utc(each) for each in value] if isinstance(value, list) else value


def test_repeated_and_reordered_webhooks_leave_the_tables_equal_to_the_shop(rig):
    rig.sandbox.seed_shop(products=[product("tee", "S", "M", "L"), product("cap", "CAP")])
    start_reading(rig, ["product", "variant"], subscribe=True)
    subscribed(rig, 3)
    assert ended(start_backfill(rig, "product")) == {"state": "done", "records": 2, "detail": None}
    rig.sandbox.seed_shop(webhook_repeat=0.5, webhook_delay=0.7, webhook_seed=3)
    for price in range(2, 12):
        act(rig, "edit_variant", sku="S", price=price)
    act(rig, "add_variant", handle="tee", sku="XL", price=9)
    act(rig, "add_variant", handle="tee", sku="BRIEF", price=9)
    act(rig, "delete_variant", sku="BRIEF")
    act(rig, "delete_variant", sku="M")
    act(rig, "edit_product", handle="cap", title="Too late")
    act(rig, "delete_product", handle="cap")
    act(rig, "add_product", **product("mug", "MUG"))
    eventually(lambda: deliveries(rig)["pending"] == 0)
    until_tables_match(rig)
    assert rig.dead() == []


def test_a_backfill_gives_every_entity_the_shape_that_its_webhook_has(embedded_rig):
    rig = embedded_rig
    start_reading(rig, SHOWN, subscribe=True)
    subscribed(rig, 16)
    big = product("big", *(f"B{n}" for n in range(260)))
    act(rig, "add_product", **big, images=[f"https://cdn.example.com/{n}.png" for n in range(3)])
    act(rig, "set_stock", sku="B259", available=7)
    act(rig, "sell", sku="B259", quantity=2, ship=True)
    assert as_another_app(rig, CUSTOMERS_ORDER) == as_another_app(rig, CARD) == []
    counts = {"product": 1, "variant": 260, "inventory": 260, "order": 2, "payment": 1}
    counts |= {"fulfillment": 1, "customer": 1}

    def newest(snapshot):
        found = [each for each in events(rig) if each["snapshot"] is snapshot]
        found.sort(key=lambda each: each["occurred_at"])
        return {(each["entity"], each["key"]): each for each in found}

    eventually(lambda: deliveries(rig)["pending"] == 0)
    until_equal(lambda: Counter(entity for entity, _ in newest(False)), counts)
    started = {entity: start_backfill(rig, entity) for entity in SHOWN}
    assert {e: ended(p)["records"] for e, p in started.items()} == counts | {"gift_card": 1}

    by_webhook, by_backfill = newest(False), newest(True)
    for key, event in by_webhook.items():
        data = by_backfill[key]["data"]
        assert in_utc(within(data, event["data"])) == in_utc(data)
        assert (event["partial"], by_backfill[key]["priority"]) == ([], 6)
    [level] = [e["data"] for e in by_webhook.values() if e["data"].get("available")]
    assert (level["sku"], level["location"], level["available"]) == ("B259", "Main", 5)
    assert by_webhook["variant", str(level["variant_id"])]["data"]["inventory_quantity"] == 5
    assert [e["data"]["balance"] for e in events(rig, "gift_card")] == ["25.00"]
    assert len(rig.sandbox.log("nodes")) < 100

    act(rig, "edit_variant", sku="B259", new_sku="RENAMED")
    eventually(lambda: deliveries(rig)["pending"] == 0)
    act(rig, "set_stock", sku="RENAMED", available=9)
    eventually(lambda: events(rig, "inventory")[-1]["data"]["sku"] == "RENAMED")
    assert rig.dead() == []


def test_a_backfill_outlasts_a_failed_operation_a_cut_download_and_a_crash(embedded_rig):
    rig = embedded_rig
    products = [product(f"p{n}", *(f"{n}-{m}" for m in range(40))) for n in range(200)]
    rig.sandbox.seed_shop(products=products, bulk_failures=1)
    rig.sandbox.fault("shopify", operation="download", drop=True)
    start_reading(rig, ["product", "variant", "customer"])
    progress = start_backfill(rig, "product")
    eventually(lambda: progress()["records"], every=0.005)
    rig.service("ingest").kill()
    before = len(events(rig))
    rig.service("ingest").start().wait_until_ready()

    assert ended(progress) == {"state": "done", "records": 200, "detail": None}
    found = events(rig)
    assert len({(each["entity"], each["key"]) for each in found}) == 8200
    assert len(found) <= 8200 + 600, f"it began again after {before} events"
    assert len(rig.sandbox.log("bulkOperationRunQuery")) == 2
    parents = set()
    for each in found:
        parents.add(each["data"]["id"])
        assert each["data"].get("product_id", each["data"]["id"]) in parents

    rig.sandbox.seed_shop(denied=["customers"])
    failed = ended(start_backfill(rig, "customer"))
    assert failed["state"] == "failed"
    assert "access scope" in failed["detail"]


def test_polls_find_what_no_webhook_brought_and_no_action_fires_twice(embedded_rig):
    rig = embedded_rig
    rig.sandbox.seed_shop(products=[product("tee", "S", "M"), product("cap", "CAP")])
    card_for_each_payment = {"from": "shop/payment", "to": "shop/gift_card"} | {
        "fields": {"initial_amount": "amount"}
    }
    start_reading(rig, SHOWN, subscribe=True, poll="1s", routes=[card_for_each_payment])
    subscribed(rig, 16)
    ended(start_backfill(rig, "product"))
    act(rig, "sell", sku="S")
    eventually(lambda: deliveries(rig)["pending"] == 0)
    rig.sandbox.seed_shop(webhook_drop=1, search_lag=1.5)
    act(rig, "edit_variant", sku="S", price=4)
    act(rig, "sell", sku="S", ship=True)
    act(rig, "delete_variant", sku="M")
    act(rig, "delete_product", handle="cap")
    assert as_another_app(rig, CUSTOMERS_ORDER) == []

    until_tables_match(rig)
    until_equal(lambda: sorted(values(rig, "gift_card").values()), ["1.00", "4.00"])
    until_equal(lambda: sorted(values(rig, "order").values()), ["paid", "paid", "pending"])
    until_equal(lambda: list(values(rig, "fulfillment").values()), ["T1002"])
    until_equal(lambda: list(values(rig, "customer").values()), ["ann@example.com"])
    eventually(lambda: "-2" in values(rig, "inventory").values())

    def events_after_two_more_polls():
        polls = len(rig.sandbox.log("orders")) + 6
        eventually(lambda: len(rig.sandbox.log("orders")) >= polls, every=0.2)
        return len(events(rig))

    eventually(lambda: len(events(rig)) == events_after_two_more_polls())
    assert len(rig.sandbox.shop()["gift_cards"]) == 2

    # Shopify deletes subscriptions that fail. Another's are not ours to touch.
    rig.sandbox.http.delete("/_sandbox/shopify/webhooks")
    assert subscribe(rig, "FULFILLMENTS_UPDATE", f"{rig.sandbox.url}/another") == []
    subscribed(rig, 17)
    assert rig.dead() == []


def test_a_bad_token_loses_nothing_and_a_flood_of_changes_is_polled_in_bulk(embedded_rig):
    rig = embedded_rig
    start_reading(rig, ["variant", "inventory", "customer"], poll="1s")
    eventually(lambda: rig.sandbox.log("customers"))
    rig.sandbox.fault("shopify", status=401, times=10_000)
    rig.sandbox.seed_shop(
        products=[product(f"p{n}", *(f"{n}-{m}" for m in range(101))) for n in range(20)],
        customers=[{"email": f"{n}@example.com"} for n in range(2001)],
    )
    shop = rig.sandbox.shop()
    item = int(number(shop["products"]["p0"]["variants"][0])) - 1
    level = {
        "inventory_item_id": item,
        "location_id": int(number({"id": shop["locations"]["Main"]})),
    }
    assert post(rig, "inventory_levels/update", level | {"available": 77}) == 200
    eventually(lambda: rig.service("ingest").said("does not accept the access token") == 5)
    assert post(rig, "products/update", {"id": 1, "variants": [{"id": 2, "price": "3.00"}]}) == 200
    until_equal(lambda: values(rig, "variant"), {"2": "3.00"})

    rig.sandbox.clear_faults()
    counts = {"variant": 2021, "inventory": 2020, "customer": 2001}
    until_equal(
        lambda: Counter(e for e, _ in {(e["entity"], e["key"]) for e in events(rig)}), counts
    )
    assert rig.sandbox.log("bulkOperationRunQuery")
    [stock] = eventually(lambda: [e for e in events(rig) if e["data"].get("available") == 77])
    assert stock["data"]["sku"] == "0-0"
    assert rig.service("ingest").said("does not accept the access token") == 5, "once for each job"


def test_skus_that_are_swapped_or_renamed_take_their_stock_along(embedded_rig):
    rig = embedded_rig
    rig.sandbox.seed_base({"Stock": {"fields": {"SKU": "singleLineText", "Left": "number"}}})
    by_sku = {"from": "shop/inventory", "to": "catalog/Stock", "key": "sku", "key_field": "SKU"}
    rig.sandbox.seed_shop(products=[product("tee", "A", "B")])
    start_reading(rig, [], subscribe=True, routes=[by_sku | {"fields": {"Left": "available"}}])
    subscribed(rig, 4)

    def left(*skus):
        return [rig.sandbox.table("Stock", "SKU").get(sku, {}).get("Left") for sku in skus]

    act(rig, "set_stock", sku="A", available=1)
    act(rig, "set_stock", sku="B", available=2)
    until_equal(lambda: left("A", "B"), [1, 2])
    for old, new in ("AC", "BA"):
        act(rig, "edit_variant", sku=old, new_sku=new)
    until_equal(lambda: left("C", "A"), [1, 2])


def test_two_ingest_processes_poll_once_and_the_cursor_survives_its_owner(kafka_rig):
    rig = kafka_rig
    start_reading(rig, ["customer"], poll="1s")
    rig.spawn("ingest-2").wait_until_ready()
    polled = len(rig.sandbox.log("customers"))
    eventually(lambda: len(rig.sandbox.log("customers")) >= polled + 4, every=0.2)
    moments = [entry["at"] for entry in rig.sandbox.log("customers")[-4:]]
    assert moments[-1] - moments[0] > 2, "two pollers would have made four polls in under 2 s"

    for name in ("ingest", "ingest-2"):
        assert rig.processes[name].stop() == 0
    rig.sandbox.seed_shop(customers=[{"email": "ann@example.com"}])
    rig.processes["ingest-2"].start()
    until_equal(lambda: list(values(rig, "customer").values()), ["ann@example.com"], 60)


def test_forged_and_broken_webhooks_change_nothing_and_privacy_topics_are_honoured(embedded_rig):
    rig = embedded_rig
    rig.sandbox.seed_shop(products=[product("tee", "S")])
    start_reading(rig, ["product", "order", "payment", "customer"])
    ann = {"id": 7, "email": "ann@example.com", "updated_at": "2026-01-01T10:00:00Z"}
    assert post(rig, "customers/update", ann, secret="wrong") == 401
    assert post(rig, "customers/update", ann, {"x-shopify-hmac-sha256": ""}) == 401
    assert post(rig, "customers/update", ann, {"x-shopify-shop-domain": "x.myshopify.com"}) == 401
    assert post(rig, "themes/update", {"id": 1}) == 200
    assert events(rig) == []

    act(rig, "sell", sku="S")
    ended(start_backfill(rig, "payment"))
    order = int(number(rig.sandbox.shop()["orders"][0]))
    lines = [{"id": n, "title": "x" * 500} for n in range(1000)]
    big = {"id": order, "financial_status": "paid", "line_items": lines}
    assert post(rig, "orders/create", big) == post(rig, "customers/update", ann) == 200
    assert events(rig, "order")[0]["partial"] == ["line_items"]
    tables = ("order", "payment", "customer")
    until_equal(lambda: [len(values(rig, each)) for each in tables], [1, 1, 1])

    about = {"shop_domain": "acme.myshopify.com", "customer": ann}
    assert post(rig, "customers/data_request", about | {"orders_requested": [order]}) == 200
    assert post(rig, "customers/redact", about | {"orders_to_redact": [order]}) == 200
    until_equal(lambda: [len(values(rig, each)) for each in tables], [0, 0, 0])
    assert post(rig, "products/update", {"id": 1, "variants": [{"id": "one"}]}) == 200
    rig.dead(2)
    assert post(rig, "orders/create", b"{") == 200
    assert post(rig, "shop/redact", {"shop_domain": "acme.myshopify.com"}) == 200
    letters = rig.dead(4)
    assert [e["code"] for e in letters] == ["data_request", "malformed", "malformed", "shop_redact"]
    assert "variants.0.id" in letters[1]["reason"]
    assert "ann@" not in json.dumps(letters) + rig.logs()


def test_shopifys_own_sample_bodies_become_events_with_their_fields(embedded_rig, unavailable):
    if not SAMPLES.exists():
        unavailable(f"Shopify's sample webhooks are not at {SAMPLES}")
    rig = embedded_rig
    start_reading(rig, SHOWN)
    samples = {path.stem: json.loads(path.read_text()) for path in SAMPLES.glob("*.json")}

    def send(names):
        for sample in (samples[name] for name in names for _ in range(2)):
            own = ("x-shopify-webhook-id", "x-shopify-triggered-at")
            headers = {name: sample["headers"][name] for name in own}
            assert post(rig, sample["topic"], sample["body"], headers) == 200

    def shown():
        return {entity: list(values(rig, entity).values()) for entity in SHOWN}

    send(name for name in samples if "delete" not in name)
    expected = {
        "product": ["Example T-Shirt"],
        "variant": ["19.99", "19.99"],
        "inventory": [None],
        "order": ["voided"],
        "payment": ["403.00"],
        "fulfillment": ["1z827wk74630"],
        "gift_card": [],
        "customer": ["bob@biller.com"],
    }
    until_equal(shown, expected)
    assert events(rig, "order")[0]["data"] == samples["orders.create"]["body"]
    assert [each["data"] for each in events(rig, "product")] == [samples["products.update"]["body"]]
    send(name for name in samples if "delete" in name)
    until_equal(shown, expected | {"product": [], "variant": [], "order": [], "customer": []})
    assert rig.dead() == []
