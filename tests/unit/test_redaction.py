"""What a redaction must find in the ledger."""

from contextlib import closing
from dataclasses import replace

from tests.support.books import Books
from tests.support.catalog import TABLES, VARIANTS
from tests.support.rig import event
from tidegate_schemas.changes import target_id
from tidegate_sinks.ledger.file import Ledger


def test_an_item_that_left_its_list_and_was_not_deleted_is_redacted_with_its_parent():
    with closing(Ledger(":memory:", durable=False)) as ledger:
        books = Books(ledger)

        def of_parent(key, number, fields, **more):
            return replace(books.change(key, number, fields, parent="person 1"), **more)

        for number, key in enumerate(["home", "work"], 1):
            listing = of_parent(None, number, {}, op="upsert", items=[key])
            books.take(of_parent(key, number, {"Street": "1 High St"}), listing)
        redaction = {"entity": "person", "key": "1", "deletes": False}
        assert [item.key for item in books.offered()] == ["home", "work"]
        books.take(of_parent(None, 3, redaction, op="redact"))
        assert books.offered() == []
        assert not ledger.rows([f"{target_id(books.target)}/home"])


def test_a_late_event_that_no_route_passes_on_is_not_kept_either(simulated_rig):
    rig = simulated_rig
    rig.sandbox.seed_base(TABLES)
    rig.start([VARIANTS | {"when": "live"}])
    rig.send(event("variant", "A", op="redact"))
    rig.wait(3)
    rig.send(*(event("variant", key, {"title": f"PRIVATE-{key}", "live": False}) for key in "AB"))
    disk = b"".join(path.read_bytes() for path in rig.folder.glob("*/ledger.db*"))
    assert (b"PRIVATE-A" in disk, b"PRIVATE-B" in disk) == (False, True)
