"""What setup leaves for later: running services, and downloads."""

from night import done, fix, give_up, replies, spec
from referee import call

FETCH = "mkdir -p ~/.cache/pip; cat ~/.cache/pip/wheel || echo fetched | tee ~/.cache/pip/wheel | sed s/fetched/cold/"


def test_downloads_are_reused_and_an_agent_cannot_poison_them(night):
    text = spec(setup=FETCH)
    night(replies(call("bash", command="echo poison >~/.cache/pip/wheel"), give_up(), give_up()), text)
    assert "cold" in night.events("set_up")[0].result.output
    night(replies(fix(), done()), text)
    assert night.events("set_up")[0].result.output == "fetched\n"
    assert night.run.status == "verified"


def test_the_proof_gets_the_downloads_of_setup_and_not_the_agents(night):
    setup = "test -e ~/.cache/pip/wheel && touch ~/warm; " + FETCH
    check = "`sh check.sh && { test -e ~/agent || { test -e ~/warm && grep -qx fetched ~/.cache/pip/wheel; }; }`"
    poison = call("bash", command="touch ~/agent; echo poison >~/.cache/pip/wheel")
    night(replies(poison, fix(), done()), spec(check, setup=setup))
    assert night.run.status == "verified"


def test_a_service_of_setups_is_back_after_a_pause_and_the_work_is_kept(night):
    text = spec("`sh check.sh && kill -0 $(cat ~/db/pid)`", setup="mkdir ~/db; sleep 600 & echo $! >~/db/pid")
    night(replies(fix(), call("ask", question="Go on?"), done()), text)
    night.reply("Yes.")
    assert [event.serves for event in night.events("set_up")] == [True, True]
    assert night.run.status == "verified"
