"""A queued run's page shows how its task is understood, and takes corrections."""

from playwright.sync_api import expect

from support.app import App
from support.referee import Referee, call
from support.repos import make_repo
from support.scenario import FILES, replies, spec

ANSWER = call("understand", requirements=[{"text": "It is <b>one</b> line.", "keeps": True}, {"text": "It is short."}])


def test_the_understanding_appears_and_is_corrected_on_a_phone(phone, tmp_path):
    (tmp_path / "spec.md").write_text(spec("`sh check.sh`", "It is 42."))
    with Referee(replies(), intake=ANSWER) as api, (app := App(tmp_path, api.url)).serve() as server:
        app.json("queue", tmp_path / "spec.md", "--repo", make_repo(tmp_path / "repo", FILES), "--at", "tomorrow 23:00")
        phone.goto(server.link)
        phone.get_by_role("link", name="Fix the answer").click()
        panel = phone.locator("#understanding")
        expect(panel).to_contain_text("It is <b>one</b> line. (stays as it is)", timeout=30_000)
        panel.get_by_text("Correct this").click()
        panel.locator("#text-R2").fill("")
        panel.locator("#about_text-R3").check()
        panel.get_by_label("Kind").select_option("refactor")
        panel.get_by_role("button", name="Save").click()
        expect(panel).to_contain_text("You corrected this.")
        expect(panel.locator("#text-R2")).to_have_value("It is short.")
        assert phone.evaluate("document.documentElement.scrollWidth") == 360
        found = app.json("show", 1)["understanding"]
        phone.close()
    marked = [(one["text"], one["keeps"], one["about_text"]) for one in found["requirements"]]
    assert (found["kind"], marked) == ("refactor", [("It is 42.", False, False), ("It is short.", False, True)])
    assert (phone.errors, api.refusals, len(api.intakes)) == ([], [], 1)
