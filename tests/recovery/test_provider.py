"""Provider trouble, as a whole run meets it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agentdesk.harness.model.client import Client
from night import done, fix, replies
from referee import Fault, call
from runs import lease
from runs.models import Run

TWO_HOURS = timedelta(hours=2)
SILENCE_S = 0.5


def test_silence_drops_the_turn_and_pings_for_as_long_do_not(night, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.retry.FIRST_WAIT_S", 0.01)
    monkeypatch.setattr("runs.provider.connect", lambda: Client("", night.api.url, SILENCE_S))
    silent = call("bash", command="touch never").but(text="Let me see.", breaks="silence")
    result = night(replies(silent, fix().but(breaks="pings", pings_s=2 * SILENCE_S), done()))
    assert (result["status"], result["turns"], night.changed()) == ("verified", 2, ["answer.txt"])
    assert [failed.cause for failed in night.events("request_failed")] == ["transient"]
    assert not any(reply.text == "Let me see." for reply in night.events("replied"))


@pytest.mark.parametrize(
    ("fault", "wait", "cause"),
    [
        (Fault(429, "rate_limit_error", retry_after=TWO_HOURS.seconds), TWO_HOURS, "provider"),
        (Fault(400, "invalid_request_error", "You have reached your specified API usage limits."), None, "spend_cap"),
    ],
)
def test_a_long_wait_frees_the_worker_and_the_run_goes_on_when_it_is_over(night, fault, wait, cause):
    assert night(replies(fix(), fault, done()))["status"] == "paused"
    run, [parked] = night.run, night.events("parked")
    assert (run.owner, run.lease_until, parked.cause) == ("", None, cause) and not lease.due()
    assert not wait or wait - timedelta(minutes=1) < run.wake_at - timezone.now() <= wait
    assert night.work()["status"] == "paused" and len(night.api.log) == 2

    Run.objects.update(wake_at=timezone.now())
    assert (night.work()["status"], night.json["turns"]) == ("verified", 2)
