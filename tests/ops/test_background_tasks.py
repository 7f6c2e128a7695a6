"""Background tasks on RQ, under a real `serve`."""

import psutil
from redis import Redis

from agentdesk.paths import redis_socket
from support.app import App, until
from support.listener import listening
from support.referee import Referee
from support.repos import make_repo
from support.scenario import FILES, done, fix, replies, spec

NOTIFY = "from runs.notify import channels, outbox; channels.add_url({!r}); outbox.test()"
ACCEPT = "from runs import models; r = models.Run.objects.get(pk={}); decisions.decide(r, 'accept', r.commit)"


def setups(server):
    found = psutil.Process(server.process.pid).children(recursive=True)
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if process in found and process.info["cmdline"] == ["sleep", "601"]
    ]


def test_a_long_preflight_delays_no_other_task_and_outlasts_an_emptied_redis(tmp_path):
    with Referee(replies(fix(), done())) as api, listening() as service:
        app, repo = App(tmp_path, api.url), make_repo(tmp_path / "repo", FILES)

        def queue(text, *options):
            return app.json("queue", "-", "--repo", repo, *options, input=text)["id"]

        def shell(code):
            ran = app.cli("shell", "-c", code)
            assert ran.returncode == 0, ran.stderr

        finished = queue(spec())
        queue(spec(setup="sleep 601"), "--at", "in 2h")
        waiting = queue(spec(), "--at", "in 2h")
        with app.serve() as server, Redis(unix_socket_path=str(redis_socket(app.home))) as store:
            (setup,) = until(lambda: setups(server), app.logs)
            app.wait_for(finished, "verified")
            assert app.json("show", waiting)["preflight"]["checks"], "its basics did not wait"
            until(lambda: store.llen("rq:queue:dry-runs") == 1, app.logs)

            store.flushall()
            shell(f"{NOTIFY.format(service.url)}; from runs.review import decisions; {ACCEPT.format(finished)}")
            until(lambda: "Notifications work" in service.titles, app.logs)
            until(lambda: (repo / "answer.txt").read_text().strip() == "42", app.logs)
            until(lambda: store.llen("rq:queue:dry-runs") == 1, app.logs)
            assert setups(server) == [setup]
        until(lambda: not setup.is_running(), "the setup to stop with `serve`", 5)
        assert not list(app.home.glob("rehearsals/*")) and "Traceback" not in app.logs()
