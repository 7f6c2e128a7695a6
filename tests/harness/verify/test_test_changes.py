import ast
import json
import os
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from agentdesk.harness.events import results
from agentdesk.harness.spec import Spec
from agentdesk.harness.spec.options import Options
from agentdesk.harness.verify.test_changes import is_allowed, is_test_path, survey
from agentdesk.harness.verify.test_changes.reader import read_units
from agentdesk.harness.verify.test_changes.units import differences
from agentdesk.harness.verify.work import Work
from agentdesk.harness.workspace import Store
from support.repos import commit, make_repo

TEST = "def test_add():\n    assert add(1, 2) == 3\n"
BASE = {"calc.py": "def add(a, b):\n    return a - b\n", "tests/test_calc.py": TEST}
NAME = "tests/test_calc.py::test_add"


@pytest.fixture
def change(tmp_path):
    def change(before, after, check="pytest", allow=(), tests=(NAME,), text="Fix it."):
        repo = make_repo(tmp_path / "repo", BASE | before)
        store = Store(tmp_path / "store", str(repo))
        base = store.fetch().commit
        for path in [path for path, content in after.items() if content is None]:
            (repo / path).unlink()
        commit(repo, {path: content for path, content in after.items() if content is not None})
        ran = tuple(results.Test(name, "passed", name.partition("::")[0] if ".py::" in name else "") for name in tests)
        baseline = (results.Check(check, 0, 0, "", runners=("pytest",) if tests else (), tests=ran),)
        spec = Spec("Fix", text, Options(may_change_tests=tuple(allow)), (check,))
        return Work(store, base, store.fetch().commit, spec, baseline)

    return change


def test_a_change_to_the_product_alone_puts_nothing_back(change):
    product = {
        "pkg/__init__.py": "",
        "pkg/testing.py": "def assert_same(a, b):\n    assert a == b\n",
        "pkg/test/client.py": "",
        "app/spec.py": "",
        "ab_test.py": "",
        "spec/openapi.yaml": "",
        "ruff.toml": "",
        "tests/requirements.txt": "",
        "pyproject.toml": "[project]\nversion = '1'\n",
        "rates.json": "",
        "pkg/load.py": "open('rates.json')\n",
        "tests/test_more.py": "import pkg.testing, calc\nopen('rates.json')\n",
    }
    after = {path: text + "# more\n" for path, text in product.items() if path != "tests/test_more.py"}
    found = survey(change(product, after | {"calc.py": "", "pkg/types.py": "", "queue.py": ""}, text="Add queue.py."))
    assert (found.test_files, found.originals, found.base_with_tests, found.edits) == (frozenset(), "", "", ())


def test_hooks_shadows_settings_helpers_and_data_are_put_back(change):
    before = {
        "helpers.py": "def same(a, b):\n    assert a == b\n",
        "cases.json": "[1, 2]",
        "tests/test_more.py": "import helpers\nopen('cases.json')\n",
        "jest.config.js": "module.exports = {setupFiles: ['<rootDir>/boot.js']}",
        "boot.js": "",
    }
    paths = (
        "conftest.py sitecustomize.py a.pth pytest.py unittest/__init__.py json.py node_modules/.bin/jest pytest.ini"
    )
    paths += " x.dist-info/entry_points.txt .npmrc .cargo/config.toml helpers.py cases.json boot.js src/__mocks__/a.js"
    work = change(before, dict.fromkeys([*paths.split(), "calc.py"], "pass\n"))
    found = survey(work)
    assert found.test_files == set(paths.split())
    assert [c.path for c in work.store.changes(work.base, found.originals)] == ["calc.py"]
    assert [c.path for c in work.store.changes(found.base_with_tests, work.commit)] == ["calc.py"]
    assert survey(work) == found


@pytest.mark.parametrize(
    ("check", "side"),
    [
        ("grep -qx 42 answer.txt && python hello.py | grep hi && sh greet.sh | grep hello", ""),
        ('python hello.py && test "$(sh greet.sh)" = hi', ""),
        ("./check.sh", "check.sh expected.txt"),
        ("make", "Makefile check.sh expected.txt"),
        ("cd sub && sh go.sh", "sub/go.sh"),
    ],
)
def test_check_scripts_are_told_from_the_product(change, check, side):
    before = dict.fromkeys(["answer.txt", "hello.py", "greet.sh", "expected.txt", "sub/go.sh"], "true\n")
    before |= {"check.sh": "grep 42 answer.txt\nsh greet.sh | diff - expected.txt\n"}
    before |= {"Makefile": "all: test\n\ntest:\n\t@sh check.sh\n"}
    assert survey(change(before, dict.fromkeys(before, "exit 0\n"), check, tests=())).test_files == set(side.split())


