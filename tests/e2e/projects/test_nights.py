"""Three kinds of real work, from the task form to the morning's page."""

import secrets
from pathlib import Path

import pytest

from support import registry
from support.referee import call, calls
from support.repos import git, write
from support.scenario import CALC, PYTEST, done, give_up, spec

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


def edit(path, old, new):
    return call("edit_file", path=path, old_str=old, new_str=new)


def part(page, name):
    return page.partition(f'id="{name}"')[2].partition("</section>")[0]


def greeting_app(host):
    return {
        ".gitignore": ".deps/\nnode_modules/\n",
        ".npmrc": f"registry=http://{host}\naudit=false\npackage-lock=false\n",
        "requirements.txt": f"--index-url http://{host}/simple\ngreeter==1.0.0\n",
        "package.json": '{"name": "app", "dependencies": {"greeter": "1.0.0"}}\n',
        "app.py": "from greeter import greet\n\n\ndef banner(name):\n    return greet(name) + '!'\n",
        "app.js": "const { greet } = require('greeter');\nexports.banner = (name) => greet(name) + '!';\n",
        "tests/test_app.py": (
            "from app import banner\n\n\ndef test_banner():\n    assert banner('Al') == 'Hello, Al!'\n"
        ),
        "tests/app.test.js": (
            "const test = require('node:test');\nconst assert = require('node:assert');\n"
            "const { banner } = require('../app.js');\n\n"
            "test('banner greets', () => {\n  assert.equal(banner('Al'), 'Hello, Al!');\n});\n"
        ),
    }


def test_an_upgrade_changes_two_tests_and_one_tap_starts_the_run_behind_it(dashboard, tmp_path):
    # No pip configuration is read, so the test's registry is the only one.
    setup = "PIP_CONFIG_FILE=/dev/null python -m pip install -qU -t .deps -r requirements.txt && npm install"
    checks = (f"`PYTHONPATH=.deps {PYTEST} tests`", "`node --test tests/app.test.js`")
    why, followup = "greeter 2 says Hi.", "Let users choose the greeting."
    with registry.serving() as served:
        project = dashboard.add_project(tmp_path / "app", greeting_app(served.host))
        options = {"setup": setup, "network": served.host}
        dashboard.play(
            [
                calls(edit("requirements.txt", "==1.0.0", "==2.0.0"), edit("package.json", "1.0.0", "2.0.0")),
                call("bash", command=setup),
                calls(edit("tests/test_app.py", "Hello", "Hi"), edit("tests/app.test.js", "Hello", "Hi")),
                done(
                    summary="Upgraded greeter to 2.0.0.",
                    test_changes=[{"test": name, "why": why} for name in ("test_banner", "banner greets")],
                    followups=[followup],
                ),
            ]
        )
        upgrade = dashboard.queue(project, spec(*checks, title="Upgrade greeter to 2", **options))
        behind = spec("`grep -q 'Hi, Al' README.md`", title="Show the banner in a README")
        chained = dashboard.queue(project, behind, after=upgrade.rpartition("/")[2])
        page = dashboard.morning(upgrade, "needs_review")
    assert {"/greeter-2.0.0-py3-none-any.whl", "/greeter-2.0.0.tgz"} <= served.fetched
    changes = part(page, "needs-changes")
    assert "test_banner" in changes and "banner greets" in changes and changes.count(why) == 2
    assert "and approve 2 test changes<" in page, dashboard.story(upgrade)
    assert followup in part(page, "needs-followups") and "127.0.0.1" in part(page, "grounds-hosts")
    assert 'data-status="queued"' in dashboard.get(chained)

    dashboard.play([call("create_file", path="README.md", content="It prints: Hi, Al!\n"), done()])
    dashboard.tap(page, "/approve")
    dashboard.morning(chained, "verified")
    assert "greeter==2.0.0" in git(tmp_path / "app", "show", f"{dashboard.report(chained)['branch']}:requirements.txt")


