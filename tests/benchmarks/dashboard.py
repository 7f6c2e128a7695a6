"""Times pages and streams on a real `serve` with a large store: PYTHONPATH=tests python -m benchmarks.dashboard"""

import asyncio
import gzip
import os
import re
import statistics
import tempfile
import time
import urllib.error
import urllib.request
from datetime import timedelta
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import django
import psutil

from agentdesk.harness import events as ev
from agentdesk.harness.events.usage import Usage
from support.app import HTTP, App
from support.repos import commit, make_repo

RUNS, TURNS, STREAMS, SAMPLES = 10_000, 10_000, 200, 40
QUEUED, UNDECIDED = 10, 20


def turn(n):
    text = [{"type": "text", "text": f"Next I will read `file{n}.py`, since the **failing** test imports it."}]
    rare = (
        ev.ContextCompacted("So far.", "", 150_000),
        ev.ChecksRan(n % 1000 < 500, "Checked."),
        ev.Alert("loop", "Again."),
    )
    return (
        ev.ModelRequest("main", "model", 1, 0, 0),
        ev.ModelResponse("main", "model", text, "tool_use", Usage(n % 500 * 300), 0.01, clock=n * 3),
        ev.ToolCall(str(n), "read_file", f"file{n}.py"),
        ev.ToolResult(str(n), "read_file", f"file{n}.py", "a line of the file\n" * 100),
        rare[n % 500 - 497] if n % 500 >= 497 else ev.ToolCallsDone(),
    )


def append(run, events):
    from django.db import transaction

    from runs.models import Event

    rows = [
        Event(run=run, seq=seq, kind=event.kind, agent=event.agent, at=run.created, data=ev.encode(event))
        for seq, event in enumerate(events, run.last_seq + 1)
    ]
    run.last_seq += len(rows)
    with transaction.atomic():
        Event.objects.bulk_create(rows)
        run.save()


def fill(repo):
    from runs import actions
    from runs.models import Draft

    run = actions.create_run(actions.find_project(str(repo)), "A long night.")
    run.status = "waiting"  # so that no worker takes it
    run.base = run.project.store.fetch("").commit
    commit(repo, {"README": "A changed line\n" * 200})
    run.commit = run.project.store.fetch("").commit
    run.save()
    append(run, [event for n in range(TURNS) for event in turn(n)])
    Draft.objects.create(project=run.project, text="A task.", stage=Draft.Stage.DONE, items="- It works.")
    fill_history(run)
    return run


def fill_history(like):
    """Adds a queue, and ended runs of which nearly all are decided, which makes the rest costly to find."""
    from django.utils import timezone

    from runs.models import Run
    from runs.models.review import Decision

    now, same = timezone.now(), {"project": like.project, "frozen": like.frozen, "title": "Fix the parser"}
    ended = Run.objects.bulk_create(
        Run(**same, status="verified" if n % 3 else "failed", ended=now - timedelta(hours=n))
        for n in range(RUNS - QUEUED - 1, 0, -1)
    )
    Decision.objects.bulk_create(
        Decision(run=run, ended=run.ended, free_at=run.ended, kind="accept", stage="done") for run in ended[:-UNDECIDED]
    )
    Run.objects.bulk_create(Run(**same, wake_at=now + timedelta(days=1)) for _ in range(QUEUED))


def pages(run):
    """Every route, filled in for the long run, and the costliest ways to ask some of them."""
    from runs.urls import urlpatterns

    values = {"pk": run.pk, "seq": 4, "index": 0, "commit": run.commit, "name": "app.css"}
    routes = [str(route.pattern) for route in urlpatterns]
    paths = ["/" + re.sub(r"<\w+:(\w+)>", lambda part: str(values.get(part[1], 1)), route) for route in routes]
    searches = ("q=file77.py", "q=line", "q=absent", "q=kind", "q=%C3%A9", "show=problems")
    more = ["events?before=25000", *(f"search?{query}" for query in searches)]
    paths += [f"/runs/{run.pk}/{rest}" for rest in more]
    return [path for path in paths if not path.endswith("stream") and not path.startswith("/pair/")]


