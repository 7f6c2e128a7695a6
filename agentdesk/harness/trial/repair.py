"""A short agent run that repairs a setup and its checks. Only commands that the harness has proven come out of it."""

import dataclasses
import re
from typing import Annotated

from msgspec.structs import replace

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent, Role
from agentdesk.harness.agent.subagents import through_restarts
from agentdesk.harness.agent.tool import ToolError, about, tool
from agentdesk.harness.errors import UserError
from agentdesk.harness.loop import drive
from agentdesk.harness.prompts import prompt
from agentdesk.harness.roles import READING, hand_back, named
from agentdesk.harness.run import run_subagent
from agentdesk.harness.secrets.values import Secrets
from agentdesk.harness.session import checking
from agentdesk.harness.session.cancellation import Suspend
from agentdesk.harness.session.config import RunConfig
from agentdesk.harness.session.run_context import RunContext
from agentdesk.harness.session.setup import prepare
from agentdesk.harness.text import clean, cut, plural
from agentdesk.harness.tools.bash import bash
from agentdesk.harness.verify.test_changes.names import CODE

from .attempts import Attempts, counted
from .result import REPAIR_USD, TrialResult

MAX_TURNS, MAX_MINUTES, MAX_REPLY_TOKENS = 25, 30, 4000
README_CHARACTERS, NAMES_CHARACTERS = 6000, 1500
STEP_S = 120
# Prints the hosts that the package managers download from. It reads none of the repo's files, and uses no network.
PACKAGE_HOSTS = """cd "$(mktemp -d)" || exit
python3 -m venv v && v/bin/python -c 'from pip._internal.models.index import PyPI
print(PyPI.url, "https://" + PyPI.file_storage_domain)'
npm config get registry --no-update-notifier; go env GOPROXY
"""
EMPTY_THE_CODE = 'git ls-files -z -- "$@" | while IFS= read -rd "" file; do : > "$file"; done'


def repair(attempts: Attempts, failed: TrialResult) -> TrialResult:
    """Returns commands that work, or else `failed` with a note on why the agent found none."""
    config, proven, charged = confined(attempts.config), list[TrialResult](), 0.0

    @tool()
    def propose_setup(
        agent: Agent,
        setup: Annotated[str, about("one shell command, or empty")],
        checks: Annotated[tuple[str, ...], about("shell commands, the tests first")],
    ) -> ev.Stopped:
        """Have the commands run on a clean checkout. If they work you are done; otherwise you get the error."""
        result = prove(attempts, config, setup.strip(), tuple(dict.fromkeys(filter(str.strip, checks))), failed)
        if not result.works:
            attempts.say(result.problem)
            raise ToolError(f"{result.problem}\n{result.output}")
        proven.append(result)
        return ev.Stopped("verified", result.summary)

    def observe(event: ev.Event) -> None:
        nonlocal charged
        if (spent := ctx.state.usage.totals.usd) > charged:
            attempts.charge(spent - charged)
            charged = spent
        if isinstance(event, ev.ToolCall):
            attempts.say(f"Agent: {event.name} {event.title}".strip())

    tools = named(bash, *READING, propose_setup)
    role = Role("setup", prompt("setup"), tools, lambda agent, _: briefing(agent.ctx, failed), hand_back)
    with attempts.context(dataclasses.replace(config, folder=config.folder / "repair"), observe) as ctx:
        why = work(attempts, Agent(ctx, role, run_subagent))
    if not proven:
        return replace(failed, notes=(*failed.notes, f"The agent did not repair them. {why}".strip()))
    notes = ["An agent wrote these commands, and they were then proven on a clean checkout."]
    if (fewer := failed.tests.passed + failed.tests.failed - proven[0].tests.passed) > 0:
        notes.append(f"They leave out {plural(fewer, 'test')} that the commands from the repo's files ran.")
    return replace(proven[0], notes=(*failed.notes, *notes))


