"""The child process for search by meaning. It answers a query, or builds the index if it is given none."""

import sys

from .child import Answer, Question, listen, reply

CATCH_UP_S = 8
DOWNLOAD = f"`{sys.executable} -m agentdesk.harness.code.embedding`"


def main(question: Question) -> None:
    try:
        from .index import Index

        index = Index(question)
    except ImportError as error:
        advice = f"Install agentdesk with its `meaning` extra, then run {DOWNLOAD}."
        return reply(Answer(problem=f"The package {error.name} is missing. {advice}"))
    except FileNotFoundError:
        return reply(Answer(problem=f"The embedding model is not downloaded. Run {DOWNLOAD}."))
    if not question.text:
        reply(Answer())
        return index.fill(index.missing())
    index.fill(reversed(index.missing()), CATCH_UP_S)  # the indexer works from the other end
    matches = index.search(question.text, question.size)
    lines = [f"{match.path}:{match.first}-{match.last} {match.title}".rstrip() for match in matches]
    if missing := len(index.missing()):
        lines.append(f"[{missing} of {len(index.files)} files are not indexed yet; use search too]")
    return reply(Answer("\n".join(lines) or "There is no source code to search.", partial=bool(missing)))


if __name__ == "__main__":
    main(listen())
