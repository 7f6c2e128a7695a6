"""The agent loop: each step ends with an event, and the table says which step follows it.

Nothing else holds a place in the loop, so replaying the log is all that resuming takes.
"""

from collections.abc import Callable

from . import events as ev
from . import policy, request
from .agent import Agent
from .opening import open_context
from .verify.verdict import verify

MAX_FAILED_CALLS = 20  # in a row
MAX_QUIET_REPLIES = 3
NUDGE = "No one is reading along, and that reply called no tool. Go on with the task, or call `finish`."
CUT_OFF = "Your reply hit the output limit, so this call was cut short and did not run. Do it in smaller pieces."


def drive(agent: Agent) -> ev.Stopped:
    if isinstance(lost := agent.talk.last, ev.Requested):
        agent.add(ev.RequestFailed("lost", "The worker died before the reply was stored.", usd=lost.if_lost))
    while not isinstance(last := agent.talk.last, ev.Stopped):
        TRANSITIONS[type(last)](agent)
    return last


def context(agent: Agent) -> None:
    desk = agent.desk
    desk.safe_point()
    desk.read_inbox()
    if not agent.talk.opened:
        open_context(agent)
    elif desk.state.tally.turns >= desk.options.max_turns:
        agent.add(ev.Stopped("out_of_budget", f"It used all {desk.options.max_turns} turns."))
    else:
        request.reserve(agent)


def act(agent: Agent) -> None:
    talk = agent.talk
    if talk.reply and talk.reply.stop_reason != "tool_use":
        policy.refuse_open_calls(agent, CUT_OFF)
    for call in sorted(talk.open_calls.values(), key=lambda call: call["name"] == "finish"):
        agent.desk.safe_point()
        if isinstance(talk.last, ev.Finished):
            policy.refuse(agent, call, "One `finish` at a time.")
        else:
            policy.execute(agent, call)
    if not isinstance(talk.last, ev.Finished):
        agent.add(ev.Acted())


def evaluate(agent: Agent) -> None:
    talk = agent.talk
    assert talk.reply
    if talk.failed_calls >= MAX_FAILED_CALLS:
        agent.add(ev.Stopped("stuck", f"{talk.failed_calls} tool calls in a row failed."))
    elif talk.quiet_replies < MAX_QUIET_REPLIES:
        if talk.quiet_replies:
            agent.tell(NUDGE)
        agent.add(ev.Continued())
    elif talk.reply.stop_reason == "refusal":
        agent.add(ev.Stopped("blocked", f"The model refused to go on ({talk.reply.detail or 'no reason given'})."))
    else:
        agent.add(ev.Finished("done", talk.reply.text))


TRANSITIONS: dict[type, Callable[[Agent], None]] = {
    type(None): context,
    ev.Opened: context,
    ev.Requested: request.send,
    ev.RequestFailed: context,
    ev.Replied: act,
    ev.Acted: evaluate,
    ev.Finished: verify,
    ev.Continued: context,
}
