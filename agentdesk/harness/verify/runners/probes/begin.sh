# Usage: bash begin.sh REPORTS COMMAND. Installs the probes and runs the command. Written for bash 3.2, which macOS ships.
probes=${0%/*} reports=$1 command=$2
mkdir -p "$reports/bin" && : > "$reports/began"
sleep 0.01 &  # file times tick every few milliseconds, and what the command writes must be newer than `began`
export AGENTDESK_REPORTS=$reports
unset PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE  # neither a terminal nor CI sets them
# The variables that a rerun repeats. Those that only a script sets are left out, since they may hold secrets.
{ [[ $command == *=* ]] && grep -oE '[A-Z_][A-Z0-9_]*=' <<< "$command" | tr -d = | grep -vx PATH; echo TZ; } > "$reports/repeated"

export PERL_TEST_HARNESS_DUMP_TAP=$reports/prove  # prove prints only a summary, but copies each file's TAP here
export PYTHONPATH=$probes/python${PYTHONPATH:+:$PYTHONPATH}
export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require=\"$probes/node/preload.cjs\""
if type -P go > /dev/null && [[ $reports != *\ * ]]; then  # GOFLAGS is split at spaces; the stand-in does without
    export GOFLAGS="${GOFLAGS:+$GOFLAGS }-exec=$reports/bin/go-exec"
fi

# A project's scripts may overwrite those variables, so three things restore them. First, wrappers on the PATH.
stand_ins=("$reports/stand-in" "$reports/bin/go-exec")
for name in python python3 python3.{7..16} pytest py.test coverage django-admin node go cargo; do
    if type -P "$name" > /dev/null; then stand_ins+=("$reports/bin/$name"); fi
done
for file in "${stand_ins[@]}"; do  # copies, since each link would cost a process
    printf '#!/bin/sh\nprobes=%q reports=%q\n. "$probes/stand-in.sh"\n' "$probes" "$reports" > "$file"
done
chmod +x "${stand_ins[@]}"
export PATH=$reports/bin:$PATH

# Second, a line in each virtual environment of the workspace, which end.sh takes out.
for site in {.,*,.[!.]*}/{.venv,venv,env,.}/lib/python3*/site-packages; do
    [ -d "$site" ] && [ -w "$site" ] || continue
    echo "import os, sys; p = os.environ.get('AGENTDESK_PYTHON'); p and (sys.path.append(p), __import__('agentdesk_probe').install())" \
        > "$site/agentdesk-probe.pth"
    echo "$PWD/$site/agentdesk-probe.pth" >> "$reports/planted"
done
export AGENTDESK_PYTHON=$probes/python

# Third, a shell function for each Python or node that the command names by its absolute path.
echo "unset BASH_ENV" > "$reports/functions"
[[ $command == */* ]] && for program in $(grep -oE '(^|[ (])/[[:alnum:]_./+@-]*/(python[0-9.]*|pytest|node)( |$)' <<< "$command" | tr -d ' ('); do
    printf 'function %s { AGENTDESK_REAL=%s %q "$@"; }\n' "$program" "$program" "$reports/stand-in" >> "$reports/functions"
done

wait
BASH_ENV=$reports/functions exec bash --norc -o pipefail -c "$command"
