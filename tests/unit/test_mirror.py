"""Repeated values are checked, not written, in virtual time."""

import json
import random
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.books import RECHECK, TARGET, TIMING, Books
from tidegate.apis.replies import PassingError
from tidegate_schemas.changes import target_id
from tidegate_sinks.delivery.inspection import Inspection
from tidegate_sinks.delivery.planner import Planner
from tidegate_sinks.delivery.settle import settle as settle_job
from tidegate_sinks.jobs import Compared, Done, Job, Report
from tidegate_sinks.ledger.file import Ledger
from tidegate_sinks.records.mirror import MOST_FAILURES, Survey
from tidegate_sinks.work import Work


@pytest.fixture
def books():
    with closing(Ledger(":memory:", durable=False)) as ledger:
        books = Books(ledger)
        books.take(books.change("A", 1, {"x": 1, "y": 1}))
        books.drain()
        yield books


def check(books):
    """Returns the keys that were read."""
    keys = [item.key for item in books.read()()]
    books.drain()
    return keys


def test_only_the_changed_field_is_sent_and_the_repeated_one_is_checked(books):
    books.take(books.change("A", 2, {"x": 1, "y": 2}))
    assert [item.values for item in books.offered()] == [{"y": 2}]
    books.drain()
    assert (check(books), check(books)) == (["A"], [])
    receipt = json.loads(books.ledger.journal("receipts", 0, 9)[-1][1])
    assert (receipt["fields"], receipt["checked"]) == (["x"], True)


def test_a_repeated_field_that_someone_edited_is_put_right_and_no_other(books):
    books.destination["A"] = {"x": "edited", "y": "edited"}
    books.take(books.change("A", 2, {"x": 1}))
    assert books.offered() == []
    check(books)
    assert books.destination["A"] == {"x": 1, "y": "edited"}


def test_a_row_that_someone_deleted_comes_back_whole(books):
    books.destination.clear()
    books.take(books.change("A", 2, {"x": 1}))
    books.read()()
    assert [item.values for item in books.offered()] == [{"x": 1, "y": 1}]


def test_a_further_check_is_put_off_and_never_dropped(books):
    books.take(books.change("A", 2, {"x": 1}))
    settle = books.read()
    books.destination["A"]["x"] = "edited"
    books.take(books.change("A", 3, {"x": 1}))
    settle()
    books.after(RECHECK - 1)
    assert check(books) == []
    books.after(1)
    assert (check(books), books.destination["A"]["x"]) == (["A"], 1)


@pytest.mark.parametrize("overlapping", [{"x": 2}, None])
def test_a_read_that_overlapped_a_write_or_a_delete_is_discarded(books, overlapping):
    books.destination["A"]["x"] = "edited"
    books.take(books.change("A", 2, {"x": 1}))
    settle = books.read()
    books.take(books.change("A", 3, overlapping))
    books.drain()
    settle()
    assert books.offered() == []


def test_a_forced_change_is_written_and_a_copy_of_one_already_taken_costs_nothing(books):
    books.take(books.change("A", 1, {"x": 1, "y": 1}))
    assert check(books) == []
    books.take(books.change("A", 2, {"x": 1}, unchanged="write"))
    assert [item.values for item in books.offered()] == [{"x": 1}]


@pytest.mark.parametrize("seed", range(60))
def test_whatever_people_do_the_destination_is_right_after_the_next_export(books, seed):
    chance, source, unsettled = random.Random(seed), {"A": {"x": 1, "y": 1}}, []
    for number in range(2, 40):
        key = chance.choice("AB")
        match chance.randrange(6):
            case 0 | 1:
                source[key] = {"x": chance.randint(1, 2), "y": 1}
                books.take(books.change(key, number, source[key]))
            case 2:
                books.destination.get(key, {})["x"] = "edited"
            case 3:
                books.destination.pop(key, None)
            case 4 if not unsettled:
                unsettled.append(books.read())
            case _:
                books.drain()
                if unsettled:
                    unsettled.pop()()
    books.take(*(books.change(key, 99, fields) for key, fields in source.items()))
    for settle in unsettled:
        settle()
    books.drain()
    books.after(RECHECK)
    check(books)
    assert books.destination == source


