"""examples/shopify-airtable at full size."""

import random
import time
from collections import Counter

from benchmarks.airtable import written
from benchmarks.figures import Figure, rate, throttled
from benchmarks.harness import Log
from tests.support.mirrored import backfill, in_base, in_shop, start_example
from tests.support.processes import eventually
from tests.support.shop import act

_PRODUCTS, _VARIANTS = 1000, 30
_CEILING = 50
"""Rows a second: five calls of ten, with nothing kept back for jitter."""
_SECONDS_BETWEEN_EDITS = 2


def catalogue(rig, scale):
    """A backfill of 30,000 SKUs into linked tables, with a price edited in the shop every 2 s."""
    products, chance = int(_PRODUCTS * scale), random.Random(0)
    start_example(rig, products, _VARIANTS)
    log, rows, started = Log(rig), products * (1 + _VARIANTS), time.time()
    with backfill(rig, "shop/product"):
        while len(written(log())) < rows and time.time() - started < rows / 10:
            sku = f"SKU-{chance.randrange(products)}-{chance.randrange(_VARIANTS)}"
            act(rig, "edit_variant", sku=sku, price=chance.randint(2, 99))
            time.sleep(_SECONDS_BETWEEN_EDITS)
    eventually(lambda: not rig.waiting() and in_base(rig) == in_shop(rig), 120, every=1)
    writes = [entry for entry in log() if entry.get("records")]
    yield Figure("rows written a second", rate(writes, lambda e: len(e["records"])), "{:.1f}")
    share = rows / (writes[-1]["at"] - started) / _CEILING  # the last write made both equal
    calls = Counter(entry["operation"] for entry in log() if entry["api"] == "airtable")
    for operation in ("upsert", "payloads", "list"):
        yield Figure(f"{operation} calls", calls.pop(operation, 0))
    yield Figure("other calls", calls.total())
    yield Figure("checks left for later", sum(t["to_check"] for t in rig.status()))
    yield Figure("of the ceiling, start to both equal", share, "{:.1%}", ("at least", 0.9))
    yield Figure(
        "writes back to the shop", len(rig.sandbox.log("BulkUpdate")), target=("at most", 0)
    )
    yield throttled(log())
