"""A shop and a base that are routed both ways, with the real routes and ledgers in virtual time."""

import heapq
import itertools
import random
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import pytest

from tests.support.books import GRACE, Books
from tidegate.apis.replies import UnknownOutcomeError
from tidegate.routes import target_of
from tidegate_ingest.routes.routing import Router, Stamp
from tidegate_schemas.changes import CHANGE
from tidegate_schemas.config import Config
from tidegate_schemas.events import Event
from tidegate_sinks.jobs import Done
from tidegate_sinks.ledger.file import Ledger

CONNECTIONS = {
    "shop": {"type": "shopify", "shop": "acme.myshopify.com", "token": "t"},
    "catalog": {"type": "airtable", "base": "appOne", "token": "t"},
}
TO_BASE = {
    "from": "shop/variant",
    "to": "catalog/Variants",
    "key_field": "Id",
    "fields": {"SKU": "sku", "Price": "price", "Stock": "inventory_quantity"},
}
TO_SHOP = {
    "from": "catalog/Variants",
    "to": "shop/variant",
    "key": "SKU",
    "fields": {"price": "Price"},
}
SKUS = {"1": "A", "2": "B"}
START = 1.8e9


class World:
    """Webhooks repeat the whole product, late, twice and out of order. Payloads come in order."""

    def __init__(self, stack, seed, routes=(), faults=0.1):
        config = Config(connections=CONNECTIONS, routes=[TO_BASE, TO_SHOP, *routes])
        self.chance, self.faults = random.Random(seed), faults
        self.now, self.router, self.numbers = START, Router(config), itertools.count()
        self.books = {
            route.connection: Books(
                stack.enter_context(closing(Ledger(":memory:", durable=False))),
                target_of(route, config.api(route.connection)),
            )
            for route in config.routes[:2]
        }
        self.prices, self.stock, self.rows = dict.fromkeys("AB", Decimal(10)), 100, {}
        self.writes, self.webhooks, self.others = [], [], []
        self._timers, self._last_payload = [], 0
        self.webhook()
        self.run(60)
        self.writes.clear()

    def later(self, seconds, action):
        heapq.heappush(self._timers, (self.now + seconds, next(self.numbers), action))

    def run(self, seconds):
        end = self.now + seconds
        while self._timers and self._timers[0][0] <= end:
            self.now, _, action = heapq.heappop(self._timers)
            for books in self.books.values():
                books.now = self.now
            action()
            self._dispatch()
        self.now = end

    def edit_shop(self, sku, price):
        if self.prices[sku] != Decimal(str(price)):
            self.prices[sku] = Decimal(str(price))
            self.webhook()

    def sell(self):
        self.stock -= 1
        self.webhook()

    def edit_base(self, id_, **cells):
        row = self.rows.setdefault(id_, dict.fromkeys(("Id", "SKU", "Price", "Stock")))
        changed = [name for name, value in cells.items() if row.get(name) != value]
        row.update(cells)
        if changed:
            event = self.event("catalog", "Variants", f"rec{id_}", dict(row), changed=changed)
            self._last_payload = max(self._last_payload, self.now + self.lag()) + 0.001
            self.later(self._last_payload - self.now, partial(self.ingest, event))

    def webhook(self):
        for id_, sku in SKUS.items():
            data = {
                "sku": sku,
                "price": f"{self.prices[sku]:.2f}",
                "inventory_quantity": self.stock,
            }
            self.webhooks.append(event := self.event("shop", "variant", id_, data))
            for _ in range(self.chance.choice([1, 1, 2])):
                self.later(self.lag(), partial(self.ingest, event))

    def event(self, source, entity, key, data, **more):
        at = datetime.fromtimestamp(self.now - 0.5 * (source == "shop"), UTC)  # its clock is slow
        more |= {"id": next(self.numbers)} if source == "catalog" else {}
        return Event(source=source, entity=entity, key=key, data=data, occurred_at=at, **more)

    def ingest(self, event):
        for _, body in self.router.route(event, Stamp(int(self.now * 1000), 0, next(self.numbers))):
            self._publish(body)

    def both_sides(self):
        base = {row["SKU"]: Decimal(str(row["Price"])) for row in self.rows.values()}
        assert base == self.prices
        return base

    def lag(self):
        return 8 * self.chance.random() ** 3

    def _publish(self, body):
        change = CHANGE.validate_json(body)
        books = self.books[change.target.connection]
        if change.target == books.target:
            self.later(self.chance.uniform(0, 0.3), partial(books.take, change))
        else:
            self.others.append(change)

    def _dispatch(self):
        for name, books in self.books.items():
            while books.forwards:
                self._publish(books.forwards.pop().encode())
            if items := books.send():
                lands = self.chance.uniform(0.05, 0.5)
                failure = UnknownOutcomeError() if self.chance.random() < self.faults else None
                if not failure or self.chance.random() < 0.5:
                    self.later(lands, partial(self._land, name, items))
                ends = lands + self.chance.uniform(0.05, 0.5)
                self.later(ends, partial(books.end, items, failure, Done()))
                if failure:
                    self.later(ends + GRACE + 0.1, books.take)

    def _land(self, name, items):
        for item in items:
            self.writes.append((name, item.key, item.values))
            if name == "shop":
                self.edit_shop(item.key, item.values["price"])
            else:
                cells = {n: float(v) if n == "Price" else v for n, v in item.values.items()}
                self.edit_base(item.key, Id=item.key, **cells)


