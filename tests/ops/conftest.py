import pytest

from desk import Desk


@pytest.fixture(autouse=True)
def no_system_bus(monkeypatch, tmp_path):
    """So that systemd-inhibit asks nothing of the machine that runs the tests."""
    build = Desk.__init__

    def apart(desk, *args, **options):
        build(desk, *args, **options)
        desk.env["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={tmp_path}/no-bus"

    monkeypatch.setattr(Desk, "__init__", apart)


@pytest.fixture
def night(night, settings):
    (settings.HOME / "private").mkdir(parents=True, exist_ok=True)
    return night
