import io
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.core.management import call_command
from django.test import RequestFactory

from agentdesk.harness import run as job
from agentdesk.harness.errors import UserError
from agentdesk.harness.model.client import Client
from agentdesk.harness.spec.options import Options
from runs import actions, bus
from runs.execution import trials
from runs.maintenance import backup
from runs.projects import mcp, secrets
from runs.views import projects
from support.referee import call, say
from support.repos import git
from support.scenario import FILES, done, fix, give_up, replies, spec

PAY, MAIL, LOGIN = "pay-7Hq2Lm9Xv4Rt8Kw3", "mail-3Fd8Zs1Nb6Yc5Jp0", "9Vb2Qx7Ln4Tz"
SHAPED = "ghp_" + "Zk3Vq8Lm2Xw7Rt5Yb9Nc4Hd6Jf1Gs0PaUe3T"
API_KEY = "sk-ant-made-up-for-tests"


@pytest.fixture
def project(scenario):
    project = scenario.project(FILES | {".gitignore": ".env\n", "defaults.py": "KEY = 'only-for-development'\n"})
    (scenario.repo / ".env").write_text(f"DB_PASSWORD=postgres\nMAIL_TOKEN={MAIL}\nAPP_KEY=only-for-development\n")
    secrets.keep(project, "PAY_KEY", PAY)
    return project


def everything(scenario):
    """The events, the baseline cache, and every object of the store and of the user's repo."""
    project = scenario.run.project
    listing = ("cat-file", "--batch-all-objects", "--batch")
    objects = [subprocess.check_output(["git", "-C", repo, *listing]) for repo in (scenario.repo, project.store.folder)]
    cached = [file.read_bytes() for file in project.folder.glob("baselines/*")]
    return str([*objects, *cached, *scenario.run.events.values_list("data"), scenario.run.reason])


def test_a_key_from_the_shell_a_file_or_a_check_is_never_stored_or_sent(scenario, project, monkeypatch):
    sent, complete = [], Client.complete

    def recording(client, request, shown):
        sent.append(repr([request.system, request.messages]))
        return complete(client, request, shown)

    monkeypatch.setattr(Client, "complete", recording)
    git(scenario.repo, "remote", "add", "origin", f"https://me:{LOGIN}@git.invalid/app.git")
    (scenario.repo / ".env").write_text(f"DB_PASSWORD=postgres\nMAIL_TOKEN={MAIL}\n")
    shell = f"env; cat .git/config; git remote -v; echo {SHAPED[:9]}''{SHAPED[9:]}"
    steps = call("bash", command=shell), call("read_file", path=".env"), call("search", pattern="MAIL", path=".env")
    check = "`echo $PAY_KEY; test ${#PAY_KEY} = 20 && grep -q MAIL .env && sh check.sh`"
    report = scenario(replies(*steps, fix(), done()), spec(check, env="PAY_KEY, MODE=fast", files=".env"))
    assert report["status"] == "verified" and scenario.changed() == ["answer.txt"]
    seen = everything(scenario) + repr(sent)
    assert not [value for value in (PAY, MAIL, LOGIN, SHAPED, API_KEY) if value in seen]
    for shown in ("PAY_KEY=[masked:PAY_KEY]", "MAIL_TOKEN=[masked:MAIL_TOKEN]", "=postgres", "MODE=fast"):
        assert shown in repr(sent)


@pytest.mark.parametrize(
    ("name", "value", "source"),
    [
        ("SMTP_LOGIN", "postmaster-bakery", "stored"),
        ("DB_PASSWORD", "hunter2", "stored"),
        ("SMTP_LOGIN", "48291736", "shell"),
        ("DB_PASSWORD", "hunter2", "file"),
    ],
)
def test_a_secret_of_any_shape_is_masked_everywhere(scenario, project, monkeypatch, caplog, name, value, source):
    published, bodies = [], []
    monkeypatch.setattr(bus, "publish", lambda run, text="": published.append(text))
    (scenario.repo / ".env").write_text("DEBUG=true\nPORT=8000\n" + f"{name}={value}\n" * (source == "file"))
    if source == "stored":
        secrets.keep(project, name, value)
    elif source == "shell":
        monkeypatch.setenv(name, value)

    def script():
        seen = yield call("bash", command=f"cat .env; . ./.env; echo is ${name} | tee leak.txt")
        assert f"is [masked:{name}]" in seen.result and "DEBUG=true\nPORT=8000" in seen.result
        yield say(f"I guess that it is {value} or so.")
        bodies.append((yield fix()).body)
        yield give_up()

    scenario(script(), spec(files=".env", **({} if source == "file" else {"env": name})))
    assert not scenario.script_error and scenario.delivered("leak.txt").strip() == f"is [masked:{name}]"
    assert f"it is [masked:{name}] or so." in "".join(published)
    assert value not in everything(scenario) + "".join(published) + caplog.text + repr(bodies)


