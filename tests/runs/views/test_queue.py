from agentdesk.harness import events as ev
from runs.models import Preferences, Run, Spec
from support.scenario import spec


def test_a_task_is_queued_for_later_after_another_and_says_why_it_waits(user, run):
    form = {"project": run.project_id, "text": spec(title="Second"), "after": run.pk, "cron": "0 2 * * *"}
    refused = user.post("/specs/new", form | {"at": "<b>soon"})
    assert refused.status_code == 422 and "&lt;b&gt;soon” is not a time" in refused.text and Run.objects.count() == 1
    page = user.post("/specs/new", form, follow=True).text
    why = f"It starts after run {run.pk}, which is queued."
    assert why in page and why in user.get("/").text and Spec.objects.get(title="Second").next_at


def test_the_queue_and_a_run_are_paused_and_resumed(user, run):
    user.post("/queue/pause")
    assert "You paused the queue." in user.get("/").text
    user.post("/queue/pause", {"resume": ""})
    user.post(f"/runs/{run.pk}/queue/pause")
    page = user.get("/").text
    assert "You paused it." in page and "You paused the queue." not in page
    assert user.post(f"/runs/{run.pk}/queue/time", {"at": "never"}).status_code == 422


def test_settings_are_saved_only_if_all_are_right(user):
    form = {"time_zone": "Europe/Berlin", "night_opens": "11pm", "night_closes": "6:30", "night_usd": "25"}
    for wrong in ({"time_zone": "../etc"}, {"night_usd": "nan"}, {"night_opens": ""}):
        assert user.post("/settings", form | wrong).status_code == 422
    assert Preferences.load().night_usd is None
    assert 'value="23:00"' in user.post("/settings", form, follow=True).text


def test_checkpoints_and_recovery_show_on_a_runs_page(user, run, log):
    log(
        ev.CheckpointSaved("a" * 40),
        ev.MachineSlept(7200),
        ev.RunResumed("It was killed."),
        ev.CheckpointRestored("a" * 40),
    )
    page = user.get(f"/runs/{run.pk}").text
    assert all(words in page for words in ("<dd>2 h</dd>", "It was killed.", "Went back"))
    assert "a" * 40 in user.get(f"/runs/{run.pk}/checkpoints").text
    user.post(f"/runs/{run.pk}/reply", {"text": "Again.", "commit": "aaaa"})
    assert run.inbox.get().fields == {"text": "Again.", "commit": "a" * 40}
