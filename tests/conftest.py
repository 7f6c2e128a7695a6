from contextlib import ExitStack

import pytest


@pytest.fixture
def scenario(tmp_path, settings, transactional_db, monkeypatch):
    from support.scenario import Scenario

    settings.HOME = tmp_path / "data"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up-for-tests")
    with ExitStack() as stack:
        yield Scenario(tmp_path, settings, stack)