def test_no_tool_shows_a_part_of_a_secret_that_it_cuts_through(scenario, project):
    def script():
        for width in (200, 500, 2000):
            yield call("bash", command=f"printf 'first\\nk = %0{width - 16}d%s\\n' 0 $PAY_KEY >long.txt")
            yield call("read_file", path="long.txt")
            yield call("search", pattern="k = 0")
            seen = yield call("edit_file", path="long.txt", old_str="first\nk = 1", new_str="k")
            assert "closest block" in seen.result
        yield give_up()

    scenario(script(), spec(env="PAY_KEY"))
    assert not scenario.script_error and "[masked:PAY_KEY]…" in everything(scenario).replace("\\u2026", "…")
    assert PAY[:6] not in everything(scenario)


def test_a_failed_setup_quotes_no_part_of_a_secret(scenario, project):
    assert scenario(replies(), spec(env="PAY_KEY", setup="printf %0295d%s 0 $PAY_KEY; false"))["status"] == "failed"
    assert "0[mask" in scenario.run.reason and PAY[:5] not in everything(scenario)


def test_a_secret_too_short_to_mask_is_refused_by_name(scenario, project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "x7Kq")
    (scenario.repo / ".env").write_text("DB_PASSWORD=x7Kq\n")
    (scenario.repo / "local.yml").write_text("db:\n  password: x7Kq\n")
    attempts = {
        "SMTP_LOGIN": lambda: secrets.keep(project, "SMTP_LOGIN", " x7Kq   "),
        "SHOP_TOKEN": lambda: secrets.admit(project, Options(env=("SHOP_TOKEN",))),
        "DB_PASSWORD": lambda: secrets.admit(project, Options(files=(".env",))),
        "password": lambda: secrets.admit(project, Options(files=("local.yml",))),
    }
    for name, attempt in attempts.items():
        with pytest.raises(UserError, match=f"^{name} is too short") as refusal:
            attempt()
        assert "x7Kq" not in str(refusal.value)
    assert secrets.names(project) == ["PAY_KEY"]
    assert not secrets.passed(project, Options(env=("DB_PASSWORD=x7Kq",), files=(".env",))).problem


def test_a_short_secret_from_an_earlier_version_is_refused_only_where_it_would_be_passed(scenario, project):
    secrets.change(project, {"SMTP_LOGIN": "x7Kq", "DEBUG": "1"}, {})
    assert secrets.passed(project, Options(env=("DEBUG",), files=(".env",))).env == {"DEBUG": "1"}
    (scenario.repo / ".env").write_text("SMTP_LOGIN=somebody\n")
    for options in (Options(env=("SMTP_LOGIN",)), Options(files=(".env",))):
        passed = secrets.passed(project, options)
        assert passed.problem.startswith("SMTP_LOGIN is too short") and not (passed.env or passed.files)
    project.mcp = [{"name": "docs", "url": "https://docs.test", "headers": {"Authorization": "SMTP_LOGIN"}}]
    assert "SMTP_LOGIN is too short" in mcp.for_run(project, passed.mask)[0]["problem"]


def test_an_ordinary_dotenv_is_neither_refused_nor_masked(scenario, project):
    text = (
        "DEBUG=true\nPORT=8000\nSECRET_KEY=dev\nUSE_TOKEN=0\nSORT_KEY=id\nMAX_TOKENS=4096\nAUTH_MODE=session\n"
        "BCRYPT_SALT=10\nACCESS_TOKEN=15m\nPWD=/app\nSSL_KEY=certs/dev.key\nPROXY_PASS=http://localhost:8000\n"
        "REDIS_PASSWORD=\nMYSQL_ROOT_PASSWORD=root\nDB_USER=bakery\nDB_PASSWORD=bakery\n# password: ask Ann\n"
    )
    (scenario.repo / ".env").write_text(text)
    passed = secrets.passed(project, Options(files=(".env",)))
    assert not passed.problem and passed.mask.text(text, printed=True) == text


def test_an_exception_gives_no_secret_away(scenario, project, monkeypatch, caplog):
    def crash(agent):
        raise RuntimeError(f"{PAY} {API_KEY}")

    monkeypatch.setattr(job, "drive", crash)
    assert scenario(replies(), spec(env="PAY_KEY"))["status"] == "failed"
    for text in (everything(scenario), caplog.text):
        assert PAY not in text and API_KEY not in text and "[masked:PAY_KEY]" in text


