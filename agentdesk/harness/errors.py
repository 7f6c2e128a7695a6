"""The error whose message is shown to the user."""


class UserError(Exception):
    """Something that the user can fix. The message is one line: what happened, and what to try."""
