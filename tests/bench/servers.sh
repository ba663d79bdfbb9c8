#!/usr/bin/env bash
# Each way of reading a process, on whichever of these servers are in PATH, at a usual size and ten times that.
# shellcheck source=peers.bash
source "$(dirname "$0")/peers.bash"

race_formats() {
    local format times=()
    for format in json eu-stack gdb folded pprof html; do
        times+=("$(printf '%s %.1f' "$format" "$(median_ms "$SNAPSTACK --format $format $*")")")
    done
    row '  lines, in each format' "${times[*]} ms"
}

# profile_cost PID...: the CPU time of one round, of all threads.
profile_cost() {
    local TIMEFORMAT='%U %S'
    { time "$SNAPSTACK" --profile --rate 100 --count 200 --format folded "$@" >/dev/null 2>&1; } 2>&1 |
        awk '{ printf "%8.2f ms of CPU a round", ($1 + $2) * 1000 / 200 }'
}

# tour_core: on PID, which it ends.
tour_core() {
    local program
    program=$(readlink "/proc/$PID/exe")
    # A server would catch the usual signals.
    kill -XCPU "$PID"
    await_core
    race_core '  its core, names' "$program"
    race_library '  its core, library' names "$CORE"
    zstd -qf --rm "$CORE" -o packed.zst
    race '  its core in zstd, names' '--no-source --core packed.zst' 'zstd -t' 'zstd -qt packed.zst' \
        'unzstd and eu-stack' "sh -c 'unzstd -qf packed.zst; eu-stack -n 0 --core packed'"
}

# tour NAME: on PID, which it ends.
tour() {
    race_names "$1"
    race_lines "$1" lldb "lldb --no-lldbinit --batch -o 'bt all' -p $PID"
    race_formats "$PID"
    race_library '  library' names "$PID"
    race_library '  library' lines "$PID"
    race '  memory' "--no-source --memory $PID" 'pmap -X' "pmap -X $PID" \
        'and eu-stack' "sh -c 'pmap -X $PID; eu-stack -p $PID'" 'cat smaps' "cat /proc/$PID/smaps"
    race '  save' "--save saved.zst $PID"
    race '  read what was saved' '--core saved.zst'
    row '  profile' "$(profile_cost "$PID")"
    if kernel_writes_cores; then
        tour_core
    fi
    end_targets
}

children() {
    pgrep -P "$SERVER"
}

has_children() {
    (($(children | wc -l) >= $1))
}

# tour_family NAME: on SERVER and its children, which it ends.
tour_family() {
    local pids
    mapfile -t pids < <(echo "$SERVER" && children)
    race "$1, names" "--no-group --no-source ${pids[*]}" eu-stack "$(each 'eu-stack -n 0 -p' "${pids[@]}")"
    race "$1, lines" "--no-group ${pids[*]}" eu-stack "$(each 'eu-stack -n 0 -s -i -p' "${pids[@]}")"
    race_formats "${pids[@]}"
    race '  memory' "--no-source --memory ${pids[*]}" 'pmap -X' "pmap -X ${pids[*]}" \
        'cat smaps' "cat $(printf '/proc/%s/smaps ' "${pids[@]}")"
    row '  profile' "$(profile_cost "${pids[@]}")"
    kill -INT "$SERVER"
    wait "$SERVER" || true
    end_targets
}

is_here() {
    command -v "$1" >/dev/null || { row "$1" 'skipped: not in PATH' && false; }
}

# tour_redis THREADS KEYS
tour_redis() {
    rm -f redis.sock
    spawn redis-server --port 0 --unixsocket redis.sock --save '' --io-threads "$1" --enable-debug-command yes
    eventually test -S redis.sock
    redis-cli -s redis.sock debug populate "$2" >/dev/null
    tour "redis-server, $2 keys"
}

# start_nginx SETTINGS
start_nginx() {
    rm -f nginx.pid
    echo "daemon off; user root; pid $PWD/nginx.pid; events {} $1" >nginx.conf
    spawn nginx -e stderr -c "$PWD/nginx.conf"
    SERVER=$PID
    eventually test -s nginx.pid
}

has_sleepers() {
    (($("${client[@]}" 'show processlist' | grep -c 'User sleep') >= $1))
}

# tour_mariadb CONNECTIONS
tour_mariadb() {
    local client=(mariadb --no-defaults --socket="$PWD/mariadb.sock" --execute) i
    # Its core lands in its data folder, so that is this one.
    rm -rf ./*
    spawn mariadbd --no-defaults --user="$(id -un)" --datadir="$PWD" --socket="$PWD/mariadb.sock" \
        --skip-networking --skip-grant-tables --max-connections=1000
    SERVER=$PID
    eventually grep -q 'ready for connections' "$OUTPUT"
    for ((i = 0; i < $1; i++)); do
        spawn "${client[@]}" 'select sleep(3600)'
    done
    eventually has_sleepers "$1"
    PID=$SERVER
    tour "MariaDB, $1 connections"
}

# tour_postgres CONNECTIONS
tour_postgres() {
    local as_user=() folder i
    folder=$(mktemp -d "$PWD/postgres.XXXXXX")
    if ((EUID == 0)); then
        as_user=(setpriv --reuid nobody --regid nogroup --clear-groups)
        chmod a+x .
        chown nobody "$folder"
    fi
    "${as_user[@]}" initdb --no-sync --auth trust --username bench "$folder" >/dev/null
    spawn "${as_user[@]}" postgres -D "$folder" -k "$folder" -h '' -N 300
    SERVER=$PID
    eventually pg_isready -q -h "$folder" -U bench -d postgres
    for ((i = 0; i < $1; i++)); do
        spawn psql -h "$folder" -U bench -c 'select pg_sleep(3600)' postgres
    done
    eventually has_children $(($1 + 5))
    tour_family "PostgreSQL, $1 connections"
}

heading 'Servers'
if is_here redis-server; then
    tour_redis 1 100000
    tour_redis 40 1000000
fi
if is_here nginx; then
    start_nginx 'master_process off;'
    tour 'nginx, one thread'
    for count in 8 80; do
        start_nginx "worker_processes $count;"
        eventually has_children "$count"
        tour_family "nginx, $count workers"
    done
fi
if is_here mariadbd; then
    tour_mariadb 50
    tour_mariadb 500
fi
if is_here postgres; then
    tour_postgres 20
    tour_postgres 200
fi
