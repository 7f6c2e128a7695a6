"""Makes an archive of what a user of the installed agentdesk would have stored. README.md says when to run it."""

import hashlib
import json
import shutil
import sqlite3
import sys
import tarfile
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from released.archive import MADE_IN, SECRET, signed_in
from support.app import App, until
from support.referee import Fault, Referee, call, calls, say
from support.repos import commit, git, make_repo

REPO = MADE_IN / "shop"
FILES = {
    "answer.txt": "41\n",
    "check.sh": "grep -qx 42 answer.txt\n",
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": (
        "import unittest\n\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n\n"
        "    def test_zero(self):\n        self.assertEqual(add(2, 0), 2)\n"
    ),
    "LICENSE": "Made up.\n",
    ".gitignore": "__pycache__/\n",
}
BLOB = hashlib.sha1(f"blob {len(SECRET)}\0{SECRET}".encode()).hexdigest()  # so that the spec does not hold the secret
CHECK, UNITTEST = "`sh check.sh`", "`python3 -m unittest`"
HAS_SECRET = f"`test $(printf %s $PAY_KEY | git hash-object --stdin) = {BLOB}`"
FIX = call("edit_file", path="answer.txt", old_str="41", new_str="42")
FIX_CALC = call("edit_file", path="calc.py", old_str="a - b", new_str="a + b")


def spec(title, *done, **options):
    front = "".join(f"{key}: {value}\n" for key, value in options.items())
    return f"---\n{front}---\n# {title}\n\n## Done means\n\n" + "".join(f"- {item}\n" for item in done or [CHECK])


def done(**more):
    return call("finish", **{"outcome": "done", "summary": "Fixed it.", **more})


def bash(command):
    return call("bash", command=command)


def new_file(name):
    return call("create_file", path=name, content=f"{name}\n")


class Maker:
    def __init__(self):
        self.app = App(MADE_IN)
        self.app.env["PATH"] = "/usr/local/bin:/usr/bin:/bin"  # it is stored with the project
        self.names = {}

    def cli(self, *args, **options):
        ran = self.app.cli(*args, **options)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def count(self, rows):
        with closing(sqlite3.connect(self.app.home / "private/agentdesk.sqlite3")) as database:
            return database.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]

    @contextmanager
    def model(self, steps, **options):
        with Referee((step for step in steps), **options) as api:
            self.app.env["ANTHROPIC_BASE_URL"] = api.url
            yield api
        assert not api.refusals

    def run(self, name, status, text, *steps, **options):
        with self.model(steps, **options):
            run = self.app.json("run", "-", "--repo", REPO, input=text)
        assert run["status"] == status, run
        self.names[name] = run["id"]
        return run["id"]

    def queue(self, name, text, *options):
        self.names[name] = self.app.json("queue", "-", "--repo", REPO, *options, input=text)["id"]
        return self.names[name]

    def killed_run(self, name, text, last_event, *steps):
        """The run's process is killed once it has stored an event that matches the SQL condition."""
        number = self.names[name] = self.count("runs_run") + 1
        (self.app.folder / "task.md").write_text(text)
        with self.model(steps), self.app.start("run", "task.md", "--repo", REPO) as running:
            until(lambda: self.count(f"runs_event WHERE run_id = {number} AND {last_event}"), lambda: running.output)
            running.process.kill()
        return number


def verified_runs(maker):
    def reader(role, seen):
        is_first = role == "subagent" and len(seen.body["messages"]) == 1
        return call("read_file", path="calc.py") if is_first else say("Nothing to add.")

    test = "test_calc.Add.test_add"
    maker.run(
        "accepted",
        "verified",
        spec("Make add add", UNITTEST, "Two and three make five.", setup="echo ready", protected="LICENSE"),
        call("todo", items=[{"text": "Fix add", "status": "in_progress"}]).but(text="I will look first."),
        call("delegate", task="What does calc.py hold?"),
        call("ask", question="Only whole numbers?", options=["Yes", "No"], assumption="Yes"),
        calls(call("notes", append="The tests use unittest."), bash("echo mine > LICENSE")),
        Fault(529, "overloaded_error", "Overloaded", retry_after=0.1),
        done(),
        FIX_CALC,
        done(claims=[{"text": "It subtracts.", "tests": ["test_calc.Add.test_missing"]}]),
        done(claims=[{"text": "It adds.", "tests": [test], "requirement": "R1"}], followups=["Add subtract."]),
        aside=reader,
    )
    maker.run("verified", "verified", spec("Fix the answer"), FIX, new_file("verified.txt"), done())
    maker.run("accepting", "verified", spec("Fix it slowly", "`sleep 1; sh check.sh`"), FIX, new_file("a.txt"), done())

    noise = [bash(f"seq {n}0000 {n}1500") for n in range(1, 7)]
    maker.run("compacted", "verified", spec("Read a lot"), *noise, FIX, done(), window=12_000)
    maker.run("planned", "verified", spec("Plan first", shape="plan"), FIX, done(), aside=lambda *_: say("Edit it."))

    def team(role, seen):
        is_first = len(seen.body["messages"]) == 1
        if role == "planner":
            claims = [{"text": "It is there.", "command": "test -e one.txt", "requirement": "R1"}]
            tasks = [{"requirement": "R1", "task": "Fix the answer, and make one.txt."}]
            return call("assign", tasks=tasks) if is_first else done(claims=claims)
        return calls(FIX, new_file("one.txt")) if role == "editor" and is_first else say("Done.")

    maker.run("orchestrated", "verified", spec("Share it", CHECK, "One is there.", shape="orchestrator"), aside=team)


