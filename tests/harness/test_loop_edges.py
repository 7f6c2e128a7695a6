"""Odd orders of events, small limits, and agents that misbehave."""

from support.referee import Fault, call, calls, say
from support.scenario import FILES, done, fix, give_up, replies, spec


def test_a_finish_sent_with_a_question_waits_until_the_answer_is_read(scenario):
    def script():
        seen = yield calls(fix(), call("ask", question="Is 42 right?"), done())
        assert "make it 43" in seen.prompt
        yield give_up()

    assert scenario(script())["status"] == "waiting"
    assert scenario.reply("No, make it 43.")["status"] == "blocked"


def test_a_message_sent_while_the_review_is_paused_reaches_the_agent(scenario):
    def script():
        yield fix()
        seen = yield done()
        assert "Also add a guide." in seen.prompt
        yield give_up()

    reviews = iter([Fault(429, "rate_limit_error", retry_after=7200)])
    assert scenario(script(), aside=lambda *_: next(reviews, say("No findings.")))["status"] == "paused"
    assert scenario.reply("Also add a guide.")["status"] == "blocked"


def test_a_review_is_not_reused_after_the_user_has_asked_for_more(scenario):
    def reviewer(_, seen):
        return call("report", findings=[{"text": "There is no guide."}] * ("add a guide" in seen.prompt))

    assert scenario(replies(fix(), done(), done(), done()), aside=reviewer)["status"] == "verified"
    assert scenario.reply("Also add a guide.")["status"] == "needs_review"


def test_a_reviewer_whose_report_was_refused_has_not_finished(scenario):
    reviews = iter([call("report", findings=["The answer is hard-coded."]), say("I have reported it.")])
    result = scenario(replies(fix(), done()), aside=lambda *_: next(reviews))
    assert [finding["kind"] for finding in result["findings"]] == ["no_review"]


def test_a_planner_that_uses_up_the_turns_ends_out_of_budget_and_can_be_continued(scenario):
    plans = iter([call("read_file", path="answer.txt"), say("Write 42.")])
    result = scenario(
        replies(calls(fix(), done())), spec(shape="plan", max_turns=2), aside=lambda *_: next(plans, say("Fine."))
    )
    assert result["status"] == "out_of_budget"
    assert scenario.reply("Go on.", turns=2)["status"] == "verified"


def test_a_planner_that_wrote_nothing_is_asked_again_when_the_run_is_continued(scenario):
    plans = iter([say(" ")])
    result = scenario(replies(fix(), done()), spec(shape="plan"), aside=lambda *_: next(plans, say("Write 42.")))
    assert result["status"] == "failed"
    assert scenario.reply("Try again.")["status"] == "verified"


def test_a_window_of_8k_holds_notes_a_map_and_long_output(scenario):
    def script():
        yield call("notes", append="A thing that I learned. " * 60)
        for n in range(10):
            yield call("bash", command=f"seq {n}000 {n}999")
        yield fix()
        yield done()

    files = FILES | {f"m{n}.py": f"def function_{n}(a, b):\n    return a\n" for n in range(80)}
    result = scenario(script(), files=files, window=8000, aside=lambda *_: say("All is well so far. " * 100))
    assert (result["status"], bool(result["compactions"])) == ("verified", True)


def test_a_second_report_in_one_reply_is_not_lost(scenario):
    both = calls(call("report", findings=[]), call("report", findings=[{"text": "The answer is hard-coded."}]))
    assert scenario(replies(fix(), done(), done()), aside=lambda *_: both)["status"] == "needs_review"
