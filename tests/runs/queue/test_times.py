import random
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from agentdesk.harness.errors import UserError
from runs.models.times import Calendar

BERLIN = Calendar(ZoneInfo("Europe/Berlin"), time(22), time(7))
moment = datetime.fromisoformat


@pytest.mark.parametrize(
    ("now", "typed", "meant"),
    [
        ("2031-06-10T20:00+02:00", "01:30", "2031-06-11T01:30+02:00"),
        ("2031-06-10T20:00+02:00", " 1 AM", "2031-06-11T01:00+02:00"),
        ("2031-06-10T20:00+02:00", "12am", "2031-06-11T00:00+02:00"),
        ("2031-06-10T20:00+02:00", "11:15pm", "2031-06-10T23:15+02:00"),
        ("2031-06-10T20:00:30+02:00", "20:00", "2031-06-10T20:00+02:00"),
        ("2031-06-10T20:00+02:00", "tomorrow 23:00", "2031-06-11T23:00+02:00"),
        ("2031-06-10T20:00+02:00", "in 90 min", "2031-06-10T21:30+02:00"),
        ("2031-06-10T20:00+02:00", "2031-12-01 02:00", "2031-12-01T02:00+01:00"),
        ("2031-06-10T20:00+02:00", "2031-12-01T02:00Z", "2031-12-01T02:00+00:00"),
        ("2031-03-29T23:00+01:00", "02:30", "2031-03-30T03:00+02:00"),  # skipped
        ("2031-10-25T23:00+02:00", "02:30", "2031-10-26T02:30+02:00"),  # repeated
        ("2031-10-26T02:45+02:00", "02:30", "2031-10-26T02:30+01:00"),
    ],
)
def test_a_typed_time_means_what_a_person_would(now, typed, meant):
    assert BERLIN.read(typed, moment(now)) == moment(meant)


@pytest.mark.parametrize(
    "typed", ["7", "25:00", "13pm", "soon", "today 9:00", "2020-01-01T00:00", "9999-12-31T23:59-12:00", "2031-07-01"]
)
def test_what_is_unclear_or_past_is_refused(typed):
    with pytest.raises(UserError):
        BERLIN.read(typed, moment("2031-06-10T20:00+02:00"))


def test_nights_follow_each_other_without_gap_or_overlap_through_clock_changes():
    rng = random.Random(5)
    changes = {
        "Europe/Berlin": [(3, 30), (10, 26)],
        "America/Santiago": [(4, 6), (9, 7)],
        "Australia/Lord_Howe": [(4, 6)],
    }
    for _ in range(300):
        zone = rng.choice(list(changes))
        calendar = Calendar(ZoneInfo(zone), time(rng.choice([23, 0, 1, 2]), rng.choice([0, 30])), time(7))
        now = datetime(2031, *rng.choice(changes[zone]), tzinfo=UTC) + timedelta(minutes=rng.randint(-2000, 2000))
        began, ends = calendar.night_began(now), calendar.next_night(now)
        assert began <= now < ends == calendar.next_night(began) == calendar.night_began(ends)
        assert timedelta(hours=23) <= ends - began <= timedelta(hours=25)
        assert calendar.is_night(began) and not calendar.is_night(ends - timedelta(hours=2))
