# Sourced. Takes the probes out of the environment, so that tests and what they start see the user's own.
probes=${BASH_SOURCE%/*} reports=$AGENTDESK_REPORTS

drop() {  # NAME SEPARATOR PART
    local rest=${!1}
    rest=${rest//"$3$2"/} rest=${rest//"$2$3"/} rest=${rest//"$3"/}
    if [ -n "$rest" ]; then export "$1=$rest"; else unset "$1"; fi
}
drop PATH : "$reports/bin"
drop PYTHONPATH : "$probes/python"
drop NODE_OPTIONS " " "--require=\"$probes/node/preload.cjs\""
drop GOFLAGS " " "-exec=$reports/bin/go-exec"
drop GOFLAGS " " -exec=go-exec
unset PERL_TEST_HARNESS_DUMP_TAP AGENTDESK_REPORTS AGENTDESK_PYTHON AGENTDESK_STAND_IN
