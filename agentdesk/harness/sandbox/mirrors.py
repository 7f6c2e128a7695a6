"""Copies the user's package mirror and certificate settings into the sandbox, without their credentials."""

import configparser
import json
import os
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from .network import authority, canonical

VARIABLES = re.compile(
    r"PIP_(INDEX_URL|EXTRA_INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|CERT)"
    r"|UV_(INDEX|DEFAULT_INDEX|INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS)"
    r"|(?i:npm_config_(registry|cafile|strict_ssl))|YARN_(REGISTRY|NPM_REGISTRY_SERVER)|COREPACK_NPM_REGISTRY"
    r"|CARGO_(REGISTRIES_\w+_INDEX|HTTP_CAINFO)|RUSTUP_DIST_SERVER|GOPROXY|GOSUMDB"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CA(INFO|PATH)|NIX_SSL_CERT_FILE"
)
PIP_KEYS = {"index-url", "extra-index-url", "no-index", "find-links", "trusted-host", "cert"}
NPM_LINE = re.compile(r"^\s*((?:@[\w.-]+:)?registry|cafile|strict-ssl)\s*=\s*[\"']?(.*?)[\"']?\s*$", re.M)
UV_KEYS = {
    "index",
    "index-url",
    "extra-index-url",
    "no-index",
    "find-links",
    "native-tls",
    "allow-insecure-host",
    "pip",
}
UV_INDEX_KEYS = {"name", "url", "default", "explicit", "format"}
CARGO_KEYS = {"registry", "local-registry", "directory", "replace-with", "index", "protocol", "default", "cainfo"}
LOGIN = re.compile(r"(?<=://)[^/\s]*@")
QUERY = re.compile(r"(://[^\s?]*)\?[^\s,|]*")
URL = re.compile(r"(?:https?|file)://[^\s,|]+")


@dataclass
class Mirrors:
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # config files, by their path in the private home
    hosts: set[str] = field(default_factory=set)  # allowlist entries
    paths: set[Path] = field(default_factory=set)  # certificates and local indexes

    def adopt(self, value: str) -> str:
        """Notes the hosts and files that a setting names, and returns it without credentials."""
        value = QUERY.sub(r"\1", LOGIN.sub("", value))
        value = re.sub(r"(?<!\S)~(?=/)", lambda _: str(Path.home()), value)
        for address in URL.findall(value):
            with suppress(ValueError):
                url = urlsplit(address)
                if url.scheme == "file":
                    self.paths.add(Path("/", unquote(url.path)))
                else:
                    port = url.port or (443 if url.scheme == "https" else 80)
                    self.hosts.add(authority(canonical(url.hostname or ""), port))
        self.paths.update(Path(word) for word in (value, *value.split()) if word.startswith("/"))
        return value


def find_mirrors() -> Mirrors:
    mirrors = Mirrors()
    mirrors.env = {name: mirrors.adopt(value) for name, value in os.environ.items() if VARIABLES.fullmatch(name)}
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    npm = os.environ.get("NPM_CONFIG_USERCONFIG") or os.environ.get("npm_config_userconfig")  # noqa: SIM112
    cargo = Path(os.environ.get("CARGO_HOME") or home / ".cargo")
    pip = [Path("/etc"), home / ".pip", home / "Library/Application Support/pip", config / "pip"]
    files = {
        ".config/pip/pip.conf": _pip(
            mirrors, [*(path / "pip.conf" for path in pip), os.environ.get("PIP_CONFIG_FILE")]
        ),
        ".npmrc": "".join(f"{k}={mirrors.adopt(v)}\n" for k, v in NPM_LINE.findall(_read(npm or home / ".npmrc"))),
        ".config/uv/uv.toml": _uv(mirrors, _toml(os.environ.get("UV_CONFIG_FILE") or config / "uv/uv.toml")),
        ".cargo/config.toml": _cargo(mirrors, _toml(cargo / "config") or _toml(cargo / "config.toml")),
    }
    mirrors.files = {name: text for name, text in files.items() if text}
    return mirrors


def _read(path: Path | str | None) -> str:
    with suppress(OSError):
        return Path(path).read_text("utf-8-sig", errors="replace") if path else ""
    return ""


def _toml(path: Path | str) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(_read(path))
    return {}


def _pip(mirrors: Mirrors, paths: list[Path | str | None]) -> str:
    parser = configparser.RawConfigParser(strict=False)
    for path in paths:
        with suppress(configparser.Error):
            parser.read_string(_read(path))
    text = ""
    for section in parser.sections():
        settings = {key.replace("_", "-"): " ".join(value.split()) for key, value in parser.items(section)}
        if lines := [f"{key} = {mirrors.adopt(value)}\n" for key, value in settings.items() if key in PIP_KEYS]:
            text += f"[{section}]\n{''.join(lines)}"
    return text


def _uv(mirrors: Mirrors, table: dict[str, Any]) -> str:
    keys = UV_KEYS | UV_INDEX_KEYS
    return "".join(f"{key} = {_inline(mirrors, table[key], keys)}\n" for key in table if key in UV_KEYS)


def _cargo(mirrors: Mirrors, table: dict[str, Any]) -> str:
    text = ""
    for section in ("source", "registries"):
        for name, settings in table.get(section, {}).items():
            text += f"{section}.{json.dumps(name)} = {_inline(mirrors, settings, CARGO_KEYS)}\n"
    for section in ("registry", "http"):
        if section in table:
            text += f"{section} = {_inline(mirrors, table[section], CARGO_KEYS)}\n"
    return text


def _inline(mirrors: Mirrors, value: object, keys: set[str]) -> str:
    """Writes one TOML value, keeping only `keys` in its tables."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_inline(mirrors, value[key], keys)}" for key in value if key in keys) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_inline(mirrors, item, keys) for item in value) + "]"
    return json.dumps(mirrors.adopt(value) if isinstance(value, str) else value, ensure_ascii=False, default=str)
