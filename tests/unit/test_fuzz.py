"""Seeded fuzzing of Tidegate's own parsers. Each gives a result or its own error, no other."""

import json
import math
import random
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from unittest.mock import AsyncMock

import pytest
import yaml
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request

from tests.support.commands import configure, run
from tests.support.topics import change, cloudevent, decimal, in_headers
from tests.support.webhooks import SECRET, headers_for
from tests.unit.test_topic_formats import Partition
from tidegate import exact, values
from tidegate.apis.rate_headers import asked_wait, remaining_in
from tidegate.config.loading import load
from tidegate.errors import SetupError
from tidegate.expressions import ABSENT, ExpressionError, compile_value, inputs_of
from tidegate_gateway.passage import Inbound
from tidegate_gateway.shopify.dialect import ShopifyDialect
from tidegate_ingest.parsing import BadEventError, parse, split
from tidegate_ingest.sources.shopify.deliveries import UNREAD, letter_about, unread
from tidegate_ingest.sources.shopify.events import Events
from tidegate_ingest.sources.shopify.webhooks import Webhooks
from tidegate_limiter.line import Line
from tidegate_schemas.config import Config
from tidegate_schemas.limiter import ClientMessage
from tidegate_schemas.state import Letter

SCALARS = [
    *(None, True, 0, -1, 7, 2**31, 2**63, -(2**63), 2**64 + 1, 10**40, 0.1, -1e300, 5e-324),
    *("", " ", "7", "-12.50", "1e9", "NaN", "a,b", "\0", "é😀", "'\"\\", "]}", "{0}%s", "٣", "²"),
    *("2027-01-31", "2027-01-31T09:30:00Z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z"),
]
SPLINTERS = [
    *(bytes([byte]) for byte in b'{}[]",:\\\n\r\t\x00\xff\xc39e-. '),
    *(b"NaN", b"1e999", b"\\ud800", b"\\u0000", b"null", b"9" * 4301, b"[" * 300, b"\xef\xbb\xbf"),
]


def anything(chance, depth=2):
    shape = chance.randrange(5) if depth else 0
    if shape < 3:
        return chance.choice(SCALARS)
    items = [anything(chance, depth - 1) for _ in range(chance.randrange(4))]
    return items if shape == 3 else dict(zip("abc", items, strict=False))


def damaged(chance, body, splinters=SPLINTERS):
    for _ in range(chance.randint(1, 2)):
        at = chance.randrange(len(body) + 1)
        body = body[:at] + chance.choice(splinters) + body[at + chance.randrange(4) :]
    return body


def altered(chance, value):
    """The same document, with anything in place of one of its parts."""
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.15:
        return anything(chance)
    copy = value.copy()
    part = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[part] = altered(chance, copy[part])
    return copy


def some_events(chance):
    return [
        {"source": "erp", "entity": "variant", "key": str(n), "data": {"x": anything(chance)}}
        for n in range(chance.randint(1, 3))
    ]


def spellings(chance, events):
    ascii_only, indent = chance.random() < 0.5, chance.choice([None, 1])
    lines = [json.dumps(each, ensure_ascii=ascii_only) for each in events]
    yield json.dumps(events, ensure_ascii=ascii_only, indent=indent).encode()
    yield ("\ufeff" + chance.choice(["\n", "\r\n", "\n \n"]).join(lines)).encode()


def test_a_request_gives_its_events_however_it_is_spelt():
    chance = random.Random(1)
    for _ in range(300):
        events = some_events(chance)
        for body in spellings(chance, events):
            assert [parse(part).model_dump(exclude_defaults=True) for part in split(body)] == events


def test_a_damaged_request_is_refused_unless_it_is_still_json():
    chance, outcomes = random.Random(2), Counter()
    for _ in range(1000):
        array, lines = spellings(chance, some_events(chance))
        for body in (damaged(chance, array), damaged(chance, lines)):
            try:
                events = [parse(part) for part in split(body)]
            except BadEventError as error:
                outcomes[error.code] += 1
                continue
            outcomes["accepted"] += 1
            assert [parse(each.model_dump_json().encode()) for each in events] == events
            if body.startswith(b"["):
                assert [each["key"] for each in from_json(body)] == [each.key for each in events]
    assert set(outcomes) == {"accepted", "malformed", "invalid_event"}


