"""Which files a language server is for. Many will parse any file that they are shown, and complain of it."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

# Each family: how its servers' commands go, and the protocol's name for each file ending.
FAMILIES = {
    r"jedi|pylsp|pyright|pyrefly|ruff|\bty\b": {".py": "python", ".pyi": "python"},
    r"typescript|vtsls|tsgo|deno": {
        **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
        **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
        ".tsx": "typescriptreact",
        ".jsx": "javascriptreact",
    },
    r"gopls": {".go": "go"},
    r"rust-analyzer": {".rs": "rust"},
    r"clangd|ccls": {".c": "c", **dict.fromkeys((".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp"), "cpp")},
    r"jdtls": {".java": "java"},
    r"ruby-lsp|solargraph": {".rb": "ruby"},
    r"intelephense|phpactor": {".php": "php"},
    r"csharp|omnisharp": {".cs": "csharp"},
    r"kotlin": {".kt": "kotlin"},
    r"sourcekit": {".swift": "swift"},
    r"\blua-": {".lua": "lua"},
    r"\bzls\b": {".zig": "zig"},
}
LANGUAGES = {ending: language for family in FAMILIES.values() for ending, language in family.items()}


def ending(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def language_of(path: str) -> str:
    return LANGUAGES.get(ending(path), ending(path)[1:])


def endings_named_by(command: str) -> set[str]:
    return {ending for pattern, family in FAMILIES.items() if re.search(pattern, command.lower()) for ending in family}


def commonest_endings(paths: Iterable[str]) -> set[str]:
    counts = Counter(map(ending, paths))
    family = max(FAMILIES.values(), key=lambda family: sum(counts[ending] for ending in family))
    return set(family) if counts.keys() & family.keys() else set()
