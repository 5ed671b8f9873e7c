"""Tells a person's edit of a field from an echo of Tidegate's write, or a mere repeat. No I/O.

- A field's watch lists the values that the destination may show if nobody edits it: the one last
  observed, then each that Tidegate has written or is about to.
- To observe one of them is no edit, and rules out those before it. So does a confirmed write.
- Any other value is an edit.
"""

import hashlib
from contextlib import suppress
from typing import Any

from tidegate import values
from tidegate_schemas.base import Version
from tidegate_schemas.changes import Likeness
from tidegate_schemas.state import Expected, Row, Watch

SKEW = 2.0
"""Seconds by which an API's timestamps may differ from this machine's clock."""

_MOST_EXPECTED = 16
_LONGEST_KEPT = 200


def watch_of(row: Row, name: str) -> Watch:
    row.watches = row.watches or {}
    return row.watches.setdefault(name, Watch())


def expect(watch: Watch, value: Any) -> None:
    """The value is about to be written."""
    if watch.expected[-1:] != [entry := Expected(_kept(value))]:
        watch.expected.append(entry)
    del watch.expected[1 : 1 - _MOST_EXPECTED]


def confirm(watch: Watch, sent: Watch, value: Any, now: float) -> bool:
    """The value was written. Returns False if what was observed meanwhile may have come after."""
    watch.confirmed = now
    places = [at for at, each in enumerate(watch.expected) if each.value == _kept(value)]
    for at, each in enumerate(watch.expected[: max(places, default=0)]):
        watch.expected[at] = each._replace(until=each.until or now + SKEW)
    return watch.seen == sent.seen or places[:1] == [0]


def place_of(watch: Watch, value: Any, at: float, likeness: Likeness | None) -> int | None:
    """Where the value stands among those that the destination may have shown at that time."""
    for place, (expected, until) in enumerate(watch.expected):
        if (until is None or at <= until) and alike(expected, _kept(value), likeness):
            return place
    return None


def written_since(watch: Watch, newest: Version, at: float) -> bool:
    """Whether a value of that version reached Tidegate after that time, and has been written."""
    return at + SKEW < newest[1] / 1000 <= watch.confirmed


def restart(watch: Watch, value: Any, *, unsettled: bool) -> None:
    """The destination holds a value that was not expected. `unsettled` writes may replace it."""
    writes = watch.expected[1:] if watch.seen else watch.expected
    watch.expected = [Expected(_kept(value)), *(writes if unsettled else ())]


def alike(written: Any, shown: Any, likeness: Likeness | None = None) -> bool:
    """Whether an API that was given the one would show the other."""
    if written == shown or (_is_blank(written) and _is_blank(shown)):
        return True
    with suppress(ValueError):
        if likeness == "tags" or isinstance(shown, list):
            return _members(written, likeness) == _members(shown, likeness)
        if isinstance(shown, bool):
            return values.boolean(written) == shown
        if likeness == "number" or isinstance(shown, int | float):
            return values.decimal(written) == values.decimal(shown)
        first, second = values.text(written).strip(), values.text(shown).strip()
        if likeness == "caseless":
            return first.casefold() == second.casefold()
        return first == second or _same_time(first, second)
    return False


def _is_blank(value: Any) -> bool:
    return value is None or value is False or value in ("", [])


def _members(value: Any, likeness: Likeness | None) -> set[str]:
    if isinstance(value, str) and likeness == "tags":
        value = value.split(",")
    return {values.text(each).strip() for each in (value if isinstance(value, list) else [value])}


def _same_time(written: str, shown: str) -> bool:
    if len(shown) == len("2027-01-31"):
        return values.day(written) == values.day(shown)
    return values.moment(written) == values.moment(shown)


def _kept(value: Any) -> Any:
    """A long text is kept as its digest, so that a watch stays small."""
    if isinstance(value, str) and len(value) > _LONGEST_KEPT:
        return hashlib.blake2b(value.strip().encode(), digest_size=16).hexdigest()
    return value
