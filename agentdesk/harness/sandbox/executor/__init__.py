"""The program inside the sandbox. It runs every command and every file operation.

It needs only the standard library, since nothing else of agentdesk is visible in there. It does without pathlib, which
would add its import time to every launch.
"""
