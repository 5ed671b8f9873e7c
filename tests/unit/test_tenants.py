"""Tenants in the configuration, in the routes, and at the door."""

import asyncio
from contextlib import aclosing, asynccontextmanager, closing
from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import pytest
from starlette.responses import JSONResponse

from tests.support.books import Books
from tests.support.commands import run
from tidegate.config.loading import load
from tidegate.config.tenant_checks import check_tenants
from tidegate.errors import SetupError
from tidegate.keys import Keys
from tidegate.tasks import background
from tidegate.web import Service, application, keyed_route
from tidegate_ingest.parsing import BadEventError
from tidegate_ingest.routes.routing import Router, Stamp
from tidegate_ingest.sources.inbox import Inbox
from tidegate_schemas.base import FORMAT
from tidegate_schemas.changes import Target
from tidegate_schemas.config import Config
from tidegate_schemas.events import Event
from tidegate_schemas.state import Row
from tidegate_sinks.ledger.file import Ledger
from tidegate_sinks.operating.doubts import doubt_routes

FILE = """connections:
  catalog:
    type: airtable
    token: shared
    tenants: {tenants}
routes:
  - {{from: erp/style, to: catalog/Items, key_field: SKU{more}}}
"""
SHOPS = {name: {"shop": f"{name}.myshopify.com", "api_key": f"key-{name}"} for name in "ab"}
CONNECTIONS = {
    "shop": {"type": "shopify", "token": "t", "tenants": SHOPS},
    "catalog": {
        "type": "airtable",
        "token": "t",
        "tenants": {n: {"base": f"app{n}"} for n in "ab"},
    },
    "small": {"type": "airtable", "token": "t", "tenants": {"a": {"base": "appSmall"}}},
    "all": {"type": "airtable", "base": "appAll", "token": "t"},
    "till": {"type": "shopify", "shop": "till.myshopify.com", "token": "t"},
}
OWN = {"from": "erp/style", "to": "catalog/Items", "key_field": "SKU"}
SHARED = OWN | {"to": "all/Items", "key": "{{ event.tenant ~ '/' ~ event.key }}"}


def configured(folder, tenants, content=None, more=""):
    if content is not None:
        (folder / tenants).write_text(content)
    (folder / "tidegate.yaml").write_text(FILE.format(tenants=tenants, more=more))
    return folder / "tidegate.yaml"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("{a: {base: appA}, b: {base: appB, token: '${OWN}'}}", None),
        ("t.yaml", "a: {base: appA}\nb:\n  base: appB\n  token: ${OWN}\n"),
        ("t.csv", "tenant,base,token\na,appA,\nb,appB,${OWN}\n"),
        (
            "t.csv",
            '\ufeffStores\r\n\r\nBase; Tenant ;Token;\r\nappA;a\r\n;;\r\n"appB";b;${OWN};\r\n',
        ),
    ],
)
def test_a_tenant_overrides_the_connection_which_has_no_settings_itself(
    tmp_path, monkeypatch, name, content
):
    monkeypatch.setenv("OWN", "own")
    config = load(configured(tmp_path, name, content))
    found = [config.api("catalog", tenant) for tenant in "ab"]
    told = [(each.tenant, each.base, each.token.get_secret_value()) for each in found]
    assert told == [("a", "appA", "shared"), ("b", "appB", "own")]
    assert config.api("catalog") is config.api("catalog", "c") is None


@pytest.mark.parametrize(
    ("name", "content", "place", "words"),
    [
        ("t.csv", "tenant,base\na,appA\nb,\n", "t.csv:3", "b.base: is required"),
        ("t.csv", "tenant,base\na,appA\na,appB\n", "t.csv:3", "appears twice"),
        ("t.csv", "tenant,base\na,appA\nb,appA\n", "t.csv:3", "same destination as a"),
        ("t.csv", "tenant,base\na,appA,x\n", "t.csv:2", "under no heading"),
        ("t.csv", "tenant,base,token\na,appA,${UNSET_}\n", "t.csv:2", "variable UNSET_"),
        ("t.csv", "tenant,base,api_key\na,appA,k\nb,appB,k\n", "t.csv:3", "key of tenant a"),
        ("t.csv", "tenant,base\na/b,appA\n", "t.csv:2", "write it like acme"),
        ("t.csv", "name,base\na,appA\n", "t.csv:1", "the column `tenant`"),
        ("t.csv", "tenant,base\n", "tidegate.yaml:5", "is empty"),
        ("t.yaml", "a:\n  base: appA\n  tokn: x\n", "t.yaml:3", "did you mean 'token'"),
        ("t.yaml", "a: {base: appA}\nb: [\n", "t.yaml:3", "not valid YAML"),
        ("t.yaml", "a: {base: appA, type: shopify}\n", "tidegate.yaml:2", "cannot differ"),
        ("absent.csv", None, "tidegate.yaml:5", "cannot read"),
    ],
)
def test_a_fault_among_tenants_is_told_with_its_file_and_line(
    tmp_path, name, content, place, words
):
    with pytest.raises(SetupError) as error:
        load(configured(tmp_path, name, content))
    assert (f"{place}:" in str(error.value), words in str(error.value)) == (True, True), error.value


