#!/bin/sh
# Installs jest, vitest, pnpm, uv and (with micromamba, if there is none) go, where the tests look for them.
set -eu
folder=${TEST_TOOLCHAINS:-$HOME/.cache/agentdesk-tests}
[ -x "$folder/js/node_modules/.bin/pnpm" ] || npm install --silent --prefix "$folder/js" jest@29 vitest@3 pnpm@10
[ -x "$folder/uv/bin/uv" ] || { python3 -m venv "$folder/uv" && "$folder/uv/bin/pip" install -q --disable-pip-version-check uv; }
if ! command -v go > /dev/null && [ ! -x "$folder/go/bin/go" ]; then
    micromamba create -y -q -p "$folder/go" -c conda-forge go-nocgo
fi
