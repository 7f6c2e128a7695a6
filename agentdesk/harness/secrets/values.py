"""The variables and files that a project passes into the sandbox, and the rules for which values are secret."""

import codecs
import hashlib
import io
import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

from dotenv.parser import parse_stream

from agentdesk.harness.errors import UserError
from agentdesk.harness.sandbox import Sandbox

from . import patterns
from .masking import SHORTEST, Mask

DOTENV = re.compile(r"\.env(rc|[._-].*)?|.*\.env|\.flaskenv|\.dev\.vars")
SECRET_NAME = re.compile(r"(?i)secret|token|passw|passphrase|credential|(key|pass|pwd?|auth|salt|pepper)s?(?![a-z])")
ABOUT_A_SECRET = re.compile(r"(?i)[_.-](url|uri|path|file|dir|host|name|user|type|header|prefix|algorithm|backend)$")
# A name that ends in such a word says that its value is a secret. SECRET_NAME only suggests it, as in TOKEN_TTL.
NAMED_SECRET = re.compile(
    r"(?i)(secret|token|passw(or)?d|passphrase|credentials?|(?<!by)(?<!com)(?<!proxy_)pass|(?<=.)pwd?|^pw|salt|pepper|(?<![a-z])pin"
    r"|([_.-]|api|access|private|secret)key)([_.-]?(\d+|base|prod(uction)?|staging|live|dev|test|local|old|new))*$"
)
LOOKUP_KEY = re.compile(r"(?i)(sort|primary|foreign|partition|hash|range|cache|routing|session|public)_key$")
ACCOUNT_NAME = re.compile(r"(?i)(user|name|db|database)$")
# Values that everyone knows, and references to other values or to files. Masking them would only garble output.
STOCK = re.compile(
    r"(?i)postgres(ql)?|mysql|redis|mongo|minio(admin)?|rabbitmq|root|admin|guest|user|app|localhost|local"
    r"|pass(w(or)?d)?|secret([_-]?key)?|token|key|change[_-]?(me|it|this)|example|dummy|fake|unused|todo|foo|bar|abc"
    r"|dev(elopment)?|production|staging|test(ing|test|pass(word)?)?|123(45?)?"
    r"|true|false|yes|no|on|off|none|null|nil|(en|dis)abled|required|undefined"
    r"|(?P<same>.)(?P=same)*|\W{0,2}|n/a|\d\d?[smhd]?|[a-z-]*\.\.\."
    r"|\$\{\w+(:?-\w?)?\}|(?-i:\$[A-Z_]+)|<[a-z _-]*>|[\w.~-]*(/[\w.-]+)+\.(json|pem|key|crt|pub|p12|p8|txt)"
)
PATH = re.compile(r"(~|\.{0,2})(/[A-Za-z_.-][\w.-]*)+/?")
SETTING_VALUE = re.compile(r"(?i)passw(or)?d\d*|12345678\d*|[\d.:]{1,11}|\$\w+|<.*>|(~|\.{0,2})(/[a-z_.-][a-z\d_.-]*)+")
SHORTEST_GUESS = 8  # characters of a value that nothing but a guess makes a secret
AUTHORIZATION = re.compile(r"(?i)(?:bearer|basic|token|bot|api-?key) +(\S+)")
RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~-]{20,}")
RANDOM_PART = re.compile(r"[A-Za-z0-9+]{16,}")
UUID = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
LOGIN = re.compile(r"://([^\s:/@]{0,300}+)(?::([^\s/]{1,500}))?@")
QUERY = re.compile(r"[?&;]([\w-]{1,40})=([^&;\s]+)")
SETTING = re.compile(r"(?<![\w.-])([\w.-]{1,80}+)[\"']?[ \t]*+[=:][ \t]*+(\"[^\"\n]*+\"|'[^'\n]*+'|[^\s\"',]++)")
SETTING_LINE = re.compile(rf"(?m)^[ \t]*+(?:export )?{SETTING.pattern}[ \t\r]*+(?: #.*)?$")
BARE = re.compile(r"[\w@%+=:,./-]*", re.ASCII)