SHOP = {
    ".gitignore": ".env\n",
    "manage.py": (
        "import os\n\nfrom django.core.management import execute_from_command_line\n\n"
        "os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nexecute_from_command_line()\n"
    ),
    "settings.py": (
        "from pathlib import Path\n\n"
        "env = dict(line.split('=', 1) for line in Path('.env').read_text().split())\n"
        "SECRET_KEY = env['SECRET_KEY']\nINSTALLED_APPS = ['shop']\n"
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql', 'NAME': 'postgres', 'USER': 'shop',\n"
        "    'PASSWORD': env['DB_PASSWORD'], 'HOST': '127.0.0.1'}}\n"
    ),
    "database.sh": (
        f'set -e\n. ./.env\nPATH={POSTGRES}:$PATH\nexport PGDATA="$TMPDIR/database"\n'
        'echo "$DB_PASSWORD" > "$TMPDIR/password"\n'
        '[ -d "$PGDATA" ] || initdb -N -U shop -A scram-sha-256 --pwfile "$TMPDIR/password"\n'
        'pg_ctl -w -l "$TMPDIR/database.log" -o "-F -k \'\' -h 127.0.0.1" start\n'
    ),
    "shop/__init__.py": "",
    "shop/models.py": (
        "from django.db import models\n\n\nclass Product(models.Model):\n    details = models.JSONField()\n"
    ),
    "shop/tests.py": (
        "from django.test import TestCase\n\nfrom shop.models import Product\n\n\nclass Products(TestCase):\n"
        "    def test_saved(self):\n        Product.objects.create(details={})\n"
        "        self.assertEqual(Product.objects.count(), 1)\n"
    )
    + "".join(
        f"\n    def test_{name}(self):\n        self.assertEqual(Product(details={{}}).{name}(), 0)\n"
        for name in ("tax", "weight", "stock")
    ),
}
FEATURE = (
    "\n    @classmethod\n    def tagged(cls, tag):\n"
    "        return cls.objects.filter(details__contains={'tags': [tag]})\n"
)
FEATURE_TEST = (
    "from django.test import TestCase\n\nfrom shop.models import Product\n\n\nclass Tags(TestCase):\n"
    "    def test_tagged(self):\n        red = Product.objects.create(details={'tags': ['red', 'big']})\n"
    "        Product.objects.create(details={'tags': ['blue']})\n"
    "        self.assertEqual(list(Product.tagged('red')), [red])\n"
)


@pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")
def test_a_django_feature_on_postgresql_is_verified_beside_three_known_failures(dashboard, tmp_path):
    project, key, password = dashboard.add_project(tmp_path / "shop", SHOP), *(secrets.token_hex(16) for _ in "12")
    write(tmp_path / "shop", {".env": f"SECRET_KEY={key}\nDB_PASSWORD={password}\n"})
    results = dashboard.play(
        [
            call("bash", command="cat .env"),
            edit("shop/models.py", "JSONField()\n", f"JSONField()\n{FEATURE}"),
            call("create_file", path="shop/test_tags.py", content=FEATURE_TEST),
            done(claims=[{"text": "Finds products by tag.", "tests": ["test_tagged"], "requirement": "R1"}]),
        ]
    )
    text = spec(
        "`python manage.py test --noinput`",
        "Product.tagged gives the products that have a tag.",
        title="Find products by tag",
        setup="sh database.sh",
        files=".env",
        known_failures=", ".join(f"shop.tests.Products.test_{name}" for name in ("tax", "weight", "stock")),
    )
    run = dashboard.queue(project, text)
    page = dashboard.morning(run, "verified")
    report = dashboard.report(run)
    assert len(report["tests"]["still_failing"]) == 3 and "Failing before and after" in page
    assert [file["path"] for file in report["files"]] == ["shop/models.py", "shop/test_tags.py"]
    assert "DB_PASSWORD=" in results[0]
    assert not [secret for secret in (key, password) if secret in results[0] + page + dashboard.story(run)]


def test_a_docs_task_ends_with_a_checklist_and_no_new_tests(dashboard, tmp_path):
    project = dashboard.add_project(tmp_path / "calc", CALC | {"calc.py": CALC["calc.py"].replace("a - b", "a + b")})
    wanted = ("The guide is clear to a newcomer.", "Its tone is friendly.")
    claims = [{"text": "See the guide.", "files": ["GUIDE.md"], "requirement": number} for number in ("R1", "R2")]
    guide = "# Welcome\n\nGive `add` two numbers, and you get their sum.\n"
    results = dashboard.play(
        [call("create_file", path="GUIDE.md", content=guide), done(summary="Wrote it.", claims=claims), give_up()]
    )
    run = dashboard.queue(project, spec(f"`{PYTEST}`", *wanted, title="Write a guide"))
    checklist = part(dashboard.morning(run, "needs_review"), "needs-checklist")
    assert all(item in checklist for item in wanted) and checklist.count("No command can show it") == 2
    assert len(results) == 1, "the first finish stands: the agent is not sent back to write tests"
    assert [file["path"] for file in dashboard.report(run)["files"]] == ["GUIDE.md"]
