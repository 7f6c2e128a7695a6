from redis import Redis

from agentdesk.paths import redis_socket
from support.app import App, until
from support.referee import Referee
from support.repos import make_repo
from support.scenario import FILES, done, fix, spec


def test_emptying_redis_under_a_job_leaves_no_traceback(tmp_path):
    def script():
        with Redis(unix_socket_path=str(redis_socket(app.home))) as store:
            store.flushall()
        yield fix()
        yield done()

    with Referee(script()) as api, (app := App(tmp_path, api.url)).serve():
        (tmp_path / "task.md").write_text(spec())
        app.json("queue", tmp_path / "task.md", "--repo", make_repo(tmp_path / "repo", FILES))
        until(lambda: "Job OK" in app.logs() or "Traceback" in app.logs(), app.logs)
        assert "Traceback" not in app.logs()
