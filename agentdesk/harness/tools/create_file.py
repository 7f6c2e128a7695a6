from agentdesk.harness.agent import Agent
from agentdesk.harness.tool import Mistake, Result, tool

from .files import diff


@tool()
def create_file(agent: Agent, path: str, content: str, overwrite: bool = False) -> Result:
    """Write a new file, making its folders. To change one that exists, prefer edit_file."""
    sandbox, data = agent.desk.sandbox, content.encode()
    try:
        sandbox.write(path, data, overwrite=False)
        return Result(f"Created {path}.", diff(path, b"", data))
    except FileExistsError:
        if not overwrite:
            raise Mistake(f"{path} exists. Use edit_file, or pass overwrite=true to replace all of it.") from None
    before = sandbox.read(path)
    sandbox.write(path, data)
    return Result(f"Replaced {path}.", diff(path, before, data))
