"""Provider trouble, as a whole run meets it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agentdesk.harness.model.client import Client
from runs.models import Run
from runs.queue import lease
from support.referee import Fault, call
from support.scenario import done, fix, replies

TWO_HOURS = timedelta(hours=2)
SILENCE_S = 0.5


def test_silence_drops_the_turn_and_pings_for_as_long_do_not(scenario, monkeypatch):
    monkeypatch.setattr("agentdesk.harness.model.retry.FIRST_WAIT_S", 0.01)
    monkeypatch.setattr("runs.projects.provider.connect", lambda: Client("", scenario.api.url, SILENCE_S))
    silent = call("bash", command="touch never").but(text="Let me see.", breaks="silence")
    result = scenario(replies(silent, fix().but(breaks="pings", pings_s=2 * SILENCE_S), done()))
    assert (result["status"], result["turns"], scenario.changed()) == ("verified", 2, ["answer.txt"])
    assert [failed.cause for failed in scenario.events("request_failed")] == ["transient"]
    assert not any(reply.text == "Let me see." for reply in scenario.events("replied"))


@pytest.mark.parametrize(
    ("fault", "wait", "cause"),
    [
        (Fault(429, "rate_limit_error", retry_after=TWO_HOURS.seconds), TWO_HOURS, "provider"),
        (Fault(400, "invalid_request_error", "You have reached your specified API usage limits."), None, "spend_cap"),
    ],
)
def test_a_long_wait_frees_the_worker_and_the_run_goes_on_when_it_is_over(scenario, fault, wait, cause):
    assert scenario(replies(fix(), fault, done()))["status"] == "paused"
    run, [suspended] = scenario.run, scenario.events("parked")
    assert (run.owner, run.lease_until, suspended.cause) == ("", None, cause) and not lease.due()
    assert not wait or wait - timedelta(minutes=1) < run.wake_at - timezone.now() <= wait
    assert scenario.work()["status"] == "paused" and len(scenario.api.log) == 2

    Run.objects.update(wake_at=timezone.now())
    assert (scenario.work()["status"], scenario.json["turns"]) == ("verified", 2)
