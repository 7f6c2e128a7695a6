import pytest

from agentdesk.harness.workspace.authorship import Writes, written

TRACKED = ["package.json", "index.js", "web/package.json", "web/vite.config.js", "web/src/app.js", "src/main.ts"]


def is_own(path, command):
    (writes := Writes()).add_routine("make && cp app.example app.ini")
    writes.add_command(command)
    return written([path], TRACKED, writes, ["build/made.ini"], ("web/src/made/",)) == {path}


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("lib/format.js", "mkdir -p lib && echo 'export {}' > lib/format.js"),
        ("lib/format.js", "cd lib && printf x >>'format.js'"),
        ("lib/format.js", "echo x | tee lib/format.js"),
        ("lib/format.js", "mv format.js lib/"),
        ("lib/a.js", 'for name in a b; do echo x > "lib/$name.js"; done'),
        ("lib/[id].js", "echo x > 'lib/[id].js'"),
        ("lib/format.js", "python3 - <<'EOF'\nopen('lib/format.js', 'w').write('x')\nEOF"),
        ("build/deploy.sh", "cat > build/deploy.sh <<EOF\nx\nEOF"),
        ("config.ini", "sed -i 's/a/b/;s/c/d/' config.ini && make"),
        ("build/made.ini", "echo x > build/made.ini"),
        ("app.ini", "cp app.example app.ini; echo x > app.ini"),
        ("dist/made.js", "echo x >> dist/made.js"),
        ("lib/format.js", "echo x > /workspace/lib/format.js"),
        ("lib/format.js", 'echo x > "$PWD/lib/format.js"'),
        ("web/src/build/plan.js", "echo x > web/src/build/plan.js"),
        ("web/src/lib/format.js", "sh scaffold.sh"),
    ],
)
def test_what_the_agent_wrote(path, command):
    assert is_own(path, command)


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("lib/main.js", "npx tsc && node lib/main.js > /dev/null 2>&1"),
        ("lib/index.js", "sed -i s/a/b/ index.js; npm run build"),
        ("lib/main.js", "cat > notes.md <<EOF\necho > lib/main.js\nEOF"),
        ("lib/index.js", "sed -i s/a/b/ *.js; sed -n 1p a | grep -i x lib/index.js"),
        ("build/made.ini", "make"),
        ("app.ini", "cp app.example app.ini && npm test"),
        ("web/lib/bundle.js", "npm run build"),
        ("dist/bundle.js", "cat web/src/*.js > dist/bundle.js"),
        ("test.log", "npm test > test.log"),
        ("web/src/made/routes.js", "npm test"),
        ("web/src/lib/main.js", "npx tsc"),
        ("junit.xml", "pytest --junitxml=junit.xml; cat junit.xml"),
    ],
)
def test_what_tools_made(path, command):
    assert not is_own(path, command)