def count_queries(path, cookie):
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    with CaptureQueriesContext(connection) as queries:
        Client().get(path, headers={"Cookie": cookie, "Host": "localhost"})
    return len(queries)


def web_process(server):
    (web,) = [p for p in psutil.Process(server.process.pid).children() if "agentdesk.ops.web" in p.cmdline()]
    return web


def cpu_ms(process):
    """Other work on the machine moves this far less than it moves the clock."""
    return sum(process.cpu_times()[:2]) * 1000


def time_pages(server, cookie, run):
    url, web = server.url, web_process(server)

    def get(path):
        with HTTP.open(
            urllib.request.Request(url + path, headers={"Cookie": cookie, "Accept-Encoding": "gzip"})
        ) as got:
            return got.read()

    def timed(path):
        started = time.perf_counter()
        get(path)
        return (time.perf_counter() - started) * 1000

    print("| Page | First, ms | Median, ms | p95, ms | Mean CPU, ms | Queries |\n|---|---|---|---|---|---|")
    for path in pages(run):
        try:
            first = timed(path)
        except urllib.error.HTTPError as error:
            if error.code != HTTPStatus.METHOD_NOT_ALLOWED:  # that is an action, and no page
                print(f"| `{path}` | answers {error.code} | | | | |")
            continue
        before = cpu_ms(web)
        times = [timed(path) for _ in range(SAMPLES)]
        cpu, queries = (cpu_ms(web) - before) / SAMPLES, count_queries(path, cookie)
        median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"| `{path}` | {first:.0f} | {median:.0f} | {p95:.0f} | {cpu:.0f} | {queries} |", flush=True)
    page = get(f"/runs/{run.pk}")
    assets = set(re.findall(r'"(/static/.*?)"', gzip.decompress(page).decode()))
    print(f"First load of the run's page: {(len(page) + sum(len(get(path)) for path in assets)) / 1000:.0f} kB")


async def time_streams(server, cookie, run):
    from runs import bus

    async def arrival(reader, words):
        await reader.readuntil(words.encode())
        return time.perf_counter()

    address, times = urlsplit(server.url), []
    streams = [await asyncio.open_connection(address.hostname, address.port) for _ in range(STREAMS)]
    head = f"GET /runs/{run.pk}/stream?after={run.last_seq} HTTP/1.1\r\nHost: localhost\r\nCookie: {cookie}\r\n\r\n"
    for reader, writer in streams:
        writer.write(head.encode())
        await arrival(reader, "event: update")
    before = cpu_ms(web := web_process(server))
    for n in range(SAMPLES):
        await asyncio.sleep(0.1)
        await asyncio.to_thread(append, run, [ev.Message(f"Message {n}.", inbox_id=n + 1)])
        started = time.perf_counter()
        bus.publish(run.pk)
        arrivals = await asyncio.gather(*(arrival(reader, f"Message {n}.") for reader, _ in streams))
        times += [(at - started) * 1000 for at in arrivals]
    median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    print(f"From a signal to {STREAMS} sockets: median {median:.0f} ms, p99 {p99:.0f} ms")
    print(f"CPU of the web process for each of those events: {(cpu_ms(web) - before) / SAMPLES:.0f} ms")
    print(f"Database files that the web process has open: {sum('sqlite' in f.path for f in web.open_files())}")


def main(folder):
    app = App(folder)
    os.environ.clear()
    os.environ.update(app.env, DJANGO_SETTINGS_MODULE="agentdesk.settings")
    with app.serve() as server:
        django.setup()
        from django.conf import settings

        from runs.access import pairing

        run = fill(make_repo(folder / "repo", {"README": "Nothing\n"}))
        cookie = f"{settings.DEVICE_COOKIE_NAME}={pairing.redeem(pairing.new_token(), 'benchmark')}"
        time_pages(server, cookie, run)
        asyncio.run(time_streams(server, cookie, run))
        if "Traceback" in app.logs():
            print(app.logs())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
