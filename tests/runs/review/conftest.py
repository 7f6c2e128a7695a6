import pytest


@pytest.fixture(autouse=True)
def folder_for_locks(tmp_path):
    (tmp_path / "data/private").mkdir(parents=True)
