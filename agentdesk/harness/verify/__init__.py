"""Decides whether the change between two commits does what a spec asks, whoever made it.

The package takes plain values and knows nothing of runs, agents or models:

- `checks.Checker` runs the spec's setup and checks in a sandbox, and compares the results with the baseline.
- `verification.Verification` is one commit to judge, with its claims and a way to open clean checkouts.
- `verdict.judge` turns a verification and a reviewer into a verdict.

`harness/finish.py` connects these to an agent. To support another test runner, see `runners`.
"""
