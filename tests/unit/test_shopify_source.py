"""The Shopify source's decisions: times, a product's variants, ids, sizes and subscriptions."""

import json
import random
from contextlib import closing

import httpx
import pytest
from pydantic_core import from_json, to_json
from starlette.applications import Starlette
from starlette.routing import Route

from tests.support.webhooks import headers_for
from tidegate_ingest.sources.shopify import catalog, documents, times
from tidegate_ingest.sources.shopify.bulk import Spool
from tidegate_ingest.sources.shopify.catalog import Sight
from tidegate_ingest.sources.shopify.deliveries import Delivery, sight_of
from tidegate_ingest.sources.shopify.events import BACKFILL, POLL, Cause, Events, Fact, fit
from tidegate_ingest.sources.shopify.poll import Cursor
from tidegate_ingest.sources.shopify.subscriptions import repairs
from tidegate_ingest.sources.shopify.webhooks import MAX_BODY_BYTES, Webhooks
from tidegate_sandbox.shopify.subscriptions import loopback
from tidegate_schemas.config import Config

S = times.SECOND
T = 1_800_000_000 * S


def text(at):
    return times.moment(times.start_of(at)).isoformat()


def variant(id_, at, sku=None, price="1.00"):
    return {"id": id_, "sku": sku or f"sku-{id_}", "price": price, "updated_at": text(at)}


def webhook(at, *variants, topic="products/update", **more):
    body = {"id": 1, "updated_at": text(at), "variants": variants} | more
    return sight_of(Delivery(topic, f"webhook-{at}", at, json.dumps(body).encode()))


def read(at, *variants):
    return Sight(1, at, {"id": 1, "variants": variants}, [each["id"] for each in variants])


def facts_of(*sights):
    """Those of variants, with the note stored as JSON between sights."""
    note, found = {}, []
    for sight in sights:
        facts, note = catalog.see(note, sight)
        note = from_json(to_json(note))
        found.append([each for each in facts if each.entity == "variant"])
    return found


def newest(facts, key=lambda fact: int(fact.key)):
    """What a ledger would hold: the latest time wins, and then the later arrival."""
    last = {key(each): each for each in sorted(facts, key=lambda each: each.at)}
    return {key: each.data for key, each in last.items() if each.op == "upsert"}


def events_for(*targets, **shop):
    settings = {"type": "shopify", "shop": "acme.myshopify.com", "token": "t"} | shop
    routes = [{"from": f"shop/{entity}", "to": f"shop/{to}"} for entity, to in targets]
    config = Config.model_validate({"connections": {"shop": settings}, "routes": routes})
    return Events("shop", config.connections["shop"], config), config.connections["shop"]


def test_sights_of_one_second_keep_their_order_and_stay_within_it():
    lags = [-5 * S, 200_000, 200_001, 899_999, S, 2 * S, 60 * S, 4 * 3600 * S, 10**15]
    order = [
        times.of_read(T, read_at=T + S),
        *(times.of_webhook(T, T + lag) for lag in lags),
        times.of_read(T, read_at=T + 2 * S),
    ]
    assert order == sorted(set(order))
    assert (order[0], order[2], order[-1]) == (T, T + 200_000, T + S - 1)


@pytest.mark.parametrize("seed", range(30))
def test_any_order_of_repeated_webhooks_and_reads_ends_at_the_last_state(seed):
    chance, at, state, sights = random.Random(seed), T, {}, []
    for step in range(25):
        at += chance.choice([1000, 300_000, 3 * S])
        id_ = chance.choice([*state, 100 + step])
        if id_ in state and len(state) > 1 and chance.random() < 0.3:
            del state[id_]
        else:
            state[id_] = variant(id_, at, price=f"{step}.00")
        sights += [webhook(at, *state.values())] * chance.choice([1, 2])
        if chance.random() < 0.3:
            sights.append(read(times.of_read(at, at + 1), *state.values()))
    chance.shuffle(sights)
    held = newest(fact for facts in facts_of(*sights) for fact in facts)
    assert held == {id_: each | {"product_id": 1} for id_, each in state.items()}


def test_a_repeat_and_a_late_older_body_give_nothing():
    old, new = webhook(T + 10, variant(1, T), variant(2, T)), webhook(T + 20, variant(1, T))
    assert [len(facts) for facts in facts_of(new, new, old)] == [1, 0, 0]


