"""What a project passes into the sandbox, and which of its values are secret."""

import codecs
import hashlib
import io
import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

from dotenv.parser import parse_stream

from . import secret_shapes
from .errors import Problem
from .masking import SHORTEST, Mask
from .sandbox import Sandbox

DOTENV = re.compile(r"\.env(rc|[._-].*)?|.*\.env|\.flaskenv|\.dev\.vars")
SECRET_NAME = re.compile(r"(?i)secret|token|passw|passphrase|credential|(key|pass|pwd?|auth|salt|pepper)s?(?![a-z])")
ABOUT_A_SECRET = re.compile(r"(?i)[_.-](url|uri|path|file|dir|host|name|user|type|header|prefix|algorithm|backend)$")
ORDINARY = re.compile(
    r"(?i)postgres(ql)?|passw(or)?d\d*|localhost|change[_-]?(me|it|this)|development|production|disabled|required"
    r"|undefined|minioadmin|rabbitmq|secret[_-]?key|test(ing|test|pass(word)?)|12345678\d*|[\d.:]{1,11}|(?P<same>.)(?P=same)*"
    r"|\$\{?\w+\}?|<.*>|(~|\.{0,2})(/[a-z_.-][a-z\d_.-]*)+"
)
RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~-]{20,}")
RANDOM_PART = re.compile(r"[A-Za-z0-9+]{16,}")
UUID = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
LOGIN = re.compile(r"://([^\s:/@]{0,300}+)(?::([^\s/]{1,500}))?@")
QUERY = re.compile(r"[?&;]([\w-]{1,40})=([^&;\s]+)")
SETTING = re.compile(r"(?<![\w.-])([\w.-]{1,80}+)[\"']?[ \t]*+[=:][ \t]*+(\"[^\"\n]*+\"|'[^'\n]*+'|[^\s\"',]++)")
BARE = re.compile(r"[\w@%+=:,./-]*", re.ASCII)


@dataclass(frozen=True)
class Secrets:
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    mask: Mask = field(default_factory=Mask, repr=False)
    problem: str = ""  # why something cannot be passed. It waits for a sandbox, so that the run can still be ended.

    @property
    def fingerprint(self) -> str:
        """For the key of a cache, since other values may give other results."""
        return hashlib.sha256(ascii([sorted(self.env.items()), sorted(self.files.items())]).encode()).hexdigest()

    def lay_out(self, sandbox: Sandbox) -> None:
        if self.problem:
            raise Problem(self.problem)
        for path, content in self.files.items():
            try:
                sandbox.write(path, content)
            except OSError as error:
                raise Problem(f"Cannot pass in {path}: {error.strerror}. Check the option `files`.") from error


def secrets_in(name: str, value: str) -> Iterator[str]:
    """The whole value, the secret parts of it, or nothing: masking `1` or `postgres` would only garble output."""
    value = value.strip()
    found = [match[0] for match in secret_shapes.keys(value)]
    if "://" in value:
        for user, password in LOGIN.findall(value):
            found += [password, unquote(password)] if password and password != user else []
            found += [user] * looks_random(user)
        found += [part for key, part in QUERY.findall(value) if SECRET_NAME.search(key)]
        found += filter(looks_random, re.split(r"[?#]", value)[0].split("/")[3:])  # as in a webhook's address
    elif looks_random(value) or (SECRET_NAME.search(name) and not ABOUT_A_SECRET.search(name)):
        found.append(value)
    else:  # such as a connection string, or JSON
        found += [
            part.strip("\"'") for key, part in SETTING.findall(value.replace(";", " ")) if SECRET_NAME.search(key)
        ]
    return (part for part in found if len(part) >= SHORTEST and not ORDINARY.fullmatch(part))


def looks_random(value: str) -> bool:
    parts = RANDOM_PART.findall(value) if RANDOM.fullmatch(value) else []
    return any(not part.isalpha() for part in parts) or bool(UUID.fullmatch(value))


def settings_in(path: str, content: bytes) -> Iterator[tuple[str, str]]:
    """Names and values, from a file of any format. Comments count, since old keys are left in them."""
    text = decoded(content)
    if "\0" in text:
        return
    if is_dotenv(path):
        yield from ((line.key, line.value) for line in parse_stream(io.StringIO(text)) if line.key and line.value)
    pairs: list[tuple[str, object]] = []
    with suppress(ValueError, RecursionError):
        json.loads(text, object_pairs_hook=pairs.extend)
    yield from ((name, value) for name, value in pairs if isinstance(value, str))
    yield from ((name, value.strip("\"'")) for name, value in SETTING.findall(text))
    yield from ((path, word) for word in text.split() if "://" in word or ("=" not in word[:-2] and looks_random(word)))


def overridden(path: str, content: bytes, values: Mapping[str, str]) -> bytes:
    """A .env file with these values in place of its own. Every other line stays as it was written."""
    lines = list(parse_stream(io.StringIO(decoded(content)))) if is_dotenv(path) else []
    if not any(line.key in values for line in lines):
        return content
    parts = []
    for line in lines:
        text = line.original.string
        if line.key and line.key in values:
            start = text[: len(text) - len(text.lstrip())] + "export " * bool(re.match(r"\s*export\s", text))
            text = f"{start}{line.key}={quoted(values[line.key])}{text[len(text.rstrip()) :]}"
        parts.append(text)
    return "".join(parts).encode(errors="surrogateescape")


def quoted(value: str) -> str:
    if BARE.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False) if re.search(r"['\\\r\n]", value) else f"'{value}'"


def is_dotenv(path: str) -> bool:
    return bool(DOTENV.fullmatch(posixpath.basename(path)))


def decoded(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell saves it
        return content.decode("utf-16", errors="replace")
    return content.decode("utf-8-sig", errors="surrogateescape")
