# shellcheck shell=bash
# What all bats files share. Each test runs in a folder of its own, and its targets end with it.
bats_require_minimum_version 1.5.0

# shellcheck source=targets.bash
source "$(dirname "${BASH_SOURCE[0]}")/targets.bash"

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    end_targets
}

snapstack() {
    timeout 60 "$SNAPSTACK" "$@"
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

# Debian 12's node is stripped, writes no lines to its jitdump, and frees code in a way that smaps hides.
need_node_20() {
    (($(node -p 'parseInt(process.versions.node)') >= 20)) || skip "needs node 20 or later"
}

need_kernel_cores() {
    kernel_writes_cores || skip "core_pattern or the core size limit keeps cores out of the working folder"
}

# dump_core: aborts PID, and sets CORE to the kernel's core of it.
dump_core() {
    need_kernel_cores
    kill -ABRT "$PID"
    await_core
}

# report ARG...: runs snapstack, and leaves its JSON in report.json. A partial report is no failure.
report() {
    local -i result=0
    snapstack --format json "$@" >report.json || result=$?
    ((result <= 1))
}

# query FILTER: applies a jq filter to the first process of the last report.
query() {
    jq -r ".processes[0] | $1" report.json
}

# holds FILTER: the filter gives true for the first process of the last report.
holds() {
    [[ $(query "$1") == true ]] && return
    echo "does not hold: $1" >&2
    stacks | cut -c 1-400 | head -n 20 >&2
    return 1
}

# stacks: a line for each thread of the last report: "inner < ... < outer [end]".
stacks() {
    query '.threads[] | (.frames | map(.function // "?") | join(" < ")) + " [\(.end)]"'
}

# has_stack REGEX: the line of some thread matches.
has_stack() {
    stacks >stacks.txt
    grep -qE -- "$1" stacks.txt && return
    echo "no stack matches: $1" >&2
    cut -c 1-600 stacks.txt | head -n 20 >&2
    return 1
}

# has_whole_stack REGEX: the same, of a thread whose stack is complete.
has_whole_stack() {
    has_stack "(^| )$1( .*)? \[complete\]\$"
}

# contains TEXT PART
contains() {
    [[ $1 == *"$2"* ]] && return
    printf 'wanted "%s" in:\n%s\n' "$2" "$1" >&2
    return 1
}

# lacks TEXT PART
lacks() {
    [[ $1 != *"$2"* ]] && return
    printf 'did not want "%s" in:\n%s\n' "$2" "$1" >&2
    return 1
}
