"""What an agent would otherwise guess, or spend turns to learn: the date, its budget, its tools and its hosts."""

import re
from datetime import date

from agentdesk.harness.agent import Agent
from agentdesk.harness.sandbox import Sandbox
from agentdesk.harness.verify.naming import names

# Each tool is asked for its version if its name, or one of these, is in the project's commands or top folder.
TOOLS = {
    "python3": r"python|py|pytest|pip|pyproject|requirements",
    "uv": "uv",
    "node": r"package\.json",
    "npm": "package-lock",
    "pnpm": "pnpm",
    "yarn": "yarn",
    "go": "go",
    "cargo": "Cargo",
    "ruby": "Gemfile",
    "java": "pom|gradle",
    "php": "composer",
}
OFFLINE = "COREPACK_ENABLE_NETWORK=0 GOPROXY=off RUSTUP_AUTO_INSTALL=0"  # Asking for a version may start a download.
VERSIONS_S = 5
VERSION = re.compile(r"^(\w+): .*?(\d+\.\d+(?:\.\d+)?)", re.MULTILINE)


def describe_environment(agent: Agent) -> str:
    budget, usage = agent.budget, agent.state.usage
    left = f"${max(budget.usd_left, 0):.2f}, {max(budget.working_seconds, 0) / 60:.0f} minutes"
    versions = tool_versions(agent.workspace.sandbox, " ".join([agent.options.setup, *agent.ctx.spec.checks]))
    lines = [
        f"Today is {date.today()}.",
        f"The run has {left} and {usage.limits.turns - usage.totals.turns} turns left.",
        versions and f"Tools: {versions}.",
        f"Allowed hosts: {names(agent.ctx.sandboxes.network.allowed) or 'none'}.",
    ]
    return "\n".join(filter(None, lines))


def tool_versions(sandbox: Sandbox, commands: str) -> str:
    clues = " ".join([commands, *sandbox.listdir(".")])
    tools = [tool for tool, signs in TOOLS.items() if re.search(rf"\b(?:{tool}|{signs})\b", clues)]
    if not tools:
        return ""
    asks = (
        f"v=$({tool} {'version' if tool == 'go' else '--version'} 2>/dev/null) && echo {tool}: $v" for tool in tools
    )
    script = f"export {OFFLINE}; set -f; {' & '.join(asks)} & wait"
    found = dict(VERSION.findall(sandbox.run(["sh", "-c", script], timeout=VERSIONS_S).output))
    return ", ".join(f"{tool} {found[tool]}" for tool in tools if tool in found)
