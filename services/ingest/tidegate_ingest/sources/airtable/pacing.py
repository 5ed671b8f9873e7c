"""When to ask a hook for its payloads. No I/O: it is handed the time.

- The wait grows with the time since someone last edited, up to the plan's idle wait. On a capped
  plan an idle month costs at most a tenth of the month's calls.
- On a capped plan polls draw on a reserve, and slow down as it empties, so that a month of
  editing costs under half of the month's calls.
- While our own writes are filling the quota, a page is read when it is full, and no sooner.
- A ping brings the next poll forward, but less and less while pings announce nobody's edit.
"""

import math
from collections import deque
from dataclasses import dataclass

MONTH = 31 * 86400

_BUSY_PAYLOADS, _NEARLY_A_PAGE = 20, 40
_BUSY_WAIT = 11  # the time in which our writes fill a page of 50 payloads
_LONGEST_DEAFNESS = 60
_RESERVE, _REFILL = 0.1, 0.3  # of the month's calls
_POLLS_BETWEEN_CHECKS = 20
_LONGEST_BETWEEN_CHECKS = 2 * 86400


@dataclass(frozen=True)
class Plan:
    calls: float
    """In a month."""
    quick: float
    idle: float
    idle_with_pings: float
    patience: float = 0.25
    """The wait, as a share of the time since the last edit."""


_UNCAPPED = Plan(math.inf, quick=1, idle=3, idle_with_pings=30)
PLANS = {
    "free": Plan(1000, quick=2, idle=20 * 3600, idle_with_pings=20 * 3600, patience=0.5),
    "team": Plan(100_000, quick=2, idle=300, idle_with_pings=300),
    "business": _UNCAPPED,
    "enterprise": _UNCAPPED,
}


class Pacing:
    def __init__(self, plan: Plan, now: float) -> None:
        self._plan = plan
        self._edited = now  # a start counts as an edit
        self._polled = self._checked = -math.inf
        self._polls_since_check = 0
        self._pinged = self._pings_work = False
        self._announced = False
        self._echoing_since: float | None = None
        self._others: deque[tuple[float, int]] = deque()
        self._read_up_to = -math.inf
        """No payload that came before this time is unread."""
        self._paging = False
        self._spent = 0.0
        """Of the reserve, from 0 to 1."""

    def pinged(self) -> None:
        self._pinged = self._pings_work = True

    def polling(self) -> None:
        """A poll begins. A ping that comes after this asks for another."""
        self._announced, self._pinged = self._pinged, False

    def paged(self, now: float, others: int, span: float, *, more: bool) -> bool:
        """Takes a page whose payloads span so many seconds. Returns whether to read on at once."""
        self._read_up_to = min(self._read_up_to + span, now) if more else now
        self._paging = others >= _NEARLY_A_PAGE * max(span / _BUSY_WAIT, 1)
        return more and not (self._paging and self.due() > now)

    def polled(self, now: float, edits: int, others: int) -> None:
        """`edits` counts the payloads with someone's edit, and `others` the rest."""
        refill = (now - self._polled) / MONTH * _REFILL / _RESERVE
        self._spent = min(max(self._spent - refill, 0) + 1 / (self._plan.calls * _RESERVE), 1)
        self._polled = now
        self._polls_since_check += not self._paging
        if edits:
            self._edited = now
        if (edits or others) and not (self._announced or self._pinged):
            self._pings_work = False
        if edits or not others:
            self._echoing_since = None
        elif self._echoing_since is None:
            self._echoing_since = now
        self._others.append((now, others))
        while self._others[0][0] <= now - _BUSY_WAIT:
            self._others.popleft()

    def due(self) -> float:
        """The time of the next poll."""
        if self._paging:  # to wait longer would save no call
            return self._read_up_to + _BUSY_WAIT
        wait = self._after_ping() if self._pinged else self._unprompted()
        if sum(count for _, count in self._others) >= _BUSY_PAYLOADS:
            wait = max(wait, _BUSY_WAIT)
        thrift = MONTH / (self._plan.calls * _REFILL) * self._spent**4
        return self._polled + max(wait, thrift)

    def check_due(self, now: float) -> bool:
        """Whether to look at the hook itself, since one that has lapsed only seems idle."""
        overdue = now - self._checked >= _LONGEST_BETWEEN_CHECKS
        return overdue or self._polls_since_check >= _POLLS_BETWEEN_CHECKS

    def checked(self, now: float) -> None:
        self._checked, self._polls_since_check = now, 0

    def _unprompted(self) -> float:
        plan = self._plan
        if self._pings_work:
            return plan.idle_with_pings
        return min(max(plan.quick, (self._polled - self._edited) * plan.patience), plan.idle)

    def _after_ping(self) -> float:
        plan = self._plan
        echoing = 0 if self._echoing_since is None else self._polled - self._echoing_since
        return min(max(plan.quick, echoing * plan.patience), plan.idle, _LONGEST_DEAFNESS)