def test_a_number_keeps_its_value_as_a_double_or_its_digits_as_text():
    chance, kinds = random.Random(3), Counter()
    for _ in range(5000):
        whole, fraction = (chance.randrange(10 ** chance.randint(1, 20)) for _ in range(2))
        exponent = chance.choice(["", "", "", "e2", "E-7", "e-320", "e+400"])
        written = f"{chance.choice(['', '-'])}{whole}.{fraction}{exponent}"
        place = chance.choice(["[%s]", "[0,%s]", "[\n\t%s ]", '{"a":%s}', "%s"])
        read = exact.load((place % written).encode())
        read = read["a"] if "a" in place else read[-1] if "[" in place else read
        kinds[type(read)] += 1
        if read != written and Decimal(repr(read)) != Decimal(written):
            assert Decimal(f"{read:.17g}") == Decimal(written)
            assert abs(Decimal(repr(read)) - Decimal(written)) < Decimal("1e-9")
    assert min(kinds[float], kinds[str]) > 500
    assert not exact.may_be_altered(b'{"id": "1e234567-1234-4123-8123-123456789012"}')


def expression(chance, depth=3):
    if not depth or chance.random() < 0.2:
        return chance.choice(["a", "b", "c", "a.b", "a[0]", "0", "2", "1.5", "'x'", "none"])
    forms = [
        *(
            f"{{}} {operator} {{}}"
            for operator in [
                "+",
                "-",
                "*",
                "/",
                "//",
                "%",
                "**",
                "~",
                "<",
                ">=",
                "==",
                "and",
                "or",
                "in",
            ]
        ),
        *(
            f"({{}})|{name}"
            for name in ["abs", "int", "float", "length", "list", "sort", "sum", "tojson", "max"]
        ),
        *(
            f"({{}})|{name}({{}})"
            for name in ["round", "default", "join", "batch", "slice", "indent"]
        ),
        *(
            f"({{}})|{name}({{}})"
            for name in ["format", "split", "truncate", "wordwrap", "pluralize"]
        ),
        *("({})", "-{}", "not {}", "{} if {} else {}", "({})[{}]", "({})[{}:{}:{}]", "[{}, {}]"),
        *("range({}, {}, {})|list", "({}).split({}, {})", "({}).get({})", "({}).count({})"),
        *("({}) is divisibleby({})", "({}).replace({}, {}, {})", "({})|replace({}, {})"),
    ]
    return chance.choice(forms).format(*(expression(chance, depth - 1) for _ in range(4)))


def test_an_expression_gives_json_or_an_expression_error_on_any_data():
    chance, outcomes = random.Random(4), Counter()
    for _ in range(1000):
        source = chance.choice(["{{ %s }}", "x{{ %s }}"]) % expression(chance, chance.randint(1, 3))
        if chance.random() < 0.2:
            source = damaged(chance, source, "(){}[]|'\"\\.-%")
        with suppress(ExpressionError):
            lookup = compile_value(source)
            inputs_of(source)
            for _ in range(5):
                outcomes["tried"] += 1
                with suppress(ExpressionError):
                    result = lookup({name: anything(chance) for name in "abc"})
                    outcomes["json"] += result is not ABSENT and bool(to_json(result))
    assert outcomes["tried"] > outcomes["json"] > 500


def test_arithmetic_on_numbers_and_on_their_text_is_pythons():
    chance = random.Random(5)

    def term(depth):
        if not depth:
            return chance.choice("abc")
        left, right, operator = term(depth - 1), term(chance.randrange(depth)), chance.choice("+-*")
        return chance.choice(["{} {} {}", "({} {} {})", "-({} {} {})"]).format(
            left, operator, right
        )

    for _ in range(300):
        source, data = term(3), {name: chance.randint(-999, 999) / 100 for name in "abc"}
        spelt = {name: chance.choice([value, str(value)]) for name, value in data.items()}
        result = compile_value(f"{{{{ {source} }}}}")(spelt)
        assert math.isclose(result, eval(source, data.copy()), abs_tol=1e-9), source


@pytest.mark.parametrize(
    "convert", [values.decimal, values.integer, values.boolean, values.text, values.day]
)
def test_a_conversion_gives_a_value_or_says_what_it_should_have_been(convert):
    chance, outcomes = random.Random(6), set()
    for value in SCALARS * 20:
        spoilt = damaged(chance, value, "0.-+e_T:Z ") if isinstance(value, str) else value
        for each in (value, spoilt):
            try:
                outcomes.add(convert(each) is not None)
            except ValueError as error:
                outcomes.add(str(error)[:7])
    assert outcomes == {True, "must be"}


ROW = {"id": 7, "price": "BOI=", "made": 20000, "tags": ["a"]}
COLUMNS = {
    "id": {"type": "int32"},
    "price": decimal(2),
    "made": {"type": "int32", "name": "io.debezium.time.Date"},
    "tags": {"type": "array", "items": {"type": "string"}},
}
CLOUD = cloudevent("1", ROW, subject="A", time="2027-01-01T00:00:00Z", datacontenttype="text/json")


