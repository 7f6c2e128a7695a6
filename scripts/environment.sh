# What scripts/start, scripts/test and .ci/run share. They set $root, the checkout, first.

venv=$root/.venv

say() { printf '%s\n' "$*" >&2; }
fail() { say "$*"; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else say "Running: sudo $*"; sudo "$@"; fi
}

# Its output goes to standard error, like all of this file's, since standard output may be a command's JSON.
system_install() {
    say "Installing $*..."
    if has apt-get; then
        as_root apt-get update -qq || true  # one unreachable source should not stop it
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
    elif has dnf; then as_root dnf install -y "$@"
    elif has pacman; then as_root pacman -S --needed --noconfirm "$@"
    elif has zypper; then as_root zypper --non-interactive install "$@"
    elif has apk; then as_root apk add "$@"
    else false
    fi >&2 </dev/null
}

find_python() {
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then return; fi
    done
    fail "agentdesk needs Python 3.11 or later on PATH. Install it, then try again."
}

make_venv() {
    find_python
    say "Making $venv..."
    if has apt-get && ! "$python" -c 'import ensurepip' 2>/dev/null; then  # Debian and Ubuntu ship it apart
        system_install "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')" || true
    fi
    "$python" -m venv --clear "$venv" >&2 || fail "Could not make $venv. Install Python's venv module, then try again."
}

# What an install depends on. The path is part of it, since an editable install does not survive a move.
fingerprint() { printf '%s\n' "$root"; cat "$root/pyproject.toml"; }

# install_project [EXTRA]
install_project() {
    has git || fail "agentdesk needs git. Install it, then try again."
    "$venv/bin/python" -c '' 2>/dev/null || make_venv
    stamp=$venv/installed${1:+-$1}
    [ "$(fingerprint)" != "$(cat "$stamp" 2>/dev/null)" ] || return 0
    say "Installing agentdesk${1:+ and its $1 tools}..."
    (
        cd "$root"
        if has uv; then
            uv pip install -q --compile-bytecode -p "$venv" -e ".${1:+[$1]}"
        else
            "$venv/bin/python" -c 'import pip' 2>/dev/null || "$venv/bin/python" -m ensurepip
            "$venv/bin/python" -m pip install -q --disable-pip-version-check -e ".${1:+[$1]}"
        fi
    ) >&2 </dev/null || fail "The install failed; the reason is above. Fix that, then try again."
    fingerprint | tee "$venv/installed" >"$stamp"
}

install_sandbox() {
    [ "$(uname)" != Linux ] || has bwrap || system_install bubblewrap ||
        say "Could not install bubblewrap, and runs need it. Install it with your package manager."
}
