import random
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from runs import actions
from runs.actions import planning, schedules
from runs.execution import preflight
from runs.models import Preferences, Run, Spec
from runs.queue.order import in_order
from runs.report.terminal import queue_line
from support.scenario import spec


@pytest.fixture
def queue(project):
    def add(**plan):
        plan = planning.Plan(**{"at": f"{timezone.now() + timedelta(hours=3):%Y-%m-%dT%H:%M%z}"} | plan)
        return actions.queue(planning.planned(actions.create_run(project, spec()), plan))

    return add


def rows(user):
    card = re.search(r'id="queued".*?</section>', user.get("/").text, re.DOTALL)[0]
    return {int(pk): row for pk, row in re.findall(r'id="run-(\d+)"(.*?)</li>', card, re.DOTALL)}


def test_a_chain_shows_its_order_warns_at_once_and_is_freed_by_run_again(user, queue):
    a = queue()
    b = queue(after=a.pk)
    c = queue(after=b.pk)
    assert f"still starts after run {a.pk}" in str(user.post(f"/runs/{b.pk}/queue/move", {"place": "up"}).headers)
    assert list(rows(user)) == [a.pk, b.pk, c.pk] and f"after #{a.pk}" in rows(user)[b.pk]
    assert "obstacle" not in "".join(rows(user).values())
    actions.cancel(a)
    assert "which ended cancelled" in rows(user)[b.pk] and f"Run #{a.pk} again" in rows(user)[b.pk]
    assert "held up" in rows(user)[c.pk]
    line = queue_line(Run.objects.get(pk=b.pk), Preferences.load())
    assert f"after #{a.pk}" in line and "which ended cancelled" in line
    user.post(f"/runs/{a.pk}/again")
    again = Run.objects.get(repeats=a)
    assert list(rows(user)) == [again.pk, b.pk, c.pk] and f"after #{again.pk}" in rows(user)[b.pk]
    assert "obstacle" not in "".join(rows(user).values())


@pytest.mark.parametrize("status", ["verified", "running"])
def test_run_again_leaves_a_chain_that_can_go_on(queue, status):
    a = queue()
    b = queue(after=a.pk)
    Run.objects.filter(pk=a.pk).update(status=status)
    planning.again(Run.objects.get(pk=a.pk), planning.Plan())
    assert Run.objects.get(pk=b.pk).after == a


def test_run_again_never_makes_a_circle(queue):
    a = queue()
    b = queue(after=a.pk)
    c = queue(after=b.pk)
    actions.cancel(a)
    planning.again(Run.objects.get(pk=a.pk), planning.Plan(after=c.pk))
    assert Run.objects.get(pk=b.pk).after == a


def test_no_run_is_ordered_before_its_time_or_the_run_that_it_starts_after():
    dice, now, runs = random.Random(3), timezone.now(), []
    for pk in range(1, 200):
        wake_at = dice.choice([None, now + timedelta(hours=dice.randint(-2, 5))])
        runs.append(Run(pk=pk, position=dice.randrange(9), wake_at=wake_at, after=dice.choice([None, *runs[-2:]])))
    starts = in_order(runs, now)
    order = list(starts)
    assert len(order) == len(runs) and list(starts.values()) == sorted(starts.values())
    for run in runs:
        assert starts[run] >= (run.wake_at or now) and (not run.after or order.index(run.after) < order.index(run))


def test_the_plan_is_above_old_failures_and_says_if_the_cap_is_too_small(user, queue):
    Run.objects.filter(pk=queue().pk).update(status="failed", ended=timezone.now() - timedelta(days=3))
    queue()
    Preferences.objects.update_or_create(pk=1, defaults={"night_usd": 20})
    page = user.get("/").text
    assert page.index('id="queued"') < page.index('id="to-review"')
    assert "cap is $20.00" in page and "up to $15.00." in page
    queue()
    assert "up to $30.00, so a run may stop early" in user.get("/").text


def test_a_schedule_is_in_the_plan_until_it_is_stopped(user, project):
    schedules.repeat(saved := actions.save_spec(project, spec()), "0 2 * * mon")
    page = user.get("/").text
    assert "Monday" in page and f'hx-post="/specs/{saved.pk}/stop"' in page
    user.post(f"/specs/{saved.pk}/stop")
    assert Spec.objects.get().next_at is None and 'id="queued"' not in user.get("/").text


def test_having_no_notifications_is_a_warning_that_does_not_stop_the_run(user, run):
    run.preflight.checks, run.preflight.stage = [preflight.notifications()], "done"
    run.preflight.save()
    assert re.search(r'ground warn">.*<b>Notifications', user.get(f"/runs/{run.pk}").text)
    assert ">Ready for tonight<" in user.get("/").text