@pytest.mark.parametrize(
    ("form", "value", "headers"),
    [
        ("json", ROW, {}),
        ("debezium", change("u", ROW, ROW, lsn=1, ts_ms=1, txId=2), {}),
        ("debezium", change("d", None, ROW, COLUMNS, ts_ms=1), {}),
        ("debezium", change("c", ROW, None, COLUMNS, ts_us=1), {}),
        ("cloudevents", CLOUD, {}),
        ("cloudevents", ROW, in_headers(cloudevent("1", subject="A", time=CLOUD["time"]))),
    ],
)
def test_another_systems_message_gives_events_or_a_dead_letter(form, value, headers):
    chance, partition, outcomes = random.Random(7), Partition(format=form), Counter()
    for _ in range(500):
        key, body, sent = (
            json.dumps(altered(chance, {"id": 7})),
            json.dumps(value).encode(),
            headers,
        )
        if chance.random() < 0.2:
            body = damaged(chance, body)
        elif headers:
            sent = headers | {chance.choice(list(headers)): anything(chance)}
        else:
            key, body = '{"id": 7}', json.dumps(altered(chance, value))
        try:
            outcomes["events"] += len(partition.read(key, body, headers=sent))
        except BadEventError:
            outcomes["refused"] += 1
    assert min(outcomes["events"], outcomes["refused"]) > 20


def stored(kind, body):
    return Letter.model_validate_json(Letter(format=1, kind=kind, body=body).model_dump_json())


async def test_a_signed_webhook_gives_events_a_readable_letter_or_a_dead_letter():
    chance, door, at = random.Random(8), AsyncMock(), "2027-01-01T00:00:00Z"
    shop = {"type": "shopify", "shop": "acme.myshopify.com", "token": "x", "webhook_secret": SECRET}
    entities = ("order", "payment", "product", "variant", "inventory", "customer")
    routes = [{"from": f"shop/{entity}", "to": "shop/customer"} for entity in entities]
    config = Config(connections={"shop": shop}, routes=routes)
    settings = config.connections["shop"]
    webhooks = Webhooks(settings, Events("shop", settings, config))
    thing = {"id": 1, "updated_at": at}
    listed = [{"admin_graphql_api_id": "gid://shopify/ProductVariant/3", "updated_at": at}]
    bodies = {
        "orders/create": thing | {"total_price": "1.00"},
        "customers/update": thing | {"email": "ann@example.com"},
        "products/update": thing | {"variants": [thing | {"sku": "A"}], "variant_gids": listed},
        "inventory_levels/update": {"inventory_item_id": 1, "location_id": 2, "available": 3},
        "inventory_items/update": thing,
        "customers/redact": {
            "shop_domain": shop["shop"],
            "customer": thing,
            "orders_to_redact": [1],
        },
    }
    for topic, body in list(bodies.items()) * 200:
        content = json.dumps(altered(chance, body)).encode()
        content = damaged(chance, content) if chance.random() < 0.2 else content
        headers = headers_for(topic, content, triggered=chance.choice([at, *SCALARS[-4:]]))
        scope = {"type": "http", "headers": [(k.encode(), v.encode()) for k, v in headers.items()]}
        receive = AsyncMock(return_value={"type": "http.request", "body": content})
        assert (await webhooks.answer(door, Request(scope, receive))).status_code == 200
    for (kind, body), _ in door.send.call_args_list:
        kept = stored(kind, body)
        try:
            opened = letter_about(unread(kept.body)) if kind == UNREAD else (kind, body)
        except ValueError:  # a dead letter, once the Post reads it
            continue
        stored(*opened)
    for (events,), _ in door.emit.call_args_list:
        assert all(each.model_dump_json() for each in events)
    assert min(door.send.call_count, door.emit.call_count, door.bury.call_count) > 20


