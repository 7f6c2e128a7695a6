import re
from pathlib import Path

from agentdesk.harness import prompts

ROOT = Path(__file__).parents[2]


def test_each_prompt_has_exactly_one_user():
    """If two features read one file, rewriting it for the one breaks the other in silence."""
    sources = [file.read_text() for package in ("agentdesk", "runs") for file in (ROOT / package).rglob("*.py")]
    used = [name for source in sources for name in re.findall(r'\bprompt\("(\w+)"\)', source)]
    assert sorted(used) == sorted(file.stem for file in Path(prompts.__file__).parent.glob("*.md"))
