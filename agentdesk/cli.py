"""The `agentdesk` program: Django's command line, under this project's settings."""

import os
import sys


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentdesk.settings"
    from django.core.management import execute_from_command_line

    execute_from_command_line(["agentdesk", *sys.argv[1:]])
