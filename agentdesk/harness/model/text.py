"""JSON can spell half of a surrogate pair, which UTF-8, the database and the API all refuse."""

from typing import Any


def well_formed(value: Any) -> Any:
    """A copy of a JSON value in which each lone surrogate is U+FFFD, and halves that have met are one character."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {well_formed(key): well_formed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [well_formed(item) for item in value]
    return value
