"""What passes between dispatch and a connector: a job, its steps, and its report.

A job's steps are a generator, so a connector does no I/O. It yields a Call and is sent the reply's
JSON, or has the reply's class raised at that line; a class that it does not catch applies to all of
its items. It yields an Intend before an action's call, and resumes once that is checkpointed.
"""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tidegate.apis.replies import BadSetupError, Call, RefusedError
from tidegate_schemas.base import Version
from tidegate_schemas.state import Row

RULING = "ruling"
"""Where in an intent a person's word on an action in doubt is kept."""

SECRET_FIELDS = ("code",)
"""A gift card's code is money."""


@dataclass(slots=True, eq=False)
class Item:
    """A row as it was when the job was planned."""

    id: str
    row: Row
    values: dict[str, Any]
    """The fields to send; none while the record is to be deleted."""

    @property
    def key(self) -> str:
        return self.row.key

    def version(self, fields: Collection[str]) -> Version:
        versions = (self.row.cells[name].version for name in fields)
        return max(versions, default=self.row.deleted or (0, 0, 0, 0))


@dataclass(frozen=True, slots=True)
class Done:
    fields: Collection[str] | None = None
    """Default: all of the item's."""
    remote_id: str | None = None
    created: bool = False
    """The record did not exist, so fields delivered earlier must be sent again."""
    superseded: bool = False
    """Nothing was written, since what the destination has is to stay."""
    checked: bool = False
    """Nothing was written, since a read showed that the destination has these values."""
    memo: dict[str, Any] | None = None
    """Replaces the row's."""


@dataclass(frozen=True, slots=True)
class Refused:
    code: str
    words: str
    fields: Collection[str] | None = None
    secret: Collection[str] = ()
    """Fields whose values the dead letter must not show."""
    memo: dict[str, Any] | None = None
    """Replaces the row's."""


@dataclass(frozen=True, slots=True)
class Missing:
    """Waits for up to `wait_for`, and is tried again now and then."""

    what: str
    awaits: str | None = None
    """A note that does not exist yet, and ends the wait when it does."""
    secret: Collection[str] = ()
    fields: Collection[str] | None = None
    """Those that are refused if the wait runs out. Default: all of the item's."""
    behind: str | None = None
    """A waiting row that will make what is missing. It is hurried, and the wait has no end."""


@dataclass(frozen=True, slots=True)
class Later:
    seconds: float
    failed: bool = True
    """False if it only waits for other work, which uses none of its attempts."""


@dataclass(frozen=True, slots=True)
class Again:
    """The action surely did not happen: its intent is void."""

    memo: dict[str, Any] | None = None
    """Replaces the row's."""


@dataclass(frozen=True, slots=True)
class Doubt:
    reason: str
    rechecked: bool = True
    """Whether another job could find out more. If not, it only waits for a person."""


@dataclass(frozen=True, slots=True)
class Compared:
    """What a check found."""

    differing: Mapping[str, Any] = field(default_factory=dict)
    """Each field that is not as in the item, with what the destination holds."""
    exists: bool = True
    remote_id: str | None = None
    unread: str | None = None
    """Why the destination could not be read, in which case every field counts as differing."""

    @classmethod
    def failed(cls, item: Item, reason: str) -> Compared:
        return cls(dict.fromkeys(item.values), unread=reason)


type Verdict = Compared | Done | Refused | Missing | Later | Again | Doubt
type Trial = dict[str, Collection[str] | None]
"""Rows to be sent with no others, each with all of its fields or only some."""


@dataclass(frozen=True, slots=True)
class Intend:
    intents: dict[str, dict[str, Any]]
    """By item id: what recovery will need."""
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Report:
    """What a job found. An item with no verdict is offered again."""

    items: Sequence[Item]
    verdicts: list[tuple[Item, Verdict]] = field(default_factory=list)
    notes: dict[str, tuple[Any, float | None]] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    pause: tuple[str, BadSetupError] | None = None
    """A lock to keep for the error's `retry_after`: it holds one kind of the target's work."""
    may_have_written: bool = False
    """The last call was a write that ran, or may have."""
    unused_intent: bool = False
    """This job checkpointed an intent, and no write has run since."""
    used_intent: bool = False
    """This job checkpointed an intent, and a write has run since, or may have."""
    attempt: int = 0
    """The number that the call carried, if the connector counts calls that a crash cut short."""
    repeatable: bool = False
    """The action may be sent again though its intent is open."""
    taken_along: list[str] = field(default_factory=list)
    """The ids of other rows, whose records may have gone with one that the job deleted."""

    def add(self, item: Item, verdict: Verdict) -> None:
        self.verdicts.append((item, verdict))

    def remember(self, name: str, value: Any, seconds: float | None = None) -> None:
        """A value of None forgets."""
        self.notes[name] = (value, seconds)

    def isolate(self, items: Sequence[Item], refusal: RefusedError) -> None:
        """One of the items was refused, and the API did not say which: try each half."""
        if len(items) > 1:
            half = len(items) // 2
            self.trials += (
                {item.id: None for item in part} for part in (items[:half], items[half:])
            )
        elif len(names := list(items[0].values)) > 1 and not items[0].row.action:
            self.trials.append({items[0].id: names[: len(names) // 2]})
        else:
            self.add(items[0], Refused(refusal.code, refusal.words))


type Steps[T] = Generator[Call | Intend, Any, T]


@dataclass(frozen=True, slots=True)
class Job:
    items: Sequence[Item]
    """No other job gets these until this one is settled."""
    steps: Callable[[Report], Steps[None]]
    cost: float | None = 1
    """Of the first call; None if the job makes no call."""
    patience: float = 0
    """If the batch has room, how long bulk work may wait for a burst to fill it."""
    locks: Collection[str] = ()
    """Names that no two jobs may hold at once, nor one while an earlier call may still land."""
    checks: bool = False
    """The items are only read, so other jobs may write them meanwhile."""
    fresh_for: float = 0
    """How long what it finds out about its items keeps. They may be written early meanwhile."""


def ruling_on(item: Item) -> Done | Again | None:
    """A person's word on an action in doubt, as a verdict."""
    ruling = (item.row.intent or {}).get(RULING)
    return ruling and (Done(remote_id=ruling["remote_id"]) if ruling["happened"] else Again())


def without_call(verdicts: Sequence[tuple[Item, Verdict]]) -> Job:
    def steps(report: Report) -> Steps[None]:
        report.verdicts += verdicts
        yield from ()

    return Job(list({item.id: item for item, _ in verdicts}.values()), steps, cost=None)


def rehearsed(
    items: Sequence[Item],
    steps: Callable[[Report], Steps[None]],
    *,
    patience: float = 0,
    locks: Collection[str] = (),
) -> Job:
    """A job whose cost is found by running its steps up to their first call."""
    first = next((step for step in steps(Report(items)) if isinstance(step, Call)), None)
    return Job(items, steps, first.cost if first else None, patience if first else 0, locks)