def unfinished_runs(maker):
    maker.run(
        "needs_review",
        "needs_review",
        spec("Change a test", UNITTEST),
        call("edit_file", path="test_calc.py", old_str="add(2, 3), 5", new_str="add(2, 3), -1"),
        *[done(test_changes=[{"test": "test_calc.Add.test_add", "why": "It subtracts."}])] * 4,
    )
    give_up = call("finish", outcome="blocked", summary="The answer is not known.")
    maker.run("blocked", "blocked", spec("Give up"), new_file("draft.txt"), give_up)
    maker.run("discarded", "blocked", spec("Go the wrong way"), new_file("wrong.txt"), give_up)
    maker.run("stuck", "stuck", spec("Go in circles"), *[bash("cat missing.txt")] * 30)
    maker.run("out_of_budget", "out_of_budget", spec("Run out", max_turns=2), bash("ls"), bash("pwd"), bash("true"))
    maker.run("failed", "failed", spec("Fail to set up", setup="echo no compiler; exit 3"))
    maker.cli("cancel", maker.queue("cancelled", spec("Never mind")))
    maker.run("rewound", "blocked", spec("Go back"), new_file("kept.txt"), done(), new_file("undone.txt"), give_up)


def work_in_the_dashboard(maker):
    app, rewound, reviewed = maker.app, maker.names["rewound"], maker.names["needs_review"]
    first = app.json("checkpoints", rewound)[-1]["commit"]
    maker.cli("reply", rewound, "Go back, and fix the answer.", "--from", first, "--usd", 1)
    with maker.model([FIX, done()]), app.serve() as server, signed_in(server) as browser:
        app.wait_for(rewound, "verified")
        browser.get(f"/runs/{reviewed}/diff")
        token = next(value for name, value in browser.cookies.items() if name.endswith("csrf"))
        tip = git(REPO, "rev-parse", app.json("show", reviewed)["branch"])
        comment = {"commit": tip, "file": 0, "line": 8, "text": "Why minus one?"}
        browser.post(f"/runs/{reviewed}/comments", data=comment, headers={"X-CSRFToken": token}).raise_for_status()


def open_runs(maker):
    maker.run(
        "waiting",
        "waiting",
        spec("Ask first", CHECK, HAS_SECRET, env="PAY_KEY"),
        calls(new_file("before.txt"), bash("echo $PAY_KEY")),
        call("ask", question="Which number?", options=["42", "43"]),
    )
    busy = Fault(429, "rate_limit_error", "Slow down", retry_after=600)
    maker.killed_run("paused", spec("Wait for the provider"), "kind = 'parked'", bash("ls"), *[busy] * 20)
    sleeping = "kind = 'replied' AND data LIKE '%sleep 5%'"
    running = maker.killed_run("running", spec("Lose the worker"), sleeping, new_file("before.txt"), bash("sleep 5"))
    maker.cli("reply", running, "Keep it short.")
    maker.queue("queued", spec("Start later"))
    maker.cli("repeat", "-", "--repo", REPO, "--cron", "0 2 29 2 *", input=spec("Every leap day"))


def decisions(maker):
    maker.cli("discard", maker.names["discarded"])
    maker.cli("accept", maker.names["accepted"])
    commit(REPO, {"README.md": "A shop.\n"})
    with maker.app.start("accept", maker.names["accepting"]) as accepting:
        until(lambda: maker.count("runs_decision WHERE stage = 'pending'"))
        accepting.process.kill()


def event_schemas():
    from agentdesk.harness.events import KINDS

    kinds, types = msgspec.json.schema_components(KINDS.values(), ref_template="{name}")
    return {"kinds": dict(zip(KINDS, kinds, strict=True)), "types": types}


def pack(maker, target):
    printed = {
        name: {
            "show": maker.app.json("show", number),
            "logs": [json.loads(line) for line in maker.cli("logs", number, "--json").splitlines()],
        }
        for name, number in maker.names.items()
    }
    record = {"runs": printed, "schedules": maker.app.json("repeat"), "events": event_schemas()}
    (MADE_IN / "printed.json").write_text(json.dumps(record))
    maker.cli("backup", MADE_IN / "backup.tar.gz")
    shutil.rmtree(maker.app.home / "logs")  # they name the installation's own folder

    def anonymous(member):
        if member.name.endswith("scratch/passwd"):  # it names your account, and each sandbox writes it anew
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(target, "w:xz") as archive:
        for name in ("data", "shop", "backup.tar.gz", "printed.json"):
            archive.add(MADE_IN / name, name, filter=anonymous)


if __name__ == "__main__":
    MADE_IN.mkdir()
    make_repo(REPO, FILES)
    maker = Maker()
    maker.cli("secret", "PAY_KEY", "--repo", REPO, input=SECRET)
    maker.cli("settings", "--time-zone", "UTC")
    for step in (verified_runs, unfinished_runs, work_in_the_dashboard, open_runs, decisions):
        step(maker)
    pack(maker, Path(sys.argv[1]))
    shutil.rmtree(MADE_IN)