def test_a_fault_that_all_tenants_inherit_and_a_misspelt_tenant_are_each_told_once(tmp_path):
    path = configured(tmp_path, "{acme: {base: appA}, b: {base: appB}}", more=", tenants: [acne]")
    with pytest.raises(SetupError, match=r":7: .*did you mean 'acme'\?$"):
        load(path)
    path.write_text(path.read_text().replace("token: shared", "token: two words"))
    with pytest.raises(SetupError, match=r"^\S*:4: connections.catalog.token: [^\n]*$"):
        load(path)


def test_http_tenants_that_the_receiver_could_not_tell_apart_are_refused():
    def problems(path, **tenants):
        target = {"method": "PUT", "path": path, "kind": "record"}
        api = {"type": "http", "url": "http://127.0.0.1:1", "targets": {"Items": target}}
        api |= {"headers": {"X-App": "ours"}, "tenants": tenants}
        config = Config(connections={"catalog": api}, routes=[OWN])
        assert "X-App" in config.api("catalog", "b").headers
        return [where[-1] for where, _ in check_tenants(config)]

    assert problems("/items/{key}", a={}, b={}) == ["b"]
    assert problems("/{tenant}/items/{key}", a={}, b={}) == []
    assert problems("/items/{key}", a={}, b={"headers": {"X-Store": "b"}}) == []


def test_send_needs_a_tenant_and_puts_it_on_every_event(tmp_path, capsys):
    (rows := tmp_path / "rows.csv").write_text("sku,title\nTEE,Tee\n")
    words = ["send", rows, "-c", configured(tmp_path, "{a: {base: appA}}"), "--dry-run"]
    words += ["--source", "erp", "--entity", "style", "--key", "sku"]
    assert "name it with --tenant" in str(run(capsys, *words))
    assert '"tenant":"a"' in run(capsys, *words, "--tenant", "a").out


def changes(routes, tenant, number=0, **more):
    given = {"source": "erp", "entity": "style", "key": "tee", "data": {"x": tenant}} | more
    router = Router(Config(connections=CONNECTIONS, routes=routes))
    routed = router.route(Event(tenant=tenant, **given), Stamp(10**12 + number, 0, number))
    return [each.change for each in routed]


def test_a_route_that_names_tenants_takes_only_theirs():
    routes = [OWN, OWN | {"to": "small/Items", "tenants": ["a"]}]
    places = [[c.target[1:3] for c in changes(routes, tenant)] for tenant in "ab"]
    assert places == [[("a", "appa"), ("a", "appSmall")], [("b", "appb")]]


@pytest.mark.parametrize(
    ("route", "tenant", "more", "code"),
    [
        (OWN, None, {}, "missing_tenant"),
        (OWN, "c", {}, "unknown_tenant"),
        (OWN | {"to": "small/Items"}, "b", {}, "unknown_tenant"),
        (OWN | {"tenants": ["a"]}, "b", {}, "no_route"),
        (OWN | {"from": "till/product"}, "a", {"source": "till", "entity": "product"}, "no_route"),
        (OWN | {"to": "all/Items"}, "a", {}, "shared_key"),
        (SHARED, "a", {"data": {"event": {"tenant": "b", "key": "tee"}}}, "shared_key"),
    ],
)
def test_an_event_that_could_reach_the_wrong_records_is_refused(route, tenant, more, code):
    with pytest.raises(BadEventError) as error:
        changes([route], tenant, **more)
    assert error.value.code == code


@pytest.mark.parametrize("each", [False, True])
@pytest.mark.parametrize("op", ["delete", "redact"])
def test_on_a_shared_connection_one_tenant_cannot_drop_or_delete_anothers_record(op, each):
    routes = [SHARED | ({"for_each": "items"} if each else {})]
    data = {"items": [{"x": 1}]}
    first = [changes(routes, name, n, id="same", data=data) for n, name in enumerate("ab")]
    with closing(Ledger(":memory:", durable=False)) as ledger:
        books = Books(ledger, first[0][0].target)
        for made in (*first, changes(routes, "a", 2, op=op, data={})):
            books.take(*made)
            books.drain()
        assert list(books.destination) == ["b/tee"]


