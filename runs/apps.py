"""What every process of agentdesk sets up as it starts."""

from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        from .maintenance import full_disk  # it needs the models

        full_disk.shorten_tracebacks()
