"""Who an agent is: a prompt, a list of tools and a briefing."""

from . import briefing
from .agent import Role
from .tool import Tool
from .tools.bash import bash, job
from .tools.create_file import create_file
from .tools.edit_file import edit_file
from .tools.finish import finish
from .tools.read_file import read_file
from .tools.search import search


def named(*tools: Tool) -> dict[str, Tool]:
    return {tool.schema["name"]: tool for tool in tools}


MAIN = Role("main", named(bash, job, read_file, search, edit_file, create_file, finish), briefing.for_main)
