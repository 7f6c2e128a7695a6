"""Works out which files a language server handles. Many would parse any file, and report errors in it."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

# A pattern for the commands of some servers, and the protocol's language id for each suffix that they handle.
SERVERS = {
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
LANGUAGES = {suffix: language for languages in SERVERS.values() for suffix, language in languages.items()}


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def language_of(path: str) -> str:
    return LANGUAGES.get(suffix(path), suffix(path)[1:])


def suffixes_named_by(command: str) -> set[str]:
    return {
        suffix for pattern, languages in SERVERS.items() if re.search(pattern, command.lower()) for suffix in languages
    }


def commonest_suffixes(paths: Iterable[str]) -> set[str]:
    counts = Counter(map(suffix, paths))
    languages = max(SERVERS.values(), key=lambda languages: sum(counts[suffix] for suffix in languages))
    return set(languages) if counts.keys() & languages.keys() else set()
