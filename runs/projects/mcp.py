"""A project's MCP servers. The database holds the name of each header's secret, and never its value."""

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from django.db import transaction

from agentdesk.harness.errors import UserError
from agentdesk.harness.events import Json
from agentdesk.harness.secrets import patterns
from agentdesk.harness.secrets.masking import SHORTEST, Mask
from agentdesk.harness.secrets.values import is_too_short, secrets_in
from runs.models import Project

from . import secrets

NAME = re.compile(r"[a-z][a-z0-9-]{0,19}")
HEADER = re.compile(r"[A-Za-z0-9_-]{1,100}")
SCHEME = re.compile(r"\w+://")
MAX_TARGET = 2000  # characters
MAX_SERVERS = 20


def add(project: Project, name: str, target: str, headers: Sequence[str] = ()) -> None:
    """Adds a server, or replaces the one of that name. No error quotes the input, which may be a secret."""
    target = target.strip()
    if not NAME.fullmatch(name):
        raise UserError("A server's name is up to 20 small letters, digits and hyphens, such as docs.")
    if not target or len(target) > MAX_TARGET or not target.isprintable():
        raise UserError(f"Give the server's command or URL, as one line of at most {MAX_TARGET:,} characters.")
    secrets.refuse_api_key("That", "NAME", target)
    if any(patterns.find(target)) or any(secrets_in("target", target)):
        raise UserError(
            "This is stored as it is written, so take the secret out and set it with `agentdesk secret`. "
            "A URL gets it in a header, and a command from a variable that the option `env` names."
        )
    if SCHEME.match(target):
        replace(project, name, [{"name": name, "url": checked(target), "headers": named_secrets(project, headers)}])
    elif headers:
        raise UserError("Headers are for a URL. A command gets the variables that the option `env` names.")
    else:
        replace(project, name, [{"name": name, "command": target}])


def remove(project: Project, name: str) -> None:
    if name not in described(project):
        raise UserError(f"{project.name} has no MCP server of that name.")
    replace(project, name, [])


@transaction.atomic
def replace(project: Project, name: str, new: list[Json]) -> None:
    servers = [old for old in Project.objects.select_for_update().get(pk=project.pk).mcp if old["name"] != name] + new
    if len(servers) > MAX_SERVERS:
        raise UserError(f"A project has at most {MAX_SERVERS} MCP servers. Remove one first.")
    project.mcp = sorted(servers, key=lambda server: server["name"])
    project.save(update_fields=["mcp"])


def checked(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", url):
            if "@" in parts.netloc:
                raise UserError("Take the login out of the URL, and send it in an Authorization header.")
            return url
    raise UserError("A server's URL is like https://example.com/mcp.")


def named_secrets(project: Project, headers: Sequence[str]) -> dict[str, str]:
    pairs, known = dict(header.partition("=")[::2] for header in headers), secrets.load(project).chosen
    if not all(HEADER.fullmatch(header) and secret in known for header, secret in pairs.items()):
        raise UserError(
            "A header is HEADER=SECRET, such as Authorization=DOCS_TOKEN, where SECRET names one of the project's "
            "secrets. Set that first, to the header's whole value, with `agentdesk secret` or on the project's page."
        )
    return pairs


def described(project: Project) -> dict[str, str]:
    return {
        server["name"]: " ".join(
            [server.get("command") or server["url"], *map("=".join, server.get("headers", {}).items())]
        )
        for server in project.mcp
    }


def for_run(project: Project, mask: Mask) -> tuple[Json, ...]:
    """Returns the servers with their headers filled in, and adds the last word of each header to `mask`."""
    kept: dict[str, str] = {}
    with suppress(UserError):  # the run reports an unreadable file itself
        kept = secrets.load(project).chosen if project.mcp else {}
    servers = []
    for server in project.mcp:
        filled = server | {"headers": {}}
        for header, secret in server.get("headers", {}).items():
            filled["headers"][header] = value = kept.get(secret, "").strip()
            if not (value and value.isascii() and value.isprintable()):
                filled["problem"] = f"the project's secret {secret} is not set to one line of ASCII text."
            elif is_too_short(value):
                filled["problem"] = f"the project's secret {secret} is too short to mask safely."
            token = value.rpartition(" ")[2]  # as after "Bearer"
            more = Mask({token: secret} if len(token) >= SHORTEST else {})
            mask.forms |= more.forms
            mask.marks |= more.marks
        servers.append(filled)
    return tuple(servers)