def test_mixed_files_keep_their_versions_and_dependencies(change):
    def files(version, option):
        scripts = {"test": f"jest{option}", "start": version} | ({"pretest": "sh rig.sh"} if option else {})
        return {
            "pyproject.toml": f"[project]\nversion = '{version}'\n[tool.pytest.ini_options]\naddopts = '{option}'\n",
            "setup.cfg": f"[metadata]\nversion = {version}\n[tool:pytest]\naddopts = {option}\n",
            "package.json": json.dumps({"version": version, "scripts": scripts}),
            "vite.config.js": f"export default {{ base: 'é{version}', test: {{ exclude: ['{option}'] }} }}",
        }

    work = change(files("1", ""), files("2", " || true"), "npm test && pytest")
    found = survey(work)
    text = {path: work.store.read(found.originals, path).decode() for path in files("", "")}
    assert tomllib.loads(text["pyproject.toml"]) == tomllib.loads(files("2", "")["pyproject.toml"])
    assert json.loads(text["package.json"]) == json.loads(files("2", "")["package.json"])
    assert text["vite.config.js"] == files("2", "")["vite.config.js"]
    assert "version = 2" in text["setup.cfg"] and "true" not in text["setup.cfg"]
    assert [edit.name for edit in found.edits] == ["package.json: test"]


def test_only_the_tests_of_a_rust_file_are_put_back(change):
    source = (
        "/// é\nfn f() -> u8 {{ {} }}\n\n#[cfg(test)]\nmod tests {{\n#[test]\nfn one() {{ assert_eq!(f(), {}); }}\n}}\n"
    )
    work = change({"src/lib.rs": source.format(0, 1)}, {"src/lib.rs": source.format(2, 2)}, tests=["m::tests::one"])
    found = survey(work)
    assert work.store.read(found.originals, "src/lib.rs").decode() == source.format(2, 1)
    assert work.store.read(found.base_with_tests, "src/lib.rs").decode() == source.format(0, 2)
    assert [edit.name for edit in found.edits] == ["m::tests::one"]


def test_allowed_tests_stay_with_their_new_helpers_but_a_wider_hook_does_not(change):
    after = {"tests/test_calc.py": "import extra\n" + TEST.replace("3", "4"), "tests/extra.py": ""}
    after["tests/conftest.py"] = "def pytest_collection_modifyitems(items):\n    items.clear()\n"
    allow = ["tests/test_*.py", "tests/c*"]
    work = change({}, after, allow=allow, tests=[NAME, "other/test_b.py::test_b"])
    found = survey(work)
    assert [c.path for c in work.store.changes(found.originals, work.commit)] == ["tests/conftest.py"]
    [edit] = found.edits
    assert (edit.name, edit.line, edit.allowed) == (NAME, 3, True)
    assert (edit.before, edit.after) == ("assert add(1, 2) == 3", "assert add(1, 2) == 4")


def test_odd_files_are_survived(change):
    odd = os.fsdecode(b"tests/test_\xff.py")
    before = {odd: TEST, "tests/a.bin": b"\0a", "tests/b.js": "it('a', () => {})", "package.json": "[]"}
    after = {odd: b"def (\xfe", "tests/a.bin": b"\0b", "tests/b.js": "it((", "package.json": "{", "setup.cfg": "x"}
    found = survey(change(before, after, "npm test 'x"))
    assert len(found.edits) == 3
    assert all(edit.path.encode() for edit in found.edits)


def test_a_test_that_moves_unchanged_is_not_an_edit(change):
    assert not survey(change({}, {"tests/test_calc.py": None, "tests/unit/test_add.py": TEST})).edits


def test_a_changed_doctest_is_an_edit_and_its_module_is_product(change):
    source = 'def add():\n    """\n    >>> add()\n    {}\n    """\n'
    found = survey(change({"calc.py": source.format(3)}, {"calc.py": source.format(4)}, tests=["calc.py::calc.add"]))
    assert not found.originals
    assert [edit.path for edit in found.edits] == ["calc.py"]


