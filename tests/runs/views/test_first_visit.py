from axe_playwright_python.sync_playwright import Axe

from support.app import App, until
from support.listener import TOKEN, listening
from support.referee import Referee
from support.referee.server import Handler
from support.repos import make_repo
from support.scenario import FILES, done, fix, replies, spec

TYPED_KEY = "sk-ant-made-up-typed"


def audit(page, tmp_path, name):
    for theme, rules in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):  # only the colours differ
        page.emulate_media(color_scheme=theme)
        found = Axe().run(page, options={"resultTypes": ["violations"], **rules}).response["violations"]
        assert not [one for one in found if one["impact"] in ("serious", "critical")], name
        page.screenshot(path=tmp_path / f"{name}-{theme}.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_first_visit_leads_from_the_key_to_a_notification_of_the_first_run(phone, tmp_path, monkeypatch):
    keys, answer = set(), Handler.do_POST
    monkeypatch.setattr(Handler, "do_POST", lambda it: (keys.add(it.headers["authorization"]), answer(it)))
    with Referee(replies(fix(), done())) as api, listening() as service:
        app = App(tmp_path, api.url)
        del app.env["ANTHROPIC_API_KEY"]
        with app.serve() as server:
            phone.set_default_timeout(30_000)
            phone.goto(server.link)
            audit(phone, tmp_path, "welcome")
            assert phone.evaluate("navigator.serviceWorker.ready.then((it) => it.scope)") == f"{server.url}/"
            manifest = phone.context.new_cdp_session(phone).send("Page.getAppManifest")
            assert "standalone" in manifest["data"] and not manifest["errors"]

            phone.get_by_text("Add your API key").click()
            phone.get_by_label("Anthropic API key").fill(TYPED_KEY)
            phone.get_by_role("button", name="Save key").click()
            phone.get_by_text("A key is saved").wait_for()
            audit(phone, tmp_path, "key")

            phone.get_by_role("link", name="Devices").click()
            phone.get_by_role("button", name="Pair a device").click()
            phone.get_by_text("Scan this").wait_for()
            audit(phone, tmp_path, "devices")

            phone.get_by_role("link", name="Notifications").click()
            phone.get_by_label("Apprise URL").fill(service.url)
            audit(phone, tmp_path, "no-channels")
            phone.get_by_role("button", name="Add", exact=True).click()
            phone.get_by_role("button", name="Send a test").click()
            phone.locator("#channels").get_by_text("Sent", exact=True).wait_for()
            audit(phone, tmp_path, "channels")
            assert TOKEN not in phone.content() and not phone.errors

            (tmp_path / "task.md").write_text(spec())
            app.json("queue", tmp_path / "task.md", "--repo", make_repo(tmp_path / "repo", FILES))
            until(lambda: len(service.got) == 2, app.logs)
            assert service.titles == ["Notifications work", "Run 1 is verified"]
        assert keys == {f"Bearer {TYPED_KEY}"}
    files = [path for path in app.home.rglob("*") if path.is_file()]
    for secret, name in ((TYPED_KEY, "anthropic"), (TOKEN, "channel-1")):
        assert [path.name for path in files if secret.encode() in path.read_bytes()] == [name]
