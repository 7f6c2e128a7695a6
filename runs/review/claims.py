"""The right to carry out one decision. It lapses if its holder dies."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from django.db.models import F, QuerySet

from agentdesk.harness.errors import UserError
from runs import bus
from runs.execution import preflight
from runs.models.review import Decision


@dataclass
class Claim:
    decision: Decision
    row: QuerySet[Any]  # empty once someone else has taken over
    on_progress: Callable[[str], object] = lambda text: None
    on_loss: Callable[[], None] = lambda: None

    def renewed(self) -> AbstractContextManager[None]:
        return preflight.renewing(self.live, lambda: self.on_loss())

    @property
    def live(self) -> QuerySet[Any]:
        return self.row.filter(run__ended=F("ended"))

    def confirm(self) -> None:
        if not self.live.exists():
            raise UserError("The run was continued meanwhile, so nothing was done.")

    def say(self, text: str) -> None:
        self.row.update(text=text)
        self.on_progress(text)
        bus.publish(self.decision.run_id)
