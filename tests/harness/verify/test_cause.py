import pytest

from agentdesk.harness.verify.cause import cause

OUTPUTS = {
    "a build under pip": """
        error: subprocess-exited-with-error
        × Getting requirements to build wheel did not run successfully.
        warning: no files found matching '*.txt'
        > Error: pg_config executable not found.
        pg_config is required to build it from source.
        note: This error originates from a subprocess, and is likely not a problem with pip.
        error: metadata-generation-failed
        hint: See above for details.
    """,
    "a compiler": """
        checking for ssl... not found
        > src/a.c:3:10: fatal error: yaml.h: No such file or directory
        error: command '/usr/bin/gcc' failed with exit code 1
        ERROR: Failed building wheel for a
        ERROR: Could not build wheels for a, which is required to install pyproject.toml-based projects
        make: *** [Makefile:2: all] Error 1
    """,
    "a traceback": """
        Traceback (most recent call last):
        File "setup.py", line 3, in <module>
        > KeyError: 'VERSION'
        ERROR: Failed to build 'a'
    """,
    "npm": """
        npm warn deprecated a@1: not supported
        npm error code E404
        > npm error 404 Not Found - GET http://registry.test/a
        npm error 404 Note that you can also install from a
        npm error A complete log of this run can be found in: /home/agent/a.log
    """,
    "a script under npm": """
        > sh: 1: husky: not found
        npm error code 127
        npm error command failed
    """,
    "uv": """
        × No solution found when resolving dependencies:
        > ╰─▶ Because a was not found in the package registry and you require a, we
        can conclude that it is so.
    """,
    "no word of failure": "one\n> two\n\n",
}


@pytest.mark.parametrize("output", OUTPUTS.values(), ids=OUTPUTS)
def test_the_cause_is_the_marked_line(output):
    before, _, after = output.rpartition("> ")
    assert cause(before + after) == after.splitlines()[0]
