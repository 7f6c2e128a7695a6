from contextlib import ExitStack

import pytest


@pytest.fixture
def night(tmp_path, settings, transactional_db, monkeypatch):
    from night import Night

    settings.HOME = tmp_path / "data"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up-for-tests")
    with ExitStack() as stack:
        yield Night(tmp_path, settings, stack)
