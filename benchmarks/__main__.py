"""`python -m benchmarks [NAME ...]`. Exits 1 if a target is missed or a benchmark fails."""

import argparse
import os
import platform
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks import (
    airtable,
    example,
    files,
    gateway,
    http,
    intake,
    million,
    mirror,
    retail,
    sheets,
    shopify,
    takeover,
    tenants,
    tokens,
    topics,
    webhooks,
)
from benchmarks.harness import JITTER, LATENCY, fresh_rig
from tests.support.kafka import NoKafkaError, running_kafka

BOTH = ("embedded", "kafka")

# Each takes a rig and a scale, and yields figures.
BENCHMARKS = {
    "airtable-rows": (airtable.rows, BOTH),
    "airtable-rows-25": (airtable.larger_batches, BOTH),
    "airtable-export": (mirror.export, ("embedded",)),
    "airtable-shared": (airtable.shared_base, ("kafka",)),
    "airtable-orders": (airtable.orders, BOTH),
    "retail": (retail.hour, BOTH),
    "sheets-rows": (sheets.rows, ("embedded",)),
    "shopify-prices": (shopify.prices, BOTH),
    "shopify-stock": (shopify.stock, BOTH),
    "shopify-restock": (shopify.stock_after_prices, ("embedded",)),
    "shopify-export": (shopify.export, ("embedded",)),
    "shopify-orders": (shopify.orders, BOTH),
    "shopify-refill": (shopify.standard_refill, ("embedded",)),
    "shopify-refill-plus": (shopify.plus_refill, ("embedded",)),
    "shopify-rival": (shopify.rival, ("embedded",)),
    "http-rate": (http.records, BOTH),
    "http-actions": (http.actions, BOTH),
    "intake": (intake.from_kafka, ("kafka",)),
    "topics": (topics.debezium, BOTH),
    "files": (files.sending, ("embedded",)),
    "webhooks": (webhooks.sale, BOTH),
    "webhooks-unpooled": (webhooks.unpooled, BOTH),
    "tenants": (tenants.neighbours, BOTH),
    "tenants-token": (tenants.shared_token, ("embedded",)),
    "gateway-cache": (gateway.cache, BOTH),
    "gateway-clients": (gateway.clients, BOTH),
    "million": (million.waiting, BOTH),
    "takeover": (takeover.million, ("kafka",)),
    "takeover-limiter": (takeover.limiter, ("kafka",)),
    "stopping": (takeover.stopping, ("kafka",)),
    "tokens": (tokens.grants, BOTH),
    "idle": (intake.idle, BOTH),
    "example": (example.catalogue, BOTH),
}
ON_REQUEST = {"example"}
"""These take over ten minutes each."""
BOUND_BY_QUOTA = {
    "airtable-rows-25",
    "airtable-export",
    "airtable-shared",
    "sheets-rows",
    "shopify-stock",
    "shopify-restock",
    "shopify-export",
    "shopify-refill",
    "shopify-rival",
    "tenants-token",
    "gateway-clients",
}
"""These mostly wait for tokens, and may share the cores. The rest always run alone."""


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--mode", choices=BOTH, help="default: both")
    parser.add_argument(
        "--scale", type=float, default=1, help="shrinks the loads; targets are judged only at 1"
    )
    parser.add_argument(
        "--jobs", type=int, default=1, help="how many of those bound by a quota run at once"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
    if not 0.1 <= arguments.scale <= 1:
        parser.error("--scale must be from 0.1 to 1")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    return arguments


def _say(text):
    print(text, flush=True)


def _run(name, mode, kafka, scale, say=_say):
    """Prints the figures, and returns how many missed their target."""
    measure, missed = BENCHMARKS[name][0], 0
    say(f"\n{name}, {mode}: {measure.__doc__}")
    with fresh_rig(kafka if mode == "kafka" else None) as rig:
        try:
            for figure in measure(rig, scale):
                say(figure.line(judged=scale == 1))
                missed += scale == 1 and not figure.met
        except Exception:
            say(f"  FAILED\n{traceback.format_exc()}{rig.logs()[-2000:]}")
            return missed + 1
    return missed


def _run_together(runs, kafka, scale, jobs):
    """Each prints when it has ended, so that their lines do not mix."""

    def run_quietly(run):
        lines = []
        return _run(*run, kafka, scale, lines.append), lines

    missed = 0
    with ThreadPoolExecutor(jobs) as pool:
        for count, lines in pool.map(run_quietly, runs):
            _say("\n".join(lines))
            missed += count
    return missed


def main():
    arguments, started = _arguments(), time.monotonic()
    runs = [
        (name, mode)
        for name in arguments.names or [name for name in BENCHMARKS if name not in ON_REQUEST]
        for mode in BENCHMARKS[name][1]
        if arguments.mode in (None, mode)
    ]
    print(
        f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}, load "
        f"{os.getloadavg()[0]:.1f}. Sandbox: {LATENCY} ms latency, up to {JITTER} ms of jitter."
    )
    with ExitStack() as stack:
        kafka = None
        try:
            if any(mode == "kafka" for _, mode in runs):
                kafka = stack.enter_context(running_kafka())
        except NoKafkaError as error:
            print(f"Leaving out the runs over Kafka: {error}")
            runs = [(name, mode) for name, mode in runs if mode != "kafka"]
        together = [run for run in runs if arguments.jobs > 1 and run[0] in BOUND_BY_QUOTA]
        missed = sum(_run(*run, kafka, arguments.scale) for run in runs if run not in together)
        missed += _run_together(together, kafka, arguments.scale, arguments.jobs)
    print(f"\n{len(runs)} runs in {time.monotonic() - started:.0f} s; {missed} missed or failed.")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
