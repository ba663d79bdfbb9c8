#!/usr/bin/env bats
# Profiles in the programs that open them, Chromium and pprof, and of a real runtime.
load ../helpers

# in_browser CHECK: one of flamegraph.js, on page.html.
in_browser() {
    timeout 120 node "$TESTS/wide/flamegraph.js" "$1" page.html
}

has_one_running_thread() {
    (($(grep -l '^State:.R' /proc/"$PID"/task/*/status | wc -l) == 1))
}

@test "the flame graph zooms, searches, shows details, filters, inverts and has two themes" {
    build pool.c
    start ./pool 8 3 1
    eventually has_one_running_thread
    snapstack --profile --count 10 -o page.html "$PID"
    in_browser controls
}

@test "a name with markup stays text in the flame graph" {
    build profiled.c
    snapstack --profile -o page.html -- ./profiled jit
    in_browser names
}

@test "the flame graph draws no more than the window holds at 50,000 distinct stacks" {
    build profiled.c
    start ./profiled mazes
    snapstack --profile --count 130 --rate 50 -o page.html "$PID"
    end_targets
    in_browser large
}

@test "the flame graph scrolls through 100,000 frames" {
    build pool.c
    park ./pool 1 100000
    snapstack --stack-bytes 64M -o page.html "$PID"
    in_browser deep
}

@test "pprof shows functions, lines, inlined calls, build IDs and thread labels" {
    build chain.c -Wl,--build-id=0x0123456789abcdef
    park ./chain
    snapstack --profile --count 10 --rate 100 -o profile.pb.gz "$PID"
    run -0 go tool pprof -top -lines -sample_index=samples profile.pb.gz
    contains "$output" 'File: chain'
    contains "$output" 'Build ID: 0123456789abcdef'
    contains "$output" '100% of 10 total'
    [[ $output =~ inlined_call\ [^\ ]*chain.c:11\ \(inline\) ]]
    run -0 go tool pprof -tags profile.pb.gz
    [[ $output =~ state:.*waiting.*thread:.*chain.*tid:.*$PID ]]
}

@test "folded stacks have C++ names without their parameters" {
    g++ -O1 -x c++ -o named - <<<'#include <unistd.h>
        struct Box { __attribute__((noinline)) void operator()(int (*)(char)) const { write(1, "ready\n", 6); pause(); } };
        int main() { Box()(nullptr); }'
    park ./named
    run -0 snapstack --format folded "$PID"
    contains "$output" ';main;Box::operator();'
}

@test "functions that node compiles during the run are named" {
    snapstack --profile --mode cpu --rate 300 -o profile.json -- node --perf-basic-prof -e '
        function crunch(n) { let sum = 0; for (let i = 0; i < n; i++) sum += Math.sqrt(i); return sum; }
        while (process.cpuUsage().user < 600000) crunch(1e6);'
    rm -f "/tmp/perf-$(jq '.profile.processes[0].pid' profile.json).map"
    jq -e '.profile.functions[0].name | test("crunch")' profile.json
}
