"""One partition of the inbox topic, read once for all the sources that live there."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import islice

from aiokafka import ConsumerRecord, TopicPartition

from tidegate.kafka.cluster import TIMEOUT, Cluster
from tidegate.tasks import wait

_LETTERS_AT_ONCE = 250
_ROOM_IN_TRAY = 2 * _LETTERS_AT_ONCE


@dataclass
class _Tray:
    position: int
    """Letters before this offset are done with."""
    records: deque[ConsumerRecord] = field(default_factory=deque)
    spilt: int = -1
    """The last offset that the tray had no room for."""
    filled: asyncio.Event = field(default_factory=asyncio.Event)

    def add(self, record: ConsumerRecord) -> None:
        if record.offset >= self.position:
            self.records.append(record)
            if len(self.records) > _ROOM_IN_TRAY:
                self.spilt = self.records.popleft().offset
            self.filled.set()

    def advance(self, position: int) -> None:
        self.position = position
        while self.records and self.records[0].offset < position:
            self.records.popleft()


class Inbox:
    """A source that falls behind holds up no other: it reads what it missed by itself."""

    def __init__(self, cluster: Cluster, partition: int, positions: Mapping[bytes, int]) -> None:
        """`positions` has the offset at which to go on, by each source's Kafka key."""
        self._cluster = cluster
        self._where = TopicPartition(cluster.topic("inbox"), partition)
        self._trays = {key: _Tray(position) for key, position in positions.items()}
        self._taken = asyncio.Event()

    async def run(self) -> None:
        start = min(tray.position for tray in self._trays.values())
        async with aclosing(self._read(start)) as batches:
            async for records in batches:
                for record in records:
                    if tray := self._trays.get(record.key):
                        tray.add(record)
                while all(len(tray.records) >= _LETTERS_AT_ONCE for tray in self._trays.values()):
                    await wait(self._taken, None)  # what is read now would have to be read again

    async def batches(self, key: bytes) -> AsyncGenerator[list[ConsumerRecord]]:
        """A batch comes again unless `done` is told of it."""
        tray = self._trays[key]
        while True:
            if tray.position <= tray.spilt:
                async with aclosing(self._catch_up(key, tray)) as missed:
                    async for records in missed:
                        yield records
            elif tray.records:
                yield list(islice(tray.records, _LETTERS_AT_ONCE))
            else:
                await wait(tray.filled, None)

    def done(self, key: bytes, position: int) -> None:
        self._trays[key].advance(position)
        self._taken.set()

    async def _catch_up(self, key: bytes, tray: _Tray) -> AsyncGenerator[list[ConsumerRecord]]:
        async with aclosing(self._read(tray.position)) as batches:
            async for records in batches:
                if own := [record for record in records if record.key == key]:
                    yield own
                if records[-1].offset >= tray.spilt:
                    tray.advance(records[-1].offset + 1)
                    return

    async def _read(self, start: int) -> AsyncGenerator[list[ConsumerRecord]]:
        where = self._where
        async with self._cluster.reader() as reader:
            reader.assign([where])
            async with asyncio.timeout(TIMEOUT):
                first = (await reader.beginning_offsets([where]))[where]
            reader.seek(where, max(first, start))
            while True:
                fetched = await reader.getmany(timeout_ms=10_000, max_records=_LETTERS_AT_ONCE)
                if records := fetched.get(where):
                    yield records
                    await asyncio.sleep(0)
