#!/bin/sh
# Installs jest, vitest and (with micromamba, if there is none) go, where the tests of the runners look for them.
set -eu
folder=${TEST_TOOLCHAINS:-$HOME/.cache/agentdesk-tests}
[ -x "$folder/js/node_modules/.bin/vitest" ] || npm install --silent --prefix "$folder/js" jest@29 vitest@3
if ! command -v go > /dev/null && [ ! -x "$folder/go/bin/go" ]; then
    micromamba create -y -q -p "$folder/go" -c conda-forge go-nocgo
fi
