from datetime import datetime

from desk import Desk, until
from night import FILES, done, fix, replies, spec
from referee import Referee
from repos import make_repo


def test_a_run_for_later_is_checked_now_and_starts_when_told(tmp_path):
    repo = make_repo(tmp_path / "repo", FILES)
    with Referee(replies(fix(), done())) as api:
        desk = Desk(tmp_path, api.url)
        assert desk.json("settings", "--time-zone", "asia/tokyo", "--night-usd", "20")["time_zone"] == "Asia/Tokyo"
        refused = desk.cli("queue", "-", "--repo", repo, "--at", "soonish", input=spec())
        assert refused.returncode == 2 and "is not a time" in refused.stderr
        run = desk.json("queue", "-", "--repo", repo, "--at", "tomorrow 11pm", input=spec())
        assert (run["id"], datetime.fromisoformat(run["starts_at"]).hour) == (1, 14)
        with desk.serve():
            until(lambda: "Ready for tonight" in desk.cli("show", 1).stdout, desk.logs)
            desk.cli("start", 1)
            assert desk.wait_for(1, "verified")["preflight"] is None
