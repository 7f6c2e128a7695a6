"""Builds the environment of commands from an allowlist, so that none of the user's secrets is inherited."""

import json
import os
import re

from .config import MACOS, Layout, SandboxConfig
from .mirrors import LOGIN
from .view import path_folders

INHERITED = re.compile(r"LANG|LANGUAGE|LC_[A-Z]+|TZ|PYENV_VERSION|RUSTUP_TOOLCHAIN|JAVA_HOME|GOROOT")
PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
UNATTENDED = {
    "CI": "1",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # `git status` would try to refresh the read-only index
    "EMAIL": "agent@localhost",  # lets tests commit in repos of their own
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_LINK_MODE": "copy",  # no hard link crosses from the home to the workspace
    "npm_config_update_notifier": "false",
    "npm_config_fund": "false",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",  # an edit of the same size within the same second would leave a stale .pyc
}


def base_environment(config: SandboxConfig, layout: Layout) -> dict[str, str]:
    return {
        "LANG": "en_US.UTF-8" if MACOS else "C.UTF-8",
        **{name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)},
        **UNATTENDED,
        "PATH": os.pathsep.join(path_folders(config.path)) or os.defpath,
        "HOME": layout.home.inside,
        "TMPDIR": layout.tmp.inside,
        "USER": "agent",
        "LOGNAME": "agent",
        "SHELL": "/bin/bash",
    }


def base_files(layout: Layout) -> dict[str, str]:
    """Returns config files by their path in the home. Without them, pnpm moves its store into the workspace."""
    store = f"{layout.home.inside}/.local/share/pnpm/store"
    return {".config/pnpm/rc": f"store-dir={store}\n", ".config/pnpm/config.yaml": f"storeDir: {json.dumps(store)}\n"}


def through_proxy(port: int) -> dict[str, str]:
    address = f"http://127.0.0.1:{port}"
    settings = dict(zip(PROXY_VARIABLES, (address, address, "localhost,127.0.0.1,::1,0.0.0.0"), strict=True))
    return settings | {name.upper(): value for name, value in settings.items()} | {"NODE_USE_ENV_PROXY": "1"}


def users_proxy() -> dict[str, str]:
    """Returns the user's proxy settings without credentials, for commands that run with the sandbox off."""
    settings = {name: value for name, value in os.environ.items() if name.lower() in PROXY_VARIABLES}
    return {
        name: LOGIN.sub("", value) if "://" in value else value.rpartition("@")[2] for name, value in settings.items()
    }
