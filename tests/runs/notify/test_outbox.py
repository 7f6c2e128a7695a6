from datetime import UTC, datetime, timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from agentdesk.harness import events as ev
from runs import actions, claims
from runs.access import address, pairing
from runs.execution import preflight
from runs.execution.event_store import EventStore
from runs.models import Device, Preferences, Run
from runs.models.notify import Channel, Hours, Notice
from runs.notify import channels, outbox, sender
from runs.queue import lease
from support.app import KEY
from support.listener import TOKEN, listening
from support.referee import call
from support.scenario import done, fix, replies, spec
from support.tasks import claim_next, work_off


@pytest.fixture
def service(scenario, settings):
    (settings.HOME / "private").mkdir(parents=True, exist_ok=True)
    address.remember("https://dashboard.example")
    with listening() as listener:
        channels.add_url(listener.url)
        yield listener


@pytest.fixture
def clock(monkeypatch):
    def set_to(moment):
        monkeypatch.setattr(timezone, "now", lambda: moment)

    return set_to


def flush():
    sender.keep_hours()
    work_off("notification")


def test_a_question_and_an_ending_are_each_sent_once_with_a_link_and_no_words_of_the_model(scenario, service):
    scenario(replies(call("ask", question=f"Use zebra {KEY}?"), fix(), done(summary="zebra")), spec(title="zebra"))
    assert not service.got
    flush()
    scenario.reply("Yes")
    flush()
    flush()
    assert service.titles == [f"Run {scenario.id} has a question", f"Run {scenario.id} is verified"]
    assert service.messages[0]["message"].endswith(f"\nhttps://dashboard.example/runs/{scenario.id}#question")
    assert "zebra" not in str(service.messages)


def test_a_question_is_dropped_once_the_user_has_cancelled(scenario, service):
    scenario(replies(call("ask", question="Which?")))
    actions.cancel(scenario.run)
    flush()
    assert not service.got


def test_a_notice_goes_with_its_transaction_and_alerts_are_bounded(scenario, service):
    run = scenario.queue()
    with transaction.atomic():
        outbox.record(run, [ev.QuestionAsked("1", "Which?")], 1)
        transaction.set_rollback(True)
    outbox.record(run, [ev.Alert("loop", "Again")] * 50, 1)
    flush()
    assert service.titles == [f"Run {run.pk} raised an alert"] * outbox.MAX_MINOR_NOTICES


def test_a_spend_cap_is_notified_once_however_often_it_is_met(scenario, service):
    run = scenario.queue()
    event_store = EventStore(run, lease.claim(run.pk, lease.due()))
    for event_store.seq in (1, 2):
        event_store.pause_or_resume_queue([ev.RunSuspended("paused", "Capped", cause="spend_cap")])
    flush()
    assert service.titles == ["The queue is paused"]


def test_a_failed_preflight_is_notified(scenario, service, monkeypatch, settings):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    settings.MODEL_BASE_URL = ""
    preflight.request(Run.objects.get(pk=scenario.queue().pk))
    preflight.Preflight.objects.update(free_at=timezone.now())
    claim_next("preflight")()
    flush()
    assert "its preflight failed at key." in service.messages[0]["message"]


def test_a_failure_is_retried_with_backoff_then_given_up_and_never_quotes_the_url(service, clock, caplog):
    Hours.objects.update(digest=False)
    service.status = 500
    outbox.post("ending", "1", "One", "Body")
    for wait in (0, *sender.BACKOFF_S):
        clock(Notice.objects.get().free_at)
        flush()
        assert wait == 0 or Notice.objects.get().tries == sender.BACKOFF_S.index(wait) + 2
    assert (Notice.objects.get().state, Channel.objects.get().error) == (
        "failed",
        "The service answered with status 500.",
    )
    assert TOKEN not in caplog.text + str(list(Channel.objects.values()))


def test_a_claim_is_exclusive_until_its_sender_is_taken_for_dead(service, clock):
    outbox.post("ending", "1", "One", "Body")
    late = claim_next()
    assert not claim_next()
    clock(timezone.now() + claims.TERM)
    flush()
    late()
    assert service.titles == ["One"]


@pytest.mark.parametrize(("wakes", "digest"), [(True, True), (False, True), (True, False)])
def test_quiet_hours_hold_all_but_a_blocking_question_for_one_digest(scenario, service, clock, wakes, digest):
    midnight = datetime.combine(timezone.now().date() + timedelta(2), datetime.min.time(), UTC)
    Preferences.objects.update_or_create(pk=1, defaults={"time_zone": "UTC"})
    Hours.objects.update(quiet=True, questions_wake=wakes, digest=digest, digested=midnight)
    run = scenario.queue()
    Run.objects.update(status="waiting")
    outbox.record(run, [ev.Alert("loop", "Again"), ev.QuestionAsked("1", "Which?")], 1)
    clock(midnight)
    flush()
    early = [f"Run {run.pk} has a question"] * wakes
    assert service.titles == early
    clock(midnight + timedelta(hours=7))
    flush()
    flush()
    assert service.titles == [*early, "Your runs this morning" if digest else f"Run {run.pk} raised an alert"]
    assert not digest or "Waiting for your answer: 1\nAlerts: 1" in service.messages[-1]["message"]


def test_a_push_is_encrypted_for_its_device_signed_and_dropped_when_gone(service):
    pairing.redeem(pairing.new_token(), "iPhone Safari")
    with listening() as browser:
        channels.subscribe(Device.objects.get(), browser.subscription)
        outbox.test()
        flush()
        assert [push["title"] for push in browser.pushes] == ["Notifications work"]
        assert browser.got[0][0]["Authorization"].endswith(f"k={channels.public_push_key()}")
        browser.status = 410
        outbox.test()
        flush()
    assert Channel.objects.get().device is None


def test_a_channel_is_offered_one_notice_at_a_time_in_order(service):
    for title in ("One", "Two"):
        outbox.post("ending", title, title, "Body")
    assert [notice.title for notice in sender.pending()] == ["One"]
    flush()
    assert service.titles == ["One", "Two"]
