"""Finds a spec's title and its "Done means" items in Markdown, as people type it."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from agentdesk.harness.errors import UserError

DONE = re.compile(r"done\s+(means|when)|definition\s+of\s+done|acceptance\s+criteria", re.IGNORECASE)
STOP = re.compile(r"stop\s+(and|&)\s+ask", re.IGNORECASE)
# A section's name on a line of its own, however it is decorated, or ahead of a colon and its only item.
MARKS = "[ #*_\\u200d\\u2300-\\u2bff\\ufe0f\\U0001f000-\\U0001faff]*"  # Markdown's marks, and emoji
LABEL = re.compile(
    rf"(?i)(?: *#+ \d+[.)])?{MARKS}(?P<name>{DONE.pattern}|{STOP.pattern}){MARKS}(?:[:.…][ *_]*|:[*_]* (?P<rest>.+))?"
)
BULLET = re.compile(r"^(\s*)(?:[•◦▪‣–—·]\s*|[-*+](?=`))")
SHELLS = {"", "sh", "bash", "zsh", "shell", "console", "text", "shell-session"}
SHARES_STATE = re.compile(r"(cd|pushd|export|source|set|unset|\.)\s|\w+=\S*$")
COMPOUND = re.compile(r"^(if|for|while|until|case|function)\s|<<|[{(]$")


@dataclass
class Outline:
    title: str = ""
    checks: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)


def outline(text: str) -> Outline:
    found, depth = Outline(), 0  # depth: the level of the "Done means" heading that we are under
    for node in Node(MarkdownIt("commonmark", {"html": False}).parse(normalized(text))).children:
        if hides_done(node):
            raise UserError('A code block is never closed, so "Done means" is inside it. End the block with ```.')
        if node.type == "heading":
            name, level = text_of(node), int(node.tag[1])
            if DONE.fullmatch(name):
                depth = level
            elif level <= depth or STOP.fullmatch(name):
                depth = 0
            elif not depth:
                found.title = found.title or name
        elif depth:
            collect(node, found)
        elif node.type == "paragraph":
            found.title = found.title or text_of(node).splitlines()[0]
    found.title = found.title or text.splitlines()[0].strip("#-* ")
    return found


def hides_done(node: Node) -> bool:
    """A fenced block that is never closed has no line after its content, and so holds the rest of the spec."""
    if node.type != "fence" or not node.map:
        return False
    lines = node.content.splitlines()
    is_closed = node.map[1] - node.map[0] == len(lines) + 2
    return not is_closed and any(LABEL.fullmatch(line.rstrip()) and DONE.search(line) for line in lines)


def normalized(text: str) -> str:
    """Turns bare section labels into headings, and word-processor bullets into Markdown's."""
    lines, fenced = [], False
    for line in text.splitlines():
        fenced ^= bool(re.fullmatch(r"\s*(?:[-*+] |\d+[.)] )?(```[^`]*|~~~.*)", line))
        label = None if fenced or re.match(r"\s*\* ", line) else LABEL.fullmatch(line.rstrip())
        if label:
            level = min(len(line.lstrip()) - len(line.lstrip().lstrip("#")), 6) or 6
            lines += [f"{'#' * level} {label['name']}", *([f"- {label['rest']}"] if label["rest"] else [])]
        else:
            lines.append(line if fenced else BULLET.sub(r"\1- ", line))
    return "\n".join(lines)


def text_of(node: Node) -> str:
    return node.children[0].content.strip()


def collect(node: Node, found: Outline, lead: str = "") -> None:
    """Adds the checks and requirements under a node. `lead` is the text of the list items that introduce it."""
    match node.type:
        case "fence" | "code_block" if node.info.strip().lower() in SHELLS:
            if re.match(r"\s*([-*+]|\d+[.)])\s", node.content):  # a list that is indented too far
                for line in node.content.splitlines():
                    add(re.sub(r"^\s*([-*+]|\d+[.)])\s", "", line), found, lead)
            else:
                found.checks += commands(node.content)
        case "fence":
            found.requirements.append(lead + node.content.strip())
        case "paragraph":
            lines = text_of(node).splitlines()
            for item in lines if any(map(only_code, lines)) else [" ".join(lines)]:
                if not item.endswith(":"):
                    add(item, found, lead)
        case "list_item" if node.children and node.children[0].type == "paragraph":
            collect_item(node, found, lead)
        case _:
            for child in node.children:
                collect(child, found, lead)


def collect_item(item: Node, found: Outline, lead: str) -> None:
    lists = [child for child in item.children if child.type.endswith("_list")]
    parts = [text_of(c) if c.type == "paragraph" else c.content for c in item.children if c not in lists]
    text = " ".join(" ".join(parts).split("\n"))
    if lists and text.endswith(":"):
        lead += text + " "
    else:
        add(text, found, lead)
    for nested in lists:
        collect(nested, found, lead)


def add(item: str, found: Outline, lead: str) -> None:
    item = re.sub(r"^\[[ xX]?\]\s*", "", item.strip())
    if command := only_code(item):
        found.checks.append(command)
    elif item:
        found.requirements.append(lead + item)


def only_code(item: str) -> str:
    """The code of an item that is nothing but one code span, or else the empty string."""
    found = re.fullmatch(r"(`+)(?!`)((?:(?!\1).)+)\1[.,;]?", item.strip())
    return found[2].strip().removeprefix("$ ") if found else ""


def commands(block: str) -> list[str]:
    """Each line of a block is a check, unless the lines need each other."""
    lines = [line.strip() for line in re.sub(r"\\\n\s*|(?<=&&)\n|(?<=\|)\n", " ", block).splitlines()]
    if any(line.startswith("$ ") for line in lines):  # a pasted session: the other lines are output
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    lines = [line for line in lines if line and not line.startswith("#")]
    if len(lines) > 1 and any(COMPOUND.search(line) or SHARES_STATE.match(line) for line in lines):
        whole = block.strip() if any(map(COMPOUND.search, lines)) else "\n".join(f"{{ {x}\n}} || exit" for x in lines)
        simple = not any(re.search(r"[#;|]|&$", line) or COMPOUND.search(line) for line in lines)
        return [" && ".join(lines) if simple else f"set -e\n{whole}"]
    return lines