def test_samples_that_save_nothing_cost_under_a_hundredth_of_a_first_sync():
    survey, reads = Survey(), 0
    for _ in range(writes := 3000):
        if survey.backlog_needed(100):
            survey.read(spared=0, cost=10)
            reads += 1
        survey.wrote(10)
    assert 1 < reads < writes / 100


def due(books):
    return Work(books.ledger, books.in_use, TARGET, 6, books.now, 0).checks(100)[0]


def test_a_check_whose_read_always_fails_backs_off_and_then_becomes_a_write(books):
    waits, failure = [], PassingError("HTTP 503", may_have_run=False)
    for number in range(2, 2 + MOST_FAILURES):
        books.take(books.change("A", number, {"x": 1}))
        started = books.now
        while not (items := due(books)):
            books.after(1)
        waits.append(books.now - started)
        books.checkpoint(lambda d, items=items: settle_job(d, Report(items), failure, TIMING))
    assert waits == [0, 2, 4, 8, 16, 32]
    assert [item.values for item in books.offered()] == [{"x": 1}]
    books.drain()
    books.after(RECHECK)
    assert due(books) == []


def test_a_read_of_a_row_that_has_since_been_made_anew_does_not_bring_its_old_id_back(books):
    books.take(books.change("A", 2, {"x": 1}))
    [read] = due(books)
    books.take(books.change("A", 3, {"y": 2}))
    books.end(books.send(), verdict=Done(remote_id="new"))
    report = Report([read], [(read, Compared(remote_id="old"))])
    books.checkpoint(lambda draft: settle_job(draft, report, None, TIMING))
    assert books.ledger.rows([read.id])[read.id].remote_id == "new"


def planner_of(books):
    def steps(report):
        report.verdicts += [(item, Compared()) for item in report.items]
        yield from ()

    connector = SimpleNamespace(
        plan=lambda work: Job(work.items(1), steps),
        page=lambda target: 1,
        check=lambda work, items: Job(items, steps),
    )
    planner = Planner("catalog", books.ledger, connector, grace=1)
    planner.targets[target_id(TARGET)] = TARGET
    return planner


def run_next(planner, now, failure=None):
    choice = planner.choose(6, now)
    planner.start(choice)
    report = Report(choice.job.items)
    list(() if failure else choice.job.steps(report))
    planner.finish(choice, report, failure, now)
    return choice.job


def test_a_check_however_old_waits_for_the_writes_that_came_before_it(books):
    books.take(books.change("B", 2, {"x": 1}, priority=6))
    books.after(1)
    books.take(books.change("A", 2, {"x": 1}))
    planner = planner_of(books)
    assert not any(run_next(planner, books.now + 3600).checks for _ in range(40))


def test_an_endless_backlog_at_priority_6_starves_neither_checks_nor_a_reconcile(books):
    books.take(books.change("A", 2, {"x": 1}))
    books.after(1)
    books.take(books.change("B", 2, {"x": 1}, priority=6))
    planner = planner_of(books)
    assert not any(run_next(planner, books.now + 590).checks for _ in range(40))
    books.now += 600
    assert sum(run_next(planner, books.now).checks for _ in range(40)) == 2
    planner.inspections[target_id(TARGET)] = Inspection(due(books) + due(books))
    assert [run_next(planner, books.now).checks for _ in range(4)] == [True, False] * 2


def test_an_outage_that_only_a_reconcile_met_leaves_no_hold_behind(books):
    books.take(books.change("A", 2, {"x": 1}))
    planner, target = planner_of(books), target_id(TARGET)
    planner.inspections[target] = Inspection(due(books))
    for _ in range(3):
        run_next(planner, books.now, PassingError("HTTP 503", may_have_run=False))
    assert planner.hold_on(target)
    run_next(planner, books.now + 60)
    assert planner.hold_on(target) is None