def test_a_siblings_change_does_not_make_an_untouched_variant_newer():
    first = webhook(T + 500, variant(1, T), variant(2, T))
    later = webhook(T + 60 * S + 7, variant(1, T), variant(2, T + 60 * S, price="2.00"))
    assert [fact.at for fact in facts_of(first, later)[1]] == [T + S - 1, T + 60 * S + 7]


def test_a_change_that_the_variants_own_time_hides_takes_the_products_and_keeps_it():
    changed = variant(1, T, price="2.00")
    sights = [webhook(T + n * S + 5, v) for n, v in enumerate([variant(1, T - S), changed], 1)]
    sights += [webhook(T + 9 * S + 5, changed | {"price": "3.00"})]
    sights += [webhook(T + 20 * S, changed | {"price": "3.00"})]
    assert [facts[0].at for facts in facts_of(*sights)[2:]] == [T + 9 * S + 5] * 2


def test_a_sku_that_moves_to_a_new_variant_survives_the_old_ones_delete():
    before = webhook(T + 5, variant(1, T, "TEE"))
    after = webhook(T + 60 * S, variant(2, T + 10 * S, "TEE"))
    facts = [fact for each in facts_of(before, after) for fact in each]
    assert [(f.op, f.data["sku"]) for f in facts[1:]] == [("delete", "TEE"), ("upsert", "TEE")]
    assert newest(facts, key=lambda fact: fact.data["sku"])["TEE"]["id"] == 2


def test_a_poll_mends_a_webhook_lost_in_the_same_second_as_one_that_came():
    came = webhook(T + 200_000, variant(1, T, price="2.00"))
    polled = read(times.of_read(T, T + 60 * S), variant(1, T, price="3.00"))
    assert newest(f for each in facts_of(came, polled) for f in each)[1]["price"] == "3.00"


def test_a_deleted_product_takes_its_variants_and_no_late_body_brings_them_back():
    deletion = webhook(T + S, topic="products/delete")
    found = facts_of(webhook(T, variant(1, T)), deletion, webhook(T + 9, variant(2, T)))
    assert [[fact.op for fact in facts] for facts in found] == [["upsert"], ["delete"], []]


def test_a_body_cut_at_a_hundred_or_without_variants_deletes_none():
    every = [variant(n, T) for n in range(150)]
    gids = [{"admin_graphql_api_id": f"gid://shopify/ProductVariant/{n}"} for n in range(150)]
    listed, unlisted = webhook(T + 1, *every[:100], variant_gids=gids), webhook(T + 2, *every[:100])
    found = facts_of(read(T, *every), listed, unlisted, webhook(T + 3, variants=None))
    assert listed.partial == unlisted.partial == ["variants"]
    assert {fact.op for facts in found for fact in facts} == {"upsert"}


def test_a_large_body_loses_only_the_end_of_its_largest_list():
    body = {"tags": ["a", "b"], "variants": [{"title": "é" * 50}] * 100}
    cut, names = fit(body, 5000)
    assert (names, cut["tags"], len(body["variants"])) == (["variants"], ["a", "b"], 100)
    assert fit(body | {"variant_gids": [1, 2]}, 5000)[0]["variant_gids"] == []
    assert 4880 < len(to_json(cut)) <= 5000
    assert fit(body | {"html": "x" * 5000}, 5000) == (body | {"html": "x" * 5000}, [])


def test_a_webhook_and_a_poll_give_one_change_the_same_id_on_a_route_to_an_action():
    events, _ = events_for(("fulfillment", "gift_card"), poll="15m")
    by_webhook = events.of([Fact("fulfillment", 5, {}, T + 7)], Cause("w"))
    by_poll = events.of([Fact("fulfillment", 5, {}, times.end_of(T))], POLL)
    named = [[(each.id, each.snapshot) for each in found] for found in (by_webhook, by_poll)]
    assert named[0] == named[1] == [(f"fulfillment/5/{T // S}", False), (None, True)]
    [old] = events.of([Fact("fulfillment", 5, {}, T)], BACKFILL)
    assert (old.id, old.snapshot, old.priority) == (None, True, 6)