@pytest.fixture
def world():
    with ExitStack() as stack:
        yield partial(World, stack)


def busy_day(world, price):
    for _ in range(20):
        id_, sku = world.chance.choice(list(SKUS.items()))
        match world.chance.randrange(3):
            case 0:
                world.edit_shop(sku, price())
            case 1 if id_ in world.rows:
                world.edit_base(id_, Price=float(price()))
            case _:
                world.sell()
        world.run(world.chance.choice([0.05, 0.3, 1, 3, 10]))
    world.run(1000)


@pytest.mark.parametrize("seed", [*range(100), 504])
def test_random_edits_on_both_sides_end_equal_and_then_cause_no_write(world, seed):
    world = world(seed)
    busy_day(world, lambda: world.chance.randint(10, 13))
    world.both_sides()
    assert {row["Stock"] for row in world.rows.values()} == {world.stock}
    world.writes.clear()
    for event in world.webhooks:
        world.later(0, partial(world.ingest, event))
    world.webhook()
    world.run(1000)
    assert world.writes == []


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("side", ["shop", "catalog"])
def test_the_last_of_a_run_of_edits_stands_through_sales_and_echoes(world, side, seed):
    world = world(seed)
    world.run(200)
    world.writes.clear()
    for price in [world.chance.randint(10, 12) for _ in range(6)]:
        world.edit_shop("A", price) if side == "shop" else world.edit_base("1", Price=float(price))
        world.run(world.chance.choice([0.05, 0.3, 3]))
        world.sell()
        world.run(world.chance.choice([0.05, 0.3, 3]))
    world.run(1000)
    assert world.both_sides() == {"A": price, "B": 10}
    assert [w for w in world.writes if w[0] == side and {"price", "Price"} & w[2].keys()] == []


def test_an_edit_costs_one_write_and_its_echo_none(world):
    world = world(0, faults=0)
    world.edit_base("1", Price=12.5)
    world.run(60)
    world.edit_shop("B", 7)
    world.run(60)
    assert world.writes == [("shop", "A", {"price": 12.5}), ("catalog", "2", {"Price": "7.00"})]


def test_a_late_echo_of_an_earlier_write_costs_no_write(world):
    world = world(0, faults=0)
    for price in (11, 12):
        world.lag = lambda: 0
        world.edit_shop("A", price)
        world.lag = lambda: 20
        world.run(5)
    world.run(100)
    assert world.both_sides()["A"] == 12
    assert [values for _, _, values in world.writes] == [{"Price": "11.00"}, {"Price": "12.00"}]


@pytest.mark.parametrize(("first", "second"), [("shop", "catalog"), ("catalog", "shop")])
def test_of_two_edits_that_cross_the_later_wins(world, first, second):
    world = world(0, faults=0)
    world.lag = lambda: 5
    edit = {
        "shop": partial(world.edit_shop, "A"),
        "catalog": lambda p: world.edit_base("1", Price=p),
    }
    edit[first](11)
    world.run(3)
    edit[second](12)
    world.run(100)
    assert world.both_sides()["A"] == 12


def test_a_price_typed_in_a_row_made_by_hand_reaches_the_variants_own_row(world):
    world = world(0, faults=0)
    world.edit_base("by hand", SKU="A", Price=3.0)
    world.run(60)
    assert (world.prices["A"], world.rows["1"]["Price"]) == (3, 3)
    assert [name for name, _, _ in world.writes] == ["shop", "catalog"]


def test_a_third_systems_price_reaches_both_sides(world):
    world = world(0, [{"from": "erp/item", "to": "shop/variant"}], faults=0)
    world.ingest(world.event("erp", "item", "A", {"price": 15}))
    world.run(60)
    assert world.both_sides()["A"] == 15
    assert [name for name, _, _ in world.writes] == ["shop", "catalog"]


@pytest.mark.parametrize(
    "route",
    [
        {"to": "shop/inventory", "fields": {"on_hand": "Stock"}},
        {"to": "shop/inventory_adjustment", "fields": {"delta": "Stock"}},
    ],
)
def test_an_echo_neither_goes_back_as_another_field_nor_fires_an_action(world, route):
    world = world(0, [TO_SHOP | route], faults=0)
    world.sell()
    world.run(60)
    assert world.others == []
    world.edit_base("1", Stock=5)
    world.run(60)
    assert [list(change.fields.values()) for change in world.others] == [[5]]


def test_a_sku_that_two_variants_share_has_neither_price_written_to_the_other(world):
    world = world(0, faults=0)
    for _ in range(3):
        world.ingest(world.event("shop", "variant", "3", {"sku": "A", "price": "99.00"}))
        world.sell()
        world.run(30)
    assert [row["Price"] for row in world.rows.values()] == [10, 10, 99]
    assert [write for write in world.writes if write[0] == "shop"] == []
