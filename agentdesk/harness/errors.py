"""The one error that is meant for the user's eyes."""


class UserError(Exception):
    """Something that the user can mend. The message is one line: what happened, and what to try."""
