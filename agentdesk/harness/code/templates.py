"""The part of the repo map that shows where templates and styles are, since they have no symbols to list."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from .ranking import BYTES_PER_TOKEN, Task
from .sources import TEST

TEMPLATE_OR_STYLE = re.compile(
    r"\.(html?|jinja2?|j2|hbs|ejs|erb|haml|pug|njk|twig|liquid|mustache|tmpl|gohtml|cshtml|vue|svelte|astro"
    r"|css|s[ac]ss|less|styl)$"
)
TITLE = "Templates and styles:\n"
MAX_NAMES = 6  # of one folder


def template_folders(paths: Iterable[str], task: Task, tokens: int) -> str:
    """Gives a line to each folder. Folders and names that share words with the task come first."""
    folders = defaultdict(list)
    for path in sorted(filter(TEMPLATE_OR_STYLE.search, paths), key=task.priority):
        if not TEST.search(path):
            folder, name = posixpath.split(path)
            folders[folder or "."].append(name)
    text = TITLE
    for folder, names in folders.items():
        more = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
        line = f" {folder}/: {' '.join(names[:MAX_NAMES])}{more}\n"
        if len((text + line).encode()) <= tokens * BYTES_PER_TOKEN:
            text += line
    return "" if text == TITLE else text
