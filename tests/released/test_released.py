"""What a released agentdesk stored opens whole with today's code. Only commands and pages are used, where possible."""

import html
import json
import re
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from agentdesk.harness.events import decode, encode
from released.archive import MADE_IN, SECRET, signed_in
from support.app import App, until
from support.referee import Referee, call, calls, say
from support.repos import git

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
OPEN = ("queued", "running", "waiting", "paused")
ENDED = ("verified", "needs_review", "blocked", "stuck", "out_of_budget", "failed", "cancelled")
LINK = re.compile(r'(?:href|hx-get)="(/[^"#]*)')


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def archive(request):
    return request.param


@pytest.fixture(scope="module")
def printed(archive):
    with tarfile.open(archive) as files:
        return json.load(files.extractfile("printed.json"))


@pytest.fixture(params=["data folder", "backup"])
def app(request, archive, tmp_path):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="tar")
    app = App(tmp_path)
    if request.param == "backup":
        shutil.rmtree(app.home)
        succeed(app, "restore", tmp_path / "backup.tar.gz")
    # A user's repo stays where it was. This one cannot, since tests run side by side.
    with closing(sqlite3.connect(app.home / "private/agentdesk.sqlite3")) as database, database:
        database.execute("UPDATE runs_project SET source = replace(source, ?, ?)", (str(MADE_IN), str(tmp_path)))
    if request.param == "backup":  # which leaves secrets out
        succeed(app, "secret", "PAY_KEY", "--repo", tmp_path / "shop", input=SECRET)
    return app


def succeed(app, *args, **options):
    ran = app.cli(*args, **options)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def logs(app, number):
    return [json.loads(line) for line in succeed(app, "logs", number, "--json").splitlines()]


def trimmed(new, old):
    """The new value, without the keys that have been added since the old one."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: trimmed(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(trimmed, new, old))
    return new


def crawl(browser, *paths):
    """Every page that links lead to, by its path."""
    pages, unseen = {}, set(paths)
    while unseen:
        response = browser.get(path := unseen.pop())
        assert response.is_success, path
        pages[path] = html.unescape(response.text)
        unseen |= set(map(html.unescape, LINK.findall(response.text))) - pages.keys()
    return pages


def finish_the_task(role, seen):
    if not any(tool["name"] == "finish" for tool in seen.body["tools"]):
        return say("No findings.")
    work = call("bash", command="echo 42 > answer.txt; echo new > after.txt")
    return calls(work, call("finish", outcome="done", summary="Fixed it."))


def test_there_is_an_archive_and_it_holds_a_run_in_every_status():
    with tarfile.open(ARCHIVES[0]) as files:
        runs = json.load(files.extractfile("printed.json"))["runs"]
    assert {run["show"]["status"] for run in runs.values()} == {*OPEN, *ENDED}


def test_commands_print_all_that_they_printed(app, printed, tmp_path):
    for old in printed["runs"].values():
        number = old["show"]["id"]
        new = {"show": app.json("show", number), "logs": logs(app, number)}
        assert trimmed(new, old) == old
    assert trimmed(app.json("repeat"), printed["schedules"]) == printed["schedules"] != []
    assert app.json("secret", "--repo", tmp_path / "shop")["secrets"] == ["PAY_KEY"]
    assert len(app.json("list")) == len(printed["runs"])


def test_every_page_and_report_is_shown(app, printed):
    succeed(app, "pause")
    runs = {name: run["show"] for name, run in printed["runs"].items()}
    with app.serve() as server, signed_in(server) as browser:
        pages = crawl(browser, "/", *(f"/runs/{run['id']}/report.md" for run in runs.values()))
    for run in runs.values():
        assert run["title"] in pages[f"/runs/{run['id']}"] and run["title"] in pages[f"/runs/{run['id']}/report.md"]
        assert all(file["path"] in pages[f"/runs/{run['id']}/diff"] for file in run["files"])
    assert "Which number?" in pages[f"/runs/{runs['waiting']['id']}"]
    assert "Why minus one?" in pages[f"/runs/{runs['needs_review']['id']}/diff"]
    assert "Merged into" in pages[f"/runs/{runs['accepted']['id']}"]
    assert "Discarded" in pages[f"/runs/{runs['discarded']['id']}"]
    assert "Every leap day" in pages["/specs"] and "PAY_KEY" in pages["/projects/1"]
    assert not any(SECRET in page for page in pages.values())


def test_open_runs_and_a_merge_go_on_and_a_verified_run_is_accepted(app, printed, tmp_path):
    number = {name: run["show"]["id"] for name, run in printed["runs"].items()}
    repo, requests = tmp_path / "shop", []

    def play(role, seen):
        requests.append(seen)
        return finish_the_task(role, seen)

    with Referee(iter(()), aside=play, role_of=lambda _: "any") as api:
        app.env["ANTHROPIC_BASE_URL"] = api.url
        succeed(app, "reply", number["waiting"], "42")
        succeed(app, "reply", number["paused"], "Try now.")
        with app.serve():
            runs = {name: app.wait_for(number[name], *ENDED) for name in OPEN}
            until(lambda: "a.txt" in git(repo, "ls-tree", "main"), "the merge that was cut short")
    assert {name: run["status"] for name, run in runs.items()} == dict.fromkeys(OPEN, "verified"), runs
    assert not api.refusals  # it checks the stored thinking against the system prompt, the tools and the history

    # One of the waiting run's checks passes only with the secret.
    assert [file["path"] for file in runs["waiting"]["files"]] == ["after.txt", "answer.txt", "before.txt"]
    opened = next(event for event in printed["runs"]["waiting"]["logs"] if event["kind"] == "opened")
    resumed = next(seen for seen in requests if "Ask first" in seen.prompt)
    assert opened["system"] in resumed.prompt and "Which number?" in resumed.prompt
    assert trimmed(resumed.body["tools"], opened["tools"]) == opened["tools"]
    assert any("Keep it short." in seen.prompt for seen in requests)

    succeed(app, "accept", number["verified"])
    assert git(repo, "show", "main:verified.txt") == "verified.txt"


def examples(schema, types):
    """Values that between them use every field and choice of a JSON schema. The first object has the fewest fields."""
    if "$ref" in schema:
        return examples(types[schema["$ref"]], types)
    if "anyOf" in schema:
        return [value for choice in schema["anyOf"] for value in examples(choice, types)]
    if "enum" in schema:
        return schema["enum"]
    if "properties" in schema:
        fields = {name: examples(field, types) for name, field in schema["properties"].items()}
        least = {name: fields[name][0] for name in schema["required"]}
        defaults = {name: field.get("default", ...) for name, field in schema["properties"].items()}
        others = [{name: value} for name in fields for value in fields[name] if value not in (defaults[name], {})]
        return [least, *(least | other for other in others)]
    if "prefixItems" in schema:
        return [[examples(item, types)[0] for item in schema["prefixItems"]]]
    if "items" in schema:
        return [[value] for value in examples(schema["items"], types)]
    simple = {"string": ["text"], "integer": [7], "number": [1.5], "boolean": [True, False], "null": [None]}
    return simple.get(schema["type"], [{"key": 7}])


def test_every_event_tag_field_and_choice_still_decodes(printed):
    for kind, schema in printed["events"]["kinds"].items():
        for stored in examples(schema, printed["events"]["types"]):
            assert trimmed(json.loads(encode(decode(kind, json.dumps(stored)))), stored) == stored
