import pytest


@pytest.fixture
def scenario(scenario, settings):
    (settings.HOME / "private").mkdir(parents=True, exist_ok=True)
    return scenario
