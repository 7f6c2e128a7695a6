"""A client for a project's MCP servers. The SDK is slow to import, so it loads only when a run has a server."""
