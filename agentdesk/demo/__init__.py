"""One whole run with no key: real tools, sandbox and checks, and a script in the model's place."""