@dataclass(frozen=True)
class Secrets:
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    mask: Mask = field(default_factory=Mask, repr=False)
    problem: str = ""  # why something cannot be passed; raised only when a sandbox opens, so the run can still end

    @property
    def fingerprint(self) -> str:
        """A hash for use in cache keys, since other values may give other results."""
        return hashlib.sha256(ascii([sorted(self.env.items()), sorted(self.files.items())]).encode()).hexdigest()

    def lay_out(self, sandbox: Sandbox) -> None:
        if self.problem:
            raise UserError(self.problem)
        for path, content in self.files.items():
            try:
                sandbox.write(f"{sandbox.workspace}/{path}", content)
            except OSError as error:
                raise UserError(f"Cannot pass in {path}: {error.strerror}. Check the option `files`.") from error


def secrets_in(name: str, value: str) -> Iterator[str]:
    """Yields the secret parts of a value, if any. Masking `1` or `postgres` would only garble output."""
    value = value.strip()
    named, guessed = [], [match[0] for match in patterns.keys(value)]
    if is_named_secret(name):
        named.append(value)
    if scheme := AUTHORIZATION.fullmatch(value):
        guessed.append(scheme[1])
    if "://" in value:
        for user, password in LOGIN.findall(value):
            if password not in ("", user, value.rpartition("/")[2]) and not STOCK.fullmatch(password):
                named += [password, unquote(password)] if len(password) >= SHORTEST else [f"://{user}:{password}@"]
            guessed += [user] * looks_random(user)
        settings = QUERY.findall(value)
        guessed += filter(looks_random, re.split(r"[?#]", value)[0].split("/")[3:])  # as in a webhook's address
    else:  # it may be a connection string, or JSON
        settings = [(key, part.strip("\"'")) for key, part in SETTING.findall(value.replace(";", " "))]
        guessed += [value] * (looks_random(value) or bool(SECRET_NAME.search(name) and not ABOUT_A_SECRET.search(name)))
    named += [part for key, part in settings if is_named_secret(key)]
    guessed += [part for key, part in settings if SECRET_NAME.search(key)]
    guessed = [part for part in guessed if len(part) >= SHORTEST_GUESS and not SETTING_VALUE.fullmatch(part)]
    return (part for part in (*named, *guessed) if len(part) >= SHORTEST and not STOCK.fullmatch(part))


def is_named_secret(name: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(NAMED_SECRET.search(name)) and not LOOKUP_KEY.search(name)


def is_too_short(value: str) -> bool:
    """Whether a value is too short to mask, and is not a switch or a well-known default."""
    return len(value.strip()) < SHORTEST and not STOCK.fullmatch(value.strip())


def is_ordinary(value: str) -> bool:
    return bool(STOCK.fullmatch(value) or (PATH.fullmatch(value) and not looks_random(value)))


def account_names(settings: Iterable[tuple[str, str]]) -> set[str]:
    """Collects user and database names. A development database often has the same word as its password."""
    return {value for name, value in settings if ACCOUNT_NAME.search(name) and re.fullmatch(r"[a-z_-]+", value)}


def looks_random(value: str) -> bool:
    parts = RANDOM_PART.findall(value) if RANDOM.fullmatch(value) else []
    return any(not part.isalpha() for part in parts) or bool(UUID.fullmatch(value))


def declared_in(path: str, content: bytes) -> Iterator[tuple[str, str]]:
    """Yields the names and values that a file sets as a .env file, as JSON, or one to a line."""
    text = decoded(content)
    if "\0" in text:
        return
    if is_dotenv(path):
        yield from ((line.key, line.value) for line in parse_stream(io.StringIO(text)) if line.key and line.value)
        return
    pairs: list[tuple[str, object]] = []
    with suppress(ValueError, RecursionError):
        json.loads(text, object_pairs_hook=pairs.extend)
    yield from ((name, value) for name, value in pairs if isinstance(value, str))
    yield from ((name, value.strip("\"'")) for name, value in SETTING_LINE.findall(text))


def settings_in(path: str, content: bytes) -> Iterator[tuple[str, str]]:
    """Yields every possible name and value in a file of any format. Comments count, as they may hold old keys."""
    text = decoded(content)
    if "\0" in text:
        return
    yield from declared_in(path, content)
    loose = ((name, value.strip("\"'")) for name, value in SETTING.findall(text))
    yield from ((name, value) for name, value in loose if len(value) >= SHORTEST_GUESS or not value.isalpha())
    yield from ((path, word) for word in text.split() if "://" in word or ("=" not in word[:-2] and looks_random(word)))


def overridden(path: str, content: bytes, values: Mapping[str, str]) -> bytes:
    """Returns a .env file with these values in place of its own. Every other line stays as it was written."""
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
