"""Reduces an MCP tool's name and schema to what the API accepts, and to a size that is cheap on every turn."""

import hashlib
import json
import re
from typing import Any

from agentdesk.harness.events import Json
from agentdesk.harness.text import one_line

MAX_NAME = 64
MAX_DESCRIPTION = 600  # characters
MAX_ARGUMENT_DESCRIPTION = 200
MAX_SCHEMA = 3000  # a larger tool is found by search
MAX_DEPTH = 6
MAX_PARTS = 300  # references can make a small schema huge
ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")
TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def prefix(server: str) -> str:
    """A server's name has no underscore, so no prefix begins another."""
    return f"mcp_{server}_"


def legal_name(server: str, tool: str) -> str:
    """A name that the API accepts. It does not depend on the other tools, so it stays the same after a restart."""
    wanted = prefix(server) + tool
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:MAX_NAME]
    if name == wanted:
        return name
    return f"{name[: MAX_NAME - 9]}_{hashlib.sha256(ascii(tool).encode()).hexdigest()[:8]}"


def schema_of(name: str, description: str, given: Json) -> Json:
    arguments = Simplifier(given).plain(given)
    top = {"type": "object", "properties": {}} | {k: arguments[k] for k in ("properties", "required") if k in arguments}
    return {"name": name, "description": one_line(description, MAX_DESCRIPTION) or name, "input_schema": top}


def can_be_shown(schema: Json) -> bool:
    return len(json.dumps(schema)) <= MAX_SCHEMA and all(map(ARGUMENT.fullmatch, schema["input_schema"]["properties"]))


class Simplifier:
    """Drops the parts of a schema that are not needed. That only loosens it, and the server checks the arguments."""

    def __init__(self, root: Json) -> None:
        self.root, self.parts = root, 0

    def plain(self, schema: Any, depth: int = 0) -> Json:
        self.parts += 1
        if not isinstance(schema, dict) or depth > MAX_DEPTH or self.parts > MAX_PARTS:
            return {}
        kept = self.inherited(schema, depth + 1)
        kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
        if len(kinds := [kind for kind in kinds if kind != "null"]) == 1 and kinds[0] in TYPES:
            kept["type"] = kinds[0]
        if isinstance(schema.get("description"), str):
            kept["description"] = one_line(schema["description"], MAX_ARGUMENT_DESCRIPTION)
        if (values := [schema["const"]] if "const" in schema else schema.get("enum")) and isinstance(values, list):
            kept["enum"] = values
        if "items" in schema:
            kept["items"] = self.plain(schema["items"], depth + 1)
        if isinstance(properties := schema.get("properties"), dict):
            kept["properties"] = {name: self.plain(value, depth + 1) for name, value in properties.items()}
            if isinstance(required := schema.get("required"), list):
                kept["required"] = [name for name in properties if name in required]
        return kept

    def inherited(self, schema: Json, depth: int) -> Json:
        """The keywords that a schema takes from its reference or its alternatives."""
        if isinstance(reference := schema.get("$ref"), str):
            target: Any = self.root
            for key in reference.split("/")[1:]:
                target = target.get(key) if isinstance(target, dict) else None
            return self.plain(target, depth)
        for word in ("anyOf", "oneOf", "allOf"):
            if isinstance(choices := schema.get(word), list):
                kept = [self.plain(choice, depth) for choice in choices if choice != {"type": "null"}]
                if len(kept) == 1:
                    return kept[0]
                return {"anyOf": kept} if kept and all(kept) else {}
        return {}
