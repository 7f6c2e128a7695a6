from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from runs import actions
from runs.actions import planning
from runs.models import Preferences
from support.scenario import spec


class Clock:
    now = datetime(2031, 6, 10, 18, tzinfo=UTC)  # 20:00 in Berlin

    def skip(self, **span):
        self.now += timedelta(**span)


@pytest.fixture
def clock(monkeypatch, scenario):
    clock = Clock()
    monkeypatch.setattr(timezone, "now", lambda: clock.now)
    Preferences.objects.create(pk=1, time_zone="Europe/Berlin")
    return clock


@pytest.fixture
def queue(scenario):
    """Queues a run, which becomes the one that `night` works on."""
    project = scenario.project()

    def add(text=None, **plan):
        run = actions.queue(planning.planned(actions.create_run(project, text or spec()), planning.Plan(**plan)))
        scenario.id = run.pk
        return run

    return add
