"""Code navigation: the repo map, search by meaning and language servers."""
