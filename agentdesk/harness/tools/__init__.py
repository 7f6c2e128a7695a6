"""The tools that an agent can call. Each is a typed function whose docstring is shown to the model."""
