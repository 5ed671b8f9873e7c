"""What a source shows of a record that Tidegate also writes, and what of it to pass on. No I/O.

- An edit becomes the field's newest version here, and is passed on at the event's version.
- An echo or a repeat of the newest value is passed on at the version that the value has had all
  along, so it undoes no edit made since. It is never passed back to where it came from.
- Any other value is out of date, and is not passed on.
- Unless the destination surely holds the newest value, that is written again. It surely does if
  that was written after the change which the source reports.
"""

import copy
from typing import Any, NamedTuple

from tidegate_schemas.base import Version
from tidegate_schemas.changes import Change, Forward, Observation
from tidegate_schemas.state import Cell, Row
from tidegate_sinks.records import merge, watches


class _Finding(NamedTuple):
    edited: bool
    version: Version | None
    """None if the value is out of date."""
    home: str | None


def observe(row: Row, change: Change, seen: Observation, place: int, now: float) -> list[Change]:
    """Returns the changes to pass on."""
    waiting = merge.dirty(row)
    if not merge.owns(change, row):
        _forget_namesake(row, change, seen)
    merge.take_over(row, change)
    findings = {
        name: _observe(row, name, value, change.version, seen)
        for name, value in change.fields.items()
    }
    if merge.dirty(row).keys() - waiting.keys():
        merge.line_up(row, change, place, now)
    elif row.cells:
        row.expires = 0
    passed = (_pass_on(forward, findings) for forward in seen.forwards)
    return [each for each in passed if each]


def observe_again(row: Row, change: Change, seen: Observation, now: float) -> list[Change]:
    """For a replay: passes on what is still the newest, and leaves the row as it is."""
    return observe(copy.deepcopy(row), change, seen, 0, now) if merge.owns(change, row) else []


def _forget_namesake(row: Row, change: Change, seen: Observation) -> None:
    """Another of the source's records had this key, or has it too. Its values must not be sent."""
    for name, value in change.fields.items():
        cell, watch = row.cells.get(name), watches.watch_of(row, name)
        watch.seen = None
        if cell and not (cell.dirty or watches.alike(cell.value, value, seen.likeness.get(name))):
            del row.cells[name]
            watch.expected, watch.confirmed = [], 0
        if not seen.certain:  # else it is the row that Tidegate made again
            watch.home = None


def _observe(row: Row, name: str, value: Any, version: Version, seen: Observation) -> _Finding:
    cell, watch, at = row.cells.get(name), watches.watch_of(row, name), version[0] / 1e6
    likeness = seen.likeness.get(name)
    newest = cell is not None and watches.alike(cell.value, value, likeness)
    place = watches.place_of(watch, value, at, likeness)
    if version <= max(watch.seen or (), row.deleted or ()):
        since = cell.version if cell and newest else None
        return _Finding(place is None and not newest, since, watch.home)
    unsettled = cell is not None and (cell.dirty or at <= watch.confirmed + watches.SKEW)
    if place is None:
        # The first value ever seen may simply be the one that a write of Tidegate's replaces.
        edited = not newest and (seen.certain or watch.seen is not None or not unsettled)
        watches.restart(watch, value, unsettled=unsettled)
    else:
        edited = cell is not None and cell.refused and not newest
        del watch.expected[:place]
    watch.seen = version
    if edited and (cell is None or cell.version < version):
        cell, newest, watch.home = Cell(value, version, unsettled, typecast=False), True, None
    elif cell is None:
        return _Finding(False, None, None)
    elif not (newest or cell.refused):
        overwritten = seen.certain and watches.written_since(watch, cell.version, at)
        cell = cell._replace(dirty=cell.dirty or not overwritten)
    if cell.dirty:
        watches.expect(watch, cell.value)
    row.cells[name] = cell
    return _Finding(edited, cell.version if newest else None, watch.home)


def _pass_on(forward: Forward, findings: dict[str, _Finding]) -> Change | None:
    change = forward.change
    causes = {name: [findings[each] for each in names] for name, names in forward.causes.items()}
    if change.action:
        return change if any(each.edited for found in causes.values() for each in found) else None
    change.versions = {}
    for name, found in causes.items():
        versions = [each.version for each in found if each.version]
        if len(versions) < len(found) or all(each.home == forward.home for each in found):
            del change.fields[name]
        else:
            change.versions[name] = max(versions)
    return change if change.fields else None
