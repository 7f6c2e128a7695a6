"""What the model sees: the first message of a context, and the summary that replaces a long one."""
