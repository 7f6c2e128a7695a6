# Usage: bash cargo.sh CARGO ARGS. Keeps the output of `cargo test` for cargo.py, whatever the command does with it.
cargo=$1
shift
[[ " $* " =~ ^\ ([-+][^\ ]*\ )*(test|t)\  && $* != *--message-format* ]] || exec "$cargo" "$@"
. "${0%/*}/hide.sh"
log=$(mktemp "$reports/$$-XXXXXX")

args=() manifest=() toolchain=()
for arg; do
    [[ $arg == +* && ${#args[@]} = 0 ]] && toolchain=("$arg")
    [[ $arg == --manifest-path=* ]] && manifest=("$arg")
    [[ $previous == --manifest-path ]] && manifest=("$previous" "$arg")
    [[ $arg == -q || $arg == --quiet ]] || args+=("$arg")  # quiet prints a dot for a test, and no name
    previous=$arg
done
{
    "$cargo" "${toolchain[@]}" metadata --no-deps --offline --format-version 1 "${manifest[@]}" || echo "{}"
    printf '%s\n' "$PWD" "${args[@]}"
} > "$log.cargo-call" 2> /dev/null

CARGO_TERM_QUIET=false "$cargo" "${args[@]}" 2>&1 | tee "$log.cargo"
exit "${PIPESTATUS[0]}"
