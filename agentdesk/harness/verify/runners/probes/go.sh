# `go test` starts each package's test binary through this, in the package's folder. It keeps a verbose log for go.py.
[[ $1 == *.test && -n $AGENTDESK_REPORTS ]] || exec "$@"  # `go run` comes here too
. "${0%/*}/hide.sh"
binary=$1 log=$(mktemp "$reports/$$-XXXXXX")
shift

{
    pwd
    type -P go
    go list -e .
    ps -ww -o args= -p "$PPID" | grep -oE ' --?(tags[= ][^ ]+|race|short)' | tr -d '\n'
    echo
    grep -oHE '^func (Test|Example|Fuzz)[^(]*' -- *_test.go
} > "$log.go-package" 2> /dev/null

"$binary" -test.v=true "$@" > "$log.go" 2>&1
status=$?
if [[ " $*" == *" -test.v="* ]]; then cat "$log.go"; else grep -avE '^(=== [A-Z]+ | *--- (PASS|SKIP): )' "$log.go"; fi
exit $status
