from datetime import datetime

from support.app import App, until
from support.referee import Referee
from support.repos import make_repo
from support.scenario import FILES, done, fix, replies, spec


def test_a_run_for_later_is_checked_now_and_starts_when_told(tmp_path):
    repo = make_repo(tmp_path / "repo", FILES)
    with Referee(replies(fix(), done())) as api:
        app = App(tmp_path, api.url)
        assert app.json("settings", "--time-zone", "asia/tokyo", "--night-usd", "20")["time_zone"] == "Asia/Tokyo"
        refused = app.cli("queue", "-", "--repo", repo, "--at", "soonish", input=spec())
        assert refused.returncode == 2 and "is not a time" in refused.stderr
        run = app.json("queue", "-", "--repo", repo, "--at", "tomorrow 11pm", input=spec())
        assert (run["id"], datetime.fromisoformat(run["starts_at"]).hour) == (1, 14)
        with app.serve():
            until(lambda: "Ready for tonight" in app.cli("show", 1).stdout, app.logs)
            app.cli("start", 1)
            assert app.wait_for(1, "verified")["preflight"] is None
