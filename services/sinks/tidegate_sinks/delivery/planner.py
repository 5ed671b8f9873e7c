"""Chooses one connection's next job. It is handed the time, and makes no call.

- A row is in one job at a time, and stays out of others until that job is checkpointed.
- Within a priority the oldest row goes first. Between priorities the limiter decides.
- Rows whose lookup would go stale may be written early, in every other job of their priority.
- After a takeover, rows that the former owner may have sent wait until its calls have run out.
- Checks come after writes, and wait a moment for a fuller page. Overdue ones are sure of a share
  once the writes that came before them have gone.
- A held target or connection gets one job now and then, as a probe. A paused one gets none.
"""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from tidegate.apis.replies import BadSetupError, CallError, PassingError, UnknownOutcomeError
from tidegate.logs import describe
from tidegate_schemas.base import PRIORITIES
from tidegate_schemas.changes import Target, target_id
from tidegate_sinks.delivery.inspection import Inspection, as_check
from tidegate_sinks.delivery.runs import Runs
from tidegate_sinks.jobs import Job, Report
from tidegate_sinks.ledger.file import Ledger
from tidegate_sinks.work import Checker, Connector, InUse, Work

log = logging.getLogger("tidegate.sinks")

_CONNECTION = ""
_BURST_SIZE = 20
_BURST_GAP = 0.4
_CHECK_PATIENCE = 3
_CHECK_OVERDUE_AFTER = 600
_WRITES_PER_CHECK = 19
_FAULTS_IN_AN_OUTAGE = 3
_LONGEST_OUTAGE_PROBE = 10
_LONGEST_SETUP_PROBE = 300


@dataclass
class Hold:
    reason: str
    since: float
    until: float
    probe: Job | None = None


@dataclass(frozen=True)
class Choice:
    target: str
    job: Job
    priority: int = PRIORITIES[-1]
    early: bool = False
    """It goes before another target's older rows."""


