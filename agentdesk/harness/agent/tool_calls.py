"""Carries out the tool calls of one reply."""

from functools import partial
from itertools import groupby

from agentdesk.harness import events as ev
from agentdesk.harness.events import Json
from agentdesk.harness.model.protocol import INVALID_JSON

from . import Agent, gateway
from .subagents import side_by_side

LAST = {"ask": 1, "finish": 2, "report": 2}  # so that work which needs no answer is done before the run waits or ends
CUT_OFF = "Your reply hit the output limit, so this call was cut short and did not run. Do it in smaller pieces."
UNREADABLE = "The input of this call was not a valid JSON object, so it did not run: {}. Send the call again."


def act(agent: Agent) -> None:
    conversation = agent.conversation
    if conversation.reply and conversation.reply.stop_reason != "tool_use":
        gateway.refuse_open_calls(agent, CUT_OFF)
    for call in list(conversation.open_calls.values()):
        if call["input"].keys() == {INVALID_JSON}:
            gateway.refuse(agent, call, UNREADABLE.format(call["input"][INVALID_JSON]))
    reports = [call for call in conversation.open_calls.values() if call["name"] == "report"]
    if len(reports) > 1 and "report" in agent.role.tools:
        for call in reports:  # the first would end the review, and the findings of the others with it
            gateway.refuse(agent, call, "Give all of your findings in one `report`.")
    calls = sorted(conversation.open_calls.values(), key=lambda call: LAST.get(call["name"], 0))
    for reading, neighbours in groupby(calls, key=lambda call: only_reads(agent, call)):
        if len(group := list(neighbours)) > 1 and reading:
            side_by_side(agent.ctx, partial(run_call, agent), group)
        else:
            for call in group:
                run_call(agent, call)
    if isinstance(conversation.last, ev.ModelResponse):
        agent.add(ev.ToolCallsDone())


def only_reads(agent: Agent, call: Json) -> bool:
    tool = agent.role.tools.get(call["name"])
    return bool(tool and tool.read_only and not call["input"].get("can_edit"))


def run_call(agent: Agent, call: Json) -> None:
    agent.ctx.cancellation.safe_point()
    if not isinstance(agent.conversation.last, ev.ModelResponse):  # an earlier call has ended the turn
        gateway.refuse(agent, call, "One `finish` at a time.")
    else:
        gateway.execute(agent, call)
