"""A project's MCP servers. The SDK is slow to import, so nothing here is imported until a run has a server."""
