"""Ranked symbols and signatures, for the first prompt."""

import logging
from itertools import islice

from agentdesk.harness.desk import Desk

from .child import Child, Question
from .sources import sizes, sources

logger = logging.getLogger(__name__)

FEW_FILES = 5
FEW_BYTES = 4000  # a few files of this size in all are as quickly read as mapped
PATIENCE_S = 10


def repo_map(desk: Desk, tokens: int) -> str:
    """A run does without the map if it cannot be drawn."""
    if tokens <= 0 or is_tiny(desk):
        return ""
    child = Child("mapper", question(desk, desk.spec.text, tokens))
    desk.resources.callback(child.close)
    answer = child.answer(PATIENCE_S, desk.safe_point)
    if not answer.partial:
        child.close()
    if answer.problem:
        logger.warning("Run %s has no repo map. %s", desk.order.name, answer.problem)
    return answer.text


def is_tiny(desk: Desk) -> bool:
    first = list(islice(sources(desk.store, latest(desk)), FEW_FILES + 1))
    return not first or (len(first) <= FEW_FILES and sum(sizes(desk.store, first)) <= FEW_BYTES)


def latest(desk: Desk) -> str:
    return desk.state.checkpoint or desk.base


def question(desk: Desk, text: str = "", size: int = 0) -> Question:
    return Question(str(desk.store.folder), str(desk.order.project_folder), latest(desk), text, size)