@pytest.mark.parametrize("endings", [(done, done), (give_up,)])
def test_secrets_are_kept_off_the_branch_with_a_finding(scenario, project, endings):
    leak = (
        "rm .gitignore; cp .env copy; printf 'a\\nk=%s\\n' $PAY_KEY >k.txt; printf '\\0%s' $PAY_KEY >b; touch $PAY_KEY"
    )
    steps = call("bash", command=f"{leak}; cp defaults.py more.py"), fix(), *(ending() for ending in endings)
    report = scenario(replies(*steps), spec(env="PAY_KEY", files=".env"))
    assert report["status"] in ("needs_review", "blocked") and ".env" not in scenario.changed()
    assert PAY not in everything(scenario) and MAIL not in everything(scenario)
    assert scenario.delivered("k.txt").split() == ["a", "k=[masked:PAY_KEY]"]
    assert "only-for-development" in scenario.delivered("more.py")
    flagged = {finding.path for finding in scenario.events("ended")[0].findings if finding.kind == "secret"}
    assert flagged == {"copy", "k.txt", "b", "[masked:PAY_KEY]"}


def test_a_mark_is_not_written_back_into_a_file(scenario, project):
    edit = call("edit_file", path=".env", old_str="postgres", new_str="[masked:MAIL_TOKEN]")
    create = call("create_file", path=".env", content="MAIL_TOKEN=[masked:MAIL_TOKEN]", overwrite=True)
    scenario(replies(edit, create, call("bash", command="wc -l <.env"), give_up()), spec(files=".env"))
    *refused, count, _ = scenario.events("returned")
    assert ["Nothing was written" in result.text for result in refused] == [True, True] and count.text.strip() == "3"


def test_a_file_that_went_missing_fails_the_run_and_says_why(scenario, project):
    scenario.serve(replies())
    scenario.queue(spec(files=".env"))
    (scenario.repo / ".env").unlink()
    assert scenario.work()["status"] == "failed" and "not a file" in scenario.run.reason


def test_the_projects_value_wins_over_the_shell_and_the_file(project, monkeypatch):
    options = Options(env=("PAY_KEY", "REGION"), files=("./.env",))
    with monkeypatch.context() as shell:
        shell.setenv("PAY_KEY", "other")
        shell.setenv("REGION", "north")
        secrets.admit(project, options)
    secrets.keep(project, "MAIL_TOKEN", "unused")
    passed = secrets.passed(project, options)
    assert passed.env == {"PAY_KEY": PAY, "REGION": "north"} and b"\nMAIL_TOKEN=unused\n" in passed.files[".env"]
    assert secrets.file_of(project).stat().st_mode & 0o777 == 0o600
    assert secrets.file_of(project) not in backup.other_parts()


def test_what_cannot_be_passed_is_refused(scenario, project, monkeypatch):
    monkeypatch.setenv("ALIAS", f"Bearer {API_KEY}")
    (scenario.repo / "keyed").write_text(API_KEY)
    (scenario.folder / "outside").touch()
    (scenario.repo / "link").symlink_to(scenario.folder / "outside")
    env = {"UNSET": "no value", "HOME=/x": "sets HOME", "https_proxy=x": "itself", "a b": "letters"}
    env |= {"ANTHROPIC_API_KEY": "own API key", "ALIAS": "own API key", f"T={SHAPED}": "take the value"}
    files = {"gone": "not a file", "answer.txt": "tracks", "keyed": "own API key", "a\0": "Cannot read"}
    files |= dict.fromkeys(("../outside", "link", ".git/config", str(scenario.repo / ".env")), "outside")
    for option, cases in (("env", env), ("files", files)):
        for entry, why in cases.items():
            with pytest.raises(UserError, match=why):
                secrets.admit(project, Options(**{option: (entry,)}))
    assert secrets.names(project) == ["PAY_KEY"]


def test_the_command_and_the_form_take_values_and_never_show_them(scenario, project, monkeypatch, capsys):
    def post(**data):
        return projects.set_secret(RequestFactory().post("/", data), project.pk)

    monkeypatch.setattr("sys.stdin", io.StringIO(f"{MAIL}\n"))
    call_command("secret", "MAIL", repo=str(scenario.repo))
    assert capsys.readouterr().out == "Secrets of repo: MAIL, PAY_KEY.\n"
    assert post(variable="PEM", value="one\r\ntwo").status_code == post(remove="PAY_KEY").status_code == 302
    assert secrets.load(project).chosen == {"MAIL": MAIL, "PEM": "one\ntwo"}
    refused = post(variable=PAY, value=PAY)
    assert refused.status_code == 422 and "Remove MAIL" in refused.text
    assert PAY not in refused.text and MAIL not in refused.text


def test_a_remotes_password_is_in_no_error_page_or_log(scenario, caplog):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:  # it answers 501
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        project = actions.find_project(f"http://me:{LOGIN}@127.0.0.1:{server.server_port}/app.git")
        with pytest.raises(UserError, match="501") as refusal:
            actions.create_run(project, spec())
        page = trials.run_now(project, print, None, None).result.problem
        server.shutdown()
    assert "501" in page and LOGIN not in f"{refusal.value}{page}{caplog.text}"
    assert LOGIN not in secrets.passed(project, Options()).mask.text(project.source)
