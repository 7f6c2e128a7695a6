"""With no Redis, so on the fallback poll. The browser test has the real one."""

import asyncio
import json
import re

import pytest

from agentdesk.harness import events as ev
from runs.bus import Signal
from runs.models import Device, Run
from runs.views import hub
from runs.views.run import MAX_CATCH_UP

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def watch(user, monkeypatch):
    """Opens a stream. `heard(words)` then gives the next event that has them, as its id and its data."""
    monkeypatch.setattr(hub, "POLL_S", 0.05)
    monkeypatch.setattr("runs.views.live.LIST_REST_S", 0)
    with asyncio.Runner() as runner:

        def open_stream(url, **headers):
            stream = aiter(user.get(url, headers=headers))

            async def until(words):
                async with asyncio.timeout(20):
                    async for chunk in stream:
                        if words in (text := chunk.decode()):
                            seq = re.match(r"id: (\d+)", text)
                            return seq and int(seq[1]), json.loads(text.partition("data: ")[2])
                return None

            return lambda words="": runner.run(until(words))

        yield open_stream
    assert not hub.hub.listeners


def test_a_stream_resumes_after_the_last_event_id_and_sends_each_event_once(watch, run, log):
    log(ev.Message("one"), ev.Message("two"))
    heard = watch(f"/runs/{run.pk}/stream?after=0", **{"Last-Event-ID": "1"})
    seq, update = heard()
    assert (seq, re.findall(r'id="e-(\d+)"', update["rows"])) == (2, ["2"])
    log(ev.SandboxStarted(1, 1), ev.Message("three\n\nevent: revoked", 1))
    seq, update = heard("three")
    assert (seq, re.findall(r'id="e-(\d+)"', update["rows"]), update["parts"]) == (4, ["4"], "")


def test_a_browser_far_behind_gets_the_latest_page(watch, run, log):
    log(*[ev.Message("again")] * (MAX_CATCH_UP + 1))
    _, update = watch(f"/runs/{run.pk}/stream")()
    assert ("Show earlier" in update["parts"], update["rows"]) == (True, "")


def test_the_list_is_live(watch, run):
    heard = watch("/stream")
    assert "Queued" in heard()[1]["parts"]
    Run.objects.update(status="failed")
    assert heard("To review")


def test_revoking_a_device_ends_its_stream(watch, run):
    heard = watch(f"/runs/{run.pk}/stream")
    heard()
    Device.objects.all().delete()
    assert heard("event: revoked")
    assert heard() is None


def test_a_listener_keeps_only_its_own_runs_text_that_the_log_lacks():
    listener = hub.Listener(1)
    for signal in (Signal(1, "logged"), Signal(1), Signal(1, "a"), Signal(2, "other"), Signal(2), Signal(1, "b")):
        listener.receive(signal)
    assert list(listener.text) == ["a", "b"]
