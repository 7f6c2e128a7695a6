"""The user's rules for tool calls: protected paths, commands to approve, and hosts. Each decision is an event."""

import msgspec

from agentdesk.harness import events as ev
from agentdesk.harness.events import Json
from agentdesk.harness.session.cancellation import Suspend
from agentdesk.harness.spec.patterns import matches
from agentdesk.harness.text import cut
from agentdesk.harness.verify import approvals
from agentdesk.harness.workspace import readable

from . import Agent
from .questions import answer_to, is_yes, pose
from .tool import ToolError

ALERT_AT, SUSPEND_AT = 3, 8  # refused attempts since the user last wrote
MAX_HOST_QUESTIONS = 5
MAX_COMMAND = 3000  # characters that the user is asked to read
RESTORE_S = 120
RESTORE = 'cd "$0" && for p; do rm -rf -- "$p"; git checkout-index -qf --ignore-skip-worktree-bits -- "$p"; done'
MAY_RUN = "May the agent run this?"
MAY_CITE = "The agent cites this as evidence. May it run on fresh checkouts, possibly several times?"
HOST_OPTIONS = ("Allow for this run", "Allow for this project")


def admit(agent: Agent, arguments: Json, writes: bool) -> None:
    """Raises if a call may not run, or must wait for the user's approval."""
    options = agent.options
    if writes and options.protected and (given := arguments.get("path")):
        path = agent.workspace.sandbox.from_top(given)
        if matches(options.protected, path):
            agent.add(ev.PolicyDecision("protected", path, allowed=False, attempt=True))
            raise ToolError(f"{path} is protected: the user does not want it changed. If it must be, `ask`.")
    commands = list(approvals.commands_in(msgspec.to_builtins(arguments)))
    if writes:  # the call runs them itself, once
        approve(agent, [command for command in commands if approvals.needs_approval(agent.ctx.spec, command)])
    else:  # the verdict runs them, maybe several times, so one answer stands for all of those
        cited = dict.fromkeys(map(approvals.as_evidence, commands))
        spec, decisions = agent.ctx.spec, agent.state.permissions.approvals
        approve(agent, [one for one in cited if approvals.decision(spec, decisions, one) is None], cited=True)


def approve(agent: Agent, commands: list[str], cited: bool = False) -> None:
    """Asks one question about all of a call's commands, and raises unless the answer is a plain yes."""
    if not commands:
        return
    shown = "\n\n".join(commands)
    if agent.id != ev.MAIN or len(shown) > MAX_COMMAND:
        agent.add(ev.PolicyDecision("command", cut(shown, MAX_COMMAND), allowed=False, attempt=True))
        raise ToolError(
            "This command needs the user's approval, which only the main agent can ask for, for a short one."
        )
    question = f"{MAY_CITE if cited else MAY_RUN}\n\n{shown}"
    answer = answer_to(agent, ev.QuestionAsked(agent.call, question, ("Allow", "Refuse"), about="command"))
    allowed = is_yes(answer)
    for command in commands:
        digest = approvals.digest(command) if cited else ""
        attempt = not allowed and command == commands[0]
        agent.add(ev.PolicyDecision("command", command, allowed, by_user=True, attempt=attempt, digest=digest))
    if not allowed:
        advice = "Cite other evidence, or that claim stays unchecked. " if cited else ""
        raise ToolError(f"This command needs the user's approval, and did not run. {advice}They said: {answer}")


def restore_protected(agent: Agent) -> str:
    """A command can write anywhere in the workspace, so what it did to protected paths is undone."""
    ctx = agent.ctx
    if not ctx.options.protected:
        return ""
    changes = ctx.store.changes(ctx.workspace.base, ctx.workspace.checkpoint())
    if not (paths := [change.path for change in changes if matches(ctx.options.protected, change.path)]):
        return ""
    sandbox = ctx.workspace.sandbox
    sandbox.run(["bash", "-c", RESTORE, sandbox.workspace, *paths], timeout=RESTORE_S)
    ctx.workspace.touched, named = True, cut(readable(", ".join(paths)), 500)
    agent.add(ev.PolicyDecision("protected", named, allowed=False, attempt=True))
    return f"[These paths are protected, and were put back: {named}]"


def note_hosts(agent: Agent, command: str = "") -> str:
    """Records what the proxy did since the last look. The user is asked about each refused host, once."""
    ctx, state = agent.ctx, agent.state
    if new := ctx.sandboxes.network.used - state.permissions.hosts_used:
        ctx.log.add(ev.HostsReached(tuple(sorted(new))))
    refused = ctx.sandboxes.network.take_refused()
    for number, host in enumerate(refused):
        # A program that contacts the same host each time it runs does not count as the agent trying again.
        if host not in state.permissions.hosts_refused or host.partition(":")[0] in command:
            ctx.log.add(ev.PolicyDecision("host", host, allowed=False, attempt=bool(command) and not number))
        asked = {question.host for question in state.dialogue.questions.values() if question.host}
        if host not in asked and len(asked) < MAX_HOST_QUESTIONS:
            question = f"The sandbox refused to connect to {host}. Allow it?"
            ctx.log.add(
                ev.QuestionAsked(f"host-{len(asked) + 1}", question, HOST_OPTIONS, "No", about="host", host=host)
            )
    if not refused:
        return ""
    return (
        f"[The sandbox refused to connect to {cut(', '.join(refused), 300)}: the project does not allow it. "
        "The user is asked, and you will be told if they allow it. Go on without it.]"
    )


def limit_refused_attempts(agent: Agent) -> None:
    """Alerts the user when the agent keeps trying what is refused, and later suspends the run to ask them."""
    state = agent.state
    attempts, since = state.permissions.attempts, state.usage.totals.last_inbox_id
    if len(attempts) >= ALERT_AT and (key := f"walls {since}") not in state.dialogue.alerts:
        text = f"The sandbox or your rules have refused the agent {len(attempts)} times."
        agent.add(ev.Alert("walls", text, "\n".join(attempts), key))
        agent.tell("Stop trying what was refused. Do what can be done without it, or `finish` as `blocked`.")
    elif len(attempts) >= SUSPEND_AT:
        tried = cut(", ".join(dict.fromkeys(attempts)), 600)
        question = f"The agent keeps trying what is refused: {tried}. What should it do?"
        pose(
            agent, ev.QuestionAsked(f"walls-{since}", question, ("Go on without it", "Wrap up and stop"), about="walls")
        )
        raise Suspend(ev.RunSuspended("waiting", "It keeps trying what is refused."))
