from typing import Any

import msgspec
from django.core.management import CommandError, CommandParser

from agentdesk.harness.errors import UserError
from agentdesk.harness.sandbox.network import Rule
from agentdesk.harness.spec.options import read_options
from agentdesk.harness.text import printable
from agentdesk.harness.trial.result import REPAIR_USD, TrialResult
from runs import actions
from runs.actions import preferences, projects
from runs.management import base
from runs.management.detecting import described, detect
from runs.models import Project, Trial


class Command(base.Command):
    help = "Show, change or remove a project, or find its setup and checks."
    has_json = True
    works_on_runs = True

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--repo", required=True, help="a path or a git URL")
        add(
            "--detect",
            action="store_true",
            help=f"find setup and checks, try them, and save them if they work; a repair costs up to ${REPAIR_USD:.2f}",
        )
        add("--setup", metavar="CMD", help="set the setup; '' for none")
        add("--check", action="append", metavar="CMD", help="replace the checks, one for each use; '' for none")
        add("--path", help="set the PATH of its commands")
        add("--name", help="rename it")
        add("--option", action="append", default=[], metavar="'KEY: VALUE'", help="set a default; 'KEY:' unsets it")
        add("--host", action="append", help="replace the allowed hosts, one for each use; '' for none")
        add("--at-once", metavar="N", help="set how many of its runs may be running")
        add("--remove", action="store_true", help="remove it and its runs, but nothing in your repo")

    def handle(self, *_: Any, **options: Any) -> None:
        if options["remove"]:
            return self.remove(options)
        project = actions.find_project(options["repo"])
        change(project, options)
        setup, checks = options["setup"], options["check"] and given(options["check"])
        if options["detect"]:
            trial = detect(self, project, setup, checks)
            self.show(project, trial.result, trial.usd)
            if not trial.result.works:
                raise CommandError("Nothing was saved. Set the commands with --setup and --check.", returncode=1)
            return None
        project.set_setup(project.setup if setup is None else setup)
        project.checks = project.checks if checks is None else checks
        project.save(update_fields=["options", "checks"])
        last = Trial.objects.filter(project=project).first()
        saved = TrialResult(project.setup, tuple(project.checks))
        is_tried = last and (last.result.setup, last.result.checks) == (saved.setup, saved.checks)
        return self.show(project, last.result if last and is_tried else saved)

    def show(self, project: Project, result: TrialResult, usd: float = 0) -> None:
        value = {
            "setup": result.setup,
            "checks": result.checks,
            "tests": msgspec.structs.asdict(result.tests),
            "problem": result.problem or None,
            "notes": result.notes,
            "usd": usd,
            "name": project.name,
            "path": project.path,
            "hosts": project.hosts,
            "options": project.options,
        }
        lines = [project.name, f"PATH: {project.path}", *described(result, usd)]
        self.print_result(value, "\n".join(map(printable, lines)))

    def remove(self, options: dict[str, Any]) -> None:
        if options["detect"] or options["setup"] is not None or options["check"]:
            raise UserError("--remove cannot go with a change to the project.")
        if not (project := projects.existing(options["repo"])):
            raise UserError("That repo is not a project.")
        projects.remove_project(project)
        self.print_result({"removed": project.name}, printable(f"Removed {project.name}. Your repo is as it was."))


def given(values: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, values))))


def change(project: Project, options: dict[str, Any]) -> None:
    """Saves everything but setup and checks, or nothing if any of it is bad."""
    changes: dict[str, Any] = {}
    if options["path"] is not None:
        changes |= {"path": projects.checked_path(options["path"]), "path_is_edited": True}
    if options["name"] is not None:
        if not 0 < len(name := options["name"].strip()) <= 200:
            raise UserError("A name has 1 to 200 characters.")
        changes["name"] = name
    if options["at_once"] is not None:
        changes["at_once"] = preferences.at_once(options["at_once"])
    if options["host"]:
        changes["hosts"] = given(options["host"])
        for host in changes["hosts"]:
            Rule.parse(host)
    if options["option"]:
        new = read_options("\n".join(options["option"]))
        unset = {line.strip().removesuffix(":") for line in options["option"]}
        changes["options"] = {key: value for key, value in (project.options | new).items() if key not in unset}
    for field, value in changes.items():
        setattr(project, field, value)
    project.save(update_fields=list(changes))