def confined(config: RunConfig) -> RunConfig:
    """Takes away the project's secrets, services and hosts, for the agent and for the commands that it writes."""
    options = replace(
        config.spec.options,
        setup="",
        sandbox="on",
        env=(),
        files=(),
        services=(),
        network=(),
        max_usd=REPAIR_USD,
        max_turns=MAX_TURNS,
        max_minutes=MAX_MINUTES,
        max_output_tokens=MAX_REPLY_TOKENS,
        effort="low",
    )
    spec, secrets = replace(config.spec, options=options, checks=()), Secrets(mask=config.secrets.mask)
    return dataclasses.replace(config, spec=spec, secrets=secrets, hosts=(), trusted_base=False)


def work(attempts: Attempts, agent: Agent) -> str:
    """Runs the agent's loop, and returns why it stopped."""
    ctx = agent.ctx

    def prepare_and_drive() -> ev.Stopped:
        prepare(ctx.workspace)
        if not agent.conversation.opened:
            printed = ctx.workspace.sandbox.run(PACKAGE_HOSTS, timeout=STEP_S).output
            attempts.setup_hosts.update(re.findall(r"(?<!\S)https://([a-z][\w.-]+)(?=[/,\s])", printed))
            for host in attempts.setup_hosts:
                ctx.sandboxes.network.grant(host)
        return drive(agent)

    try:
        stopped = through_restarts(ctx.log, prepare_and_drive)
    except Suspend as suspend:
        return suspend.event.reason
    except UserError as problem:
        return ctx.config.secrets.mask.text(str(problem), printed=True)
    finally:
        ctx.log.save()
    return stopped.reason or (stopped.summary and f"It said: {cut(clean(stopped.summary), 1000)}")


def briefing(ctx: RunContext, failed: TrialResult) -> str:
    def shown(command: str, limit: int) -> str:
        return ctx.workspace.sandbox.run(command, timeout=STEP_S, limit=limit).output

    parts = {
        "files": shown("ls -Ap . .github/workflows 2>/dev/null", NAMES_CHARACTERS),
        "readme": shown("cat [Rr][Ee][Aa][Dd][Mm][Ee]* 2>/dev/null", README_CHARACTERS),
        "setup_tried": failed.setup,
        "checks_tried": "\n".join(failed.checks),
        "error": "\n".join([failed.problem, *failed.notes, failed.output]),
    }
    return "\n\n".join(f"<{tag}>\n{text.strip()}\n</{tag}>" for tag, text in parts.items())


def prove(attempts: Attempts, config: RunConfig, setup: str, checks: tuple[str, ...], old: TrialResult) -> TrialResult:
    with attempts.attempt(config, setup, checks) as (result, ctx):
        if result.problem:
            return result
        return replace(result, problem=objection(ctx, result, old))


def objection(ctx: RunContext, result: TrialResult, old: TrialResult) -> str:
    """Returns why commands that pass are still no test of the repo. It ruins the checkout."""
    sandbox, checker, passed = ctx.workspace.sandbox, checking.checker(ctx.workspace), result.tests.passed
    code = [f"*{suffix}" for suffix in CODE]
    if not passed:
        return "These checks run no test that a known test runner reports."
    if passed < old.tests.passed:
        return f"These checks pass only {plural(passed, 'test')}, where the first ones passed {old.tests.passed:,}."
    diff = sandbox.run(["git", "diff", "--numstat", "--ignore-cr-at-eol", "HEAD", "--", *code], timeout=STEP_S)
    if changed := re.findall(r"(?m)^(?!0\t0\t)\d+\t\d+\t(.+)", diff.output):
        return f"The commands may not change the repo's code, but they changed {cut(', '.join(changed), 500)}."
    sandbox.run(["bash", "-c", EMPTY_THE_CODE, "empty", *code], timeout=STEP_S)
    again = [checker.run(sandbox, check.command, checker.timeout(check)) for check in checker.baseline.checks]
    if counted(again).passed >= passed:
        return "These tests pass even when the repo's code is emptied, so they do not test it."
    return ""