class Planner:
    def __init__(self, name: str, ledger: Ledger, connector: Connector, grace: float) -> None:
        self.targets: dict[str, Target] = {}
        self.inspections: dict[str, Inspection] = {}
        self.is_paused: Callable[[Target], bool] = lambda target: False
        self.runs = Runs(ledger)
        self._name = name
        self._ledger = ledger
        self._connector = connector
        self._checker = connector if isinstance(connector, Checker) else None
        self._grace = grace
        self._in_use = InUse()
        self._holds: dict[str, Hold] = {}
        self._lockouts: dict[str, tuple[str, str]] = {}
        self._faults: dict[str, int] = {}
        self._bursts: dict[str, tuple[int, float]] = {}
        self._inherited = (0, 0.0)
        self._since_check = 0
        """How many jobs of the last priority, whose quota checks share."""
        self._written_up_to = 0.0
        """When the first row of the latest such job began to wait."""
        self._fresh_until: dict[str, float] = {}
        self._went_early: dict[int, bool] = {}

    def inherit(self, last_place: int, until: float) -> None:
        """Rows up to this place in line are not offered before `until`."""
        self._inherited = (last_place, until)

    def inherited_until(self, place: int) -> float:
        last_place, until = self._inherited
        return until if place <= last_place else 0

    def is_sending(self, id_: str) -> bool:
        return id_ in self._in_use.rows

    def probe_now(self, target: str) -> None:
        self.runs.probe_now(target)
        if not self._ledger.has_waiting(target):  # so no probe could ever lift its hold
            self._holds.pop(target, None)
        for scope in self._holds.keys() & {_CONNECTION, target}:
            self._holds[scope].until = 0
        lock, _ = self._lockouts.get(target, ("", None))
        if self._in_use.locks.get(lock, math.inf) < math.inf:
            del self._in_use.locks[lock]

    @contextmanager
    def withholding(self, ids: Iterable[str]) -> Iterator[list[str]]:
        """Yields those that are in no job, and gives them to none meanwhile."""
        free = [id_ for id_ in ids if id_ not in self._in_use.rows]
        self._in_use.rows.update(free)
        try:
            yield free
        finally:
            self._in_use.rows.difference_update(free)
            self._in_use.passed.clear()
            for id_ in free:
                self._in_use.trials.pop(id_, None)

    def arrived(self, target: str, count: int, now: float) -> None:
        size, last = self._bursts.get(target, (0, now))
        self._bursts[target] = (count + (size if now - last < _BURST_GAP else 0), now)

    def hold_on(self, target: str) -> str | None:
        hold = self._holds.get(_CONNECTION) or self._holds.get(target)
        lock, reason = self._lockouts.get(target, ("", None))
        locked = reason if lock in self._in_use.locks else None
        return hold.reason if hold else locked or self.runs.reason(target)

    @property
    def notice(self) -> str | None:
        return self._connector.api.notice

    def can_check(self, target: Target) -> bool:
        return self._checker is not None and self._checker.page(target) > 0

    def choose(self, priority: int, now: float, budget: float = math.inf) -> Choice | float:
        """The next job, or else the time at which to ask again if nothing has happened."""
        last_place, until = self._inherited
        after = last_place if now < until else 0
        times = [until, *(h.until for h in self._holds.values()), *self._in_use.locks.values()]
        checks = priority == PRIORITIES[-1] and self._checker is not None
        works = [
            Work(
                self._ledger,
                self._in_use,
                target,
                priority,
                now,
                after,
                self.runs.skipped(id_, now),
            )
            for id_, target in self.targets.items()
            if (checks or self._ledger.may_have_ready(id_, priority))
            and not (self._is_held(_CONNECTION, now) or self._is_held(id_, now))
            and not self.is_paused(target)
        ]
        times.append(self.runs.next_sweep(now))
        if checks and (overdue := self._overdue_check(works, now, budget)):
            return overdue
        for work, early in self._in_turn(works, priority, now):
            id_ = target_id(work.target)
            job = self._plan(work, partial(self._connector.plan, work))
            if job is None or (job.cost or 0) > budget or (early and job.fresh_for):
                times += (hold.until for hold in self._holds.values())
            elif budget == math.inf and (fuller_at := self._fuller_at(id_, work, job)) > now:
                times.append(fuller_at)
            else:
                return Choice(id_, job, priority, early)
        for work in works if checks else ():
            if isinstance(check := self._check(work, budget), Choice):
                return check
            times += (check, *(hold.until for hold in self._holds.values()))
        return min((time for time in times if time > now), default=math.inf)

    def start(self, choice: Choice) -> None:
        self._went_early[choice.priority] = choice.early
        if choice.job.checks:
            self._since_check = 0
        elif any(min(item.row.claims) == PRIORITIES[-1] for item in choice.job.items[:1]):
            self._since_check += 1
            self._written_up_to = choice.job.items[0].row.since
        self._taken(choice.job).update(item.id for item in choice.job.items)
        self._in_use.locks.update(dict.fromkeys(choice.job.locks, math.inf))
        for scope in self._holds.keys() & {_CONNECTION, choice.target}:
            self._holds[scope].probe = choice.job

    def finish(self, choice: Choice, report: Report, failure: CallError | None, now: float) -> None:
        """Call this once the report is checkpointed."""
        job, in_use = choice.job, self._in_use
        self._taken(job).difference_update(item.id for item in job.items)
        in_use.passed.clear()
        may_land = isinstance(failure, UnknownOutcomeError) and report.may_have_written
        in_use.locks.update(dict.fromkeys(job.locks, now + self._grace if may_land else 0))
        in_use.locks = {name: until for name, until in in_use.locks.items() if until > now}
        for item, _ in () if job.checks else report.verdicts:
            in_use.trials.pop(item.id, None)
            self._fresh_until.pop(item.id, None)
        in_use.trials.update({id_: trial for trial in report.trials for id_ in trial})
        if job.fresh_for and failure is None:
            fresh = {id_: until for id_, until in self._fresh_until.items() if until > now}
            self._fresh_until = fresh | {item.id: now + job.fresh_for for item in job.items}
        if report.pause:
            lock, error = report.pause
            in_use.locks[lock] = now + error.retry_after
            self._lockouts[choice.target] = lock, str(error)
            log.warning("held", extra=self._naming(choice.target) | {"reason": str(error)})
        self._review_holds(choice, report, failure, now)

    def _taken(self, job: Job) -> set[str]:
        return self._in_use.checking if job.checks else self._in_use.rows

    def _in_turn(self, works: list[Work], priority: int, now: float) -> Iterator[tuple[Work, bool]]:
        """Each with whether it would be early."""
        line = sorted((work.head.place, work.head.id, work) for work in works if work.head)
        for _, id_, work in () if self._went_early.get(priority) else line[1:]:
            if self._fresh_until.get(id_, 0) > now:
                yield work, True
        yield from ((work, False) for *_, work in line)

    def _overdue_check(self, works: Iterable[Work], now: float, budget: float) -> Choice | None:
        """One that someone is waiting for takes turns with the writes."""
        if self._since_check < (1 if self.inspections else _WRITES_PER_CHECK):
            return None
        least_age = max(_CHECK_OVERDUE_AFTER, now - self._written_up_to)
        checks = (self._check(work, budget, least_age) for work in works)
        return next((check for check in checks if isinstance(check, Choice)), None)

    def _check(self, work: Work, budget: float, least_age: float = 0) -> Choice | float:
        if (checker := self._checker) is None:
            return math.inf
        id_, page = target_id(work.target), checker.page(work.target)
        inspection = self.inspections.get(id_)
        unread = inspection.unread() if inspection else []
        items = [item for item in unread if item.id not in self._in_use.checking][:page]
        if not items:
            if least_age and work.now < (due := work.checks(1)[1] + least_age):
                return due
            inspection, (items, first) = None, work.checks(page)
            if not items or (len(items) < page and work.now < first + _CHECK_PATIENCE):
                return first + _CHECK_PATIENCE
        job = self._plan(work, partial(checker.check, work, items))
        if job is None or (job.cost or 0) > budget:
            return math.inf
        return Choice(id_, inspection.watching(as_check(job)) if inspection else as_check(job))

    def _plan(self, work: Work, plan: Callable[[], Job | None]) -> Job | None:
        target = target_id(work.target)
        try:
            return plan()
        except BadSetupError as error:
            self._hold_for_setup(target, error, work.now)
        except Exception as error:
            log.exception("a connector failed", extra={"connection": self._name})
            reason = f"a fault in Tidegate ({describe(error)}); please report it"
            self._hold_for_setup(target, BadSetupError(reason, scope="target"), work.now)
        return None

    def _fuller_at(self, target: str, work: Work, job: Job) -> float:
        size, last = self._bursts.get(target, (0, 0))
        if work.urgent or size < _BURST_SIZE or not job.patience:
            return 0
        return min(last + _BURST_GAP, min(item.row.since for item in job.items) + job.patience)

    def _is_held(self, scope: str, now: float) -> bool:
        hold = self._holds.get(scope)
        return hold is not None and (hold.probe is not None or now < hold.until)

    def _review_holds(
        self, choice: Choice, report: Report, failure: CallError | None, now: float
    ) -> None:
        target = choice.target
        probed = [scope for scope, hold in self._holds.items() if hold.probe is choice.job]
        for scope in probed:
            self._holds[scope].probe = None
        if isinstance(failure, BadSetupError):
            self._hold_for_setup(target, failure, now)
        elif isinstance(failure, PassingError | UnknownOutcomeError):
            self._faults[target] = self._faults.get(target, 0) + 1
            asked = failure.retry_after if isinstance(failure, PassingError) else 0
            if asked or self._faults[target] >= _FAULTS_IN_AN_OUTAGE:
                reason = f"the API is failing: {failure}; delivery resumes by itself"
                self._hold(target, reason, now, asked, _LONGEST_OUTAGE_PROBE)
        elif failure is None and choice.job.cost is not None:
            self._faults[target] = 0
            served = report.verdicts or (choice.job.checks and choice.job.items)
            for scope in probed:
                if scope == _CONNECTION or served:
                    del self._holds[scope]
                    log.info("resumed", extra=self._naming(scope))

    def _hold_for_setup(self, target: str, error: BadSetupError, now: float) -> None:
        scope = _CONNECTION if error.scope == "connection" else target
        self._hold(scope, str(error), now, error.retry_after or 2, _LONGEST_SETUP_PROBE)

    def _hold(self, scope: str, reason: str, now: float, least: float, most: float) -> None:
        """The longer a hold has lasted, the rarer its probes."""
        hold = self._holds.get(scope)
        if hold is None or hold.reason != reason:
            log.warning("held", extra=self._naming(scope) | {"reason": reason})
        hold = self._holds.setdefault(scope, Hold(reason, now, now))
        hold.reason = reason
        hold.until = now + max(least, min(0.25 + (now - hold.since) / 4, most))

    def _naming(self, scope: str) -> dict[str, str]:
        return {"connection": self._name} | ({"target": self.targets[scope].name} if scope else {})
