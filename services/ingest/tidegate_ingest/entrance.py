"""Puts events that came by HTTP on the events topics, like any other producer's."""

import asyncio
import time
import zlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from tidegate.journal import Entry
from tidegate.kafka.cluster import Cluster
from tidegate.kafka.publish import Message, publish, trace_headers
from tidegate_ingest.endpoint import Accepted
from tidegate_ingest.routes.routing import Router, Stamp
from tidegate_schemas.events import Event


class _Lane:
    """Requests that come during one trip to the broker share the next.

    aiokafka sends one batch for a partition at a time, so a batch for each would time out.
    """

    def __init__(self, send: Callable[[Sequence[Message]], Awaitable[None]]) -> None:
        self._send = send
        self._waiting: list[Message] = []
        self._next: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()

    def add(self, messages: Sequence[Message]) -> asyncio.Task[None]:
        """Returns the trip that will carry them."""
        self._waiting += messages
        self._next = self._next or asyncio.create_task(self._trip())
        return self._next

    async def _trip(self) -> None:
        async with self._turn:
            messages, self._waiting, self._next = self._waiting, [], None
            await self._send(messages)
        # Append times are whole milliseconds. This puts a sender's next request in a later one.
        await asyncio.sleep(0.002)


class KafkaEntrance:
    def __init__(self, router: Router, cluster: Cluster) -> None:
        self._router = router
        self._cluster = cluster
        self._producer: AIOKafkaProducer | None = None
        self._broken = asyncio.Event()
        self._lanes: dict[str, _Lane] = defaultdict(lambda: _Lane(self._send))

    @property
    def open(self) -> bool:
        return self._producer is not None

    async def run(self) -> None:
        """Ends when the producer has failed, since one may never recover from an outage."""
        async with self._cluster.producer() as producer:
            self._producer, self._broken = producer, asyncio.Event()
            try:
                await self._broken.wait()
            finally:
                self._producer = None

    def check(self, event: Event, body: bytes, traceparent: str | None) -> Accepted:
        """A trial run of the routes. The real stamp is the broker's."""
        stamp = Stamp(time.time_ns() // 1_000_000, 0, 0)
        return Accepted(event, body, stamp, self._router.route(event, stamp), traceparent)

    async def store(self, events: Sequence[Accepted], traceparent: str | None) -> None:
        await self.publish(self._messages(events, traceparent) if self.open else [])

    async def bury(self, letters: Sequence[Entry]) -> None:
        await self.publish(
            [Message(self._cluster.topic(e.topic), 0, e.key, e.body) for e in letters]
        )

    async def publish(self, messages: Sequence[Message]) -> None:
        if not self.open:
            raise OSError("Kafka cannot be reached")
        by_topic = defaultdict(list)
        for message in messages:
            by_topic[message.topic].append(message)
        trips = [self._lanes[topic].add(part) for topic, part in by_topic.items()]
        await asyncio.shield(trips[0] if len(trips) == 1 else asyncio.gather(*trips))

    async def _send(self, messages: Sequence[Message]) -> None:
        producer, broken = self._producer, self._broken
        if producer is None:
            raise OSError("Kafka cannot be reached")
        try:
            await publish(producer, messages)
        except (KafkaError, TimeoutError) as error:
            broken.set()
            raise OSError(f"Kafka did not take the events ({type(error).__name__})") from None

    def _messages(self, events: Sequence[Accepted], traceparent: str | None) -> list[Message]:
        """All of one record's events take the same entrance, which keeps them in order."""
        keys = [_kafka_key(each.event) for each in events]
        urgent = {key for key, each in zip(keys, events, strict=True) if each.urgent}
        cluster, messages = self._cluster, []
        for key, each in zip(keys, events, strict=True):
            topic = cluster.topic("events.urgent" if key in urgent else "events")
            partition = zlib.crc32(key) % cluster.partitions[topic]
            headers = trace_headers(each.traceparent or traceparent)
            messages.append(Message(topic, partition, key, each.body, headers))
        return messages


def _kafka_key(event: Event) -> bytes:
    return "/".join(filter(None, (event.tenant, event.source, event.entity, event.key))).encode()
