"""Times as people type them, on a clock that skips and repeats hours.

Every moment that leaves here is in UTC, since Python compares two times of one zone by what the wall clock shows.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from agentdesk.harness.errors import UserError

CLOCK = re.compile(r"(\d{1,2})(?::(\d\d))? ?([ap]m)?", re.ASCII)
DAY = re.compile(r"(today|tomorrow) (?:at )?(.+)|(.+) (today|tomorrow)")
DELAY = re.compile(r"in (\d{1,4}) ?(m|min|minutes?|h|hours?)", re.ASCII)
NAMED = {"noon": time(12), "midnight": time(0)}
JUST_PAST = timedelta(minutes=5)  # still means now
FURTHEST = timedelta(days=3660)
MINUTE = timedelta(minutes=1)


@dataclass(frozen=True)
class Calendar:
    """The user's time zone and night window. A window that closes when it opens is always open."""

    zone: tzinfo
    opens: time
    closes: time

    def showings(self, wall: datetime) -> list[datetime]:
        """Returns the moments when the clock shows `wall`.

        A repeated hour has two, and a skipped time falls at the end of the gap.
        """
        while True:
            both = {wall.replace(tzinfo=self.zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
            if real := sorted(one for one in both if one.astimezone(self.zone).replace(tzinfo=None) == wall):
                return real
            wall = wall.replace(second=0, microsecond=0) + MINUTE

    def days_around(self, now: datetime) -> Iterator[date]:
        return (now.astimezone(self.zone).date() + timedelta(days) for days in range(-2, 3))

    def daily(self, clock: time, now: datetime) -> list[datetime]:
        """Returns one moment for each day around `now`, even for a day on which the clock shows that time twice."""
        return [self.showings(datetime.combine(day, clock))[0] for day in self.days_around(now)]

    def night_began(self, now: datetime) -> datetime:
        return max(moment for moment in self.daily(self.opens, now) if moment <= now)

    def next_night(self, now: datetime) -> datetime:
        return min(moment for moment in self.daily(self.opens, now) if moment > now)

    def next_morning(self, now: datetime) -> datetime:
        return min(moment for moment in self.daily(self.closes, now) if moment > now)

    def is_night(self, now: datetime) -> bool:
        return now < self.next_morning(self.night_began(now))

    def words(self, moment: datetime) -> str:
        local = moment.astimezone(self.zone)
        return f"{local:%a} {local.day} {local:%b, %H:%M %Z}"

    def read(self, typed: str, now: datetime, after: datetime | None = None) -> datetime:
        """Parses a typed time. A time of day alone means the next one from this minute on, or after `after`."""
        try:
            moments = self.meanings(" ".join(typed.lower().split()), now, after)
        except (ValueError, OverflowError):
            raise UserError(
                f"“{typed[:60]}” is not a time. Try 01:30, 1am, tomorrow 2:00, in 2h or 2030-01-31T01:30."
            ) from None
        moment = next((one for one in moments if one > (after or now - MINUTE)), moments[-1])
        if moment < now - JUST_PAST:
            raise UserError(f"“{typed}” has passed: it is now {self.words(now)}.")
        if moment > now + FURTHEST:
            raise UserError(f"“{typed}” is more than ten years away. Check the year.")
        return moment

    def meanings(self, text: str, now: datetime, after: datetime | None) -> list[datetime]:
        if delay := DELAY.fullmatch(text):
            return [now + int(delay[1]) * MINUTE * (60 if delay[2].startswith("h") else 1)]
        if dated := DAY.fullmatch(text):
            day = now.astimezone(self.zone).date() + timedelta("tomorrow" in (dated[1], dated[4]))
            return self.showings(datetime.combine(day, time_of_day(dated[2] or dated[3])))
        if re.match(r"\d{4}-?\d\d-?\d\d[t ]", text):
            moment = datetime.fromisoformat(text.upper())
            return [moment.astimezone(UTC)] if moment.tzinfo else self.showings(moment)
        walls = (datetime.combine(day, time_of_day(text)) for day in self.days_around(after or now))
        return [moment for wall in walls for moment in self.showings(wall)]


def time_of_day(text: str) -> time:
    """A bare number is refused, since “7” may be either of two times."""
    if text in NAMED:
        return NAMED[text]
    found = CLOCK.fullmatch(text)
    if not found or not (found[2] or found[3]) or (found[3] and not 1 <= int(found[1]) <= 12):
        raise ValueError(text)
    hour = int(found[1]) % 12 + 12 * (found[3] == "pm") if found[3] else int(found[1])
    return time(hour, int(found[2] or 0))
