"""A tool is a typed function with a docstring. Its schema and the checking of its arguments are derived."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from .events import Edit, Json, Miss


@dataclass(frozen=True)
class Result:
    text: str  # for the model
    # The rest is for the page and the watch; see Returned.
    diff: str = ""
    error: bool = False
    exit_code: int = 0
    running: bool = False
    edits: tuple[Edit, ...] = ()
    miss: Miss = ""
    read: str = ""


class Mistake(Exception):
    """The call did not work. The message goes to the model, and says what to try."""

    miss: Miss = ""


class BadArguments(Mistake):
    miss = "tool"


class Unmatched(Mistake):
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
    read_only: bool  # it may run beside others that are

    def parse(self, given: Json) -> Json:
        try:
            found = msgspec.convert({k: v for k, v in given.items() if v is not None}, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            fields = msgspec.structs.fields(self.arguments)
            usage = ", ".join(field.name + ("" if field.required else "?") for field in fields)
            raise BadArguments(f"{error}. The call is {self.schema['name']}({usage}).") from error
        return msgspec.structs.asdict(found)


def tool(
    *, repeatable: bool = False, read_only: bool = False, **quoted: object
) -> Callable[[Callable[..., Any]], Tool]:
    """The function's first parameter is the agent. `quoted` fills the braces of its docstring."""

    def wrap(function: Callable[..., Any]) -> Tool:
        _, *parameters = inspect.signature(function).parameters.values()
        fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
        arguments = msgspec.defstruct(function.__name__, fields, forbid_unknown_fields=True)
        full = msgspec.json.schema(arguments)
        schema = {
            "name": function.__name__,
            "description": " ".join((function.__doc__ or "").format(**quoted).split()),
            "input_schema": plain(full, full["$defs"]),
        }
        return Tool(function, arguments, schema, repeatable or read_only, read_only)

    return wrap


def plain(schema: Json, definitions: Json) -> Json:
    """Inlined, and with only the keywords that every server takes. Each word is paid for on every turn."""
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
