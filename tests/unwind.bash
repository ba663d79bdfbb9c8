# shellcheck shell=bash
# What the tests of the unwinder share. They compare whole stacks, so a false frame fails like a lost one.

# shellcheck disable=SC2034
NO_TABLES=(-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables)

# chains: a sorted line for each thread of the last report, "inner < ... < outer", with no inlined calls.
# What differs between C libraries gets one name, and a stack that is not complete ends in "(cut)".
chains() {
    # shellcheck disable=SC2016
    query '.threads[] | (.frames | map(select(.inlined | not))) as $frames
        | [range($frames | length) as $i | $frames[$i]
            | if $frames[$i + 1].method == "signal" then "(signal)"
              else .function // ({"[jit]": "(generated)", "[heap]": "(generated)", "[anon]": "(generated)",
                                  "[unmapped]": "(nowhere)"}[.module]) // "?" end]
          + [select(.end != "complete") | "(cut)"] | join(" < ")' |
        sed -E 's/^(__kernel_vsyscall < )?(_*(internal_)?(syscall_c|cp_)[a-z_]* < )*(__libc_)?pause /pause /
            s/^\? < \? < pause /pause /
            s/ < __kernel_vsyscall < syscall / < syscall /g
            s/ < main < (__libc_start_call_main|\?) < __libc_start_main(_impl)? < _start$/ < main < (start)/
            s/ < main < (libc_start_main_stage2|\?) < _start$/ < main < (start)/
            s/ < run < (start_thread|start|\?) < (_*clone3?|thread_start|\?)$/ < run < (thread)/
            s/ < in_fiber < (__start_?context|makecontext|\?)$/ < in_fiber < (fiber)/' | LC_ALL=C sort
}

# shows LINES: the last report has these chains and no others.
shows() {
    diff <(LC_ALL=C sort <<<"$1") <(chains)
}

# shows_live_and_dead LINES: of PID, and of its core where the kernel writes one.
shows_live_and_dead() {
    report --no-source "$PID"
    shows "$1"
    kernel_writes_cores || return 0
    dump_core
    report --no-source --core "$CORE"
    rm "$CORE"
    shows "$1"
}

# The chains of shapes.c.
SHAPES_WITHOUT_FIBER='pause < park < main < (start)
pause < rest < small_frame < run < (thread)
pause < rest < large_frame < run < (thread)
pause < rest < varying_frame < run < (thread)
pause < rest < aligned_frame < run < (thread)
pause < rest < never_returns < ends_in_call < run < (thread)
pause < rest < on_signal < (signal) < syscall < send_signal < signalled < run < (thread)
pause < rest < on_signal < (signal) < syscall < send_signal < on_first_signal < (signal) < syscall < send_signal < nest_signals < stack_below < run < (thread)
pause < rest < on_signal < (signal) < syscall < send_signal < on_first_signal < (signal) < syscall < send_signal < nest_signals < stack_above < run < (thread)
pause < rest < on_signal < (signal) < (nowhere) < null_call < run < (thread)
pause < rest < on_signal < (signal) < (nowhere) < wild_call < run < (thread)'
SHAPES="$SHAPES_WITHOUT_FIBER
pause < rest < in_fiber < (fiber)"

# walks_shapes FLAG...: builds shapes.c so, and finds all its chains.
walks_shapes() {
    echo "shapes.c by ${COMPILER:-gcc} $*"
    build shapes.c "$@"
    park ./shapes
    shows_live_and_dead "$SHAPES"
}

# walks_each_step MODE: at each instruction that ./stepped runs, the addresses from there to main are those
# that it recorded, and the stack is complete.
walks_each_step() {
    local -a pids
    start ./stepped "$1"
    sed -n 's/^at \(.*\)/\1 complete/p' "$OUTPUT" | sort >truth
    mapfile -t pids < <(cut -d ' ' -f 1 truth)
    ((${#pids[@]} > 10))
    report --no-source "${pids[@]}"
    end_targets 2>/dev/null
    # shellcheck disable=SC2016
    jq -r '.processes[] | .pid as $pid | .threads[0] | .end as $how | .frames
        | .[(map(.method) | index("signal")):] | .[:(map(.function) | index("main") // length) + 1]
        | "\($pid) \(map(.pc) | join(" ")) \($how)"' report.json | sort >found
    diff truth found >differences && return
    head -n 20 differences
    # shellcheck disable=SC2016
    jq -r --argjson pid "$(awk '/^</ { print $2; exit }' differences)" '.processes[] | select(.pid == $pid)
        | .threads[0].frames[] | "\(.pc) \(.function) \(.module)+\(.offset) by \(.method)"' report.json
    return 1
}
