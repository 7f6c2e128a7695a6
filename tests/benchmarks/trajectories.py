"""Prints what the monitor does on recorded runs: python tests/benchmarks/trajectories.py RUNS.jsonl

A line is {"task", "solved", "steps": [{"kind": "shell" | "read" | "edit", "call", "result", "changed_a_file"}]},
where call and result are hashes. Exit codes and paths are not recorded, so each run is read twice: with every
command succeeding, and with every command failing and every edit in one file.
"""

import argparse
import json
from pathlib import Path

from agentdesk.harness import events as ev
from agentdesk.harness.events.usage import Usage
from agentdesk.harness.monitor import Monitor

TOOLS = {"shell": "bash", "read": "read_file", "edit": "edit_file"}


def events(step, failing):
    name, call, changed = TOOLS[step["kind"]], step["call"], step["changed_a_file"]
    arguments = {"command": call} if name == "bash" else {"path": "file" if name == "edit_file" else call}
    yield ev.ModelResponse(
        "main", "", [{"type": "tool_use", "id": "1", "name": name, "input": arguments}], "", Usage(), 0
    )
    edits = (ev.Edit("file", "", call + step["result"]),) if changed else ()
    error, exit_code = name == "edit_file" and not changed, int(failing and name == "bash")
    yield ev.ToolResult("1", name, call, f"<h{step['result']}>", error, exit_code=exit_code, edits=edits)


def follow(steps, failing):
    """Returns the steps at which the monitor alerts, and the step at which it stops the run."""
    monitor, alerts = Monitor(), []
    for number, step in enumerate(steps, 1):
        for event in events(step, failing):
            monitor.apply(event)
        for signal in monitor.signals():
            if signal.stop:
                return alerts, number
            monitor.apply(ev.Alert(signal.topic, signal.text, signal.evidence, signal.key))
            alerts.append(number)
    return alerts, None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path)
    try:
        runs = [json.loads(line) for line in parser.parse_args().runs.read_text().splitlines() if line.strip()]
    except (OSError, ValueError) as error:
        parser.error(f"cannot read the runs: {error}")
    for failing in (False, True):
        print("Every command fails, and every edit is in one file" if failing else "Every command succeeds")
        results = [(run, *follow(run["steps"], failing)) for run in runs]
        for run, alerts, stop in results:
            did = (f"alerts at {alerts}" if alerts else "quiet") + (f", stops at {stop}" if stop else "")
            print(f"  {run['task']:36} {'solved' if run['solved'] else 'unsolved':9}{len(run['steps']):4} steps  {did}")
        for solved in (True, False):
            group = [(bool(alerts), bool(stop)) for run, alerts, stop in results if run["solved"] == solved]
            alerted, stopped = sum(alert for alert, _ in group), sum(stop for _, stop in group)
            print(f"  {len(group)} {'solved' if solved else 'unsolved'}: {alerted} alerted, {stopped} stopped")


if __name__ == "__main__":
    main()
