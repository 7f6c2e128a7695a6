"""A tool is a typed function with a docstring. Its schema and the checking of its arguments are derived."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from agentdesk.harness.events import Edit, Json, Miss

JSON_TYPES = ("array", "object", "string")


@dataclass(frozen=True)
class Result:
    text: str  # for the model
    # The rest is for the page and the monitor; see events.ToolResult.
    diff: str = ""
    error: bool = False
    exit_code: int = 0
    running: bool = False
    stopped: str = ""
    edits: tuple[Edit, ...] = ()
    miss: Miss = ""
    read: str = ""


class ToolError(Exception):
    """The call did not work. The message goes to the model, and says what to try."""

    miss: Miss = ""


class BadArguments(ToolError):
    miss = "tool"


class Unmatched(ToolError):
    miss = "edit"


def about(text: str) -> msgspec.Meta:
    return msgspec.Meta(description=text)


Positive = Annotated[int, msgspec.Meta(ge=1)]


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    arguments: type[msgspec.Struct]
    schema: Json
    repeatable: bool  # after a crash, it is safe to start again
    read_only: bool  # it changes nothing, so it may run in parallel with other read-only tools

    def parse(self, given: Json) -> Json:
        given = decoded(given, self.schema["input_schema"])
        try:
            found = msgspec.convert({k: v for k, v in given.items() if v is not None}, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            fields = msgspec.structs.fields(self.arguments)
            usage = ", ".join(field.name + ("" if field.required else "?") for field in fields)
            raise BadArguments(f"{error}. The call is {self.schema['name']}({usage}).") from error
        return msgspec.structs.asdict(found)


def decoded(value: Any, schema: object, root: Json | None = None) -> Any:
    """Models often send a list or an object as a string of JSON. This reads each one where the schema wants no text."""
    root = root or (schema if isinstance(schema, dict) else {})
    choices = list(alternatives(schema, root))
    types = [name for choice in choices for name in JSON_TYPES if name in str(choice.get("type"))]
    if isinstance(value, str) and types and "string" not in types:
        with suppress(ValueError, RecursionError):  # what is not JSON is refused when its type is checked
            value = json.loads(value, strict=False)
    for choice in choices:
        if isinstance(value, list) and "items" in choice:
            value = [decoded(item, choice["items"], root) for item in value]
        elif isinstance(value, dict) and isinstance(properties := choice.get("properties"), dict):
            value = {name: decoded(item, properties.get(name), root) for name, item in value.items()}
    return value


def alternatives(schema: object, root: Json, seen: tuple[str, ...] = ()) -> Iterator[Json]:
    """A schema and those that it refers to. An MCP server's schema may be any JSON."""
    if not isinstance(schema, dict):
        return
    yield schema
    if isinstance(ref := schema.get("$ref"), str) and ref not in seen:
        target: object = root
        for name in ref.split("/")[1:]:
            target = target.get(name) if isinstance(target, dict) else None
        yield from alternatives(target, root, (*seen, ref))
    for keyword in ("anyOf", "oneOf", "allOf"):
        for choice in schema[keyword] if isinstance(schema.get(keyword), list) else ():
            yield from alternatives(choice, root, seen)


def tool(
    *, repeatable: bool = False, read_only: bool = False, **placeholders: object
) -> Callable[[Callable[..., Any]], Tool]:
    """Makes a tool of a function whose first parameter is the agent. The model supplies the other arguments.

    The docstring is the description that the model reads, and `placeholders` fill its braces. So `@tool(timeout=60)`
    only replaces `{timeout}` in that text, and sets no limit.
    """

    def wrap(function: Callable[..., Any]) -> Tool:
        _, *parameters = inspect.signature(function).parameters.values()
        fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
        arguments = msgspec.defstruct(function.__name__, fields, forbid_unknown_fields=True)
        full = msgspec.json.schema(arguments)
        schema = {
            "name": function.__name__,
            "description": " ".join((function.__doc__ or "").format(**placeholders).split()),
            "input_schema": plain(full, full["$defs"]),
        }
        return Tool(function, arguments, schema, repeatable or read_only, read_only)

    return wrap


def plain(schema: Json, definitions: Json) -> Json:
    """Inlines references, and keeps only the keywords that every server takes, since each is paid for on every turn."""
    if "$ref" in schema:
        return plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:  # an optional argument
        return plain(schema["anyOf"][0] | {k: v for k, v in schema.items() if k != "anyOf"}, definitions)
    kept = {"type": "string"} | {k: schema[k] for k in ("type", "description", "enum", "required") if schema.get(k)}
    if "items" in schema:
        kept["items"] = plain(schema["items"], definitions)
    if "properties" in schema:
        kept["properties"] = {name: plain(value, definitions) for name, value in schema["properties"].items()}
    return kept