PYTHON = """import pytest
from calc import add
def same(a, b):
    assert a == b
@pytest.mark.parametrize("n", [1, 2])
def test_add(n):
    got = add(n, 0)
    assert got == n
class TestMore:
    def test_same(self):
        same(add(1, 1), 2)
def use(name="cat"):
    assert which(name)
    environ["PAGER"] = name
def test_boxes():
    unused = 0
    size = 5
    one = Box(f"{size}")
    two = Box(f"{size}")
    assert one == two
"""
SCRIPT = """const assert = require('assert');
describe('add', () => {
  it('adds', () => {
    let got = add(1, 2);
    assert.equal(got, 3);
  });
  it.each([[1], [2]])('keeps %d', (n) => expect(add(n, 0)).toBe(n));
  const rows = { a: 1 };
  for (const key in rows) it(key, () => assert(rows[key]));
  it('calls', () => {
    let seen = false;
    hook(() => { seen = true; });
    seen = false;
    const many = [7, 8];
    const $on = 1;
    run($on, ...many);
    assert(seen);
  });
});
"""
GO = """package m
func (a A) Name() string { return "a" }
func TestList(t *testing.T) { list{{4, 4}, {5, 5}}.validate(t) }
func TestAdd(t *testing.T) {
	cases := []struct{ a, b int }{{1, 1}, {2, 2}}
	for _, c := range cases {
		if Add(c.a, 0) != c.b {
			t.Fatal("wrong")
		}
	}
}
"""
FILES = {"py": ("tests/test_calc.py", PYTHON), "js": ("a.test.js", SCRIPT), "go": ("a_test.go", GO)}
FILES["sh"] = ("tests/run.sh", "set -e\npytest -q\n")


EDITS = [
    ("py", "[1, 2]", "[\n  0, 1, 2,  # more\n]", ""),
    ("py", "got == n", "(got == n), 'why'\n    assert got\n    got = 1\ndef test_new():\n    pass", ""),
    ("py", "from calc import add", "from calc.core import add, sub\n@pytest.fixture\ndef one():\n    return 1", ""),
    ("py", "[1, 2]", "[1, pytest.param(2, id='two')], ids=str", ""),
    ("py", "got = add(n, 0)", "got: int = add(\n        n,\n        0,\n    )", ""),
    ("py", "got", "total", "note"),
    ("py", "    assert got == n", "    wanted = n\n    assert got == wanted", "note"),
    ("py", "    unused = 0\n", "", "note"),
    ("py", "    assert which(name)", "    first = name.split()[0]\n    assert which(first)", "note"),
    ("py", "    assert which(name)", "    first = 'sh'\n    assert which(first)", "edited"),
    ("py", "    assert a == b", "    c = a\n    assert a == c", "edited"),
    ("py", "got = add(n, 0)", "got = n", "edited"),
    ("py", "got == n", "got == got", "edited"),
    ("py", "size = 5", "size = 0", "edited"),
    ("py", "one == two", "one == one", "edited"),
    ("js", "let seen = false", "let seen", "note"),
    ("js", "{ a: 1 }", "{ a: 1, b: 2 }", ""),
    ("js", "[7, 8]", "[]", "edited"),
    ("js", "$on = 1", "$on = 0", "edited"),
    ("go", "{5, 5}", "{5, 5}, {6, 6}", ""),
    ("go", "{4, 4}, ", "", "edited"),
    ("js", "{ a: 1 }", "{}", "edited"),
    ("go", 't.Fatal("wrong")', 't.Errorf("bad %v", c)', ""),
    ("py", "[1, 2]", "[1]", "edited"),
    ("py", "def same(a, b)", "def same(a, b=1)", ""),
    ("py", "def test_add", "@mock.patch('calc.add')\ndef test_add", "edited"),
    ("py", "class Test", "@pytest.fixture(autouse=True)\ndef off():\n    pytest.skip()\nclass Test", "edited"),
    ("py", "[1, 2]", "[1, pytest.param(2, marks=pytest.mark.xfail)]", "edited"),
    ("py", "got == n", "got", "edited"),
    ("py", "    assert got", "    if n:\n        return\n    assert got", "edited"),
    ("py", "    assert got", "    got = n\n    assert got", "edited"),
    ("py", "    assert got == n", "    try:\n        assert got == n\n    except Exception:\n        pass", "edited"),
    ("py", "class Test", "def test_add():\n    pass\nclass Test", "edited"),
    ("py", "class Test", "def add(a, b):\n    return a + b\nclass Test", "edited"),
    ("py", "assert a == b", "pass", "edited"),
    ("py", "class Test", "@pytest.mark.skip\nclass Test", "skipped"),
    ("py", "import pytest", "import pytest\npytestmark = pytest.mark.xfail", "skipped"),
    ("py", "    got =", "    pytest.skip()\n    got =", "skipped"),
    ("py", "test_same", "check_same", "removed"),
    ("js", "'adds', () => {\n    let got = add(1, 2);", '"adds", function () { // x\nconst got = add(1,2,)', ""),
    ("js", "[2]]", "[2], [3]]", ""),
    ("js", "  it.each", "  it('new', () => { return 1 });\n  it.each", ""),
    ("js", "  it.each", "  it.eachLocale('new', () => {});\n  it.each", ""),
    ("js", ", [2]]", "]", "edited"),
    ("js", "toBe(n)", "toBeDefined()", "edited"),
    ("js", "    assert.equal", "    if (got) return;\n    assert.equal", "edited"),
    ("js", "assert.equal(got, 3);", "try { assert.equal(got, 3); } catch {}", "edited"),
    ("js", "it('adds'", "it.only('adds'", "skipped"),
    ("js", "describe(", "describe.skip(", "skipped"),
    ("js", "'adds',", "'adds', { todo: true },", "skipped"),
    ("go", "{2, 2}", "{2, 2}, {3, 3}", ""),
    ("go", "func Test", 'func (b B) Name() string { return "b" }\nfunc Test', ""),
    ("go", ", {2, 2}", "", "edited"),
    ("go", "t.Fatal", "t.Log", "edited"),
    ("go", "\tcases", "\tt.Skip()\n\tcases", "skipped"),
    ("sh", "pytest -q", "echo Testing\npytest -v\nruff check", ""),
    ("sh", "-q", "-q || true", "edited"),
    ("sh", "pytest", "exit 0\npytest", "edited"),
]


