"""Ranked symbols and signatures, for the first prompt."""

import logging
from itertools import islice

from agentdesk.harness.session.run_context import RunContext

from .child import Child, Question
from .sources import sizes, sources

logger = logging.getLogger(__name__)

FEW_FILES = 5
FEW_BYTES = 4000  # a few files of this size in all are as quickly read as mapped
PATIENCE_S = 10


def repo_map(ctx: RunContext, tokens: int) -> str:
    """A run does without the map if it cannot be drawn."""
    if tokens <= 0 or is_tiny(ctx):
        return ""
    child = Child("mapper", question(ctx, ctx.spec.text, tokens))
    ctx.workspace.resources.callback(child.close)
    answer = child.answer(PATIENCE_S, ctx.cancellation.safe_point)
    if not answer.partial:
        child.close()
    if answer.problem:
        logger.warning("Run %s has no repo map. %s", ctx.config.name, answer.problem)
    return answer.text


def is_tiny(ctx: RunContext) -> bool:
    first = list(islice(sources(ctx.store, latest(ctx)), FEW_FILES + 1))
    return not first or (len(first) <= FEW_FILES and sum(sizes(ctx.store, first)) <= FEW_BYTES)


def latest(ctx: RunContext) -> str:
    return ctx.state.workspace.checkpoint or ctx.workspace.base


def question(ctx: RunContext, text: str = "", size: int = 0) -> Question:
    return Question(str(ctx.store.folder), str(ctx.config.project_folder), latest(ctx), text, size)
