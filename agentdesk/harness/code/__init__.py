"""Knowing the code: the repo map, search by meaning, language servers."""
