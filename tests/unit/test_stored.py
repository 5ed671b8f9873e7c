"""What is stored: every format so far opens, a newer one is refused, and data goes in its time."""

import asyncio
import json
import os
import secrets
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from tests.fixtures import make
from tests.support.catalog import TABLES, VARIANTS
from tests.support.processes import until_equal
from tests.support.rig import event
from tidegate.errors import NewerFormatError
from tidegate.files import try_lock
from tidegate.kafka.cluster import Cluster
from tidegate.kafka.publish import Message
from tidegate.kafka.state import commit
from tidegate.kafka.topics import _topics, ensure_topics
from tidegate.stored import decode
from tidegate_gateway.cache import Cache, Entry
from tidegate_gateway.passage import Reply
from tidegate_ingest.routes.masking import Masker
from tidegate_schemas.base import FORMAT
from tidegate_schemas.caching import Notice
from tidegate_schemas.changes import Change
from tidegate_schemas.config import Kafka, Route
from tidegate_schemas.connections.airtable import Airtable
from tidegate_schemas.connections.shopify import Shopify
from tidegate_schemas.outcomes import Closure, DeadLetter, Receipt
from tidegate_schemas.state import Checkpoint, Letter, LimiterState, Member, Note, Row
from tidegate_sinks.kafka import leftovers
from tidegate_sinks.kafka.state_topic import StateTopic
from tidegate_sinks.ledger.file import Ledger

FOLDERS = [Path(make.__file__).parent / f"format-{n}" for n in range(1, FORMAT + 1)]
each_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


@pytest.fixture
def rig(simulated_rig, monkeypatch):
    """Its sandbox passes for the one that the fixtures were made with."""
    where = f"http://127.0.0.1:{make.SANDBOX_PORT}"
    for kind in (Airtable, Shopify):
        monkeypatch.setattr(kind, "_fingerprint", lambda _, place: f"{place} at {where}")
    simulated_rig.sandbox.seed_base(TABLES)
    simulated_rig.data = simulated_rig.folder / "tidegate-data"
    simulated_rig.data.mkdir()
    return simulated_rig


def delivers_what_waits(rig, **more):
    """And does nothing again that was done, and nothing before its time."""
    with (
        closing(sqlite3.connect(rig.data / "ledger.db")) as db,
        closing(Ledger(rig.data / "ledger.db", durable=True)) as ledger,
    ):
        for table, read in (("rows", ledger.rows), ("notes", ledger.notes)):
            ids = [id_ for (id_,) in db.execute(f"SELECT id FROM {table}")]
            assert len(read(ids)) == len(ids) > 0
    rig.start(make.ROUTES, **make.settings(rig))
    rig.send(make.DONE_CARD)
    rig.wait(60)
    assert (rig.sandbox.rows("Variants"), rig.sandbox.shop()["gift_cards"]) == ([], [])
    for name in ("catalog", "shop"):
        url = f"{rig.service('sinks').url}/v1/sink/resume"
        rig.http.post(url, json={"connection": name}).raise_for_status()
    rig.wait(60)
    waiting = {"WAITING": {"Title": "Café", "Price": 12.5}}
    assert rig.sandbox.table("Variants", "SKU") == waiting | more
    assert [float(card["balance"]) for card in rig.sandbox.shop()["gift_cards"]] == [25]
    rig.stop()
    with closing(Ledger(rig.data / "ledger.db", durable=True)) as ledger:
        assert [note.value["key"] for note in ledger.notes_under("scheduled")] == ["LATER"]


@each_format
def test_the_files_of_each_format_open_and_what_waits_in_them_is_delivered(rig, folder):
    for name in make.FILES:
        shutil.copyfile(folder / name, rig.data / name)
    delivers_what_waits(rig, **{"2": {"Title": "Unread"}, "3": {"Title": "As it came"}})
    rig.start()
    assert {"DONE", "WAITING"} < {Receipt(**each).key for each in rig.receipts()}
    assert [DeadLetter(**each).key for each in rig.dead()] == ["BAD"]


@pytest.fixture
def restored(kafka, tmp_path, folder):
    """A ledger that was rebuilt from the dump, by way of a real topic."""

    async def restore(ledger):
        cluster = Cluster(Kafka(bootstrap=kafka, prefix=f"t{secrets.token_hex(4)}", partitions=1))
        await ensure_topics(cluster, 3600)
        entries = map(json.loads, (folder / "state.jsonl").read_text().splitlines())
        topic = cluster.topic("state")
        async with cluster.producer(topic) as producer:
            await commit(
                producer, [Message(topic, 0, k.encode(), v and v.encode()) for k, v in entries]
            )
            await StateTopic(cluster, 0, producer, ledger).restore()

    with closing(Ledger(tmp_path / "restored.db", durable=False)) as ledger:
        asyncio.run(restore(ledger))
    return tmp_path / "restored.db"


@each_format
def test_the_state_topic_of_each_format_opens_and_what_waits_in_it_is_delivered(restored, rig):
    restored.rename(rig.data / "ledger.db")
    delivers_what_waits(rig)


