# Usage: bash end.sh REPORTS [OUTPUT]. Tidies up after begin.sh, and leaves all that there is to read in REPORTS.
reports=$1 output=$2
[ -f "$reports/planted" ] && tr '\n' '\0' < "$reports/planted" | xargs -0 rm -f

# Both times must be new: a checkout can date a file in the future, and a rename renews only the second.
count=1000000
find . \( -name .git -o -name node_modules -o -name site-packages -o -name __pycache__ \) -prune \
    -o -type f -name '*.xml' -newer "$reports/began" -cnewer "$reports/began" -exec grep -l '<testsuite' {} + |
    LC_ALL=C sort | while IFS= read -r file; do cp "$file" "$reports/$((count++)).xml"; done

# An edit of the same size within the same second would leave the bytecode that the command wrote stale.
find . \( -name .git -o -name node_modules -o -name site-packages \) -prune \
    -o -type f -path '*/__pycache__/*.pyc' -newer "$reports/began" -exec rm -f {} +

cd "$reports" || exit
[ -f "$output" ] && grep -qaE '^(running [0-9]+ tests?$|TAP version|1\.\.[0-9])' "$output" && cp "$output" output  # for cargo.py and tap.py
[ -d prove ] && find prove -type f | while IFS= read -r file; do { echo "${file#prove/}"; cat "$file"; } > "$((count++)).tap"; done

# The harness reads a file whole, so a large one is left in pieces.
find . -type f -size +4096k | while IFS= read -r file; do split -a 4 -b 4m "$file" "$file~" && rm "$file"; done
