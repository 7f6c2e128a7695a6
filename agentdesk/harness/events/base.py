"""What every event has."""

from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
MAIN = "main"
Ending = Literal["verified", "needs_review", "blocked", "stuck", "out_of_budget", "failed", "cancelled"]
# What a run can run out of. A reply can raise only the first four. "agent_turns" is a role's own limit on turns.
Limit = Literal["usd", "turns", "minutes", "tokens", "agent_turns", "nightly_cap", "deadline"]
Miss = Literal["", "edit", "tool"]  # an edit that did not match as sent; a wrong choice of tool or arguments


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    agent: str = MAIN
    clock: float = 0  # seconds that the run has worked, not counting waits and sleep

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)
