# shellcheck shell=bash
# Races against other tools that print stacks. NEW_EU_STACK may name a later eu-stack than the system's.

# shellcheck source=bench.bash
source "$(dirname "${BASH_SOURCE[0]}")/bench.bash"

GDB="gdb -nx -batch -iex 'set auto-load off' -ex 'thread apply all bt'"

# race_eu_stack WORK OUR-ARGUMENTS ITS-ARGUMENTS [PEER COMMAND]...
race_eu_stack() {
    race "$1" "--no-group $2" eu-stack "eu-stack -n 0 $3" ${NEW_EU_STACK:+newer "$NEW_EU_STACK -n 0 $3"} "${@:4}"
}

# race_names WORK, race_lines WORK [PEER COMMAND]...: on PID.
race_names() {
    race_eu_stack "$1, names" "--no-source $PID" "-p $PID" gdb "$GDB --readnever -p $PID"
}

race_lines() {
    race_eu_stack "$1, lines" "$PID" "-s -i -p $PID" gdb "$GDB -p $PID" "${@:2}"
}

# race_core WORK PROGRAM: on CORE.
race_core() {
    race_eu_stack "$1" "--no-source --core $CORE" "--core $CORE" gdb "$GDB --readnever $2 $CORE"
}

# race_library WORK names|lines PID|CORE: calls of our library and of libdwfl, in a program that is running.
race_library() {
    local calls=${SNAPSTACK%/*}/tests/bench/calls ours
    ours=$("$calls" snapstack "$2" "$3")
    row "$1, $2" "$(printf '%8.1f ms' "$ours")$(beside "$ours" libdwfl "$("$calls" libdwfl "$2" "$3")")"
}
