"""Finds a project's setup and checks by trying them: first those that the rules propose, and then an agent's."""
