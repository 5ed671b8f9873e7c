"""What polling an Airtable base costs, in simulated time."""

from collections import deque
from itertools import pairwise

import pytest

from tidegate_ingest.sources.airtable.pacing import MONTH, PLANS, Pacing

HOUR = 3600
CALLS_TO_START = 4  # the user, the schema, the hooks, and a new hook


def never(_start, _end):
    return []


def every(seconds, when=lambda _: True):
    """The times of the payloads between two times."""

    def between(start, end):
        times = (n * seconds for n in range(int(start // seconds) + 1, int(end // seconds) + 1))
        return list(filter(when, times))

    return between


def simulate(plan, seconds, edits=never, ours=never, pings=False):
    """The calls made, the times of the polls, and the longest that an edit lay unread."""
    pacing, calls, times, last, renewed = Pacing(PLANS[plan], 0), CALLS_TO_START, [], 0, 0
    unread, longest = deque(), 0
    while (now := max(pacing.due(), last)) < seconds:
        if pacing.check_due(now):
            pacing.checked(now)
            calls += 1
            assert now - renewed < 7 * 24 * HOUR
            if now - renewed > 3 * 24 * HOUR:  # as if reading payloads did not renew the hook
                calls, renewed = calls + 1, now
        unread += sorted([(at, 1) for at in edits(last, now)] + [(at, 0) for at in ours(last, now)])
        pacing.polling()
        read, more = [], True
        while more:
            page = [unread.popleft() for _ in range(min(len(unread), 50))]
            others, span = (
                sum(not edit for _, edit in page),
                page[-1][0] - page[0][0] if page else 0,
            )
            more = pacing.paged(now, others, span, more=bool(unread))
            calls, read = calls + 1, read + page
        waits = [now - at for at, edit in read if edit]
        pacing.polled(now, len(waits), len(read) - len(waits))
        last, longest = now, max([longest, *waits])
        times.append(now)
        if pings:
            pacing.pinged()
    return calls, times, longest


def gaps(times, after=0):
    return [b - a for a, b in pairwise(times) if a >= after]


@pytest.mark.parametrize(("plan", "most"), [("team", 10_000), ("free", 100)])
def test_an_idle_month_takes_at_most_a_tenth_of_the_plans_calls(plan, most):
    calls, times, _ = simulate(plan, MONTH)
    assert times[:2] == [0, 2]
    assert most * 0.7 < calls <= most


@pytest.mark.parametrize("plan", ["team", "free"])
def test_a_month_of_editing_all_day_takes_under_half_of_the_plans_calls(plan):
    edits = every(1200 if plan == "free" else 5, lambda at: at % (24 * HOUR) < 12 * HOUR)
    assert simulate(plan, MONTH, edits)[0] < PLANS[plan].calls / 2


def test_polls_are_quick_while_people_edit_and_slow_once_they_stop():
    _, times, _ = simulate("team", 6 * HOUR, every(10, lambda at: HOUR < at < 2 * HOUR))
    assert max(gaps([at for at in times if HOUR + 300 < at < 2 * HOUR])) <= 3
    assert min(gaps(times, after=3 * HOUR)) == pytest.approx(300)


@pytest.mark.parametrize("plan", ["business", "enterprise"])
def test_an_uncapped_plan_never_waits_more_than_a_few_seconds(plan):
    assert max(gaps(simulate(plan, HOUR, ours=every(2))[1])) == pytest.approx(3)


@pytest.mark.parametrize("plan", ["team", "business"])
@pytest.mark.parametrize("pings", [False, True])
@pytest.mark.parametrize("edits", [never, every(20)])
@pytest.mark.parametrize("rate", [4.6, 4.8])
def test_our_own_writing_is_read_in_full_pages_and_hides_no_edit_for_long(plan, pings, edits, rate):
    calls, _, longest = simulate(plan, 600, edits, every(1 / rate), pings)
    assert calls - CALLS_TO_START <= rate * 600 / 50 + 10  # the quick polls after a start
    assert longest <= 11


@pytest.mark.parametrize(("pings", "wait"), [(False, 300), (True, 60)])
def test_activity_that_is_only_ours_does_not_keep_a_capped_plan_quick(pings, wait):
    _, times, _ = simulate("team", 2 * HOUR, ours=every(1), pings=pings)
    assert min(gaps(times, after=HOUR)) == pytest.approx(wait)


def test_a_ping_brings_a_poll_forward_and_an_unannounced_edit_brings_quick_polls_back():
    pacing = Pacing(PLANS["team"], 0)
    pacing.polled(9000, 0, 0)
    assert pacing.due() == 9300
    pacing.pinged()
    assert pacing.due() == 9002
    pacing.polling()
    pacing.polled(9100, 1, 0)
    assert pacing.due() == 9400
    pacing.polling()
    pacing.polled(9400, 1, 0)
    assert pacing.due() == 9402
