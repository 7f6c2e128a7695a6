import pytest


@pytest.fixture
def night(night, settings):
    (settings.HOME / "private").mkdir(parents=True, exist_ok=True)
    return night