def test_on_a_shared_connection_two_tenants_actions_with_one_id_are_two():
    route = {"from": "erp/style", "to": "till/inventory_adjustment", "key": SHARED["key"]}
    made = [changes([route], tenant, id="1", data={"delta": 1})[0] for tenant in "ab"]
    assert made[0].action != made[1].action


def test_an_echo_is_looked_for_in_the_tenants_own_ledger():
    fields = {"key": "sku", "fields": {"price": "price"}}
    routes = [
        {"from": "shop/variant", "to": "catalog/Items", "key_field": "sku"} | fields,
        {"from": "catalog/Items", "to": "shop/variant"} | fields,
    ]
    for tenant in "ab":
        data = {"sku": "TEE", "price": "1"}
        (seen,) = changes(routes, tenant, source="shop", entity="variant", data=data)
        (forward,) = seen.observation.forwards
        assert seen.target[:3] == ("shop", tenant, f"{tenant}.myshopify.com")
        assert forward.change.target[:3] == ("catalog", tenant, f"app{tenant}")


async def test_a_tenants_key_opens_no_other_route_and_no_other_tenants_doubt():
    async def secret(_):
        return JSONResponse({})

    keys = Keys("operator", Config(connections=CONNECTIONS, routes=[OWN]))
    keeper = SimpleNamespace(
        targets={name: Target("shop", name, "", "order", "") for name in "ab"},
        ledger=SimpleNamespace(in_doubt=lambda: {n: Row(FORMAT, n, "1") for n in "ab"}),
    )
    routes = [keyed_route("GET", "/new", keys, secret), *doubt_routes(lambda: [keeper], keys)]
    transport = httpx.ASGITransport(application([Service("", None, None, routes)]))
    async with httpx.AsyncClient(transport=transport, base_url="http://test") as http:
        for key, status in (("operator", 200), ("key-c", 401), ("key-a", 403)):
            http.headers["Authorization"] = f"Bearer {key}"
            assert (await http.get("/new")).status_code == status
        assert [each["id"] for each in (await http.get("/v1/doubts")).json()["items"]] == ["a"]
        ruled = await http.post("/v1/doubts/resolve", json={"id": "b", "outcome": "done"})
        assert ruled.status_code == 404


class Topic:
    """Stands for a cluster that has one partition of letters."""

    def __init__(self, keys):
        self.records = [SimpleNamespace(key=key, offset=at) for at, key in enumerate(keys)]

    def topic(self, name):
        return name

    @asynccontextmanager
    async def reader(self):
        at = {}

        async def beginning_offsets(partitions):
            return dict.fromkeys(partitions, 0)

        async def getmany(timeout_ms, max_records):
            ((where, start),) = at.items()
            at[where] += max_records
            return {where: self.records[start : at[where]] or await asyncio.Event().wait()}

        calls = {"beginning_offsets": beginning_offsets, "getmany": getmany}
        yield SimpleNamespace(assign=len, seek=at.__setitem__, **calls)


async def test_a_source_that_falls_behind_holds_up_no_other_and_misses_no_letter():
    inbox = Inbox(Topic([b"slow", b"quick"] * 1000), 0, {b"slow": 10, b"quick": 0})

    async def read(key, last):
        offsets, batches = [], inbox.batches(key)
        while last not in offsets:
            offsets += [record.offset for record in await anext(batches)]
            inbox.done(key, offsets[-1] + 1)
        await batches.aclose()
        return offsets

    async with asyncio.timeout(30), background(inbox.run()):
        assert await read(b"quick", 1999) == list(range(1, 2000, 2))
        assert await read(b"slow", 1998) == list(range(10, 2000, 2))


async def test_a_lone_source_that_falls_behind_has_no_letter_read_twice():
    topic = Topic([b"slow"] * 2000)
    topic.reader = Mock(wraps=topic.reader)
    inbox, offsets = Inbox(topic, 0, {b"slow": 0}), []
    async with (
        asyncio.timeout(30),
        background(inbox.run()),
        aclosing(inbox.batches(b"slow")) as batches,
    ):
        while len(offsets) < 2000:
            await asyncio.sleep(0.01)
            offsets += [record.offset for record in await anext(batches)]
            inbox.done(b"slow", offsets[-1] + 1)
    assert (offsets, topic.reader.call_count) == (list(range(2000)), 1)
