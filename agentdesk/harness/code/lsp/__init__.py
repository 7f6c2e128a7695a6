"""A client of the Language Server Protocol, for a server that runs in the sandbox."""
