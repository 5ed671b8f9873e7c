"""One ledger's owner, in either mode: checkpoints a new epoch, delivers, and leaves cleanly."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from tidegate.errors import SetupError
from tidegate.journal import Entry
from tidegate.limiter.client import Limiter
from tidegate.tasks import background, first_to_end, together
from tidegate_schemas.base import FORMAT
from tidegate_schemas.changes import Change
from tidegate_schemas.config import Config
from tidegate_schemas.limiter import Fence
from tidegate_schemas.state import Checkpoint
from tidegate_sinks.connectors import connector_for
from tidegate_sinks.delivery.dispatch import Dispatcher
from tidegate_sinks.delivery.herald import Herald
from tidegate_sinks.delivery.settle import Timing
from tidegate_sinks.delivery.status import MOVED, Monitor
from tidegate_sinks.ledger import intake, purging
from tidegate_sinks.ledger.draft import Draft
from tidegate_sinks.ledger.file import Ledger
from tidegate_sinks.ledger.keeper import Edit, Keeper, StoppedError, Store
from tidegate_sinks.ledger.pauses import PauseList
from tidegate_sinks.ledger.routed import drop_stray_checks

log = logging.getLogger("tidegate.sinks")

_TIME_TO_FINISH = 4


async def shut_out(former: Checkpoint, limiter: Limiter) -> float:
    """The checkpoint's owner gets no more tokens. Returns when those that it holds run out."""
    # An ask under no rule only tells the limiter of the epoch.
    token = await limiter.token((), priority=1, cost=0, fence=_fence_after(former))
    ends = time.time() + token.good_for()
    token.release()
    return ends


def _fence_after(checkpoint: Checkpoint) -> Fence:
    return Fence(name=checkpoint.ledger, epoch=checkpoint.epoch + 1)


class Worker:
    def __init__(
        self,
        config: Config,
        ledger: Ledger,
        store: Store,
        limiter: Limiter,
        partitions: int = 1,
        partition: int = 0,
        last_token_ends: float = math.inf,
    ) -> None:
        """`last_token_ends` is what `shut_out` returned, if that was done ahead."""
        new = Checkpoint(format=FORMAT, ledger=secrets.token_hex(8), partitions=partitions)
        self._before = ledger.checkpoint() or new
        if self._before.partitions != partitions:
            raise SetupError(
                f"the ledger was written for {self._before.partitions} partitions, not "
                f"{partitions}; go back to that count, or start afresh under a new kafka.prefix"
            )
        self.keeper = Keeper(ledger, self._before, store, config.history)
        self.keeper.on_work = self._on_work
        self.pauses = PauseList(self.keeper)
        self.monitor = Monitor(self.keeper, self.pauses, self.dispatcher)
        self.partition = partition
        self.started = asyncio.Event()
        self.config = config
        self._limiter = limiter
        self._herald = Herald(self.keeper, config)
        self._fence = _fence_after(self._before)
        self._last_token_ends = last_token_ends
        self._dispatchers: dict[tuple[str, str], Dispatcher] = {}
        """By connection and tenant."""
        self._new: asyncio.Queue[Dispatcher] = asyncio.Queue()
        waiting = map(ledger.has_waiting, self.keeper.targets)
        self._unsafe_until = 0.0 if self._before.closed or not any(waiting) else float("inf")

    @property
    def is_ready(self) -> bool:
        return self.started.is_set() and not self.keeper.stopped

    async def take(
        self,
        changes: Sequence[Change],
        offsets: dict[str, int],
        journal: Sequence[Entry] = (),
        *,
        urgent: bool,
    ) -> None:
        """Returns once the changes, and the offsets that follow them, are checkpointed."""

        def edit(draft: Draft) -> None:
            intake.take(draft, changes)
            draft.advance(offsets)
            if self.config.kafka:
                draft.journal += journal
            else:  # this ledger is every connection's, and has the journal
                draft.journal += purging.screen(draft, journal, changes)
                intake.take_forwards(draft)
                purging.request(draft)

        await self.keeper.commit(edit, urgent=urgent, size=len(changes))

    async def run(self) -> None:
        async with background(self.keeper.run()) as keeping:
            try:
                async with background(together(self._deliver(), self.monitor.run())) as delivering:
                    await first_to_end(keeping, delivering)
            finally:
                await self._leave(patience=0 if keeping.done() else _TIME_TO_FINISH)

    def unsafe_until(self) -> float:
        """Until when a former owner's calls may land, as far as is known."""
        return min(self._unsafe_until, time.time() + _TIME_TO_FINISH + self.config.grace)

    async def _deliver(self) -> None:
        await self.keeper.commit(self._mark(closed=False))
        self.started.set()
        for id_, target in self.keeper.targets.items():
            if not self.dispatcher(id_) and self.keeper.ledger.has_waiting(id_):
                facts = {"connection": target.connection, "tenant": target.tenant or None}
                reason = MOVED.format(target.destination)
                log.warning("held", extra=facts | {"target": target.name, "hold": reason})
        ends = min(await shut_out(self._before, self._limiter), self._last_token_ends)
        if self._unsafe_until:
            self._unsafe_until = ends + self.config.grace
            log.info("waiting changes are held for `grace`, in case a call is still on its way")
        await drop_stray_checks(self.keeper, self.config)
        async with asyncio.TaskGroup() as group:
            while True:
                dispatcher = await self._new.get()
                dispatcher.planner.inherit(self._before.place, self._unsafe_until)
                group.create_task(dispatcher.run())

    async def _leave(self, patience: float) -> None:
        closing = (dispatcher.aclose(patience) for dispatcher in self._dispatchers.values())
        if all(await asyncio.gather(*closing)) and time.time() > self._unsafe_until:
            with suppress(StoppedError, TimeoutError):
                await asyncio.wait_for(self.keeper.commit(self._mark(closed=True)), 2)

    def _mark(self, *, closed: bool) -> Edit:
        def edit(draft: Draft) -> None:
            draft.checkpoint.epoch, draft.checkpoint.closed = self._fence.epoch, closed

        return edit

    def _on_work(self, arrivals: dict[str, int]) -> None:
        for target, count in arrivals.items():
            if dispatcher := self.dispatcher(target):
                if count:
                    dispatcher.planner.arrived(target, count, time.time())
                dispatcher.wake()

    def probe_now(self, targets: Iterable[str]) -> None:
        """What held them may have been put right."""
        for id_ in self.keeper.targets.keys() & targets:
            if dispatcher := self.dispatcher(id_):
                dispatcher.planner.probe_now(id_)
                dispatcher.wake()

    def dispatcher(self, id_: str) -> Dispatcher | None:
        """The target's dispatcher, or None if the configuration has moved its destination."""
        target, config = self.keeper.targets[id_], self.config
        name, tenant = whose = target[:2]
        settings = config.api(name, tenant)
        if settings is None or settings.destination != target.destination:
            return None
        if whose not in self._dispatchers:
            connector = connector_for(name, config, self._limiter, tenant)
            label = f"{name}/{tenant}" if tenant else name
            timing = Timing(config.grace, config.recheck, settings.retry)
            self._dispatchers[whose] = Dispatcher(
                label, connector, self.keeper, self._limiter, self._fence, timing, self._herald
            )
            self._dispatchers[whose].planner.is_paused = self.pauses.stop
            self._new.put_nowait(self._dispatchers[whose])
        self._dispatchers[whose].planner.targets[id_] = target
        return self._dispatchers[whose]
