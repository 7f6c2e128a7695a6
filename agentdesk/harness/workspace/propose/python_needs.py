"""Works out which extras, groups, requirement files and packages a Python project's checks need."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from .commands import Command, values
from .tree import Tree, strings, table

FOR_TESTS = ("test", "tests", "testing")
FOR_DEVELOPMENT = ("dev", "develop", "development", "local")
REQUIREMENTS = re.compile(r"(?:tests?/)?(?:requirements(?:[-_/.](\w+))?|(\w+)[-_/]requirements)\.txt")
PACKAGE = re.compile(r"([A-Za-z][\w.-]*)(\[[\w, -]+\])?\s*([<>=~!]=?[^/@$`{}]*|;[^/@$`{}]*)?")
ONLY_FOR_CI = re.compile(
    r"(?i)pip|wheel|uv|poetry.*|pipenv|pdm|hatch|flit|[tn]ox.*|codecov|coveralls|twine|build|pre.commit|virtualenv"
)
OPTION_WITH_VALUE = re.compile(
    r"-[rcifp]|--(requirement|constraint|group|python|(no|only)-binary|upgrade-strategy|.*-url)"
)


@dataclass
class Needs:
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)

    def __add__(self, other: "Needs") -> "Needs":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Needs(*(list(dict.fromkeys(mine + theirs)) for mine, theirs in pairs))


class Project:
    """What a Python project declares in its own files."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.config = config = tree.data("pyproject.toml")
        self.poetry = poetry = table(config, "tool", "poetry")
        in_setup = re.findall(r"""["']([\w-]+)["']\s*:""", tree.text("setup.py").partition("extras_require")[2])
        self.extras = [
            *table(config, "project", "optional-dependencies"),
            *table(tree.data("setup.cfg"), "options.extras_require"),
            *table(poetry, "extras"),
            *in_setup,
        ]
        self.poetry_groups = {name: table(group, "dependencies") for name, group in table(poetry, "group").items()}
        self.groups = [*table(config, "dependency-groups"), *self.poetry_groups]
        self.is_package = "setup.py" in tree or bool(table(config, "build-system") or table(config, "project"))
        self.is_package &= (poetry.get("package-mode") is not False and "manage.py" not in tree) or "setup.py" in tree

    def usual(self, kinds: Iterable[str]) -> Needs:
        """Returns the main requirement files, and whatever else has one of these names."""
        kinds = list(kinds)
        matches = filter(None, map(REQUIREMENTS.fullmatch, self.tree.names))
        return Needs(
            [name for name in self.extras if name in kinds],
            [name for name in self.groups if name in kinds],
            [match[0] for match in matches if (match[1] or match[2] or "base") in ("base", *kinds)],
        )

    def stated(self, commands: Iterable[Command]) -> Needs:
        """Returns what the commands install, as far as the repo or a package registry has it."""
        needs = Needs()
        for words in (command.words for command in commands):
            if not re.fullmatch(r"pip3?|uv|poetry|pdm", words[0]):
                continue
            extras = values(words, "--extra", "--extras", "-E") + re.findall(r"\.\[(.+?)\]", " ".join(words))
            extras = self.extras if "--all-extras" in words else re.split(r"[,\s]+", ",".join(extras))
            groups = ",".join(values(words, "--group", "--only-group", "--with", "--only", "-G")).split(",")
            files = values(words, "-r", "--requirement") + [word[2:] for word in words if word.startswith("-r")]
            needs += Needs(
                [name for name in extras if name in self.extras or (name and "setup.py" in self.tree)],
                [name for name in self.groups if name in groups or ("--all-groups" in words and "doc" not in name)],
                [name.removeprefix("./") for name in files if name in self.tree],
                self._packages(words) if words[0].startswith("pip") and words[1:2] == ("install",) else [],
            )
        return needs

    def _packages(self, words: tuple[str, ...]) -> list[str]:
        own = table(self.config, "project").get("name")
        return [
            word
            for before, word in pairwise(words[1:])
            if (match := PACKAGE.fullmatch(word)) and not OPTION_WITH_VALUE.fullmatch(before)
            if not ONLY_FOR_CI.fullmatch(match[1]) and match[1] != own and word not in self.tree
        ]

    def outside_pip(self, groups: list[str]) -> list[str]:
        """Returns the packages that are declared where pip does not look."""
        tables = [table(self.poetry, "dev-dependencies"), *(self.poetry_groups.get(name, {}) for name in groups)]
        tables += [table(self.poetry, "dependencies")] * (not self.is_package)
        names = [name for packages in tables for name in packages if name != "python"]
        names += strings(table(self.config, "tool", "uv").get("dev-dependencies"))
        names += [
            name for group in table(self.config, "tool", "pdm", "dev-dependencies").values() for name in strings(group)
        ]
        if not self.is_package:
            names += strings(table(self.config, "project").get("dependencies"))
        for section in ("packages", "dev-packages"):
            for name, version in table(self.tree.data("Pipfile"), section).items():
                names.append(name + version if isinstance(version, str) and version != "*" else name)
        return [name for name in names if PACKAGE.fullmatch(name)]
