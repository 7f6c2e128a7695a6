from redis import Redis

from agentdesk.home import redis_socket
from desk import Desk, until
from night import FILES, done, fix, spec
from referee import Referee
from repos import make_repo


def test_emptying_redis_under_a_job_leaves_no_traceback(tmp_path):
    def script():
        with Redis(unix_socket_path=str(redis_socket(desk.home))) as store:
            store.flushall()
        yield fix()
        yield done()

    with Referee(script()) as api, (desk := Desk(tmp_path, api.url)).serve():
        (tmp_path / "task.md").write_text(spec())
        desk.json("queue", tmp_path / "task.md", "--repo", make_repo(tmp_path / "repo", FILES))
        until(lambda: "Job OK" in desk.logs() or "Traceback" in desk.logs(), desk.logs)
        assert "Traceback" not in desk.logs()
