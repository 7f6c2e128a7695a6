"""What happens when an agent says that it has finished: gate, proof, claims, review."""

from contextlib import closing

from msgspec.structs import replace

from agentdesk.harness import events as ev
from agentdesk.harness.agent import Agent, budget, gateway, permissions
from agentdesk.harness.agent.tool import Result
from agentdesk.harness.events.evidence import Finding

from . import checks
from . import findings as doubts
from .case import Case
from .changed_tests import changed_tests, movement
from .claims import rule_on
from .coverage import trace
from .feedback import describe, describe_red, names
from .gate import gated, run_gate
from .review import review

MAX_CHANGED_TESTS = 200  # that are kept for the report
FRESH = "On a fresh checkout of your work, without ignored files or anything that you installed by hand:"


def verify(agent: Agent, finish: ev.Finished) -> None:
    ctx = agent.ctx
    if not finish.claims and (finish.outcome == "blocked" or not finish.call):  # silence takes no claim back
        finish = replace(finish, claims=ctx.state.verification.claims)
    commit = ctx.workspace.checkpoint()
    ctx.log.save()
    with closing(Case(ctx, finish, commit)) as case:
        stopped = give_up(agent, case) if finish.outcome == "blocked" else judge(agent, case)
    permissions.note_hosts(agent)  # that the checks used
    if stopped:
        gateway.end(agent, finish, replace(stopped, summary=finish.summary, commit=commit))


def give_up(agent: Agent, case: Case) -> ev.Stopped:
    agent.add(gather(case, green=False))
    if budget.had_last_turn(agent):
        return budget.out_of_budget(agent)
    return ev.Stopped("blocked", "The agent says that it cannot go on.")


def judge(agent: Agent, case: Case) -> ev.Stopped | None:
    """None if it went back to the agent."""
    may_go_back = bool(case.finish.call) and not budget.had_last_turn(agent)
    another_gate = may_go_back and agent.role.may_retry(agent)
    gate = check(agent, case, shortcuts=another_gate)
    if not gate.green:
        if not another_gate:
            return stay_red(agent, case, gate)
        send_back(agent, case, f"the checks fail.\n\n{gate.text}")
        return None
    flaky = tuple(dict.fromkeys([*gate.flaky, *case.proof.result.flaky]))
    judged = gather(case, green=True, flaky=flaky)
    findings = doubts.find(case, judged, flaky)
    case.close()
    if case.work.changes and not (may_go_back and mendable(agent, findings, judged)):
        findings += review(agent, case, judged)
    if may_go_back and (advice := mendable(agent, findings, judged)):
        agent.add(ev.FinishRejected(tuple(advice)))
        lines = "\n".join(f"- {text}" for text in dict.fromkeys(advice.values()))
        send_back(agent, case, f"mend these, or finish again and the user will see them.\n{lines}")
        return None
    agent.add(replace(judged, changed_tests=judged.changed_tests[:MAX_CHANGED_TESTS]))
    if reason := doubts.reason(findings):
        return ev.Stopped("needs_review", reason, findings=tuple(findings))
    return ev.Stopped("verified", why_verified(judged), findings=tuple(findings))


def check(agent: Agent, case: Case, shortcuts: bool) -> ev.ChecksRan:
    """In the workspace, and then on a fresh checkout."""
    ctx, proved = agent.ctx, agent.state.verification.clean_checks.get("proof")
    gate = None if proved and proved.green and proved.commit == case.commit else run_gate(ctx, shortcuts)
    if not gate or gate.green:
        proof = case.proof.result
        if not proof.green:
            problems = describe(ctx, proof.checks[0]) if proof.setup_failed else describe_red(ctx, proof.checks)
            gate = gated(f"{FRESH}\n{problems}", proof.checks)
        gate = gate or gated("", proof.checks, proof.flaky)
    agent.add(gate)
    return gate


def gather(case: Case, green: bool, flaky: tuple[str, ...] = ()) -> ev.EvidenceChecked:
    """Unfinished work is looked into only as far as its claims need."""
    rulings = [rule_on(case, claim) for claim in case.finish.claims]
    proved = green or "result" in vars(case.proof)
    case.proof.close()
    changed = changed_tests(case) if green else []
    case.close()
    rulings, traces = trace(case, rulings)
    return ev.EvidenceChecked(
        claims=tuple(rulings),
        requirements=tuple(traces),
        changed_tests=tuple(sorted(changed, key=lambda test: (test.allowed, bool(test.why)))),
        tests=movement(case, case.proof.tests, flaky) if proved else None,
        notes=doubts.notes(case, case.proof.result.checks) if proved else (),
        followups=tuple(filter(str.strip, case.finish.followups)),
    )


def stay_red(agent: Agent, case: Case, gate: ev.ChecksRan) -> ev.Stopped:
    agent.add(gather(case, green=False))
    failing = [test.name for check in gate.checks for test in checks.unexcused(agent.ctx, check)]
    failing = failing or [f"`{check.command}`" for check in gate.checks if check.exit_code]
    where = " on a fresh checkout" * gate.text.startswith(FRESH)
    finding = Finding("checks", f"The checks still fail{where}: {names(failing, doubts.MAX_NAMED)}.")
    stopped = budget.out_of_budget(agent) if budget.had_last_turn(agent) else ev.Stopped("stuck", finding.text)
    return replace(stopped, findings=(finding,))


def mendable(agent: Agent, findings: list[Finding], judged: ev.EvidenceChecked) -> dict[Finding, str]:
    """Each kind goes back once."""
    fresh = (finding for finding in findings if finding.kind not in agent.state.verification.sent_back)
    return {finding: text for finding in fresh if (text := doubts.advice(finding, judged))}


def send_back(agent: Agent, case: Case, why: str) -> None:
    with agent.log.lock:
        gateway.answer(
            agent, agent.conversation.open_calls[case.finish.call], Result(f"Not finished: {why}", error=True)
        )
        agent.add(ev.ToolCallsDone())


def why_verified(judged: ev.EvidenceChecked) -> str:
    tests, shown = judged.tests, len(judged.requirements)
    what = f"The checks pass on a fresh checkout{f' ({tests.after.passed:,} passed)' if tests else ''}"
    if shown:
        which = {1: "the requirement is", 2: "both requirements are"}.get(shown, f"all {shown} requirements are")
        return f"{what}, and {which} shown."
    return f"{what}."
