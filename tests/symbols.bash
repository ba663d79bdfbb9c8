# shellcheck shell=bash
# What the tests of modules and symbols share.

build_id() {
    readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# places: the frames of the last report's first thread that have a line, as "function file:line".
places() {
    query '.threads[0].frames[] | select(.line) | "\(.function) \(.file | split("/") | last):\(.line)"'
}

# has_chain_source: the last report, of chain.c, has its lines and its inlined call.
has_chain_source() {
    has_whole_stack 'park < inlined_call < inner < outer < main'
    contains "$(places)" $'inlined_call chain.c:11\ninner chain.c:19'
}

# lacks_chain_names: the last report has the frames of chain.c, but no names for them.
lacks_chain_names() {
    holds '[.threads[0].frames[] | select(.module | endswith("/chain"))] | length > 0 and all(.function == null)'
}

# split_debug FILE: strips it, and leaves what it lost in FILE.debug.
split_debug() {
    objcopy --only-keep-debug "$1" "$1.debug"
    strip "$1"
}

# file_by_build_id FILE FOLDER: moves a debug file to its place in a build-ID folder.
file_by_build_id() {
    local id
    id=$(build_id "$1")
    mkdir -p "$2/.build-id/${id:0:2}"
    mv "$1" "$2/.build-id/${id:0:2}/${id:2}.debug"
}

# notes: all text of the last report, in which to look for a note.
notes() {
    jq -r '.. | strings' report.json
}

# take_core [FILTER]: sets CORE to a core of PID, made by gdb so that core_pattern does not matter.
take_core() {
    echo "${1:-0x33}" >/proc/"$PID"/coredump_filter
    CORE=$PWD/$PID.core
    gdb -nx -batch -readnever -p "$PID" -ex "gcore $CORE" >/dev/null 2>&1
}

# report_without_map_files ARG...: a report made without the right to open a deleted file through /proc.
report_without_map_files() {
    local -a drop=()
    ((EUID != 0)) || drop=(setpriv --bounding-set '-all,+sys_ptrace,+dac_override')
    timeout 60 "${drop[@]}" "$SNAPSTACK" --format json "$@" >report.json || (($? == 1))
}
