#!/usr/bin/env bats
# Options, messages, exit statuses and where the report goes.

load helpers

# refused STATUS PART ARG...: one line on standard error, and nothing on standard output.
refused() {
    local -i wanted=$1 got=0
    local part=$2
    shift 2
    snapstack "$@" >stdout 2>stderr || got=$?
    contains "$(cat stderr)" "$part"
    ((got == wanted && $(wc -l <stderr) == 1))
    [[ ! -s stdout ]]
}

@test "wrong usage gets one line that names it, and status 64" {
    refused 64 'give a process id'
    refused 64 'unknown option --nonsense' --nonsense
    refused 64 'unknown option -Z' -Z 1
    refused 64 '--core needs a value' --core
    refused 64 'not a process id' redis
    refused 64 'not a process id' 99999999999
    refused 64 '"yaml" is no valid value for --format' --format yaml 1
    refused 64 '"5 parsecs" is no valid value for --timeout' --timeout '5 parsecs' 1
    refused 64 '"-1K" is no valid value' --stack-bytes -1K 1
    refused 64 'need --profile' --rate 10 1
    refused 64 'need a live process' --watch 1s --core file
    refused 64 '--save takes one' --save file 1 2
    refused 64 '--filter needs' --filter 0x33 1
    refused 64 'only once' --core - --core -
}

@test "input that cannot be read gets one line that names it, and status 2" {
    echo 'not a core' >notes
    refused 2 2147483647 2147483647
    refused 2 absent --core absent
    refused 2 notes --core notes
    refused 2 'cannot find the executable absent' -e absent --core notes
    refused 2 'cannot write to absent/report' -o absent/report --core notes
}

@test "--help and --version go to standard output" {
    contains "$(snapstack --help)" 'usage: snapstack'
    [[ $(snapstack --version) =~ ^snapstack\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}

@test "-o writes to a file, in the format of its ending" {
    build chain.c
    park ./chain
    yes | head -n 100000 >report.json
    [[ -z $(snapstack -o report.json "$PID") ]]
    has_whole_stack 'inner < outer < main'
    snapstack -o json "$PID"
    contains "$(head -n 1 json)" "process $PID (chain)"
}

@test "a run that reads nothing keeps an older report, and leaves no new file" {
    echo older >kept
    refused 2 absent -o kept --core absent
    refused 2 absent -o new --core absent
    [[ $(cat kept) == older && ! -e new ]]
}

@test "no output overwrites an input" {
    echo precious >core
    ln core link
    refused 64 'would be overwritten' --core core -o ./link
    refused 64 'would be overwritten' --core core --save core
    refused 64 'would overwrite core' --since core -o core 1
    refused 64 'would overwrite new' --save new -o new 1
    [[ $(cat core) == precious ]]
}

@test "a full disk is reported" {
    build chain.c
    park ./chain
    for format in text json eu-stack gdb folded pprof html; do
        refused 2 'No space left' --format "$format" -o /dev/full "$PID"
    done
}

@test "a closed pipe ends the command quietly, or with a message where SIGPIPE is ignored" {
    build pool.c
    park ./pool 200 30
    snapstack --format json "$PID" 2>stderr | head -c 1 >/dev/null
    ((PIPESTATUS[0] == 141)) || contains "$(cat stderr)" 'Broken pipe'
    (trap '' PIPE && exec "$SNAPSTACK" --format json "$PID") 2>stderr | head -c 1 >/dev/null
    contains "$(cat stderr)" 'Broken pipe'
}

@test "too few descriptors give the true stack, or say that they are the cause" {
    [[ -z ${SANITIZED-} ]] || skip "the sanitizers need descriptors of their own"
    build chain.c
    park ./chain
    local whole
    whole=$(snapstack "$PID" | grep '#')
    for limit in {4..16}; do
        run bash -c 'for fd in {3..20}; do exec {fd}>&-; done; exec prlimit --nofile="$0" "$@"' \
            "$limit" "$SNAPSTACK" "$PID"
        ((status <= 2))
        [[ $(grep '#' <<<"$output") == "$whole" ]] || contains "$output" 'open files'
    done
}

@test "several ids of one process name it once" {
    build pool.c
    park ./pool 4 1
    local tasks=("/proc/$PID/task/"*)
    report "${tasks[@]##*/}"
    [[ $(jq -c '[.processes[].threads | length]' report.json) == '[5]' ]]
}

@test "-n cuts stacks, and says so" {
    build chain.c
    park ./chain
    run -1 snapstack -n 2 --no-source "$PID"
    contains "$output" 'incomplete: the frame limit'
    (($(grep -c '#' <<<"$output") == 2))
}