def test_variants_cost_the_ledger_no_ids_and_unrouted_entities_give_no_events():
    events, _ = events_for(("variant", "variant"), ("customer", "customer"))
    facts = [Fact(entity, 5, {}, T) for entity in ("product", "variant", "customer")]
    assert [each.id for each in events.of(facts, Cause("w"))] == [None, "w"]


def test_a_poll_looks_back_but_passes_on_only_what_it_has_not():
    def node(id_, at):
        return {"id": f"gid://shopify/Order/{id_}", "updatedAt": text(at)}

    cursor = Cursor(since=T, polled_at=T)
    cursor.passed_on([node(1, T + 5 * S), node(2, T + 10 * S)], read_at=T + 10 * S)
    cursor = cursor.after(T + 10 * S)
    found = [node(1, T + 5 * S), node(2, T + 10 * S), node(3, T + S), node(4, T - S)]
    assert [cursor.is_news(each) for each in found] == [False, True, True, False]
    assert cursor.after(T + 3600 * S) == Cursor(T + 3000 * S, T + 3600 * S)


def test_subscriptions_are_made_moved_and_mended_but_anothers_are_left_alone():
    def existing(id_, topic, uri, **more):
        plain = {"format": "JSON", "filter": None, "includeFields": []}
        return {"id": id_, "topic": topic, "uri": uri} | plain | more

    found = [
        existing("twin", "ORDERS_CREATE", "old"),
        existing("right", "ORDERS_CREATE", "new"),
        existing("moved", "ORDERS_UPDATED", "old"),
        existing("narrow", "ORDER_TRANSACTIONS_CREATE", "new", includeFields=["id"]),
        existing("unwanted", "PRODUCTS_UPDATE", "new"),
        existing("theirs", "ORDERS_DELETE", "elsewhere"),
    ]
    planned = repairs(found, ["order", "payment"], "new", ["old"])
    assert {given.get("id") or given["topic"]: document for document, given in planned} == {
        "twin": documents.UNSUBSCRIBE,
        "moved": documents.RESUBSCRIBE,
        "narrow": documents.RESUBSCRIBE,
        "unwanted": documents.UNSUBSCRIBE,
        "ORDERS_DELETE": documents.SUBSCRIBE,
    }


def test_children_before_their_parent_and_of_unknown_types_do_not_confuse_a_bulk_file():
    def line(type_, id_, parent=None):
        more = {"__parentId": f"gid://shopify/Product/{parent}"} if parent else {}
        return to_json({"id": f"gid://shopify/{type_}/{id_}"} | more)

    with closing(Spool(documents.PRODUCTS)) as spool:
        spool.add([line("ProductVariant", 3, 2), line("Product", 1), line("Video", 4, 1), b""])
        spool.add([line("Product", 2)])
        [nodes] = spool.batches()
        assert [(len(each["variants"]), each["media"]) for each in nodes] == [(0, []), (1, [])]
        assert list(spool.batches(skip=1)) == [nodes[1:]]


@pytest.mark.parametrize(
    ("shop", "secret", "size", "status"),
    [
        ({}, "", 2, 401),
        ({"token": None, "client_id": "id", "client_secret": "client"}, "client", 2, 200),
        ({"webhook_secret": "own"}, "own", MAX_BODY_BYTES + 1, 413),
    ],
)
async def test_a_webhook_needs_a_secret_and_a_bounded_body(shop, secret, size, status):
    events, settings = events_for(("order", "order"), **shop)

    async def answer(request):
        return await Webhooks(settings, events).answer(None, request)

    transport = httpx.ASGITransport(Starlette(routes=[Route("/", answer, methods=["POST"])]))
    async with httpx.AsyncClient(transport=transport, base_url="http://ingest") as http:
        headers = headers_for("themes/update", b" " * size, secret)
        assert (await http.post("/", content=b" " * size, headers=headers)).status_code == status


def test_the_sandbox_takes_no_webhook_address_off_this_machine():
    assert loopback("http://localhost:8400/v1") == "http://127.0.0.1:8400/v1"
    refused = ["http://host.invalid/", "http://127.0.0.1@host.invalid/", "http://192.0.2.1/", "x"]
    assert [loopback(uri) for uri in refused] == [None] * 4
