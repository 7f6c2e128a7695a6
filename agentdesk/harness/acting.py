"""Carries out the tool calls of one reply."""

from functools import partial
from itertools import groupby

from . import events as ev
from . import policy
from .agent import Agent
from .assigning import side_by_side
from .events import Json
from .model.protocol import INVALID_JSON

LAST = {"ask": 1, "finish": 2, "report": 2}  # so that work which needs no answer is done before the run waits or ends
CUT_OFF = "Your reply hit the output limit, so this call was cut short and did not run. Do it in smaller pieces."
UNREADABLE = "The input of this call was not a valid JSON object, so it did not run: {}. Send the call again."


def act(agent: Agent) -> None:
    talk = agent.talk
    if talk.reply and talk.reply.stop_reason != "tool_use":
        policy.refuse_open_calls(agent, CUT_OFF)
    for call in list(talk.open_calls.values()):
        if call["input"].keys() == {INVALID_JSON}:
            policy.refuse(agent, call, UNREADABLE.format(call["input"][INVALID_JSON]))
    reports = [call for call in talk.open_calls.values() if call["name"] == "report"]
    if len(reports) > 1 and "report" in agent.role.tools:
        for call in reports:  # the first would end the review, and the findings of the others with it
            policy.refuse(agent, call, "Give all of your findings in one `report`.")
    calls = sorted(talk.open_calls.values(), key=lambda call: LAST.get(call["name"], 0))
    for reading, neighbours in groupby(calls, key=lambda call: only_reads(agent, call)):
        if len(group := list(neighbours)) > 1 and reading:
            side_by_side(agent.desk, partial(one, agent), group)
        else:
            for call in group:
                one(agent, call)
    if isinstance(talk.last, ev.Replied):
        agent.add(ev.Acted())


def only_reads(agent: Agent, call: Json) -> bool:
    tool = agent.role.tools.get(call["name"])
    return bool(tool and tool.read_only and not call["input"].get("can_edit"))


def one(agent: Agent, call: Json) -> None:
    agent.desk.safe_point()
    if not isinstance(agent.talk.last, ev.Replied):  # an earlier call has ended the turn
        policy.refuse(agent, call, "One `finish` at a time.")
    else:
        policy.execute(agent, call)
