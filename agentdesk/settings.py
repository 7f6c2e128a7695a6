"""Django's settings. Users set only the environment variables that docs/commands.md lists."""

import os
from pathlib import Path
from typing import Any

import environ

from .home import data_folder, kept_secret, redis_socket

HOME = data_folder()
MODEL = os.environ.get("AGENTDESK_MODEL") or "claude-opus-5-6"
MODEL_BASE_URL = os.environ.get("ANTHROPIC_BASE_URL", "")
DEMO = os.environ.get("AGENTDESK_DEMO") == "1"
MODEL_FACTORY = "agentdesk.demo.model.ScriptedModel" if DEMO else "runs.provider.connect"
REDIS_SOCKET = None if os.environ.get("REDIS_URL") else redis_socket(HOME)  # set when `serve` starts Redis itself
REDIS_URL = os.environ.get("REDIS_URL") or f"unix://{REDIS_SOCKET}"

SECRET_KEY = kept_secret(HOME / "private" / "secret-key")
DEBUG = False
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
INSTALLED_APPS = ["django_htmx", "runs"]

SQLITE: dict[str, Any] = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": HOME / "private" / "agentdesk.sqlite3",
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",  # a deferred write fails at once if another came first
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    },
}
DATABASES = {"default": environ.Env.db_url_config(url) if (url := os.environ.get("DATABASE_URL")) else SQLITE}

RQ_QUEUES = {"runs": {"URL": REDIS_URL, "DEFAULT_TIMEOUT": -1, "SERIALIZER": "rq.serializers.JSONSerializer"}}

# The dashboard

PACKAGE = Path(__file__).parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent  # in a wheel, or in a checkout
