# Sourced by a stand-in for python, node, go or cargo. Puts back the probe if a script overwrote it; runs the real program.
real=$AGENTDESK_REAL name=${AGENTDESK_REAL:-$0} rest=
name=${name##*/}
unset AGENTDESK_REAL
[ "$name" = go-exec ] && exec bash "$probes/go.sh" "$@"
set -f
IFS=:
for folder in $PATH; do
    [ "$folder" = "$reports/bin" ] && continue
    rest=${rest:+$rest:}$folder
    [ -z "$real" ] && [ -f "$folder/$name" ] && [ -x "$folder/$name" ] && real=$folder/$name
done
unset IFS
[ -n "$real" ] || { echo "$name: command not found" >&2; exit 127; }

# A version manager may look along the PATH in its turn, and come back here.
if [ "$AGENTDESK_STAND_IN" = "$$ $name" ] || [ -z "$AGENTDESK_REPORTS" ]; then
    [ -n "$GOFLAGS" ] && GOFLAGS=${GOFLAGS%-exec=go-exec}  # that program leaves the PATH with this one
    PATH=$rest exec "$real" "$@"
fi
export AGENTDESK_STAND_IN="$$ $name"

case $name in
cargo) PATH=$rest exec bash "$probes/cargo.sh" "$real" "$@" ;;
go)
    case $GOFLAGS in
    *-exec=*) ;;
    *) export GOFLAGS="${GOFLAGS:+$GOFLAGS }-exec=go-exec" ;;
    esac ;;
node)
    case $NODE_OPTIONS in
    *"$probes/node/"*) ;;
    *) export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require=\"$probes/node/preload.cjs\"" ;;
    esac ;;
*)
    case $PYTHONPATH in
    "$probes/python"*) ;;
    *) export PYTHONPATH="$probes/python${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac ;;
esac
exec "$real" "$@"
