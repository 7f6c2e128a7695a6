"""Helpers for tests that accept, discard or send back a run from the command line."""

import io

import pytest
from django.core.management import CommandError, call_command

from support.referee import call
from support.repos import git


def cli(*words):
    call_command(*map(str, words), stdout=(printed := io.StringIO()), stderr=io.StringIO())
    return printed.getvalue()


def refusal(*words):
    with pytest.raises(CommandError) as raised:
        cli(*words)
    return str(raised.value)


def add_file():
    return call("create_file", path="new.txt", content="new\n")


def tip(repo, name="main"):
    return git(repo, "rev-parse", name)
