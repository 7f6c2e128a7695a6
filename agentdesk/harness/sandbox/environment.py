"""Builds the environment of commands from an allowlist, so that none of the user's secrets is inherited."""

import json
import os
import re

from .config import MACOS, Layout, SandboxConfig
from .mirrors import LOGIN
from .view import path_folders

INHERITED = re.compile(r"LANG|LANGUAGE|LC_[A-Z]+|TZ|PYENV_VERSION|RUSTUP_TOOLCHAIN|JAVA_HOME|GOROOT")
PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
# Tests read the environment, so it holds what a terminal or CI sets. Settings for tools belong in `base_files`.
USUAL = {"CI": "true", "TERM": "xterm-256color", "USER": "agent", "LOGNAME": "agent", "SHELL": "/bin/bash"}
# Checks run without these: begin.sh unsets them.
WHILE_EDITING = {
    "PYTHONUNBUFFERED": "1",  # shows the output of a command that still runs, or was killed
    "PYTHONDONTWRITEBYTECODE": "1",  # an edit of the same size within the same second would leave a stale .pyc
}
VIRTUAL_ENVIRONMENTS = (".venv", "venv")


def base_environment(config: SandboxConfig, layout: Layout) -> dict[str, str]:
    return {
        "LANG": "en_US.UTF-8" if MACOS else "C.UTF-8",
        **{name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)},
        **USUAL,
        **WHILE_EDITING,
        "PATH": os.pathsep.join(path_folders(config.path)) or os.defpath,
        "HOME": layout.home.inside,
        "TMPDIR": layout.tmp.inside,
    }


def virtual_environments(*folders: str) -> str:
    """Returns the PATH entries for the virtual environments in these folders, even if setup has yet to make them."""
    return os.pathsep.join(f"{folder}/{name}/bin" for folder in dict.fromkeys(folders) for name in VIRTUAL_ENVIRONMENTS)


def base_files(layout: Layout) -> dict[str, str]:
    """Returns the settings that suit tools to the sandbox, as config files by their path in the home."""
    store = f"{layout.home.inside}/.local/share/pnpm/store"  # or pnpm moves it into the workspace
    return {
        ".config/git/config": "[user]\nname = Agent\nemail = agent@localhost\n[core]\neditor = true\n",
        ".pip/pip.conf": "[global]\nno-input = true\ndisable-pip-version-check = true\n",
        ".config/uv/uv.toml": 'link-mode = "copy"\n',  # no hard link crosses from the home to the workspace
        ".npmrc": "update-notifier=false\nfund=false\n",
        ".config/pnpm/rc": f"store-dir={store}\n",
        ".config/pnpm/config.yaml": f"storeDir: {json.dumps(store)}\n",
    }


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
