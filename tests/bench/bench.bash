# shellcheck shell=bash
# What the benchmark scripts share. Each runs in a scratch folder, and prints rows of a table.
set -euo pipefail

# shellcheck source=../targets.bash
source "$(dirname "${BASH_SOURCE[0]}")/../targets.bash"

SCRATCH=$(mktemp -d)
trap 'end_targets; rm -rf "$SCRATCH"' EXIT
cd "$SCRATCH"

heading() {
    printf '\n%s\n' "$1"
}

# row WORK TEXT...
row() {
    printf '  %-46s %s\n' "$1" "${*:2}"
}

# median_ms COMMAND: its median wall time, over as many runs as fit in about three seconds, and three at least.
median_ms() {
    hyperfine --shell=none --ignore-failure --warmup 1 --min-runs 3 --max-runs 50 --style none \
        --export-json times.json "$1" >/dev/null 2>&1
    jq '.results[0].median * 1000' times.json
}

# beside OUR-MS PEER ITS-MS: a peer's time, and its ratio to ours.
beside() {
    awk -v ours="$1" -v name="$2" -v theirs="$3" 'BEGIN { printf "   %s %8.1f ms %6.1fx", name, theirs, theirs / ours }'
}

# race WORK ARGUMENTS [PEER COMMAND]...: a row with snapstack's time, and each peer's beside it.
race() {
    local work=$1 ours text
    ours=$(median_ms "$SNAPSTACK $2")
    printf -v text '%8.1f ms' "$ours"
    shift 2
    while (($#)); do
        text+=$(beside "$ours" "$1" "$(median_ms "$2")")
        shift 2
    done
    row "$work" "$text"
}

# each COMMAND PID...: a command that runs it on every process in turn.
each() {
    local script pids=("${@:2}")
    script=$(mktemp "$PWD/each.XXXXXX")
    printf "%s\n" "${pids[@]/#/$1 }" >"$script"
    echo "sh $script"
}