def test_a_proxied_document_is_passed_or_refused_as_the_callers_fault():
    chance, dialect, outcomes = random.Random(9), ShopifyDialect(), Counter()
    documents = [
        "query($n: Int = 5) { products(first: $n) { nodes { ...F } } } fragment F on Product {id}",
        "query($id: ID!) { product(id: $id) { title variants(first: 3) { nodes { sku } } } }",
        "mutation($p: P) { productUpdate(product: $p) { userErrors { message } } }",
    ]
    variables = {"n": 5, "id": "gid://shopify/Product/1", "p": {"id": "gid://shopify/Product/1"}}
    splinters = [*'{}()[]$:!@"', "...F", "...", "9" * 5000, "-1", "1e999", "{a" * 400, "[" * 400]
    path, headers = (
        ("admin", "api", "2026-10", "graphql.json"),
        {"content-type": "application/json"},
    )
    for document in documents * 200:
        query = damaged(chance, document, splinters) if chance.random() < 0.5 else document
        body = json.dumps(altered(chance, {"query": query, "variables": variables})).encode()
        try:
            outcomes[bool(dialect.passage(Inbound("POST", path, "", headers, body)))] += 1
        except HTTPException as refusal:
            outcomes[refusal.status_code // 100] += 1
    assert set(outcomes) == {True, 4}


def test_rate_limit_headers_give_a_bounded_wait_or_none():
    chance = random.Random(10)
    stated = {
        "retry-after": "Fri, 01 Jan 2027 00:00:30 GMT",
        "date": "Fri, 01 Jan 2027 00:00:00 GMT",
        "x-ratelimit-remaining": "0",
        "x-ratelimit-reset": "1798761630",
        "ratelimit": '"day";r=0;t=30',
        "ratelimit-policy": '"day";q=100;w=60',
    }
    splinters, waits = [*';=,"-. ', "9" * 400, "nan", "inf", "²", "+9999"], set()
    for _ in range(500):
        headers = {name: damaged(chance, text, splinters) for name, text in stated.items()}
        headers = dict(chance.sample([*stated.items(), *headers.items()], 6))
        remaining = remaining_in(headers, 1798761600)
        waits |= {asked_wait(headers, 1798761600), remaining and remaining.seconds}
    assert 30 in waits
    assert all(0 <= wait <= 32 * 86400 for wait in waits - {None})


def test_no_message_that_the_limiters_socket_takes_breaks_the_line():
    chance, adapter, answers = random.Random(11), TypeAdapter(ClientMessage), 0
    rules = [
        {"type": "window", "quota": "w", "calls": 5, "per": 1, "burst": 2, "by_cost": True},
        {"type": "allowance", "quota": "a", "calls": 500, "per": 86400},
        {"type": "concurrency", "quota": "c", "calls": 2},
        {"type": "bucket", "quota": "b", "size": 100, "rate": 50},
    ]
    reading = {"available": 1, "size": 100, "rate": 50}
    extremes = [0, 5e-324, 1e-9, 1e12, 1e308, 2**63, 10**400]
    for _ in range(600):
        line, rule = Line(), chance.choice(rules)
        ask = {"type": "ask", "id": 1, "priority": 5, "cost": 1, "rules": [rule]}
        done = {"type": "done", "id": 1, "cost": 1, "retry_after": 0, "reading": reading}
        for now, message in enumerate([ask, {"type": "sent", "id": 1}, done, ask | {"id": 2}] * 2):
            message = json.loads(json.dumps(message))
            part = chance.choice(
                [message, *message.get("rules", []), message.get("reading", message)]
            )
            part[chance.choice(list(part))] = chance.choice(extremes)
            with suppress(ValidationError):
                line.receive("client", adapter.validate_json(json.dumps(message)), now * 10)
            answers += len(list(line.serve(now * 10)))
            line.book.usage(now * 10)
    assert answers > 100


def test_a_damaged_configuration_loads_or_is_a_setup_error(tmp_path):
    chance, path, outcomes = random.Random(12), tmp_path / "tidegate.yaml", set()
    text = Path(__file__).parents[2].joinpath("examples/shopify-airtable/tidegate.yaml").read_text()
    settings = yaml.safe_load(text)
    splinters = [*"{}[]:-&*!|#'\"\t\n\0", "${", "<<: ", "*a", "!!binary ", "{{", "? "]
    for _ in range(30):
        for each in (json.dumps(altered(chance, settings)), damaged(chance, text, splinters)):
            path.write_text(each)
            try:
                outcomes.add(type(load(path, credentials=False)))
            except SetupError:
                outcomes.add(SetupError)
    assert outcomes == {Config, SetupError}


def test_a_damaged_file_is_sent_or_refused(tmp_path, capsys):
    chance, endings = random.Random(13), set()
    route = {"from": "erp/variant", "to": "catalog/Variants", "key_field": "SKU"}
    options = ["-c", configure(tmp_path, [route]), "--dry-run"]
    options += ["--source", "erp", "--entity", "variant", "--key", "sku"]
    files = {
        tmp_path / "a.csv": b'sku,title,price\n007,"Mug, large",12.50\nB,Tee,3\n',
        tmp_path / "a.jsonl": b'{"sku": "007", "price": 12345678901234567.89}\n{"sku": 8}\n',
    }
    for path, content in list(files.items()) * 15:
        path.write_bytes(damaged(chance, content))
        endings.add(run(capsys, "send", path, *options).code)
    assert endings == {0, 2}
    path.write_bytes(content)
    assert '"12345678901234567.89"' in run(capsys, "send", path, *options).out
