from typing import Any

from django.core.management import CommandParser

from agentdesk.harness.errors import UserError
from runs import actions
from runs.management.base import find_run, read_spec_file
from runs.models import Run
from runs.projects import provider
from runs.report import report
from runs.report.markdown import as_markdown

from . import run


class Command(run.Command):
    help = "Give the verdict on a branch that anyone made. Exits 0 if it is verified."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("branch", help="a branch, a tag, a commit or HEAD")
        parser.add_argument("spec", nargs="?", help="a Markdown file, or -; by default the branch's commit messages")
        parser.add_argument("--repo", required=True, help="a path or a git URL")
        parser.add_argument("--base", default="", metavar="REF", help="what the branch is meant to be merged into")
        parser.add_argument("--no-review", action="store_true", help="ask no model, and so need no key")
        parser.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request or a CI job")

    def create_run(self, options: dict[str, Any]) -> Run:
        self.as_markdown: bool = options["markdown"]
        if self.as_markdown and self.as_json:
            raise UserError("Give either --json or --markdown.")
        if not (options["no_review"] or provider.is_ready()):
            raise UserError("The review needs an API key. Set ANTHROPIC_API_KEY, or go without it: --no-review.")
        text = read_spec_file(options["spec"]) if options["spec"] else ""
        project = actions.find_project(options["repo"])
        if options["spec"]:
            project.read_spec(text)  # An empty file is an error, and not a wish for the commit messages.
        return actions.create_verification(project, options["branch"], text, options["base"], not options["no_review"])

    def print_run(self, number: int, text: str = "") -> None:
        super().print_run(number, as_markdown(report(find_run(number))) if self.as_markdown else text)
