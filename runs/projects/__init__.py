"""What a project gives its runs: hosts, secrets, servers and notes."""
