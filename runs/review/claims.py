"""A claim on a decision, which also reports progress and is lost when the run is continued."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import F

from agentdesk.harness.errors import UserError
from runs import bus, claims
from runs.models.review import Decision


@dataclass
class Claim(claims.Claim[Decision]):
    on_progress: Callable[[str], object] = lambda text: None

    @property
    def decision(self) -> Decision:
        return self.item

    def renew(self) -> bool:
        return self.is_current() and super().renew()

    def is_current(self) -> bool:
        return self.row.filter(run__ended=F("ended"), stage=Decision.Stage.PENDING).exists()

    def confirm(self) -> None:
        if not self.is_current():
            raise UserError("It was stopped, or the run was continued meanwhile, so nothing was done.")

    def say(self, text: str) -> None:
        self.row.filter(stage=Decision.Stage.PENDING).update(text=text)
        self.on_progress(text)
        bus.publish(self.decision.run_id)