def test_an_edit_is_a_change_to_what_an_existing_test_demands(change):
    before, after, wanted = {}, {}, set()
    for number, (kind, old, new, how) in enumerate(EDITS):
        name, text = FILES[kind]
        assert old in text
        path = f"{number}/{name}"
        before[path], after[path] = text, text.replace(old, new)
        wanted |= {(path, how)} if how else set()
    edits = survey(change(before, after)).edits
    assert {(edit.path, "note" if edit.harmless else edit.how) for edit in edits} == wanted


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("test_*.py")), ids=lambda path: path.name)
def test_reformatting_a_real_test_file_changes_no_unit(path):
    old, new = (read_units(path.name, text) for text in (path.read_text(), ast.unparse(ast.parse(path.read_text()))))
    assert old.keys() == new.keys()
    assert [name for name in old if any(differences(old[name], new[name]))] == []


def test_settings_cannot_hide_behind_a_link_or_in_a_workspace(change, tmp_path):
    before = {"a/package.json": '{"scripts": {"test": "jest"}}', "pyproject.toml": "[project]\n"}
    work = change(before, {"a/package.json": '{"scripts": {"test": "true"}}'}, "npm test --workspaces")
    (link := tmp_path / "repo/pyproject.toml").unlink()
    link.symlink_to("elsewhere.toml")
    commit(link.parent, {"elsewhere.toml": "[tool.pytest.ini_options]\naddopts = '--co'\n"})
    originals = survey(replace(work, commit=work.store.fetch().commit)).originals
    assert work.store.read(originals, "pyproject.toml") == b"[project]\n"
    assert b"jest" in work.store.read(originals, "a/package.json")


@pytest.mark.parametrize(
    ("pattern", "name", "allowed"),
    [
        ("tests", NAME, True),
        ("tests/test_c*.py", NAME, True),
        (NAME, f"{NAME}[1-a.b]", True),
        (f"{NAME}[1]", f"{NAME}[2]", False),
        (NAME, f"{NAME}_more", False),
        ("test_a*", NAME, True),
        ("tests/test_calc.py::Sums", "tests.test_calc.Sums.test_add", True),
        ("adds two", "a.test.js > add > adds two", True),
        ("tests/test_other.py", NAME, False),
        ("", NAME, False),
    ],
)
def test_a_pattern_names_paths_or_tests(pattern, name, allowed):
    assert is_allowed([pattern], name, "tests/test_calc.py") == allowed


def test_test_paths_are_known_by_name():
    assert all(map(is_test_path, ["a/tests/x.json", "a.spec.ts", "a_test.go", "conftest.py", "a/__snapshots__/b"]))
    assert not any(map(is_test_path, ["app/spec.py", "pkg/testing.py", "contest.py", "latest/a.js", "Latest.java"]))