@pytest.mark.parametrize("name", make.FILES)
def test_a_file_in_a_newer_format_is_refused_and_left_as_it_is(rig, name):
    path = Path(shutil.copyfile(FOLDERS[-1] / name, rig.data / name))
    if path.suffix == ".json":
        path.write_text(json.dumps({"format": FORMAT + 1, "epochs": "of another shape"}))
    else:
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = path.read_bytes()
    with pytest.raises(NewerFormatError, match=name):
        rig.start(make.ROUTES, **make.settings(rig)).ending()
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "kind",
    [Change, Row, Note, Checkpoint, Letter, LimiterState, Member, Notice, DeadLetter, Closure],
)
def test_an_entry_in_a_newer_format_is_refused_whatever_its_shape(kind):
    with pytest.raises(NewerFormatError):
        decode(TypeAdapter(kind), b'{"format": %d, "type": "new"}' % (FORMAT + 1), "it")


def test_only_a_living_records_newest_values_outlast_history_on_the_disk(rig):
    rig.start([VARIANTS, make.ROUTES[1]], history="1h")
    rig.send(
        *(event("variant", key, {"title": f"PRIVATE-{key}"}) for key in ("replaced", "deleted")),
        event("variant", "unread", {"title": "x", "note": "PRIVATE-unread"}),
        event("card", "made", {"initial_amount": 1, "code": "PRIVATEMADE"}, id="made"),
        event("card", "refused", {"initial_amount": 0, "code": "PRIVATEREFUSED"}, id="refused"),
    )
    until_equal(lambda: (len(rig.receipts()), len(rig.dead())), (4, 1))
    rig.send(
        event("variant", "replaced", {"title": "Kept"}), event("variant", "deleted", op="delete")
    )
    until_equal(lambda: len(rig.receipts()), 6)

    def disk():
        return b"".join(path.read_bytes() for path in rig.data.iterdir())

    assert b"PRIVATE" in disk()
    rig.restart(after=3600)
    rig.wait(130)
    assert (b"Kept" in disk(), b"PRIVATE" in disk()) == (True, False)


def test_no_topic_that_holds_values_keeps_old_ones_much_past_history():
    cluster = Cluster(Kafka(bootstrap="127.0.0.1:1"))
    for topic in _topics(cluster, history=86400):
        name, days = topic.name.removeprefix("tidegate."), {}
        for setting in ("retention.ms", "segment.ms", "max.compaction.lag.ms"):
            days[setting] = int(topic.initial.get(setting, 7 * 86_400_000)) / 86_400_000
        if name in ("state", "sources"):
            assert days["max.compaction.lag.ms"] <= 0.5
        elif name != "limiter":
            assert days["retention.ms"] + days["segment.ms"] <= 1.1, name


def test_a_cache_that_no_sink_has_open_is_deleted_after_an_hour(tmp_path):
    paths = [tmp_path / each for each in ("sink-0/used.db", "sink-0/left.db", "sink-0/recent.db")]
    paths += [tmp_path / "sink-1/anothers.db", tmp_path / "sink-2/orphan.db"]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
        os.utime(path, (0, 100 * (path.stem == "recent")))
    with try_lock(tmp_path / "sink-0"), try_lock(tmp_path / "sink-1"):
        leftovers.sweep(tmp_path / "sink-0", {paths[0]}, leftovers.KEPT_FOR + 1)
    assert [path.stem for path in paths if path.exists()] == ["used", "recent", "anothers"]


def test_the_gateway_forgets_an_old_reply_that_nobody_asks_for():
    cache = Cache()
    for at in (1, 3):
        cache.put(at, Entry("shop", frozenset(), Reply(200, {}, b""), 1, at), at)
    cache.expire(before=2)
    assert [bool(cache.get(at, 100, 3)) for at in (1, 3)] == [False, True]


def test_a_card_that_is_given_up_is_a_dead_letter_without_its_code(rig):
    rig.sandbox.fault("shopify", status=503, times=1000)
    rig.start([make.ROUTES[1]], connections={"shop": rig.shopify(retry={"attempts": 2})})
    rig.send(event("card", "A", {"initial_amount": 1, "code": "HIDDENCODE1"}, id="A"))
    [letter] = rig.dead(1)
    assert (letter["code"], letter["fields"]["code"]) == ("attempts_exhausted", "(secret)")


@pytest.mark.parametrize(
    ("routes", "message"),
    [
        ([], b'{"entity": "gift_card", "data": {"code": "HIDDEN"}}'),
        (make.ROUTES, b'{"Code": "HIDDEN"}'),
        (make.ROUTES, json.dumps({"data": json.dumps({"code": "HIDDEN"})}).encode()),
        (make.ROUTES, b'{"data_base64": "HIDDEN"}'),
    ],
)
def test_a_quoted_message_hides_a_code_that_no_route_would_have_found(routes, message):
    assert b"HIDDEN" not in Masker(Route(**each) for each in routes)(message)
